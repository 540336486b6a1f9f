//! The life of a command: the CQ poller and the completion workers.
//!
//! A command takes a tag and has two references. The target core drops one when it has handed the
//! response over, and the poller drops the other in the send completion. The tag comes back with the
//! last, but the CmdSN window reopens earlier, with the response.

use super::*;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Move {
    PollerHandlesReceive,
    PollerSleepsForTag,
    PollerHandlesSend,
    WorkerCompletes(u8),
    WorkerPostFails(u8),
    AdapterDies,
}

impl Move {
    /// A completion queue keeps its order, so neither kind of completion is passed over for ever.
    pub(super) fn worker(self) -> Option<u8> {
        match self {
            Self::PollerHandlesReceive | Self::PollerSleepsForTag => Some(0),
            Self::PollerHandlesSend => Some(1),
            Self::WorkerCompletes(tag) => Some(2 + tag),
            Self::WorkerPostFails(_) | Self::AdapterDies => None,
        }
    }
}

pub(super) fn free_tag(model: &Target, session: &Session) -> Option<usize> {
    session.commands[..model.tags.into()].iter().position(|command| command.references == 0)
}

pub(super) fn offer(model: &Target, state: &State, session: &Session, actions: &mut Vec<Action>) {
    let mut offer = |step| actions.push(Action::Command(step));
    for (tag, command) in (0..model.tags).zip(&session.commands) {
        if matches!(command.work, Work::InBackend | Work::Aborted | Work::Unposted) {
            offer(Move::WorkerCompletes(tag));
        }
        if command.work == Work::InBackend && model.may_fail(state) {
            offer(Move::WorkerPostFails(tag));
        }
    }
    if session.adapter_dead {
        return;
    }
    // With a software flush, a dying adapter is no different from a failing link.
    if model.has(Fault::DeadAdapterNoFlush) && model.may_fail(state) {
        offer(Move::AdapterDies);
    }

    let sleeps = (model.has(Fault::PollerSleepsForTag) || model.has(Fault::ResetQpSkipWaits))
        && model.fix != Some(Fix::NeverSleepInPoller);
    match session.receives.first() {
        None => {}
        Some(Receive::Write { .. }) if free_tag(model, session).is_none() => {
            if sleeps && !session.poller_asleep {
                offer(Move::PollerSleepsForTag);
            } else if !sleeps && session.closer.has_begun() {
                // A command that was set aside is dropped with its connection.
                offer(Move::PollerHandlesReceive);
            }
        }
        Some(_) => offer(Move::PollerHandlesReceive),
    }
    let send_poller_awake = !session.poller_asleep || model.fix == Some(Fix::SeparatePollers);
    if send_poller_awake && !session.sends.is_empty() {
        offer(Move::PollerHandlesSend);
    }
}

pub(super) fn apply(model: &Target, state: &mut State, step: Move) {
    match step {
        Move::PollerHandlesReceive => handle_receive(model, state),
        Move::PollerSleepsForTag => state.session().poller_asleep = true,
        Move::PollerHandlesSend => {
            if let Send::Response(tag) = state.session().sends.pop() {
                put(model, state, tag, 1);
            }
        }
        Move::WorkerCompletes(tag) => {
            let Command { work, task, .. } = finish_work(state, tag);
            if work == Work::Aborted {
                put(model, state, tag, if model.has(Fault::AbortLeaksReference) { 1 } else { 2 });
                respond(model, state, task, Task::AwaitsAbort);
            } else {
                state.session().sends.push(Send::Response(tag));
                put(model, state, tag, 1);
                respond(model, state, task, Task::AwaitsStatus);
            }
        }
        Move::WorkerPostFails(tag) => {
            state.failures += 1;
            if model.has(Fault::FailedPostIgnored) {
                finish_work(state, tag);
                put(model, state, tag, 1);
            } else {
                state.session().commands[usize::from(tag)].work = Work::Unposted;
            }
        }
        Move::AdapterDies => {
            state.failures += 1;
            state.session().adapter_dead = true;
            let connection = state.session().connection;
            state[connection].link_up = false;
        }
    }
}

fn handle_receive(model: &Target, state: &mut State) {
    let session = state.session();
    let connection = session.connection;
    session.poller_asleep = false;
    match session.receives.pop() {
        Receive::Marker => {}
        Receive::Write { task, unsolicited } => {
            if let Some(tag) = free_tag(model, session) {
                let work = if unsolicited { Work::AwaitsData } else { Work::InBackend };
                session.commands[tag] = Command { work, references: 2, task, freed: false };
            }
        }
        Receive::DataOut(task) => {
            if let Some(command) = command_of(session, task) {
                command.work = Work::InBackend;
            }
        }
        Receive::Abort(task) => match command_of(session, task) {
            Some(command) => command.work = Work::Aborted,
            None => end_task(state, task, Task::AwaitsAbort),
        },
        Receive::Logout if state[connection].link_up => initiators::disconnect(state, Peer::Main),
        Receive::Logout => {}
    }
}

fn command_of(session: &mut Session, task: u8) -> Option<&mut Command> {
    session.commands.iter_mut().find(|it| it.work != Work::None && it.task == task)
}

/// Returns the command as it was.
fn finish_work(state: &mut State, tag: u8) -> Command {
    let command = &mut state.session().commands[usize::from(tag)];
    std::mem::replace(command, Command { work: Work::None, task: 0, ..*command })
}

fn put(model: &Target, state: &mut State, tag: u8, references: u8) {
    let command = &mut state.session().commands[usize::from(tag)];
    command.references -= references;
    let Command { references, freed, .. } = *command;
    state.used_after_free |= freed;
    if references == 0 && model.fix == Some(Fix::WindowFollowsTag) {
        reopen_window(state);
    }
}

fn respond(model: &Target, state: &mut State, task: u8, awaited: Task) {
    end_task(state, task, awaited);
    if model.fix != Some(Fix::WindowFollowsTag) {
        reopen_window(state);
    }
}

/// A status that crosses an abort ends nothing: the initiator still awaits the abort's response.
fn end_task(state: &mut State, task: u8, awaited: Task) {
    let connection = state.session().connection;
    if let Some(initiator) = state.listener(connection)
        && initiator.tasks[usize::from(task)] == awaited
    {
        initiator.tasks[usize::from(task)] = Task::Idle;
    }
}

fn reopen_window(state: &mut State) {
    let connection = state.session().connection;
    if let Some(initiator) = state.listener(connection) {
        initiator.window += 1;
    }
}
