//! The faults of the channels of Linux's SRP target.

use super::Fault;
use crate::linux::About;

/// The waiter gives the state of a channel that has been closed.
const DRAINING: &[&str] = &["state 3): still waiting", "state 4): still waiting"];

pub(super) static FAULTS: &[(Fault, About)] = &[
    (
        Fault::SrpHalfOpenKept,
        About {
            name: "srp-half-open-kept",
            summary: "a channel whose REP is rejected or never answered is never closed",
            evidence: "a queue pair of ib_srpt whose initiator has gone, in `rdma resource show qp`",
            messages: &["Received CM REP error", "Received CM REJ for ch"],
            unless_logged: DRAINING,
            case: Some("pair --inject srp-half-open-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::SrpEarlyDisconnectLost,
        About {
            name: "srp-early-disconnect-lost",
            summary: "a channel that is disconnected before its RTU sends no DREQ, and is not closed when the RTU comes",
            evidence: "whether an initiator was logging in while its ACL was removed or its login replaced",
            messages: &["transition to LIVE state failed"],
            unless_logged: DRAINING,
            case: Some("pair --inject srp-early-disconnect-lost"),
            ..About::PLAIN
        },
    ),
    (
        Fault::SrpReloginOvertakesWrite,
        About {
            name: "srp-relogin-overtakes-write",
            summary: "a login is answered while the channel that it replaces has a write at the disk",
            evidence: "in a capture, a login that is answered with a write of the old channel open",
            case: Some("pair --inject srp-relogin-overtakes-write"),
            ..About::PLAIN
        },
    ),
];
