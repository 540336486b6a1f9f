//! Where the threads of the target sleep, as a stack shows it.

use crate::check::{Place, Stay};
use crate::linux::waits::target::{self, CLOSER, LUN_RESET};
use crate::linux::waits::{Functions, Site};

const fn under(site: Site, callers: Functions) -> Place {
    site.place(callers, &[], Stay::Blocked)
}

/// Which of these a closer sleeps in depends on the release and the compiler, so each stands for the others.
macro_rules! closer_in {
    ($function:literal) => {
        Place {
            functions: &[
                $function,
                "target_wait_for_cmds",
                "target_wait_for_sess_cmds",
                "__transport_wait_for_tasks",
                "transport_generic_free_cmd",
                "iscsit_free_cmd",
            ],
            ..target::SESSION_COMMANDS.place(CLOSER, &["iscsit_close_connection"], Stay::Blocked)
        }
    };
}

pub(super) static ALL_COMMANDS: Place = closer_in!("target_wait_for_cmds");
pub(super) static STOPPED_COMMAND: Place = closer_in!("__transport_wait_for_tasks");
pub(super) static FREED_COMMAND: Place = closer_in!("transport_generic_free_cmd");
pub(super) static SIBLING: Place = under(target::SIBLING_THREAD, &[]);
pub(super) static USERS: Place =
    target::OTHER_USERS.place(CLOSER, &["iscsit_close_connection"], Stay::Blocked);

pub(super) static ABORT: Place = under(target::ONE_COMMAND, &["core_tmr_abort_task"]);
pub(super) static RESET: Place = under(target::ONE_COMMAND, LUN_RESET);
pub(super) static RESET_MUTEX: Place = target::EARLIER_RESET.place(&[], &[], Stay::Locked);
pub(super) static PREEMPT_MUTEX: Place =
    target::EARLIER_RESET.place(&["core_scsi3_*"], &[], Stay::Locked);

const LOGIN: Functions = &["iscsi_check_for_session_reinstatement"];
const ADMINISTRATOR: Functions = &["configfs_*"];
const LOGOUT: Functions = &["iscsit_logout_post_handler*"];

/// Where each of those who stop a session waits for its connection, and then for the session.
pub(super) static LOGIN_STOPS: [Place; 2] = [
    target::OLD_CONNECTION.place(LOGIN, LOGIN, Stay::Blocked),
    target::OLD_SESSION.place(LOGIN, LOGIN, Stay::Blocked),
];
pub(super) static ADMINISTRATOR_STOPS: [Place; 2] =
    [under(target::OLD_CONNECTION, ADMINISTRATOR), under(target::ENDING_SESSION, ADMINISTRATOR)];
pub(super) static LOGOUT_STOPS: [Place; 2] =
    [under(target::OLD_CONNECTION, LOGOUT), under(target::ENDING_SESSION, LOGOUT)];

pub(super) static LUN: Place = under(target::LUN_REFERENCES, &[]);
pub(super) static ACL: Place = under(target::ACL_REFERENCES, &[]);
pub(super) static PORTAL: Place = under(target::PORTAL_RESET, &[]);
pub(super) static SEMAPHORE: Place = target::SEMAPHORE.place(&[], &[], Stay::Interruptible);
