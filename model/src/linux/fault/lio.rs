//! The faults of LIO's core and of its iSCSI over TCP.

use super::Fault;
use crate::linux::{About, History, Sign};

pub(crate) const ABORTED_WRITE_AWAITS_DATA: About = About {
    name: "aborted-write-awaits-data",
    summary: "a write that is aborted while it awaits its data is never completed when its connection closes",
    evidence: "in a capture, an abort or a reset of a write whose Data-Out never arrived",
    messages: &["DataOut timeout"],
    signs: &[Sign::MissingData, Sign::TaskManagement],
    history: History::GoneBy(6, 4),
    fixed_by: &["ea87981a0ee8"],
    case: Some("run lab:tcp --inject aborted-write-awaits-data"),
    ..About::PLAIN
};

pub(crate) const SESSION_ENDED_TWICE: About = About {
    name: "session-ended-twice",
    summary: "two threads end one session at once, and only one of them is woken",
    evidence: "whether the session was logging out while it was dropped or disabled",
    history: History::GoneBy(5, 7),
    fixed_by: &["57c46e9f33da"],
    case: Some("run lab:tcp --inject session-ended-twice"),
    ..About::PLAIN
};

pub(super) static FAULTS: &[(Fault, About)] = &[
    (Fault::AbortedWriteAwaitsData, ABORTED_WRITE_AWAITS_DATA),
    (
        Fault::ResetAwaitsUnstartedAbort,
        About {
            name: "reset-awaits-unstarted-abort",
            summary: "a LUN RESET waits for an abort that iSCSI has answered by itself",
            evidence: "in a capture, an ABORT TASK for an unknown task before the reset",
            messages: &["Unable to locate RefTaskTag", "does not equal task's CmdSN"],
            needs_message: true,
            signs: &[Sign::TaskManagement],
            history: History::GoneBy(6, 8),
            fixed_by: &["83ab68168a3d"],
            case: Some("run lab:tcp --inject reset-awaits-unstarted-abort"),
            ..About::PLAIN
        },
    ),
    (
        Fault::ResetsWaitForEachOther,
        About {
            name: "resets-wait-for-each-other",
            summary: "each of two LUN RESETs waits for the other to finish",
            evidence: "in a capture, two resets of one LUN that are open at once",
            signs: &[Sign::TaskManagement],
            history: History::GoneBy(4, 11),
            fixed_by: &["51ec502a3266"],
            case: Some("run lab:tcp --inject resets-wait-for-each-other"),
            ..About::PLAIN
        },
    ),
    (
        Fault::AbortedStatusLeftUnsent,
        About {
            name: "aborted-status-left-unsent",
            summary: "the closer keeps a command that another session's reset has aborted, though its status can no longer be sent",
            evidence: "in a capture, a LUN RESET from one session while a command of another was open and its connection ended",
            signs: &[Sign::TaskManagement],
            since: Some((5, 10)),
            history: History::GoneBy(6, 4),
            fixed_by: &["cc79da306ebb"],
            case: Some("run lab:tcp --inject aborted-status-left-unsent"),
            ..About::PLAIN
        },
    ),
    (
        Fault::LastCommandKeepsLun,
        About {
            name: "last-command-keeps-lun",
            summary: "an iSCSI command keeps its LUN until the initiator acknowledges its status",
            evidence: "whether the removal ends when each idle initiator sends a command or logs out",
            since: Some((5, 1)),
            history: History::GoneBy(5, 6),
            fixed_by: &["c14335ebb92a"],
            case: Some("run lab:tcp --inject last-command-keeps-lun"),
            ..About::PLAIN
        },
    ),
    (
        Fault::AcknowledgedStatusKept,
        About {
            name: "acknowledged-status-kept",
            summary: "the answer to a ping frees none of the commands that it acknowledges, so a reset or a LUN's removal waits for an idle initiator",
            evidence: "whether the wait ends when each idle initiator sends a command or logs out",
            case: Some("run lab:tcp --inject acknowledged-status-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::SecondAbortMissesTask,
        About {
            name: "second-abort-misses-task",
            summary: "an ABORT TASK for a write that is being aborted already is told that there is no such task",
            evidence: "in a capture, two functions for one command, the later of which is answered first",
            signs: &[Sign::TaskManagement],
            case: Some("run lab:tcp --inject second-abort-misses-task"),
            ..About::PLAIN
        },
    ),
    (
        Fault::ResetPassesClosingWrite,
        About {
            name: "reset-passes-closing-write",
            summary: "a LUN RESET or PREEMPT AND ABORT does not wait for the write of a connection that is closing",
            evidence: "in a capture, a reset that is answered at once, after a connection has ended with a write open",
            signs: &[Sign::TaskManagement],
            case: Some("run lab:tcp --inject reset-passes-closing-write"),
            ..About::PLAIN
        },
    ),
    (
        Fault::PreemptWaitsForReset,
        About {
            name: "preempt-waits-for-reset",
            summary: "PREEMPT AND ABORT keeps its connection's receiving thread while it waits for a LUN RESET that needs that thread",
            evidence: "an iscsi_trx in core_tmr_lun_reset under core_scsi3_pro_preempt",
            signs: &[Sign::TaskManagement],
            since: Some((6, 1)),
            case: Some("run lab:tcp --inject preempt-waits-for-reset"),
            ..About::PLAIN
        },
    ),
    (
        Fault::AbortedWriteCompletedTwice,
        About {
            name: "aborted-write-completed-twice",
            summary: "the closer completes an aborted write as one that awaits its data, though that data has come and completed it",
            evidence: "a warning in target_handle_abort, or a count that underflows, just after a close",
            signs: &[Sign::TaskManagement],
            since: Some((6, 1)),
            case: Some("run lab:tcp --inject aborted-write-completed-twice"),
            ..About::PLAIN
        },
    ),
    (
        Fault::CloserFreesInTurn,
        About {
            name: "closer-frees-in-turn",
            summary: "the closer waits for one task, while a reset waits for an aborted one that is further down its list",
            evidence: "in a capture, resets of one LUN from two sessions, one of which then loses its connection",
            signs: &[Sign::TaskManagement],
            since: Some((6, 1)),
            case: Some("run lab:tcp --inject closer-frees-in-turn"),
            ..About::PLAIN
        },
    ),
    (Fault::SessionEndedTwice, SESSION_ENDED_TWICE),
    (
        Fault::FailedSessionKept,
        About {
            name: "failed-session-kept",
            summary: "a session with no connection is left for its last connection to close, when a login or the administrator ends it",
            evidence: "a session in state FAILED with no connection, in the ACL's `info` file",
            since: Some((5, 7)),
            case: Some("run lab:tcp --inject failed-session-kept"),
            ..About::PLAIN
        },
    ),
    (
        Fault::CloseOvertakesLogout,
        About {
            name: "close-overtakes-logout",
            summary: "the closer finds a session logged out but not yet marked to be closed, and so nobody closes it",
            evidence: "a session in state FREE with no connection, in the ACL's `info` file",
            since: Some((5, 7)),
            case: Some("run lab:tcp --inject close-overtakes-logout"),
            ..About::PLAIN
        },
    ),
    (
        Fault::LogoutAnsweredEarly,
        About {
            name: "logout-answered-early",
            summary: "a logout is answered while a write of its connection is at the disk",
            evidence: "in a capture, a Logout Response with a write still open",
            case: Some("run lab:tcp --inject logout-answered-early"),
            ..About::PLAIN
        },
    ),
    (
        Fault::LoginOvertakesClose,
        About {
            name: "login-overtakes-close",
            summary: "a login does not wait for an old session of its ISID that somebody else is ending",
            evidence: "in a capture, a login that is answered at once, just after a logout or a drop with a write open",
            case: Some("run lab:tcp --inject login-overtakes-close"),
            ..About::PLAIN
        },
    ),
    (
        Fault::GroupFreedUnderSession,
        About {
            name: "group-freed-under-session",
            summary: "a portal group is freed while a session that was ending already still points to it",
            evidence: "a lockup or an oops in iscsit_close_session, just after a portal group was removed",
            case: Some("run lab:tcp --inject group-freed-under-session"),
            ..About::PLAIN
        },
    ),
    (
        Fault::LoginTimerCancelled,
        About {
            name: "login-timer-cancelled",
            summary: "a failed login stops the timer of another, which then waits for np_login_sem for ever",
            evidence: "no \"iSCSI Login timeout\" in the log, though the wait has lasted over 15 s",
            history: History::GoneBy(5, 9),
            fixed_by: &["ed43ffea78dc"],
            case: Some("run lab:tcp --inject login-timer-cancelled"),
            ..About::PLAIN
        },
    ),
];
