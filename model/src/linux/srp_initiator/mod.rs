//! A remote port of Linux's SRP initiator: a transport error, reconnects, the timers that fail I/O and give the port
//! up, and the removal of its host with the disk's last command, SYNCHRONIZE CACHE.
//!
//! Left out: credits (see `credits`), and aborts and resets, which end as a reconnect does once they fail.

pub(crate) mod probes;

use super::Fault;
use super::budget::{has_left, spend};
use super::probed::Kernel;
use super::waits::initiator::{CACHE_FLUSH, PORT_MUTEX};
use crate::check::{Deed, Liveness, Outside, Place, Stay, Thread, Threads};

static FLUSH: Place =
    CACHE_FLUSH.place(&["srp_remove_work", "srp_remove_target"], &[], Stay::Blocked);
static MUTEX: Place = PORT_MUTEX.place(&[], &[], Stay::Locked);
pub(crate) static PLACES: [&Place; 2] = [&FLUSH, &MUTEX];

const RECONNECTER: &str = "reconnect work";
const HANDLER: &str = "error handler";
const REMOVER: &str = "remove work";

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    failures_left: Option<u8>,
    is_target_gone: bool,
    is_disconnected: bool,
    port: Port,
    /// Who holds the port's mutex, and how many wait for it.
    holder: Option<&'static str>,
    waiters: u8,
    /// The work that is queued.
    has_error_work: bool,
    has_reconnect_work: bool,
    has_fast_fail_work: bool,
    has_loss_work: bool,
    has_remove_work: bool,
    is_reconnecting: bool,
    /// The removal is cancelling that work, so it is queued no more.
    is_cancelling: bool,
    disk: Disk,
    is_queue_stopped: bool,
    flush: Flush,
    is_removed: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Port {
    #[default]
    Running,
    Blocked,
    FailsFast,
    Lost,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Disk {
    #[default]
    Running,
    Blocked,
    Offline,
    /// It is being removed, and takes only the commands of its removal. Nothing blocks or unblocks it now.
    Cancelled,
    Deleted,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Flush {
    #[default]
    Absent,
    Queued,
    Sent,
}

impl State {
    fn set_disk(&mut self, disk: Disk) {
        let is_settable = self.disk == Disk::Running
            || self.disk == Disk::Blocked
            || disk == Disk::Running && self.disk == Disk::Offline;
        if is_settable {
            (self.disk, self.is_queue_stopped) = (disk, disk == Disk::Blocked);
        }
    }

    fn start_timers(&mut self) {
        self.has_reconnect_work |= self.port != Port::Lost;
        if self.port == Port::Running {
            (self.port, self.has_fast_fail_work, self.has_loss_work) = (Port::Blocked, true, true);
            self.set_disk(Disk::Blocked);
        }
    }

    fn end_sent_commands(&mut self) {
        if self.flush == Flush::Sent {
            self.flush = Flush::Absent;
        }
    }

    fn fail_fast(&mut self) {
        self.port = Port::FailsFast;
        self.set_disk(Disk::Offline);
        self.end_sent_commands();
    }

    fn is_recorded(&self) -> bool {
        self.failures_left.is_none()
    }
}

type Model = Threads<State>;

/// Each loss of the target counts as a failure.
pub(crate) fn model(failures: u8, kernel: Kernel) -> Model {
    build(Some(failures), &kernel)
}

fn build(failures: Option<u8>, kernel: &Kernel) -> Model {
    let mut threads = fabric();
    threads.extend(timers());
    threads.extend([reconnect_work(), error_handler(), remove(kernel)]);
    Threads::new(
        State { failures_left: failures, ..State::default() },
        threads.into_iter().map(Thread::repeating).collect(),
    )
    .eventually(Liveness::<Model>::single(
        "progress-removal",
        "the removal of a host ends",
        |_, it, _| it.shared.has_remove_work && !it.shared.is_removed,
    ))
    .eventually(Liveness::<Model>::single(
        "progress-recovery",
        "a blocked port comes back, or fails its I/O",
        |_, it, _| it.shared.port == Port::Blocked && !it.shared.has_remove_work,
    ))
}

fn fabric() -> Vec<Thread<State>> {
    let is_dispatched = |it: &State| it.flush == Flush::Queued && !it.is_queue_stopped;
    vec![
        Thread::may("target", |it: &State| !it.is_target_gone && has_left(it.failures_left))
            .does("disconnects, and takes no new login", |it| {
                spend(&mut it.failures_left);
                it.has_error_work |= !it.is_disconnected && !it.is_recorded();
                (it.is_target_gone, it.is_disconnected) = (true, true);
            })
            .outside(|_| Outside::Deed(Deed::TargetRefuses)),
        Thread::may("target", |it: &State| it.is_target_gone)
            .does("takes logins again", |it| it.is_target_gone = false),
        Thread::when("target", |it: &State| it.flush == Flush::Sent && !it.is_disconnected)
            .does("answers the flush", |it| it.flush = Flush::Absent)
            .slowly(),
        Thread::when("SCSI layer", is_dispatched).does(
            "sends the flush, or fails it if the port or the disk is given up",
            |it| {
                let is_failed =
                    it.disk == Disk::Deleted || matches!(it.port, Port::FailsFast | Port::Lost);
                it.flush = if is_failed { Flush::Absent } else { Flush::Sent };
            },
        ),
        Thread::may("administrator", |it: &State| !it.has_remove_work)
            .does("deletes the remote port", |it| it.has_remove_work = true)
            .at("srp_rport_delete")
            .outside(|_| Outside::Deed(Deed::LogsOut { is_whole: true })),
    ]
}

fn lock(thread: Thread<State>, name: &'static str) -> Thread<State> {
    thread
        .does("asks for the port's mutex", |it| it.waiters += 1)
        .takes(
            "the port's mutex",
            |it| it.holder.is_none(),
            move |it| (it.waiters, it.holder) = (it.waiters - 1, Some(name)),
        )
        .asleep_in(&MUTEX)
        .held_by_whoever(|it| it.holder.map(Into::into))
}

/// Adds one line under the port's mutex.
fn locked(
    thread: Thread<State>,
    name: &'static str,
    text: &'static str,
    effect: fn(&mut State),
) -> Thread<State> {
    lock(thread, name).does(text, move |it| {
        effect(it);
        it.holder = None;
    })
}

fn timers() -> Vec<Thread<State>> {
    let begin = |name, is_due: fn(&State) -> bool, cue, effect: fn(&mut State)| {
        Thread::when(name, is_due).does("starts", effect).shown_as(cue).slowly()
    };
    // A recording does not show what queues this work.
    let error = begin(
        "error work",
        |it| it.has_error_work || it.is_recorded(),
        "error",
        |it| it.has_error_work = false,
    );
    let fast_fail = begin(
        "fast_io_fail timer",
        |it| it.has_fast_fail_work,
        "fail-fast",
        |it| it.has_fast_fail_work = false,
    );
    let loss =
        begin("dev_loss timer", |it| it.has_loss_work, "loss", |it| it.has_loss_work = false);
    vec![
        locked(error, "error work", "blocks the disk and starts the timers", State::start_timers),
        locked(fast_fail, "fast_io_fail timer", "fails the I/O of a blocked port", |it| {
            if it.port == Port::Blocked {
                it.fail_fast();
            }
        }),
        locked(loss, "dev_loss timer", "gives the port up and queues its removal", |it| {
            (it.port, it.has_remove_work) = (Port::Lost, true);
            it.set_disk(Disk::Offline);
        }),
    ]
}

/// Adds `srp_reconnect_rport`.
fn reconnect(thread: Thread<State>, name: &'static str) -> Thread<State> {
    let block = |it: &mut State| {
        if matches!(it.port, Port::Running | Port::Blocked) {
            it.set_disk(Disk::Blocked);
        }
    };
    let connect = |it: &mut State| {
        it.is_disconnected = it.is_target_gone;
        it.end_sent_commands();
    };
    let unlock = move |it: &mut State| {
        it.holder = None;
        match it.port {
            Port::Lost => it.set_disk(Disk::Offline),
            _ if !it.is_disconnected => {
                (it.port, it.has_fast_fail_work, it.has_loss_work) = (Port::Running, false, false);
                return it.set_disk(Disk::Running);
            }
            Port::Running => {
                it.fail_fast();
                it.start_timers();
            }
            Port::FailsFast => it.set_disk(Disk::Offline),
            Port::Blocked => {}
        }
        it.has_reconnect_work |= name == RECONNECTER;
    };
    lock(thread, name)
        .does("blocks the disk", block)
        .does("ends the commands that were sent, and tries to connect", connect)
        .only_if(|it| it.port != Port::Lost)
        .at("srp_rport_reconnect")
        .shown_as("connect")
        .does("sets the port's state by the result, and unlocks", unlock)
        .at("srp_reconnect_rport")
        .slowly()
}

fn reconnect_work() -> Thread<State> {
    // Its delay between two tries is time enough for all who wait for the mutex.
    let thread = Thread::when(RECONNECTER, |it: &State| {
        it.has_reconnect_work && it.waiters == 0 && !it.is_cancelling
    })
    .does("starts to reconnect", |it| (it.has_reconnect_work, it.is_reconnecting) = (false, true))
    .shown_as("reconnect")
    .slowly();
    reconnect(thread, RECONNECTER)
        .does("returns", |it| it.is_reconnecting = false)
        .shown_as("reconnected")
}

fn error_handler() -> Thread<State> {
    let has_timed_out =
        |it: &State| it.flush == Flush::Sent && it.is_disconnected || it.is_recorded();
    let thread = Thread::when(HANDLER, has_timed_out)
        .does("resets the host, as a command has timed out", |_| {})
        .at("srp_reset_host")
        .shown_as("reset-host")
        .slowly();
    reconnect(thread, HANDLER)
        .does("gives the commands back", State::end_sent_commands)
        .shown_as("reset-over")
}

fn remove(kernel: &Kernel) -> Thread<State> {
    let cancels_blocked = kernel.has(Fault::BlockedDiskCancelled);
    let cancel = move |it: &mut State| {
        it.flush = Flush::Queued;
        if it.disk == Disk::Blocked && !cancels_blocked {
            (it.disk, it.is_queue_stopped) = (Disk::Deleted, false);
        } else {
            it.disk = Disk::Cancelled;
        }
    };
    let thread = Thread::when(REMOVER, |it: &State| it.has_remove_work && !it.is_removed)
        .does("starts the removal", |_| {})
        .shown_as("remove")
        .does("marks the disk as going, and queues a flush of its cache", cancel)
        .at("__scsi_remove_device")
        .faulty_if(move |it| cancels_blocked && it.disk == Disk::Blocked)
        .awaits("the end of that flush", |it| it.flush == Flush::Absent)
        .asleep_in(&FLUSH)
        .shown_as("removed-host")
        .slowly();
    locked(thread, REMOVER, "gives the port up", |it| {
        (it.port, it.is_cancelling) = (Port::Lost, true)
    })
    .takes(
        "the end of the reconnect work",
        |it| !it.is_reconnecting,
        |it| {
            (it.has_reconnect_work, it.has_fast_fail_work, it.has_loss_work) =
                (false, false, false);
            it.is_removed = true;
        },
    )
    .held_by(RECONNECTER)
    .at("srp_stop_rport_timers")
    .shown_as("removed")
}
