//! A session with its one connection.

use crate::check::Completion;

/// Who can stop a session.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Stopper {
    Login,
    /// The administrator, by the session's ACL.
    Dropper,
    /// The administrator, by its portal group.
    Disabler,
    Logout,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) enum Logout {
    OfSession,
    OfConnection,
}

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    pub(super) mishaps_left: Option<u8>,
    pub(super) has_write_at_disk: bool,
    /// Who has declared the session over while that write was at the disk.
    pub(super) early_answer: Option<Stopper>,

    pub(super) is_link_down: bool,
    /// Its threads have a signal pending.
    pub(super) is_signalled: bool,
    /// `connection_exit`, or `connection_reinstatement`. Either way, nobody else signals its threads.
    pub(super) is_told: bool,
    pub(super) has_closer: bool,
    /// `tx_thread_active` is taken, by the closer or by the handler of a logout.
    pub(super) is_sender_claimed: bool,
    pub(super) logout: Option<Logout>,
    /// `conn_logout_remove`: the logout's usage counts are still to be given back.
    pub(super) has_logout_counts: bool,
    /// `iscsi_ttx` has got to that claim first.
    pub(super) is_handling_logout: bool,
    pub(super) connection_users: u8,
    /// For each [`Stopper`], whether it is among those users.
    pub(super) uses_connection: [bool; 4],
    /// Who sleeps on `conn_wait_comp`, and the two halves of its handshake with the closer.
    pub(super) sleeper: Option<Stopper>,
    pub(super) is_sleeper_woken: bool,
    pub(super) is_connection_unlisted: bool,
    pub(super) is_connection_freed: bool,

    /// `session_logout`, `session_reinstatement`, `session_fall_back_to_erl0` and `session_close`.
    pub(super) is_logged_out: bool,
    pub(super) is_reinstated: bool,
    pub(super) falls_back: bool,
    pub(super) is_to_close: bool,
    /// Who has set the last three, and whether it had no connection left by then.
    pub(super) marker: Option<Stopper>,
    pub(super) is_marked_late: bool,
    pub(super) has_marker_let_go: bool,
    pub(super) users: u8,
    /// `session_wait_comp`.
    pub(super) end: Completion,
    pub(super) closer_ends_session: bool,
    pub(super) is_timer_running: bool,
    /// Somebody has called `iscsit_close_session`.
    pub(super) is_closing: bool,
    pub(super) is_freed: bool,

    pub(super) has_administrator: bool,
    pub(super) is_group_disabled: bool,
    pub(super) is_group_freed: bool,
    pub(super) is_acl_removed: bool,
}

impl State {
    /// Whether a login or the administrator passes over the session, as somebody else is ending it.
    pub(super) fn is_marked(&self) -> bool {
        self.falls_back || self.is_logged_out || self.is_to_close || self.is_closing
    }

    pub(super) fn mark(&mut self, by: Stopper) {
        (self.is_reinstated, self.falls_back, self.is_to_close) = (true, true, true);
        self.users += 1;
        self.is_timer_running = false;
        (self.marker, self.is_marked_late) = (Some(by), self.is_connection_freed);
    }

    /// Signals the connection's threads, unless it is ending already.
    pub(super) fn tell_connection(&mut self, by: Stopper) {
        if !self.is_told {
            (self.is_signalled, self.is_told, self.sleeper) = (true, true, Some(by));
        }
    }

    pub(super) fn note_answer(&mut self, by: Stopper) {
        self.early_answer = self.has_write_at_disk.then_some(by);
    }
}
