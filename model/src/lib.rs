//! The iSCSI, iSER and SRP specification, its monitor, and models of Linux's teardown paths.
//!
//! Nothing here opens a socket or reads a clock: events come in, findings go out.
#![forbid(unsafe_code)]

pub mod checker;
mod event;
pub mod explain;
mod finding;
pub mod iser;
pub mod keys;
pub mod models;
mod monitor;
mod rdma;
mod rule;
pub mod spec;
pub mod srp;
pub mod teardown;
mod verdicts;

pub use event::{ConnectionId, Event, EventKind, Party, Transport};
pub use finding::{Due, Finding, Note, Obligation, Standing};
pub use monitor::Monitor;
pub use rule::{Judge, Level, Rule};
