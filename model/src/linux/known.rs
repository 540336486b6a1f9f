//! Causes of hangs that no model has yet: those outside the kernel, and faults that are publicly known.
//!
//! Each says which waits it leaves. One that gets a model moves to [`super::Fault`] with its [`About`].

use super::fault::{
    ABORT_LEAKS_REFERENCE, ABORTED_WRITE_AWAITS_DATA, LOGIN_HOLDS_PORTAL, SESSION_ENDED_TWICE,
};
use super::waits::need::*;
use super::waits::{Area, Functions};
use super::{About, History, Sign};

#[derive(Debug)]
pub struct Known {
    pub about: About,
    /// It is no fault of the kernel's.
    pub is_outside: bool,
    /// The log has to show one of these, unless the list is empty.
    pub areas: &'static [Area],
    /// Each is a thread of its own that the log has to show. The first is a suspect.
    pub waiters: &'static [Waiter],
}

/// A thread that waits for one of some needs.
#[derive(Debug)]
pub struct Waiter {
    pub needs: &'static [&'static Need],
    /// It has one of these on its stack, unless the list is empty.
    pub under: Functions,
}

const fn waiter(needs: &'static [&'static Need], under: Functions) -> Waiter {
    Waiter { needs, under }
}

const FAULT: Known = Known { about: About::PLAIN, is_outside: false, areas: &[], waiters: &[] };
const OUTSIDE: Known = Known { is_outside: true, ..FAULT };

/// How the block layer and the disks' drivers report a request that is late or has failed.
pub const DISK_TROUBLE: &[&str] = &[
    "timeout, aborting",
    "timeout, reset controller",
    "timeout, disable controller",
    "controller is down",
    "timing out command",
    "attempting task abort",
    "I/O error, dev",
    "critical medium error",
    "rejecting I/O to offline device",
    "Emask 0x4 (timeout)",
    "Possible stuck request",
    "tcmu: command timed out",
    "Timing out cmd",
];

/// Of those that the evidence does not set apart, the earlier is looked at first.
pub static KNOWN: &[Known] = &[
    Known {
        about: About {
            name: "disk-not-answering",
            summary: "the target's disk, file system or backend daemon does not complete a request",
            evidence: "whether requests stay open on the target's disk (`/sys/block/*/inflight`, \
                       read twice), since a stuck disk leaves the same stacks",
            messages: DISK_TROUBLE,
            signs: &[Sign::OpenCommand],
            case: Some("run lab:tcp backend/reinstatement"),
            ..About::PLAIN
        },
        waiters: &[waiter(&[&DISK, &COMMANDS, &LUN, &EARLIER_COMPARE], &[])],
        ..OUTSIDE
    },
    Known {
        about: About {
            name: "daemon-not-answering",
            summary: "the daemon behind target_core_user has died or is stuck",
            evidence: "whether the daemon runs, and the stacks of its threads",
            ..About::PLAIN
        },
        waiters: &[waiter(&[&DAEMON], &[])],
        ..OUTSIDE
    },
    Known {
        about: About {
            name: "target-not-answering",
            summary: "the target, or the path to it, is gone or stuck",
            evidence: "whether another host can log in to the target, and the target's own log",
            messages: &[
                "ping timeout of",
                "detected conn error",
                "SRP abort called",
                "ib_srp: failed",
            ],
            case: Some("pair --transport iser pair/cable-pull"),
            ..About::PLAIN
        },
        areas: &[Area::IscsiInitiator, Area::SrpInitiator],
        waiters: &[waiter(&[&IO, &RELOGIN, &TMF_RESPONSE, &CONNECT], &[])],
        ..OUTSIDE
    },
    Known {
        about: About {
            name: "iscsid-not-running",
            summary: "iscsid has exited or is stuck, so nothing recovers or removes the session",
            evidence: "whether iscsid runs, and `/sys/class/iscsi_session/*/state`",
            ..About::PLAIN
        },
        waiters: &[waiter(&[&RELOGIN, &SESSIONS_REMOVED, &ISER_STOP], &[])],
        ..OUTSIDE
    },
    Known {
        about: About {
            name: "peer-stalled",
            summary: "the peer keeps its connection open, and has stopped reading or sending",
            evidence: "the connection's queues in `ss -tn`, read twice",
            ..About::PLAIN
        },
        waiters: &[waiter(&[&ROOM_TO_SEND, &LOGIN_REQUEST], &[])],
        ..OUTSIDE
    },
    // These four have models. Here are the pictures that they leave in an excerpt, an older kernel or another transport.
    Known {
        about: About { needs_message: true, ..ABORTED_WRITE_AWAITS_DATA },
        areas: &[Area::IscsiTarget],
        waiters: &[waiter(&[&COMMANDS], &[])],
        ..FAULT
    },
    Known {
        about: SESSION_ENDED_TWICE,
        waiters: &[waiter(&[&CLOSE], &["configfs_*", "iscsit_logout_post_handler*"])],
        ..FAULT
    },
    Known {
        about: About { needs_message: true, ..ABORT_LEAKS_REFERENCE },
        waiters: &[waiter(&[&COMMANDS], &[])],
        ..FAULT
    },
    Known {
        about: LOGIN_HOLDS_PORTAL,
        waiters: &[waiter(&[&PORTAL], &["iscsit_tpg_del_network_portal"])],
        ..FAULT
    },
    Known {
        about: About {
            name: "portal-reset-lost",
            summary: "two administrators reset one login thread at once, and it wakes only one",
            evidence: "whether two portal groups on that portal were changed at the same time",
            history: History::GoneBy(4, 13),
            fixed_by: &["978d13d60c34"],
            ..About::PLAIN
        },
        waiters: &[waiter(&[&PORTAL], &["iscsit_reset_np_thread"])],
        ..FAULT
    },
    Known {
        about: About {
            name: "portal-removal-holds-mutex",
            summary: "removing an iSER portal destroys its connections under the mutex that their \
                      event handler needs",
            evidence: "whether an initiator was connecting while the portal was removed",
            history: History::GoneBy(6, 4),
            fixed_by: &["691b0480933f"],
            case: Some("run lab:iser admin/portal-under-churn"),
            ..About::PLAIN
        },
        waiters: &[waiter(&[&CM_HANDLER], &["isert_free_np"])],
        ..FAULT
    },
    Known {
        about: About {
            name: "recovery-behind-reclaim",
            summary: "session recovery needs a mutex whose holder waits for memory, and so for I/O \
                      on that session",
            evidence: "whether the host was short of memory, and a thread in reclaim",
            history: History::GoneBy(5, 8),
            fixed_by: &["7e7cd796f277"],
            ..About::PLAIN
        },
        waiters: &[
            waiter(&[&NETLINK_LOCK], &["stop_conn_work_fn", "iscsi_conn_failure"]),
            waiter(&[&MEMORY], &[]),
        ],
        ..FAULT
    },
    Known {
        about: About {
            name: "shutdown-awaits-dead-session",
            summary: "at shutdown, a command on a session whose network is gone never times out",
            evidence: "whether the network was stopped while a session was still logged in",
            history: History::GoneBy(4, 16),
            fixed_by: &["d754941225a7"],
            ..About::PLAIN
        },
        areas: &[Area::IscsiInitiator],
        waiters: &[waiter(&[&IO], &["device_shutdown"])],
        ..FAULT
    },
    Known {
        about: About {
            name: "shutdown-awaits-iscsid",
            summary: "at shutdown, an adapter's driver waits for iscsid, which has exited",
            evidence: "whether a session was still logged in when iscsid was stopped",
            history: History::GoneBy(6, 0),
            fixed_by: &["31500e902759"],
            ..About::PLAIN
        },
        waiters: &[waiter(&[&SESSIONS_REMOVED], &["device_shutdown"])],
        ..FAULT
    },
];
