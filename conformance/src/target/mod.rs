//! The target module.
