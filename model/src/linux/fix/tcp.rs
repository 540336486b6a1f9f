//! The fixes of LIO's core and of iSCSI over TCP, at both ends.

use super::{Fix, Remedy, Standing};
use crate::linux::Fault;

pub(super) const FIXES: &[Remedy] = &[
    Remedy {
        fix: Fix::FreeOnPingAnswer,
        name: "free-on-ping-answer",
        of: Fault::AcknowledgedStatusKept,
        standing: Standing::Proven,
        summary: "the answer to a ping frees the commands that it acknowledges",
    },
    Remedy {
        fix: Fix::RejectSecondAbort,
        name: "reject-second-abort",
        of: Fault::SecondAbortMissesTask,
        standing: Standing::Proven,
        summary: "an abort that finds no task in the core is rejected while that task is at the disk",
    },
    Remedy {
        fix: Fix::AwaitClosingWrites,
        name: "await-closing-writes",
        of: Fault::ResetPassesClosingWrite,
        standing: Standing::Proven,
        summary: "a reset also waits for the writes that a closer or an abort has",
    },
    Remedy {
        fix: Fix::PreemptTriesMutex,
        name: "preempt-tries-mutex",
        of: Fault::PreemptWaitsForReset,
        standing: Standing::Proven,
        summary: "PREEMPT AND ABORT ends as BUSY if a reset is under way",
    },
    Remedy {
        fix: Fix::EndWritePending,
        name: "end-write-pending",
        of: Fault::AbortedWriteCompletedTwice,
        standing: Standing::Proven,
        summary: "an aborted write that is completed no longer counts as awaiting its data",
    },
    Remedy {
        fix: Fix::PutAbortedFirst,
        name: "put-aborted-first",
        of: Fault::CloserFreesInTurn,
        standing: Standing::Proven,
        summary: "the closer lets go of all aborted commands before it waits for any task",
    },
    Remedy {
        fix: Fix::CloseFailedSession,
        name: "close-failed-session",
        of: Fault::FailedSessionKept,
        standing: Standing::Proven,
        summary: "whoever marks a session that has no connection closes it",
    },
    Remedy {
        fix: Fix::MarkBeforeLettingGo,
        name: "mark-before-letting-go",
        of: Fault::CloseOvertakesLogout,
        standing: Standing::Proven,
        summary: "a logout marks its session to be closed before it lets go of the connection",
    },
    Remedy {
        fix: Fix::LogOutAfterWrites,
        name: "log-out-after-writes",
        of: Fault::LogoutAnsweredEarly,
        standing: Standing::Proven,
        summary: "the Logout Response waits for the connection's commands to leave the disk",
    },
    Remedy {
        fix: Fix::AwaitEndingSession,
        name: "await-ending-session",
        of: Fault::LoginOvertakesClose,
        standing: Standing::Proven,
        summary: "a login waits for the connections of an old session that somebody else is ending",
    },
    Remedy {
        fix: Fix::AwaitGroupSessions,
        name: "await-group-sessions",
        of: Fault::GroupFreedUnderSession,
        standing: Standing::Proven,
        summary: "a portal group is freed only after its last session",
    },
    Remedy {
        fix: Fix::CleanUpAtBind,
        name: "clean-up-at-bind",
        of: Fault::RebindWithoutStop,
        standing: Standing::Proven,
        summary: "a bind that finds the clean-up flagged finishes it, as a stop would",
    },
];
