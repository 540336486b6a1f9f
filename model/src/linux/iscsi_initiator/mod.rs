//! A session of Linux's iSCSI initiator over TCP: a command's timeout and error handling in libiscsi, the clean-up
//! of a failed connection, its recovery by iscsid, the recovery timer, and the logout.
//!
//! Left out: resets of a LUN or target, which fail or succeed as an abort does, and the shutdown of the host.

mod daemon;
pub(crate) mod probes;

use super::Fault;
use super::budget::{has_left, spend};
use super::probed::Kernel;
use super::waits::initiator::RELOGIN_OF_HANDLER;
use crate::check::{Deed, Liveness, Outside, Place, Stay, Thread, Threads};

static RELOGIN: Place = RELOGIN_OF_HANDLER.place(&[], &[], Stay::Interruptible);
pub(crate) static PLACES: [&Place; 1] = [&RELOGIN];

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    failures_left: Option<u8>,
    session: Session,
    /// libiscsi has stopped the connection for recovery.
    is_stopped: bool,
    /// The transport class takes the connection for bound or up.
    is_bound: bool,
    /// `ISCSI_CLS_CONN_BIT_CLEANUP`, which only a stop by iscsid clears.
    is_cleanup_flagged: bool,
    has_cleanup_work: bool,
    /// iscsid has an error event that it has yet to act on.
    has_event: bool,
    daemon: daemon::Stage,
    has_block_work: bool,
    is_timer_running: bool,
    /// The error handler is in its reset of the session.
    is_resetting: bool,
    disk: Disk,
    command: Command,
}

/// The session's state in libiscsi.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Session {
    #[default]
    LoggedIn,
    Failed,
    InRecovery,
    RecoveryFailed,
    Terminated,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Disk {
    #[default]
    Running,
    Blocked,
    Offline,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Command {
    #[default]
    Unsent,
    Queued,
    AtTarget,
    TimedOut,
    Over,
}

impl State {
    /// `iscsi_conn_failure`.
    fn fail(&mut self) {
        if self.session == Session::Failed {
            return;
        }
        if !self.is_stopped {
            self.session = Session::Failed;
        }
        if self.is_bound && !std::mem::replace(&mut self.is_cleanup_flagged, true) {
            self.has_cleanup_work = true;
        }
        self.has_event = true;
    }

    /// `iscsi_conn_stop`, for recovery.
    fn stop(&mut self) {
        self.is_bound = false;
        if !std::mem::replace(&mut self.is_stopped, true) && self.session != Session::Terminated {
            (self.session, self.has_block_work) = (Session::InRecovery, true);
        }
        if self.command == Command::AtTarget {
            self.command = Command::Queued;
        }
    }

    /// A recording shows nothing of commands.
    fn is_recorded(&self) -> bool {
        self.failures_left.is_none()
    }
}

type Model = Threads<State>;

/// A lost connection, a command that gets no answer and a logout each count as a failure.
pub(crate) fn model(failures: u8, kernel: Kernel) -> Model {
    build(State { failures_left: Some(failures), is_bound: true, ..State::default() }, kernel)
}

fn build(start: State, kernel: Kernel) -> Model {
    let mut threads = recovery();
    threads.extend(daemon::threads(&kernel));
    threads.push(error_handler());
    if !start.is_recorded() {
        threads.extend(command());
    }
    let is_flag_stuck = |it: &State| it.is_cleanup_flagged && it.daemon.is_reconnecting();
    Threads::new(start, threads.into_iter().map(Thread::repeating).collect())
        .eventually(Liveness::<Model>::single(
            "progress-recovery",
            "a session that has lost its connection logs in again",
            |_, it, _| !matches!(it.shared.session, Session::LoggedIn | Session::Terminated),
        ))
        .eventually(Liveness::<Model>::single(
            "progress-recovery",
            "every command ends",
            |_, it, _| !matches!(it.shared.command, Command::Unsent | Command::Over),
        ))
        .eventually(Liveness::<Model>::single(
            "progress-logout",
            "the removal of a session ends",
            |_, it, _| it.shared.daemon == daemon::Stage::Removing,
        ))
        .with_causes(move |it| {
            kernel.names_of(is_flag_stuck(it).then_some(Fault::RebindWithoutStop))
        })
}

fn recovery() -> Vec<Thread<State>> {
    vec![
        Thread::may("link", |it: &State| {
            has_left(it.failures_left) && (it.is_bound || it.is_recorded())
        })
        .does("loses the connection", |it| {
            spend(&mut it.failures_left);
            it.fail();
        })
        .at("iscsi_conn_failure")
        .shown_as("error")
        .outside(|_| Outside::Deed(Deed::LinkFails)),
        Thread::when("cleanup work", |it: &State| it.has_cleanup_work)
            .does("takes the connection for failed", |it| it.is_bound = false)
            .at("iscsi_cleanup_conn_work_fn")
            .shown_as("cleanup")
            .does("stops the connection, and gives its commands back", |it| {
                it.stop();
                it.has_cleanup_work = false;
            })
            .at("iscsi_conn_stop"),
        Thread::when("session work", |it: &State| it.has_block_work)
            .does("blocks the disk, and starts the recovery timer", |it| {
                (it.has_block_work, it.disk, it.is_timer_running) = (false, Disk::Blocked, true);
            })
            .at("__iscsi_block_session")
            .shown_as("block"),
        Thread::when("recovery timer", |it: &State| it.is_timer_running)
            .does("runs out, and takes the disk offline", |it| {
                (it.is_timer_running, it.disk) = (false, Disk::Offline);
                if !matches!(it.session, Session::LoggedIn | Session::Terminated) {
                    it.session = Session::RecoveryFailed;
                }
            })
            .at("session_recovery_timedout")
            .shown_as("time-out")
            .slowly(),
    ]
}

fn command() -> Vec<Thread<State>> {
    let is_at = |command| move |it: &State| it.command == command;
    let is_answerable =
        move |it: &State| is_at(Command::AtTarget)(it) && it.session == Session::LoggedIn;
    let is_dispatched = move |it: &State| {
        is_at(Command::Queued)(it)
            && (it.disk == Disk::Offline
                || it.disk == Disk::Running && it.session == Session::LoggedIn)
    };
    vec![
        Thread::may("application", is_at(Command::Unsent))
            .does("submits a command", |it| it.command = Command::Queued),
        Thread::when("SCSI layer", is_dispatched).does(
            "sends the command, or fails it if the disk is offline",
            |it| {
                it.command =
                    if it.disk == Disk::Offline { Command::Over } else { Command::AtTarget };
            },
        ),
        Thread::when("target", is_answerable)
            .does("answers the command", |it| it.command = Command::Over),
        Thread::may("command timer", move |it: &State| {
            is_answerable(it) && has_left(it.failures_left)
        })
        .does("runs out", |it| {
            spend(&mut it.failures_left);
            it.command = Command::TimedOut;
        })
        .at("iscsi_eh_cmd_timed_out"),
        Thread::may("error handler", move |it: &State| {
            is_at(Command::TimedOut)(it) && it.session == Session::LoggedIn && !it.is_resetting
        })
        .does("has the command aborted", |it| it.command = Command::Over)
        .at("iscsi_eh_abort"),
    ]
}

/// Where no abort or reset is granted, the handler ends the connection.
fn error_handler() -> Thread<State> {
    let is_settled = |it: &State| {
        matches!(it.session, Session::LoggedIn | Session::RecoveryFailed | Session::Terminated)
    };
    Thread::when("error handler", |it: &State| it.command == Command::TimedOut || it.is_recorded())
        .does("gives up on task management, and resets the session", |it| it.is_resetting = true)
        .at("iscsi_eh_session_reset")
        .shown_as("reset-session")
        .slowly()
        .does("fails the connection", State::fail)
        .only_if(|it| !matches!(it.session, Session::Failed | Session::Terminated))
        .shown_as("error")
        .takes("a new login, or the end of the recovery", is_settled, |it| {
            (it.is_resetting, it.command) = (false, Command::Over)
        })
        .asleep_in(&RELOGIN)
        .shown_as("session-reset")
}
