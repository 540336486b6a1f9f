//! The faults of the iSCSI and SRP initiators' recovery and removal.

use super::Fault;
use crate::linux::{About, History};

pub(super) static FAULTS: &[(Fault, About)] = &[
    (
        Fault::RebindWithoutStop,
        About {
            name: "rebind-without-stop",
            summary: "after a second failure in mid-reconnect, iscsid before 2.1.9 binds again with no stop, and the kernel refuses every such bind",
            evidence: "iscsid logging \"can't bind conn\" with retcode -107 again and again, while the target is reachable",
            messages: &["can't bind conn"],
            needs_message: true,
            since: Some((5, 14)),
            case: Some("pair --inject rebind-without-stop"),
            ..About::PLAIN
        },
    ),
    (
        Fault::BlockedDiskCancelled,
        About {
            name: "blocked-disk-cancelled",
            summary: "a disk that is removed while it is blocked has its last command put on a queue that nobody starts again",
            evidence: "whether the remote port was blocked when its removal began",
            history: History::GoneBy(4, 13),
            case: Some("pair --inject blocked-disk-cancelled"),
            ..About::PLAIN
        },
    ),
];
