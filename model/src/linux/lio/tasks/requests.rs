//! What initiators send, and what the disk and the core make of a command.

use super::state::{Kind, Phase, Stage, State, Task};
use super::{Shape, probes::origin};
use crate::check::{Deed, Outside, Thread};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

pub(super) fn threads(shape: Shape, kernel: &Kernel) -> Vec<Thread<State>> {
    let mut threads = Vec::new();
    for connection in 0..shape.connections {
        for lun in 0..shape.luns {
            let arrival = |kind, target| arrival(shape, kernel, connection, lun, kind, target);
            for &kind in shape.requests {
                match kind {
                    Kind::Abort => {
                        threads.extend((0..shape.tasks).map(|slot| arrival(kind, Some(slot))))
                    }
                    _ => threads.push(arrival(kind, None)),
                }
            }
            if shape.is_open() {
                threads.extend([arrival(Kind::Abort, None), arrival(Kind::Unsupported, None)]);
            }
        }
    }
    threads.extend((0..shape.tasks).flat_map(|slot| command(slot, kernel)));
    threads
}

fn arrival(
    shape: Shape,
    kernel: &Kernel,
    session: usize,
    lun: usize,
    kind: Kind,
    target: Option<usize>,
) -> Thread<State> {
    let lists_refused = kernel.has(Fault::ResetAwaitsUnstartedAbort);
    let is_possible = move |it: &State| {
        let is_named = |slot: usize| it.tasks[slot].is_of(session) && it.tasks[slot].on_connection;
        let has_heard_all =
            || !it.slots().any(|slot| it.tasks[slot].is_of(session) && it.tasks[slot].is_answered);
        has_left(if kind == Kind::Write { it.writes_left } else { it.mishaps_left })
            && it.is_receiving(session)
            && target.is_none_or(|slot| is_named(slot) && !it.tasks[slot].kind.is_function())
            && it.vacancy().is_some()
            && (shape.is_open() || !it.luns[lun].is_removed)
            && (shape.has_crossings || has_heard_all())
    };
    let arrive = move |it: &mut State| {
        spend(if kind == Kind::Write { &mut it.writes_left } else { &mut it.mishaps_left });
        let slot = it.vacancy().expect("there is room");
        let task = Task {
            kind,
            connection: session as u8,
            lun: lun as u8,
            elders: it.tasks.iter().filter(|task| task.stage != Stage::Vacant).count() as u8,
            references: 2,
            on_connection: true,
            on_device: true,
            holds_lun: !it.luns[lun].is_removed,
            target: target.map(|slot| slot as u8),
            ..Task::default()
        };
        let covers = it.at_disk(|slot, other| match kind {
            Kind::Abort => Some(slot) == target,
            Kind::Reset => other.lun == task.lun,
            Kind::Preempt => other.lun == task.lun && !other.is_of(session),
            _ => false,
        });
        it.tasks[slot] = match kind {
            // Only a recording shows a preempt before its keys have come.
            Kind::Preempt if !shape.is_open() => {
                Task { stage: Stage::Queued, is_active: true, covers, ..task }
            }
            Kind::Write | Kind::Preempt => {
                Task { stage: Stage::AwaitsData, is_write_pending: true, ..task }
            }
            Kind::Refused => Task {
                stage: Stage::Over,
                is_answered: true,
                references: 1,
                on_device: lists_refused,
                ..task
            },
            _ => Task { stage: Stage::Queued, is_active: true, covers, ..task },
        };
    };
    let (text, cue) = match (kind, target) {
        (Kind::Write, _) => ("sends a write", "write"),
        (Kind::Preempt, _) => ("sends PREEMPT AND ABORT", "preempt"),
        (Kind::Reset, _) => ("sends LUN RESET", "reset"),
        (Kind::Abort, _) => ("sends ABORT TASK", "abort"),
        (Kind::Unsupported, _) => ("asks for a function that the core lacks", "unsupported"),
        (Kind::Refused, _) => ("sends a request that iSCSI answers by itself", "refused"),
    };
    let deed = move |it: &State| match kind {
        Kind::Write => {
            Deed::Writes { session, task: it.vacancy().expect("there is room"), has_data: false }
        }
        Kind::Preempt => Deed::Preempts { session },
        Kind::Reset => Deed::ResetsLun { session },
        _ => Deed::Aborts { session, task: target },
    };
    // A stored trace tells two aborts apart by this number.
    let object = if shape.is_open() {
        origin(session, lun)
    } else {
        session + shape.connections * target.unwrap_or(0)
    };
    Thread::may("initiator", is_possible)
        .repeating()
        .about(object)
        .called(move |_| format!("initiator {}", session + 1))
        .does(text, arrive)
        .shown_as(cue)
        .faulty_if(move |_| lists_refused && kind == Kind::Refused)
        .outside(move |it| Outside::Deed(deed(it)))
}

fn command(slot: usize, kernel: &Kernel) -> Vec<Thread<State>> {
    let keeps_lun = kernel.has(Fault::LastCommandKeepsLun);
    let stays_pending = kernel.has(Fault::AbortedWriteCompletedTwice);
    let pings_free = !kernel.has(Fault::AcknowledgedStatusKept);
    let session = move |it: &State| usize::from(it.tasks[slot].connection);
    let is_at = move |stage| move |it: &State| it.tasks[slot].stage == stage;
    let awaits_data =
        move |it: &State| is_at(Stage::AwaitsData)(it) && it.is_receiving(session(it));
    let is_ackable = move |it: &State| it.awaits_acknowledgement(slot);

    let take_data = move |it: &mut State| {
        let task = &mut it.tasks[slot];
        if task.is_interrupted() {
            task.is_write_pending = stays_pending;
            return;
        }
        (task.is_write_pending, task.is_active) = (false, true);
        task.stage = if task.kind == Kind::Preempt { Stage::Queued } else { Stage::AtDisk };
    };
    let leave_disk = move |it: &mut State| {
        it.tasks.iter_mut().for_each(|task| task.covers &= !(1 << slot));
        it.tasks[slot].complete();
    };
    let answer = move |it: &mut State| {
        let task = &mut it.tasks[slot];
        task.is_answered = true;
        if !keeps_lun {
            task.leave_lun();
        }
        task.let_go();
    };
    let release = move |it: &mut State| {
        let gone = std::mem::take(&mut it.tasks[slot]);
        for task in &mut it.tasks {
            task.target.take_if(|target| usize::from(*target) == slot);
            task.elders -= u8::from(task.elders > gone.elders);
        }
    };
    let initiator = move |it: &State| format!("initiator {}", session(it) + 1);

    let threads = [
        Thread::may("initiator", awaits_data)
            .called(initiator)
            .does("sends the data of task {}", take_data)
            .shown_as("data")
            .outside(move |_| Outside::Deed(Deed::SendsData { task: slot })),
        Thread::when("Data-Out timer", move |it: &State| {
            is_at(Stage::AwaitsData)(it) && it.connections[session(it)].phase == Phase::Open
        })
        .does("runs out for task {}, and ends its connection", move |it| {
            let session = session(it);
            it.connections[session].phase = Phase::Ending;
        })
        .at("iscsit_handle_dataout_timeout")
        .shown_as("data-timeout")
        .slowly()
        .outside(move |it| Outside::Deed(Deed::WithholdsData { session: session(it) })),
        Thread::when("disk", is_at(Stage::AtDisk))
            .does("answers task {}", leave_disk)
            .at("target_complete_cmd")
            .shown_as("complete")
            .slowly()
            .outside(|_| Outside::Deed(Deed::DiskAnswers)),
        Thread::when("completion worker", is_at(Stage::Completing))
            .does("queues the status of task {}, and lets go of it", answer)
            .at("target_complete_ok_work")
            .shown_as("answer")
            .faulty_if(move |_| keeps_lun),
        Thread::when("completion worker", is_at(Stage::Aborting))
            .does("ends the aborted task {}", move |it| it.tasks[slot].end_aborted())
            .at("target_handle_abort")
            .shown_as("end-aborted")
            .faulty_if(move |it| !pings_free && it.tasks[slot].gets_abort_status),
        Thread::may("initiator", is_ackable)
            .called(initiator)
            .does("acknowledges the answer to task {} in a request", move |it| {
                it.tasks[slot].free()
            })
            .at("iscsit_ack_from_expstatsn")
            .shown_as("free")
            .outside(move |it| Outside::Deed(Deed::Acknowledges { session: session(it) })),
        Thread::when("core", move |it: &State| {
            is_at(Stage::Over)(it) && it.tasks[slot].references == 0
        })
        .does("releases task {}", release)
        .at("target_release_cmd_kref")
        .shown_as("release")
        .at_once(),
    ];
    // The target pings an idle initiator, which has to answer.
    let ping = pings_free.then(|| {
        Thread::when("ping", is_ackable)
            .called(initiator)
            .does("acknowledges the answer to task {} in answer to a ping", move |it| {
                it.tasks[slot].free()
            })
            .shown_as("free")
            .slowly()
    });
    threads.into_iter().chain(ping).map(|thread| thread.repeating().about(slot)).collect()
}
