//! The verbs module.
