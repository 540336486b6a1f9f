//! Where the threads of the target sleep, as a stack shows it.

use crate::check::{Place, Stay};
use crate::linux::waits::target::{self, CLOSER, LUN_RESET};
use crate::linux::waits::{Functions, Site};

const fn under(site: Site, callers: Functions) -> Place {
    site.place(callers, &[], Stay::Blocked)
}

/// Which of these a closer sleeps in has changed from release to release, so each stands for the others.
const fn in_closer(functions: Functions) -> Place {
    Place {
        functions,
        ..target::SESSION_COMMANDS.place(CLOSER, &["iscsit_close_connection"], Stay::Blocked)
    }
}

const ALL: &str = "target_wait_for_cmds";
const STOP: &str = "__transport_wait_for_tasks";
const FREE: &str = "transport_generic_free_cmd";

pub(super) static ALL_COMMANDS: Place = in_closer(&[ALL, STOP, FREE, "target_wait_for_sess_cmds"]);
pub(super) static STOPPED_COMMAND: Place =
    in_closer(&[STOP, FREE, ALL, "target_wait_for_sess_cmds"]);
pub(super) static FREED_COMMAND: Place = in_closer(&[FREE, STOP, ALL, "target_wait_for_sess_cmds"]);
pub(super) static SIBLING: Place = under(target::SIBLING_THREAD, &[]);
pub(super) static USERS: Place = under(target::OTHER_USERS, CLOSER);

pub(super) static ABORT: Place = under(target::ONE_COMMAND, &["core_tmr_abort_task"]);
pub(super) static RESET: Place = under(target::ONE_COMMAND, LUN_RESET);
pub(super) static RESET_MUTEX: Place = target::EARLIER_RESET.place(&[], &[], Stay::Locked);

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
