//! The iSCSI lifecycle specification: what an observer on the wire may see of login, reinstatement,
//! logout and connection loss.
//!
//! It leaves out text keys, sequence numbers and data, which the monitor's field rules check, and
//! all times: a timer may fire whenever the RFC has one running.
//!
//! - [`Spec`] holds the transition tables for one connection, one session and one task, and
//!   the table of who owes what in each situation.
//! - [`Nexus`] is the target's state for one initiator name, ISID and target. [`Spec::step`] moves it.
//! - `Tracker` keeps the states that are still possible after what has been [`Seen`].
//!
//! The checker explores [`Spec::step`], and the monitor runs it through a `Tracker`. Both take what
//! is owed from the same table. So a change to one transition or duty changes the answers of both.

mod duties;
mod login;
mod logout;
mod moves;
mod nexus;
mod step;
mod tables;
mod tracker;

pub(crate) use duties::{Situation, TaskKind};
pub use moves::{Limits, Move, Reply, Request, Seen, Tsih};
pub use nexus::{Cause, Connection, Nexus, Session};
pub use tables::{
    ConnectionEvent, ConnectionState, Row, SessionEvent, SessionState, Spec, Taken, TaskEvent,
    TaskState, Transition,
};
pub(crate) use tracker::{Refusal, Tracker};
