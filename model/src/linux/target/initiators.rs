//! The two initiators and their links.
//!
//! The main one always wants a session, and logs in again with the same ISID whenever it has none. The
//! unrelated one may come once, at any time, and then retries until its login is answered.

use super::*;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Move {
    Arrives,
    Connects(u8),
    SendsLogin(Request),
    FallsSilent,
    Writes { task: u8, unsolicited: bool },
    SendsData(u8),
    Aborts(u8),
    LogsOut,
    LinkFails,
    NoticesLoss,
    GivesUp,
}

impl Move {
    pub(super) fn is_owed(self) -> bool {
        use Move::*;
        match self {
            SendsLogin(request) => request == Request::Final,
            Connects(_) | SendsData(_) | NoticesLoss | GivesUp => true,
            Arrives | FallsSilent | Writes { .. } | Aborts(_) | LogsOut | LinkFails => false,
        }
    }
}

pub(super) fn offer(model: &Target, state: &State, actions: &mut Vec<Action>) {
    for peer in [Peer::Main, Peer::Unrelated] {
        let mut offer = |step| actions.push(Action::Initiator(peer, step));
        let initiator = &state[peer];
        let Some(connection) = initiator.connection else {
            let mut slots = if peer == Peer::Main { 1..=model.connections } else { 0..=0 };
            if initiator.phase == Phase::Idle {
                offer(Move::Arrives);
            } else if initiator.phase == Phase::WantsSession
                && let Some(free) = slots.find(|&it| state[it].stage == Stage::Free)
            {
                offer(Move::Connects(free));
            }
            continue;
        };
        if !state[connection].link_up {
            offer(Move::NoticesLoss);
            continue;
        }
        match initiator.phase {
            Phase::Connecting if state[connection].stage != Stage::Requested => {
                offer(Move::SendsLogin(Request::Final));
                if peer == Peer::Main {
                    offer(Move::SendsLogin(Request::MoreToCome));
                }
            }
            Phase::MidLogin => {
                offer(Move::SendsLogin(Request::Final));
                if model.may_fail(state) {
                    offer(Move::FallsSilent);
                }
            }
            Phase::LoggedIn => offer_tasks(model, initiator, &mut offer),
            _ => {}
        }
        if peer == Peer::Main && model.may_fail(state) {
            offer(Move::LinkFails);
        }
    }
}

fn offer_tasks(model: &Target, initiator: &Initiator, offer: &mut impl FnMut(Move)) {
    let tasks = || (0..model.commands).zip(initiator.tasks);
    if initiator.window > 0
        && let Some((task, _)) = tasks().find(|(_, stage)| *stage == Task::Idle)
    {
        offer(Move::Writes { task, unsolicited: false });
        offer(Move::Writes { task, unsolicited: true });
    }
    for (task, stage) in tasks() {
        match stage {
            Task::OwesData => offer(Move::SendsData(task)),
            Task::AwaitsStatus => offer(Move::Aborts(task)),
            Task::Idle | Task::AwaitsAbort => {}
        }
    }
    if !is_waiting(initiator) {
        offer(Move::LogsOut);
    }
}

pub(super) fn timers(state: &State, actions: &mut Vec<Action>) {
    let waiting = [Peer::Main, Peer::Unrelated].into_iter().filter(|&it| is_waiting(&state[it]));
    actions.extend(waiting.map(|peer| Action::Initiator(peer, Move::GivesUp)));
}

fn is_waiting(initiator: &Initiator) -> bool {
    matches!(initiator.phase, Phase::AwaitsLogin | Phase::LoggingOut)
        || initiator.tasks.iter().any(|&task| task != Task::Idle)
}

pub(super) fn apply(state: &mut State, peer: Peer, step: Move) {
    let connection = state[peer].connection.unwrap_or_default();
    match step {
        Move::Arrives => apply(state, peer, Move::Connects(0)),
        Move::Connects(free) => {
            (state[peer].phase, state[peer].connection) = (Phase::Connecting, Some(free));
            state[free] = Connection {
                stage: Stage::Requested,
                link_up: true,
                has_qp: true,
                references: 1,
                ..Connection::default()
            };
        }
        Move::SendsLogin(request) => {
            state[peer].phase = Phase::AwaitsLogin;
            state[connection].request = Some(request);
        }
        Move::FallsSilent => {
            state[peer].phase = Phase::Silent;
            state.failures += 1;
        }
        Move::Writes { task, unsolicited } => {
            state[peer].window -= 1;
            let stage = if unsolicited { Task::OwesData } else { Task::AwaitsStatus };
            send(state, task, stage, Receive::Write { task, unsolicited });
        }
        Move::SendsData(task) => send(state, task, Task::AwaitsStatus, Receive::DataOut(task)),
        Move::Aborts(task) => send(state, task, Task::AwaitsAbort, Receive::Abort(task)),
        Move::LogsOut => {
            state[peer].phase = Phase::LoggingOut;
            state.session().receives.push(Receive::Logout);
        }
        Move::LinkFails => {
            state[connection].link_up = false;
            state.failures += 1;
        }
        Move::NoticesLoss | Move::GivesUp => disconnect(state, peer),
    }
}

fn send(state: &mut State, task: u8, stage: Task, message: Receive) {
    state[Peer::Main].tasks[usize::from(task)] = stage;
    state.session().receives.push(message);
}

pub(super) fn disconnect(state: &mut State, peer: Peer) {
    if let Some(connection) = state[peer].connection {
        state[connection].link_up = false;
    }
    state[peer] = Initiator { phase: Phase::WantsSession, ..Initiator::default() };
}
