//! ABORT TASK, LUN RESET and PREEMPT AND ABORT.

use super::super::places;
use super::state::{Kind, Stage, State, Task};
use crate::check::{Place, Thread, Wait};
use crate::linux::Fault;
use crate::linux::probed::Kernel;

/// The thread that carries out the function in this slot, and the wait for the task in it.
pub(super) fn threads(slot: usize, kernel: &Kernel) -> Vec<Thread<State>> {
    let is_queued = move |kinds: &'static [Kind]| {
        move |it: &State| {
            it.tasks[slot].stage == Stage::Queued && kinds.contains(&it.tasks[slot].kind)
        }
    };
    let start = move |it: &mut State| it.tasks[slot].stage = Stage::Running;
    let abort = Thread::when("TMF worker", is_queued(&[Kind::Abort, Kind::Unsupported]))
        .does("starts", start)
        .at("target_tmr_work")
        .shown_as("start");
    let reset = Thread::when("TMF worker", is_queued(&[Kind::Reset]))
        .does("starts the reset", start)
        .at("target_tmr_work")
        .shown_as("start");
    let threads = [
        answer(take_target(abort, slot), slot, kernel),
        answer(reset_lun(reset, slot, &places::RESET_MUTEX, kernel), slot, kernel),
        preempt(Thread::when("iscsi_trx", is_queued(&[Kind::Preempt])), slot, kernel),
    ];
    let threads = threads.map(|thread| thread.called(move |it| it.worker(slot)));
    threads.into_iter().chain([put_and_wait(slot)]).map(|it| it.repeating().about(slot)).collect()
}

fn has_none_left(slot: usize) -> impl Fn(&State) -> bool + Copy {
    move |it| it.has_taken(slot).next().is_none()
}

fn take_target(thread: Thread<State>, slot: usize) -> Thread<State> {
    let is_taken = move |it: &State| {
        it.tasks[slot].target.is_some_and(|other| it.tasks[usize::from(other)].is_aborted)
    };
    thread
        .does("looks for the task on the device's list, and marks it as aborted", move |it| {
            it.tasks[slot].target.into_iter().for_each(|target| it.take(target.into(), slot));
        })
        .only_if(move |it| !it.tasks[slot].is_aborted)
        .at("core_tmr_abort_task")
        .faulty_if(is_taken)
        .joins("has seen the task released", has_none_left(slot))
        .only_if(move |it| !has_none_left(slot)(it))
}

/// Its lines are skipped if the function has itself been aborted before it began.
fn reset_lun(
    thread: Thread<State>,
    slot: usize,
    at_mutex: &'static Place,
    kernel: &Kernel,
) -> Thread<State> {
    let takes_resets = kernel.has(Fault::ResetsWaitForEachOther);
    let passes_others = kernel.has(Fault::ResetPassesClosingWrite);
    let is_preempt = move |it: &State| it.tasks[slot].kind == Kind::Preempt;
    let concerns = move |it: &State, other: usize| {
        let (own, task) = (&it.tasks[slot], &it.tasks[other]);
        other != slot
            && task.lun == own.lun
            && !(is_preempt(it) && task.connection == own.connection)
    };
    let take_all = move |test: fn(Kind) -> bool| {
        move |it: &mut State| {
            for other in it.slots() {
                let kind = it.tasks[other].kind;
                if concerns(it, other) && test(kind) && (kind != Kind::Reset || takes_resets) {
                    it.take(other, slot);
                }
            }
        }
    };
    let has_others_writes = move |it: &State| {
        let is_busy = |task: &Task| {
            task.stage == Stage::AtDisk && task.is_fabric_stopped
                || task.kind == Kind::Abort && task.is_active
        };
        it.slots().any(|other| concerns(it, other) && is_busy(&it.tasks[other]))
    };
    let holder = move |it: &State| {
        it.lun_of(slot).resetter.map(usize::from).filter(|&holder| holder != slot)
    };
    let set_holder = move |holder| {
        move |it: &mut State| it.luns[usize::from(it.tasks[slot].lun)].resetter = holder
    };
    let is_in = move |it: &State| it.tasks[slot].is_resetting;
    let has_taken = move |it: &State| !has_none_left(slot)(it);

    thread
        .takes(
            "the device's reset mutex",
            move |it| holder(it).is_none(),
            move |it| {
                it.tasks[slot].is_resetting = true;
                if !takes_resets {
                    set_holder(Some(slot as u8))(it);
                }
            },
        )
        .only_if(move |it| is_preempt(it) || !it.tasks[slot].is_aborted)
        .asleep_in(at_mutex)
        .held_by_whoever(move |it| holder(it).map(|holder| it.worker(holder)))
        .does("marks the device's other functions as aborted", take_all(Kind::is_function))
        .only_if(is_in)
        .at("core_tmr_drain_tmr_list")
        .faulty_if(move |_| takes_resets)
        .joins("has seen those functions released", has_none_left(slot))
        .only_if(has_taken)
        .does(
            "marks the commands on the device's list as aborted",
            take_all(|kind| !kind.is_function()),
        )
        .only_if(is_in)
        .at("core_tmr_drain_state_list")
        .faulty_if(move |it| passes_others && has_others_writes(it))
        .joins("has seen those commands released", has_none_left(slot))
        .only_if(has_taken)
        .awaits("the end of the writes that a closer or an abort has", move |it| {
            !has_others_writes(it)
        })
        .only_if(move |it| is_in(it) && !passes_others && has_others_writes(it))
        .slowly()
        .does("gives the reset mutex back", move |it| {
            it.tasks[slot].is_resetting = false;
            set_holder(None)(it);
        })
        .only_if(is_in)
}

fn note_early_answer(it: &mut State, slot: usize) {
    let task = &mut it.tasks[slot];
    if std::mem::take(&mut task.covers) != 0 && !task.is_aborted && !task.is_fabric_stopped {
        it.early_answer = Some(task.kind);
    }
}

fn answer(thread: Thread<State>, slot: usize, kernel: &Kernel) -> Thread<State> {
    let rejects = !kernel.has(Fault::SecondAbortMissesTask);
    let end = move |it: &mut State| {
        if rejects && it.tasks[slot].kind == Kind::Abort {
            it.tasks[slot].covers = 0;
        }
        note_early_answer(it, slot);
        let task = &mut it.tasks[slot];
        task.target = None;
        if task.is_aborted {
            return task.end_aborted();
        }
        task.is_answered = true;
        task.leave_lun();
        task.let_go();
    };
    thread
        .does("answers, unless it has been aborted itself", end)
        .at("target_tmr_work")
        .shown_as("end")
}

fn preempt(thread: Thread<State>, slot: usize, kernel: &Kernel) -> Thread<State> {
    let waits = kernel.has(Fault::PreemptWaitsForReset);
    let start = move |it: &mut State| {
        it.tasks[slot].stage = Stage::Running;
        if waits {
            return;
        }
        // With the fix it tries the mutex, and ends as BUSY without it.
        let resetter = &mut it.luns[usize::from(it.tasks[slot].lun)].resetter;
        if *resetter.get_or_insert(slot as u8) != slot as u8 {
            it.tasks[slot].covers = 0;
            it.tasks[slot].complete();
        }
    };
    let thread = thread
        .does("takes the other initiator's registration", start)
        .at("core_scsi3_pro_preempt")
        .faulty_if(move |_| waits)
        .returning_if(move |it| it.tasks[slot].stage != Stage::Running);
    let end = move |it: &mut State| {
        note_early_answer(it, slot);
        it.tasks[slot].complete();
    };
    reset_lun(thread, slot, &places::PREEMPT_MUTEX, kernel)
        .does("completes the preempt", end)
        .shown_as("complete")
}

/// A function waits for the tasks that it has taken, one at a time.
fn put_and_wait(slot: usize) -> Thread<State> {
    let taker = move |it: &State| it.tasks[slot].taken_by.map(usize::from);
    let is_next =
        move |it: &State| taker(it).is_some_and(|by| it.has_taken(by).all(|task| !task.is_awaited));
    Thread::when("TMF worker", is_next)
        .called(move |it| taker(it).map(|by| it.worker(by)).unwrap_or_default())
        .does("puts its reference to task {}, and sleeps until the last one goes", move |it| {
            it.tasks[slot].is_awaited = true;
            it.tasks[slot].put();
        })
        .at("target_put_cmd_and_wait")
        .shown_as("await")
}

pub(super) fn waits(state: &State) -> impl Iterator<Item = Wait> {
    state.slots().filter(|&slot| state.tasks[slot].is_awaited).filter_map(|slot| {
        let (task, by) = (&state.tasks[slot], usize::from(state.tasks[slot].taken_by?));
        let why = match task.stage {
            Stage::AwaitsData => ", which awaits its data",
            Stage::Over if task.is_answered && !task.is_with_closer => {
                ", whose answer is not taken as acknowledged"
            }
            _ => "",
        };
        let place =
            if state.tasks[by].kind == Kind::Abort { &places::ABORT } else { &places::RESET };
        let wait = Wait::new(state.worker(by), format!("the release of task {}{why}", slot + 1));
        Some(Wait { held_by: state.keeper_of(slot), ..wait.at(place) })
    })
}
