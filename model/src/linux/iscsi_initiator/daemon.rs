//! iscsid of open-iscsi 2.1.8, and what the kernel does on its requests.

use super::{Command, Disk, Session, State};
use crate::check::Thread;
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

const DAEMON: &str = "iscsid";

/// What iscsid does next.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Stage {
    #[default]
    Watching,
    Stopping,
    Binding,
    SettingParameters,
    LoggingIn,
    Removing,
    Done,
}

impl Stage {
    /// In these stages it ignores error events, and retries with no stop.
    pub(super) fn is_reconnecting(self) -> bool {
        matches!(self, Self::Binding | Self::SettingParameters)
    }
}

pub(super) fn threads(kernel: &Kernel) -> Vec<Thread<State>> {
    let refuses_bind = kernel.has(Fault::RebindWithoutStop);
    let is_at = |stage| move |it: &State| it.daemon == stage;
    // In a recording, a login may also time out or be refused.
    let must_stop =
        |it: &State| matches!(it.daemon, Stage::Watching | Stage::LoggingIn) && it.has_event;
    let may_stop =
        |it: &State| it.is_recorded() && matches!(it.daemon, Stage::Watching | Stage::LoggingIn);
    let is_binding = is_at(Stage::Binding);
    let begin_stop = |it: &mut State| (it.daemon, it.has_event) = (Stage::Stopping, false);
    vec![
        Thread::when(DAEMON, must_stop).does("learns of the error", begin_stop).slowly(),
        Thread::may(DAEMON, may_stop).does("gives the connection up", begin_stop),
        Thread::when(DAEMON, is_at(Stage::Stopping))
            .does("asks for a stop, which the kernel makes unless its own clean-up does", |it| {
                if !std::mem::replace(&mut it.is_cleanup_flagged, true) {
                    it.stop();
                }
            })
            .at("iscsi_if_stop_conn")
            .slowly()
            .takes(
                "the end of the cleanup work",
                |it| !it.has_cleanup_work,
                |it| {
                    (it.is_cleanup_flagged, it.has_event, it.daemon) =
                        (false, false, Stage::Binding);
                },
            )
            .held_by("cleanup work"),
        Thread::when(DAEMON, move |it: &State| {
            is_binding(it) && it.is_cleanup_flagged && refuses_bind
        })
        .does("connects, and is refused the bind, as the clean-up is still flagged", |it| {
            it.has_event = false
        })
        .at("iscsi_if_transport_conn")
        .faulty_if(|_| true)
        .slowly(),
        Thread::when(DAEMON, move |it: &State| {
            is_binding(it) && it.is_cleanup_flagged && !refuses_bind
        })
        .does("connects, and has the bind finish the clean-up", |it| it.daemon = Stage::Stopping)
        .slowly(),
        Thread::when(DAEMON, move |it: &State| is_binding(it) && !it.is_cleanup_flagged)
            .does("connects, and binds the connection", |it| {
                (it.is_bound, it.daemon) = (true, Stage::SettingParameters)
            })
            .at("iscsi_conn_bind")
            .shown_as("bind")
            .slowly(),
        Thread::when(DAEMON, is_at(Stage::SettingParameters))
            .does("sets the parameters, or begins again if the connection has failed", |it| {
                it.daemon = if it.is_bound { Stage::LoggingIn } else { Stage::Binding };
            })
            .at("iscsi_if_set_param")
            .slowly(),
        Thread::when(DAEMON, move |it: &State| {
            is_at(Stage::LoggingIn)(it) && !it.is_cleanup_flagged
        })
        .does("logs in and starts the connection, which unblocks the disk", |it| {
            (it.session, it.is_stopped, it.daemon) = (Session::LoggedIn, false, Stage::Watching);
            (it.has_block_work, it.is_timer_running, it.disk) = (false, false, Disk::Running);
        })
        .at("iscsi_conn_start")
        .shown_as("start")
        .slowly(),
        log_out(),
    ]
}

fn log_out() -> Thread<State> {
    let is_possible = |it: &State| {
        has_left(it.failures_left)
            && (it.daemon == Stage::Watching || it.is_recorded() && it.daemon != Stage::Done)
    };
    Thread::may(DAEMON, is_possible)
        .does("is asked to log out", |it| {
            spend(&mut it.failures_left);
            it.daemon = Stage::Removing;
        })
        .does("stops the connection for good", |it| {
            it.session = Session::Terminated;
            it.stop();
        })
        .shown_as("terminate")
        .slowly()
        .does("removes the session, and takes the disk offline", |it| {
            (it.has_block_work, it.is_timer_running, it.disk) = (false, false, Disk::Offline);
        })
        .at("iscsi_remove_session")
        .shown_as("remove")
        .slowly()
        .takes(
            "the end of the disk's commands",
            |it| matches!(it.command, Command::Unsent | Command::Over),
            |it| it.daemon = Stage::Done,
        )
        .shown_as("removed")
}
