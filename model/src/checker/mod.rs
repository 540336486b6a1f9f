//! The checker module.
