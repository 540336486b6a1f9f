//! iSCSI (RFC 7143): its specification, its keys, and the monitor that holds traffic to them.

pub mod keys;
mod monitor;
pub mod spec;

pub use monitor::Monitor;
