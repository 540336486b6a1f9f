//! The pair module.
