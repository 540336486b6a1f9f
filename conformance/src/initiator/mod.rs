//! The initiator module.
