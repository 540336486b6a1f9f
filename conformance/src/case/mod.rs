//! The case module.
