//! The iser module.
