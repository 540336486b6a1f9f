//! The iSCSI lifecycle specification: what an observer on the wire may see of login, reinstatement,
//! logout and connection loss.
//!
//! It leaves out text keys, sequence numbers and data, which the monitor's field rules check, and
//! all times: a timer may fire whenever the RFC has one running.
//!
//! - [`Spec`] holds the transition tables for one connection, one session and one task.
//! - [`Nexus`] is the target's state for one initiator name, ISID and target. [`Spec::step`] moves it.
//! - [`Tracker`] keeps the states that are still possible after what has been [`Seen`].
//!
//! The checker explores [`Spec::step`], and the monitor runs it through a [`Tracker`], so a change to
//! one transition changes the answers of both.
//!
//! ```
//! use fabricheck_model::ConnectionId;
//! use fabricheck_model::iscsi::spec::{Limits, Reply, Request, Seen, Spec, Tracker, Tsih};
//!
//! let (spec, mut tracker) = (Spec::rfc7143(), Tracker::default());
//! let (old, new) = (ConnectionId(1), ConnectionId(2));
//! for connection in [old, new] {
//!     tracker.observe(&spec, Seen::Request(connection, Request::Login { tsih: Tsih::New, cid: 0 }))?;
//!     tracker.observe(&spec, Seen::Reply(connection, Reply::Accepted(Limits::DEFAULT)))?;
//! }
//!
//! // The second login replaced the first session, whose connection may serve no more.
//! assert!(tracker.observe(&spec, Seen::Serves(new)).is_ok());
//! assert_eq!(tracker.observe(&spec, Seen::Serves(old)).unwrap_err().rule(), Some("7143-6.3.5-a"));
//! # Ok::<(), fabricheck_model::iscsi::spec::Refusal>(())
//! ```

mod login;
mod logout;
mod moves;
mod nexus;
mod step;
mod tables;
mod tracker;

pub use moves::{Limits, Move, Reply, Request, Seen, Tsih, Violation};
pub use nexus::{Cause, Connection, Nexus, Session};
pub use tables::{
    ConnectionEvent, ConnectionState, Row, SessionEvent, SessionState, Spec, Taken, TaskEvent,
    TaskState, Transition,
};
pub use tracker::{Refusal, Tracker};
