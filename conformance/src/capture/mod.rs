//! The capture module.
