//! Linux's iSCSI target over iSER, with an initiator that retries, an unrelated one, and a link that
//! can fail at any step.
//!
//! Left out:
//! - Several connections in a session, error recovery above level 0, reads, R2T, and every task
//!   management function but ABORT TASK.
//! - Time on the wire. A message arrives at once or never, and then waits its turn in a queue; to the
//!   receiver that looks the same as a slow wire.
//! - The unrelated initiator's session, and failures of its link: it is there to be blocked or not.
//! - Other portals, CQs shared between connections, and the drains of a connection without a session,
//!   which has nothing to drain.
//! - The length of timeouts. A timer fires once nothing else is left to do, the target's first; one that
//!   fires early looks like a link failure.
//!
//! Without a fault the CQ poller never sleeps for a tag. Linux's does, in 6.1 and in 6.12, so that this
//! model verifies is no proof of Linux.
//!
//! Each actor's file has the guards of its moves in `offer`, and their effects in `apply`.

mod closer;
mod commands;
mod initiators;
mod login;
mod state;
mod story;
mod visible;
mod waits;

use stateright::{Model, Property};

use self::state::*;
pub(crate) use self::state::{MAX_COMMANDS, MAX_CONNECTIONS, MAX_TAGS};
pub(crate) use self::visible::Observer;
pub(crate) use self::waits::PLACES;
use super::{Fault, Fix};
use crate::check;
use crate::check::{Invariant, Liveness, Peer, Step, System, Wait};

pub(crate) struct Target {
    /// How many connections of the main initiator the target can hold at once, dying ones included.
    pub connections: u8,
    /// The CmdSN window.
    pub commands: u8,
    /// The size of the session's tag pool.
    pub tags: u8,
    /// How often in one run the link, a post or an accept may fail, or a peer fall silent.
    pub failures: u8,
    pub fault: Option<Fault>,
    pub fix: Option<Fix>,
    pub observer: Observer,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    Initiator(Peer, initiators::Move),
    /// A move of the CM worker, the portal thread or a login worker, on one connection.
    Login(u8, login::Move),
    Command(commands::Move),
    Closer(closer::Move),
}

impl Target {
    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn may_fail(&self, state: &State) -> bool {
        state.failures < self.failures
    }
}

impl Model for Target {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let mut state = State::default();
        state[Peer::Main].phase = Phase::WantsSession;
        vec![state]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        login::offer(self, state, actions);
        if let Some(session) = &state.session {
            commands::offer(self, state, session, actions);
            closer::offer(self, state, session, actions);
        }
        initiators::offer(self, state, actions);

        if actions.iter().all(|action| self.owed_by(action).is_none()) {
            match login::timer(self, state) {
                Some(timer) => actions.push(timer),
                None => initiators::timers(state, actions),
            }
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            Action::Initiator(peer, step) => initiators::apply(&mut next, peer, step),
            Action::Login(connection, step) => login::apply(self, &mut next, connection, step),
            Action::Command(step) => commands::apply(self, &mut next, step),
            Action::Closer(step) => closer::apply(self, &mut next, step),
        }
        self.observer.watch(state, action, &mut next);
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for Target {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![
            Invariant {
                rule: "model-use-after-free",
                claim: "no use after free",
                holds: |_, state| !state.used_after_free,
                twin: "a close begins while the backend has a command",
                at_risk: |_, state| {
                    state.session.is_some_and(|session| {
                        session.closer.has_begun() && session.has_command_in(Work::InBackend)
                    })
                },
            },
            Invariant {
                rule: "model-leak",
                claim: "no leak",
                holds: |_, state| {
                    state.connections.iter().all(|it| it.stage != Stage::Free || !it.has_qp)
                },
                twin: "a connection is set up when its accept can still fail",
                at_risk: |model, state| {
                    let accepting = |it: &Connection| it.stage == Stage::Requested;
                    model.may_fail(state) && state.connections.iter().any(accepting)
                },
            },
            Invariant {
                rule: "model-refinement",
                claim: "the lifecycle specification accepts every message",
                holds: |_, state| !state.watched.contains(&visible::REFUSED),
                twin: "a login reinstates a session that is in service",
                at_risk: |_, state| state.login_in(Login::AwaitsOldConnection).is_some(),
            },
        ]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new(
                "progress-close",
                "every started close ends",
                1,
                |_, state, _| {
                    state.session.is_some_and(|session| session.closer != Closer::Running)
                },
            ),
            Liveness::<Self>::new(
                "progress-isolation",
                "one peer never blocks another",
                1,
                |_, state, _| {
                    !matches!(state[Peer::Unrelated].phase, Phase::Idle | Phase::LoggedIn)
                },
            ),
            Liveness::<Self>::new(
                "progress-login",
                "every accepted login is answered or dropped",
                usize::from(self.connections) + 1,
                |_, state, connection| state.connections[connection].login != Login::None,
            ),
            Liveness::<Self>::new(
                "progress-command",
                "every command gives back its tag",
                self.tags.into(),
                |_, state, tag| state.session.is_some_and(|it| it.commands[tag].references > 0),
            ),
            Liveness::<Self>::new(
                "progress-recovery",
                "an initiator that retries gets its session",
                1,
                |_, state, _| !matches!(state[Peer::Main].phase, Phase::LoggedIn | Phase::Silent),
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        // Actors 0 and 1 are the initiators, 2 is the closer, 3 to 10 work on commands, and from 11 on
        // each connection has one.
        match *action {
            Action::Initiator(peer, step) => step.is_owed().then_some(peer as u8),
            Action::Closer(_) => Some(2),
            Action::Command(step) => step.worker().map(|worker| 3 + worker),
            Action::Login(connection, step) => step.is_owed().then_some(11 + connection),
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        story::describe(self, state, *action)
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        waits::waits(self, state)
    }
}
