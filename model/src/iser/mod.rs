//! What iSER (RFC 7145) adds to iSCSI: the specification of a connection's life, and field rules.
//!
//! The [`Monitor`] here judges the iSER layer alone, and hands back the enclosed PDUs for the
//! [iSCSI monitor](crate::iscsi::Monitor).
//!
//! ```
//! use fabricheck_model::{ConnectionId, Event, EventKind, Party, Transport, iser};
//!
//! let event = |frame, kind| Event { connection: ConnectionId(1), frame, at: Default::default(), kind };
//! let mut monitor = iser::Monitor::default();
//! monitor.observe(&event(1, EventKind::Opened { transport: Transport::Iser, portal: "a:3260".into() }));
//! let message = iser::Message::send(vec![0xf0; 76]);
//! monitor.observe(&event(2, EventKind::Sent { by: Party::Initiator, message }));
//! assert_eq!(monitor.take_findings()[0].rule.id, "7145-9.2-a");
//! ```

mod connection;
mod header;
mod login;
mod monitor;
pub(crate) mod spec;
mod tasks;
mod unexpected;

pub use header::enclosed_pdu;
pub use monitor::Monitor;

pub use crate::judge::rdma::Message;
