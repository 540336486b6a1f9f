//! The faults of iSER, of SRP's credits, and of adapters.

use super::Fault;
use crate::linux::waits::Area;
use crate::linux::{About, History, Sign};

const ADAPTER_FAILURES: [&str; 6] = [
    "Internal error detected",
    "firmware internal error",
    "Fatal error",
    "pci_err_detected",
    "AER: Uncorrect",
    "EEH: Frozen",
];

pub(crate) const ABORT_LEAKS_REFERENCE: About = About {
    name: "abort-leaks-reference",
    summary: "aborting a command drops only one of its two references",
    evidence: "in a capture, an abort of a command that was still open, before the close began",
    messages: &["ABORT_TASK: Found referenced", "TMR_FUNCTION_COMPLETE", "LUN_RESET"],
    history: History::GoneBy(4, 9),
    signs: &[Sign::TaskManagement],
    needs_message: false,
    unless_logged: &[],
    area: None,
    since: Some((4, 1)),
    fixed_by: &["527268df31e5"],
    case: Some("run lab:iser backend/abort-then-reinstate"),
};

pub(crate) const LOGIN_HOLDS_PORTAL: About = About {
    name: "login-holds-portal",
    summary: "no timer covers the gap between Login PDUs, while np_login_sem is held",
    evidence: "an open connection to the portal that began a login and never finished it \
                   (`ss -tn`, `rdma resource show cm_id`)",
    history: History::GoneBy(6, 4),
    fixed_by: &["13247018d68f"],
    case: Some("run lab:tcp login/stalled-blocks-nobody --slow"),
    ..About::PLAIN
};

pub(super) static FAULTS: &[(Fault, About)] = &[
    (Fault::AbortLeaksReference, ABORT_LEAKS_REFERENCE),
    (
        Fault::FailedPostIgnored,
        About {
            name: "failed-post-ignored",
            summary: "a response that could not be posted is treated as sent",
            evidence: "in a capture, one command left unanswered while later ones are answered",
            messages: &[
                "ib_post_send failed",
                "ib_post_send() failed",
                "failed to post RDMA",
                "ib_post_recv failed",
                "ib_post_recv() failed",
            ],
            history: History::GoneBy(4, 11),
            signs: &[Sign::OpenCommand],
            fixed_by: &["fa7e25c", "a446701", "555a65f", "7a56dc8"],
            ..About::PLAIN
        },
    ),
    (
        Fault::UnsolicitedWriteKept,
        About {
            name: "unsolicited-write-kept",
            summary: "the closer does not drop writes that still await unsolicited data",
            evidence: "InitialR2T=No on the session, and in a capture a write whose Data-Out never \
                   arrived",
            history: History::NeverReleased,
            signs: &[Sign::MissingData],
            case: Some("pair --inject unsolicited-write-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::FailedAcceptLeaksQp,
        About {
            name: "failed-accept-leaks-qp",
            summary: "the error path of rdma_accept does not destroy the queue pair",
            evidence: "a queue pair without a connection in `rdma resource show qp`",
            messages: &["rdma_accept() failed"],
            history: History::GoneBy(6, 1),
            ..About::PLAIN
        },
    ),
    (
        Fault::PollerSleepsForTag,
        About {
            name: "poller-sleeps-for-tag",
            summary: "the CQ poller sleeps for a tag that only its own send completions free",
            evidence: "in a capture, responses and ping replies that stop before any disconnect",
            signs: &[Sign::Silence],
            case: Some("pair --inject poller-sleeps-for-tag"),
            ..About::PLAIN
        },
    ),
    (
        Fault::ResetQpSkipWaits,
        About {
            name: "reset-qp-skip-waits",
            summary: "to get past the sleeping poller, the closer resets the QP and skips its waits",
            evidence: "list corruption or a KASAN report on a command just after a close",
            history: History::NeverReleased,
            ..About::PLAIN
        },
    ),
    (
        Fault::CreditStarvation,
        About {
            name: "credit-starvation",
            summary: "an SRP credit is returned only by a response built after its send completion",
            evidence: "in a capture, a run of responses with a zero delta and then silence",
            ..About::PLAIN
        },
    ),
    (
        Fault::SendQueueOnlyDrain,
        About {
            name: "send-queue-only-drain",
            summary: "the iSER initiator unbinds a connection without draining its receive queue",
            evidence: "an iser_conn_terminate that calls ib_drain_sq, as before Linux 6.0",
            messages: &["detected conn error"],
            history: History::GoneBy(6, 0),
            ..About::PLAIN
        },
    ),
    (
        Fault::DrainGivesUp,
        About {
            name: "drain-gives-up",
            summary: "the iSER initiator's drain cannot post its marker, and returns with nothing drained",
            evidence: "a queue pair whose queues were full, or whose adapter had failed, at the close",
            messages: &["failed to drain"],
            ..About::PLAIN
        },
    ),
    (
        Fault::DeadAdapterNoFlush,
        About {
            name: "dead-adapter-no-flush",
            summary: "nothing completes the work requests of an adapter that has died",
            evidence: "every other user of that adapter stuck too",
            messages: &ADAPTER_FAILURES,
            signs: &[Sign::Silence],
            ..About::PLAIN
        },
    ),
    (
        Fault::CheckBeforePost,
        About {
            name: "check-before-post",
            summary: "instead of flushing, the driver refuses posts once it sees the adapter dead",
            evidence: "a driver that tests pci_channel_offline when it posts, and has no software flush",
            messages: &ADAPTER_FAILURES,
            history: History::NeverReleased,
            ..About::PLAIN
        },
    ),
    (Fault::LoginHoldsPortal, LOGIN_HOLDS_PORTAL),
    (
        Fault::ResponseLeftQueued,
        About {
            name: "response-left-queued",
            summary: "the closer waits for a response that is queued for the iscsi_ttx that it has stopped",
            evidence: "in a capture, an abort or a command that was still open when the connection ended",
            messages: &["ABORT_TASK: Found referenced", "ABORT_TASK: Sending TMR", "LUN_RESET"],
            case: Some("pair --inject response-left-queued"),
            ..About::PLAIN
        },
    ),
    (
        Fault::EarlyCommandKept,
        About {
            name: "early-command-kept",
            summary: "the closer waits for a command that awaits an earlier CmdSN",
            evidence: "in a capture, a command whose CmdSN is ahead of the target's ExpCmdSN",
            signs: &[Sign::OpenCommand],
            case: Some("pair --inject early-command-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::FetchedWriteDropped,
        About {
            name: "fetched-write-dropped",
            summary: "the closer drops a write that is in the backend, as the fetch of its rest has zeroed its count of data",
            evidence: "InitialR2T=No on the session, and writes longer than FirstBurstLength",
            case: Some("pair --inject fetched-write-dropped"),
            ..About::PLAIN
        },
    ),
    (
        Fault::DisconnectInLoginLost,
        About {
            name: "disconnect-in-login-lost",
            summary: "a disconnect during a login signals no thread, and keeps all later signals from being sent",
            evidence: "an idle iscsi_trx and iscsi_ttx of a session whose initiator has gone",
            area: Some(Area::IserTarget),
            case: Some("pair --inject disconnect-in-login-lost"),
            ..About::PLAIN
        },
    ),
    (
        Fault::HalfOpenKept,
        About {
            name: "half-open-kept",
            summary: "a disconnect before the RTU only draws a warning, and the connection is never freed",
            evidence: "a queue pair of ib_isert with no session, in `rdma resource show qp`",
            messages: &["terminating in state 0"],
            case: Some("pair --inject half-open-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::RemovalAwaitsHalfOpen,
        About {
            name: "removal-awaits-half-open",
            summary: "removing a device waits for a connection that was never established, and that nothing releases",
            evidence: "a connection id of ib_isert that is not yet connected, in `rdma resource show cm_id`",
            messages: &["terminating in state 0"],
            case: Some("pair --inject removal-awaits-half-open"),
            ..About::PLAIN
        },
    ),
    (
        Fault::LogoutFreedTwice,
        About {
            name: "logout-freed-twice",
            summary: "a Logout Response that fails is freed by its completion, and again by the closer",
            evidence: "a warning in iscsit_release_cmd under isert_send_done",
            case: Some("pair --inject logout-freed-twice"),
            ..About::PLAIN
        },
    ),
    (
        Fault::PollerSleepsForMutex,
        About {
            name: "poller-sleeps-for-mutex",
            summary: "the CQ poller sleeps for a mutex that the CM handler holds while it waits for that poller",
            evidence: "in a capture, a disconnect right behind a Login Request, while the portal is busy",
            signs: &[Sign::Silence],
            case: Some("pair --inject poller-sleeps-for-mutex"),
            ..About::PLAIN
        },
    ),
];
