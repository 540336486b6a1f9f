//! The srp module.
