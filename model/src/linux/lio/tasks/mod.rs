//! A command of LIO from its arrival over TCP to its release, and all that can end it on the way: ABORT TASK,
//! LUN RESET, PREEMPT AND ABORT, the Data-Out timer, the close of its connection and the removal of its LUN.
//!
//! Left out: commands that await an earlier CmdSN or run in two parts, and a preempt of the sender's own key.
//! What the core does between two takings of a command's lock is one step.

mod closer;
mod functions;
pub(crate) mod probes;
mod requests;
mod state;

use self::state::{Connection, Kind, Lun, Phase, Stage, State, Task};
use super::places;
use crate::check::{Deed, Invariant, Liveness, Outside, Place, Progress, Thread, Threads};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

pub(crate) const MAX_COMMANDS: u8 = 4;
pub(crate) const MAX_MISHAPS: u8 = 9;

pub(crate) static PLACES: [&Place; 10] = [
    &places::ALL_COMMANDS,
    &places::STOPPED_COMMAND,
    &places::FREED_COMMAND,
    &places::SIBLING,
    &places::ABORT,
    &places::RESET,
    &places::RESET_MUTEX,
    &places::PREEMPT_MUTEX,
    &places::LUN,
    &places::LOGIN_STOPS[1],
];

/// The simplest come first.
const ALL_REQUESTS: [Kind; 5] =
    [Kind::Write, Kind::Abort, Kind::Reset, Kind::Refused, Kind::Preempt];

/// How much room the model has.
#[derive(Clone, Copy)]
struct Shape {
    connections: usize,
    luns: usize,
    tasks: usize,
    writes: Option<u8>,
    mishaps: Option<u8>,
    requests: &'static [Kind],
    /// Whether a request may leave before an earlier answer has arrived, and so not acknowledge it.
    has_crossings: bool,
}

impl Shape {
    fn bounded(writes: u8, mishaps: u8) -> Self {
        Self {
            connections: 2,
            luns: 1,
            tasks: (writes + mishaps).into(),
            writes: Some(writes),
            mishaps: Some(mishaps),
            requests: &ALL_REQUESTS,
            has_crossings: true,
        }
    }

    /// Whether anything may come at any time, as it may in a recording.
    fn is_open(self) -> bool {
        self.mishaps.is_none()
    }
}

/// Two initiators send so many writes. A function, a lost connection and a removal are each a mishap.
pub(crate) fn model(writes: u8, mishaps: u8, kernel: Kernel) -> Threads<State> {
    let shape = Shape::bounded(writes, mishaps);
    build(shape, &kernel).reduced().with_simpler(move || {
        let form = |kinds: usize| {
            build(
                Shape { requests: &ALL_REQUESTS[..kinds], has_crossings: false, ..shape },
                &kernel,
            )
            .reduced()
        };
        vec![form(1).prompt(), form(4).prompt(), form(4), form(5).prompt()]
    })
}

/// The model at its default bounds, searched in all orders and in fewer.
#[cfg(test)]
pub(crate) fn both_searches(kernel: &Kernel) -> [Threads<State>; 2] {
    let shape = Shape::bounded(1, 2);
    [build(shape, kernel), build(shape, kernel).reduced()]
}

fn build(shape: Shape, kernel: &Kernel) -> Threads<State> {
    let start = State {
        tasks: vec![Task::default(); shape.tasks],
        connections: vec![Connection::default(); shape.connections],
        luns: vec![Lun::default(); shape.luns],
        writes_left: shape.writes,
        mishaps_left: shape.mishaps,
        early_answer: None,
        has_completed_twice: false,
    };
    let mut threads = requests::threads(shape, kernel);
    threads.extend((0..shape.tasks).flat_map(|slot| functions::threads(slot, kernel)));
    threads.extend(closer::threads(shape, kernel));
    threads.extend((0..shape.luns).map(|lun| remove_lun(lun, shape)));
    let kernel = kernel.clone();
    claims(Threads::new(start, threads), shape)
        .with_bystanders(|it| functions::waits(it).chain(closer::next_login(it)).collect())
        .with_causes(move |it| kernel.names_of(marks(it)))
}

fn remove_lun(lun: usize, shape: Shape) -> Thread<State> {
    let user = move |it: &State| {
        it.tasks.iter().position(|task| task.holds_lun && usize::from(task.lun) == lun)
    };
    Thread::may("administrator", move |it: &State| {
        has_left(it.mishaps_left) && !it.luns[lun].is_removed
    })
    .repeating()
    .about(lun)
    .does("removes the LUN", move |it| {
        spend(&mut it.mishaps_left);
        it.luns[lun].is_removed = true;
    })
    .at("core_tpg_remove_lun")
    .shown_as("remove-lun")
    .outside(|_| Outside::Deed(Deed::Administers("remove-lun")))
    // In a recording, the LUN may be added again.
    .takes(
        "the LUN's last reference",
        move |it| user(it).is_none(),
        move |it| it.luns[lun].is_removed = !shape.is_open(),
    )
    .asleep_in(&places::LUN)
    .held_by_whoever(move |it| it.keeper_of(user(it)?))
    .shown_as("lun-removed")
}

fn claims(model: Threads<State>, shape: Shape) -> Threads<State> {
    model
        .always(Invariant {
            rule: "data-fence",
            claim: "no function is answered while a write that it ends is at the disk",
            holds: |_, it| it.shared.early_answer.is_none(),
            twin: "a function meets a write at the disk",
            at_risk: |_, it| it.shared.tasks.iter().any(|task| task.covers != 0),
        })
        .always(Invariant {
            rule: "model-use-after-free",
            claim: "no command is completed twice",
            holds: |_, it| !it.shared.has_completed_twice,
            twin: "a write is aborted before its data has come",
            at_risk: |_, it| {
                it.shared.tasks.iter().any(|task| task.is_aborted && task.is_write_pending)
            },
        })
        .eventually(Liveness::new(
            "progress-command",
            "every function ends",
            shape.tasks,
            is_unended,
        ))
        .eventually(Liveness::new(
            "progress-close",
            "every started close ends",
            shape.connections,
            is_closing,
        ))
        .eventually(Liveness::single(
            "progress-administrator",
            "the removal of a LUN ends",
            |model: &Threads<State>, it, _| model.is_running(it, "administrator"),
        ))
}

fn is_closing(_: &Threads<State>, state: &Progress<State>, connection: usize) -> bool {
    matches!(state.shared.connections[connection].phase, Phase::Ending | Phase::Closing)
}

fn is_unended(_: &Threads<State>, state: &Progress<State>, slot: usize) -> bool {
    matches!(state.shared.tasks[slot].stage, Stage::Queued | Stage::Running)
}

/// The faults of Linux whose mark a state bears.
fn marks(it: &State) -> Vec<Fault> {
    let is_needed = |slot: usize| {
        it.tasks[slot].is_awaited || it.tasks[slot].holds_lun && it.lun_of(slot).is_removed
    };
    let is_outside_mutex = |slot: usize| {
        let task = &it.tasks[slot];
        task.kind == Kind::Preempt && task.stage == Stage::Running && !task.is_resetting
    };
    if it.early_answer.is_some() || it.has_completed_twice {
        return vec![match it.early_answer {
            Some(Kind::Abort) => Fault::SecondAbortMissesTask,
            Some(_) => Fault::ResetPassesClosingWrite,
            None => Fault::AbortedWriteCompletedTwice,
        }];
    }
    let marks = [
        (
            Fault::AcknowledgedStatusKept,
            it.slots().any(|slot| is_needed(slot) && it.awaits_acknowledgement(slot)),
        ),
        (
            Fault::CloserFreesInTurn,
            it.tasks.iter().any(|task| task.is_awaited && task.is_with_closer),
        ),
        (Fault::PreemptWaitsForReset, it.slots().any(is_outside_mutex)),
    ];
    marks.into_iter().filter_map(|(fault, is_there)| is_there.then_some(fault)).collect()
}
