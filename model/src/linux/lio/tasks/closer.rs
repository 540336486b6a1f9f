//! What the close of a connection does to its commands.

use super::super::places;
use super::Shape;
use super::state::{Phase, Stage, State, closer};
use crate::check::{Deed, Outside, Thread, Wait};
use crate::linux::Fault;
use crate::linux::budget::{has_left, spend};
use crate::linux::probed::Kernel;

pub(super) fn threads(shape: Shape, kernel: &Kernel) -> Vec<Thread<State>> {
    let of_connections = (0..shape.connections).flat_map(|it| [end(it), close(it, shape, kernel)]);
    let in_turn = kernel.has(Fault::CloserFreesInTurn);
    let of_tasks = (0..shape.tasks).flat_map(|slot| {
        [free(slot, in_turn)].into_iter().chain((!in_turn).then(|| put_first(slot)))
    });
    of_connections.chain(of_tasks).map(Thread::repeating).collect()
}

fn end(session: usize) -> Thread<State> {
    let is_open = move |it: &State| it.connections[session].phase == Phase::Open;
    Thread::may("link", move |it: &State| is_open(it) && has_left(it.mishaps_left))
        .about(session)
        .does("loses connection {}", move |it| {
            spend(&mut it.mishaps_left);
            it.connections[session].phase = Phase::Ending;
        })
        .shown_as("ends")
        .outside(move |_| Outside::Deed(Deed::Closes { session }))
}

fn close(connection: usize, shape: Shape, kernel: &Kernel) -> Thread<State> {
    let completes_pending = !kernel.has(Fault::AbortedWriteAwaitsData);
    let frees_answered = !kernel.has(Fault::AbortedStatusLeftUnsent);
    let sweep = move |it: &mut State| {
        for task in it.tasks.iter_mut().filter(|task| task.is_of(connection) && task.on_connection)
        {
            // The abort frees a task that gets no status.
            task.is_with_closer = !task.is_aborted || task.gets_abort_status && frees_answered;
            task.on_connection = !task.is_with_closer;
            task.is_fabric_stopped |= !task.is_aborted;
            if task.is_write_pending && completes_pending {
                it.has_completed_twice |= task.stage != Stage::AwaitsData;
                task.complete();
            }
        }
    };
    let sweeps_badly = move |it: &State| {
        it.tasks.iter().filter(|task| task.is_of(connection) && task.is_aborted).any(|task| {
            task.is_write_pending && (!completes_pending || task.stage != Stage::AwaitsData)
                || task.gets_abort_status && !frees_answered
        })
    };
    let own = move |it: &State| it.tasks.iter().position(|task| task.is_of(connection));
    let has_freed = move |it: &State| {
        it.connections[connection].freeing.is_none()
            && !it.tasks.iter().any(|it| it.is_of(connection) && it.is_with_closer)
    };
    let receiver = move |it: &State| it.receiver_of(connection).map(|preempt| it.worker(preempt));
    // A recording may use the slot again, for a later connection.
    let end = if shape.is_open() { Phase::Open } else { Phase::Closed };

    Thread::when("closer", move |it: &State| it.connections[connection].phase == Phase::Ending)
        .about(connection)
        .called(move |_| closer(connection))
        .does("begins to close the connection", move |it| {
            it.connections[connection].phase = Phase::Closing
        })
        .at("iscsit_close_connection")
        .at_once()
        .awaits("the exit of the connection's other thread", move |it| receiver(it).is_none())
        .only_if(move |it| receiver(it).is_some())
        .asleep_in(&places::SIBLING)
        .held_by_whoever(receiver)
        .does("takes the connection's tasks, and completes the writes that await data", sweep)
        .at("iscsit_release_commands_from_conn")
        .shown_as("sweep")
        .faulty_if(sweeps_badly)
        .joins("has freed the tasks that it took", has_freed)
        .shown_as("await-all")
        .takes(
            "the release of the connection's last task",
            move |it| own(it).is_none(),
            move |it| it.connections[connection].phase = end,
        )
        .asleep_in(&places::ALL_COMMANDS)
        .held_by_whoever(move |it| it.keeper_of(own(it)?))
        .at_once()
        .shown_as("all-released")
}

fn put_first(slot: usize) -> Thread<State> {
    Thread::when("closer", move |it: &State| {
        it.tasks[slot].is_with_closer && it.tasks[slot].is_aborted
    })
    .about(slot)
    .called(move |it| closer(it.tasks[slot].connection.into()))
    .does("puts the fabric's reference to the aborted task {}, with no wait", move |it| {
        it.tasks[slot].is_with_closer = false;
        it.tasks[slot].free();
    })
    .shown_as("free")
}

/// The closer goes through its list from the oldest task on.
fn free(slot: usize, in_turn: bool) -> Thread<State> {
    let is_next = move |it: &State| {
        let own = &it.tasks[slot];
        let mut listed =
            it.tasks.iter().filter(|task| task.is_with_closer && task.connection == own.connection);
        own.is_with_closer
            && it.connections[usize::from(own.connection)].freeing.is_none()
            && listed.all(|task| task.elders >= own.elders && (in_turn || !task.is_aborted))
    };
    // The task is gone by the last line, so it is the connection that remembers the slot.
    let closer_of =
        move |it: &State| it.connections.iter().position(|it| it.freeing == Some(slot as u8));
    let connection = move |it: &State| closer_of(it).unwrap_or(it.tasks[slot].connection.into());
    let put = move |it: &mut State| {
        let (connection, task) = (connection(it), &mut it.tasks[slot]);
        task.free();
        if !task.is_aborted {
            // Where the core has not put its reference, the closer does.
            (task.stage, task.references) = (Stage::Over, 0);
            it.connections[connection].freeing = None;
        }
    };
    let is_released = move |it: &State| !it.tasks[slot].is_of(connection(it));
    Thread::when("closer", is_next)
        .about(slot)
        .called(move |it| closer(connection(it)))
        .does("begins to free task {}", move |it| {
            let (connection, task) = (connection(it), &mut it.tasks[slot]);
            (task.is_with_closer, task.is_fabric_stopped) = (false, true);
            task.is_stopping = task.is_active && !task.is_aborted;
            it.connections[connection].freeing = Some(slot as u8);
        })
        .at("transport_generic_free_cmd")
        .shown_as("free-at-close")
        .faulty_if(move |it| {
            it.slots().any(|other| {
                other != slot && it.tasks[other].is_with_closer && it.tasks[other].is_aborted
            })
        })
        .awaits("the core's stop of task {}", move |it| !it.tasks[slot].is_stopping)
        .only_if(move |it| it.tasks[slot].is_stopping)
        .asleep_in(&places::STOPPED_COMMAND)
        .held_by_whoever(move |it| it.keeper_of(slot))
        .does("puts the fabric's reference to task {}", put)
        .returning_if(move |it| closer_of(it).is_none())
        .takes("the release of the aborted task {}", is_released, move |it| {
            let connection = connection(it);
            it.connections[connection].freeing = None;
        })
        .asleep_in(&places::FREED_COMMAND)
        .held_by_whoever(move |it| it.keeper_of(slot))
}

/// An initiator that has lost its connection logs in again.
pub(super) fn next_login(state: &State) -> Option<Wait> {
    let closing = state.connections.iter().position(|it| it.phase == Phase::Closing)?;
    let wait = Wait::new("the next login", "the old session to end");
    Some(wait.at(&places::LOGIN_STOPS[1]).held_by(closer(closing)))
}
