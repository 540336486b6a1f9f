//! The life of a channel in Linux's SRP target over the RDMA CM, which is the same in 6.1 and 6.12.
//!
//! Channels meet only at their port's mutex and count, so the model has one. The others are part of
//! its environment: a new login of the nexus may disconnect it, and it may or may not be the last.
//!
//! Left out: what commands do, the list of those that come before the channel is live, credits
//! (see `credits`), and posts and allocations that fail. Three races are taken to go well. A
//! completion that is still queued when its queue pair is destroyed does no harm. A removal does
//! not overtake a login that has yet to list its channel. The mutex serves a closer before a
//! release work that comes after it.

pub(crate) mod probes;
mod state;
mod story;
#[cfg(test)]
mod tests;

use stateright::{Model, Property};

use self::state::Action::*;
use self::state::{
    Action, Call, Closer, Cm, CmEvent, Holder, Phase, Port, Release, Relogin, Remover, State,
    Thread,
};
pub(crate) use self::story::PLACES;
use super::Fault;
use super::probed::Kernel;
use crate::check::{self, Invariant, Liveness, Probed, Step, System, Wait};

pub(crate) const MAX_COMMANDS: u8 = 8;

pub(crate) struct SrpTarget {
    pub commands: u16,
    /// The relogins and the administrator's acts in one run. Any number, if there is none.
    pub disturbances: Option<u8>,
    pub lacks: Vec<Mechanism>,
}

/// What the model can be run without.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Mechanism {
    /// The handler closes a channel whose connection is rejected, or whose REP is never answered.
    CloseOfHalfOpen,
    /// It closes one whose RTU finds it disconnected already.
    CloseAtLateRtu,
    /// A login closes the channel that it replaces, and waits for its release.
    WaitOfRelogin,
    CloseAfterTimewait,
    CloseOnDisable,
    QueueingOfRelease,
    WaitForCommands,
    WaitForHandler,
    WaitForMutex,
    WaitOfCloser,
    WakeOfCloser,
    WaitOfRemover,
    WakeOfRemover,
}

impl SrpTarget {
    fn has(&self, mechanism: Mechanism) -> bool {
        !self.lacks.contains(&mechanism)
    }

    fn close_if(&self, mechanism: Mechanism) -> Call {
        if self.has(mechanism) { Call::Close } else { Call::Nothing }
    }

    fn thread_moves(&self, state: &State, actions: &mut Vec<Action>) {
        let is_unlocked = state.holder.is_none();
        let is_wanted = state.phase == Phase::Connecting;
        let (can_run, can_refuse) = match state.handler {
            Call::OpenSession | Call::SendRep => (true, true),
            Call::List => (is_unlocked, false),
            Call::Answer => (
                is_unlocked && is_wanted && state.port != Port::Disabled,
                !is_wanted || state.port != Port::Enabled,
            ),
            call => (call != Call::Nothing, false),
        };
        actions.extend(can_run.then_some(Runs(Thread::Handler, state.handler)));
        actions.extend(can_refuse.then_some(HandlerRefuses));
        match state.holder {
            Some((_, Call::Nothing)) => actions.push(DisableEnds),
            Some((_, call)) => actions.push(Runs(Thread::Holder, call)),
            None => {}
        }
    }

    fn cm_moves(&self, state: &State, actions: &mut Vec<Action>) {
        use CmEvent::*;
        let events: &[CmEvent] = match state.cm {
            _ if state.handler != Call::Nothing => &[],
            Cm::Requested => &[Rejected],
            Cm::RepSent => &[Established, Unreachable, Rejected, Dreq],
            Cm::Established => &[Dreq, Rejected],
            Cm::DreqSent => &[Drep, DreqTimedOut, Rejected],
            Cm::Timewait => &[TimewaitOver],
            Cm::Over => &[],
        };
        actions.extend(events.iter().copied().map(CmDelivers));
    }

    fn completions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.has_failed_write {
            actions.push(PollerQueuesRelease);
        } else {
            if state.has_first_write {
                actions.extend([FirstWriteSucceeds, FirstWriteFails]);
            }
            actions.extend(state.has_marker.then_some(MarkerIsFlushed));
            // A write fails only once the queue pair has, and all that it received came before.
            if (Phase::Live..Phase::Disconnected).contains(&state.phase)
                && state.running + state.answered < self.commands
            {
                actions.push(CommandArrives);
            }
        }
        if state.running > 0 {
            actions.extend([CommandIsAnswered, CommandIsAborted]);
        }
        actions.extend((state.answered > 0).then_some(CommandIsFreed));
    }

    fn release_moves(&self, state: &State, actions: &mut Vec<Action>) {
        let is_blocked = match state.release {
            Release::NotQueued => true,
            Release::RemoveSession => state.has_commands() && self.has(Mechanism::WaitForCommands),
            Release::DestroyId => {
                state.handler != Call::Nothing && self.has(Mechanism::WaitForHandler)
            }
            Release::Unlist => {
                (state.holder.is_some() || state.closer == Closer::AwaitsMutex)
                    && self.has(Mechanism::WaitForMutex)
            }
            Release::Free => return actions.extend([true, false].map(|is_last| Frees { is_last })),
            Release::Done => {
                let may_wake = state.is_being_removed() && self.has(Mechanism::WakeOfRemover);
                return actions.extend(may_wake.then_some(WakesEarly));
            }
            _ => false,
        };
        actions.extend((!is_blocked).then_some(Releases(state.release)));
    }

    fn administration(&self, state: &State, actions: &mut Vec<Action>) {
        let is_unlocked = state.holder.is_none();
        if self.disturbances.is_none_or(|most| state.disturbances < most) {
            actions.extend((is_unlocked && state.is_listed).then_some(LoginReplaces));
            actions.extend(is_unlocked.then_some(DisableBegins { by_remover: false }));
            actions.extend((!state.is_being_removed()).then_some(PortIsEnabled));
            actions.extend((state.remover == Remover::Absent).then_some(RemovalBegins));
            let has_session = state.is_counted && state.release <= Release::RemoveSession;
            actions.extend((has_session && state.closer == Closer::Absent).then_some(CloserBegins));
        }
        let is_held = state.is_listed && self.has(Mechanism::WaitOfRelogin);
        actions.extend(
            (state.relogin == Relogin::Open && is_unlocked && !is_held)
                .then_some(ReloginIsAnswered),
        );
        match state.closer {
            Closer::AwaitsMutex if is_unlocked => actions.push(CloserLocks),
            Closer::Disconnects if !state.is_held_by(Holder::Closer) => {
                actions.push(if self.has(Mechanism::WaitOfCloser) {
                    CloserSleeps
                } else {
                    CloserEnds
                });
            }
            Closer::Sleeps if state.is_closer_woken => actions.push(CloserEnds),
            _ => {}
        }
        if !state.is_being_removed() {
            return;
        }
        let must_disable = state.port != Port::Disabled;
        actions.extend((must_disable && is_unlocked).then_some(DisableBegins { by_remover: true }));
        if !(state.is_counted && (must_disable || state.is_held_by(Holder::Disabler))) {
            // Its sleep times out, so it sees the count fall even if nobody wakes it.
            let waits = self.has(Mechanism::WaitOfRemover);
            actions.extend((waits && state.remover == Remover::Begun).then_some(RemoverSleeps));
            let is_held = waits && state.is_counted || state.is_opening();
            actions.extend((!is_held).then_some(RemovalEnds));
        }
    }

    /// Carries out one call of a thread, and returns its next.
    fn run(&self, state: &mut State, thread: Thread, call: Call) -> Call {
        let after_disconnect = match (thread, state.holder) {
            (Thread::Holder, Some((Holder::Disabler, _))) => {
                self.close_if(Mechanism::CloseOnDisable)
            }
            (Thread::Holder, Some((Holder::Relogin, _))) => self.close_if(Mechanism::WaitOfRelogin),
            _ => Call::Nothing,
        };
        match call {
            Call::OpenSession => Call::List,
            Call::List => {
                (state.is_counted, state.is_listed) = (true, true);
                Call::Answer
            }
            Call::Answer => {
                state.cm = Cm::RepSent;
                Call::SendRep
            }
            Call::GoLive if state.advance(Phase::Live) => Call::PostFirstWrite,
            Call::GoLive => self.close_if(Mechanism::CloseAtLateRtu),
            Call::PostFirstWrite => {
                state.has_first_write = true;
                Call::Nothing
            }
            Call::Choose if state.phase < Phase::Disconnecting => Call::Disconnect,
            Call::Choose => Call::Close,
            Call::Disconnect => Call::MarkDisconnecting,
            Call::MarkDisconnecting if state.advance(Phase::Disconnecting) => Call::TellCm,
            Call::MarkDisconnecting => after_disconnect,
            Call::TellCm => {
                // In any other state the CM sends no DREQ, and yet reports success.
                if state.cm == Cm::Established {
                    state.cm = Cm::DreqSent;
                }
                after_disconnect
            }
            Call::Close => Call::MarkDraining,
            Call::MarkDraining if state.advance(Phase::Draining) => Call::PostMarker,
            Call::PostMarker => {
                state.has_marker = true;
                Call::Nothing
            }
            Call::SendRep | Call::MarkDraining | Call::Nothing => Call::Nothing,
        }
    }

    /// Carries out one step of the release work, and returns its next.
    fn release(&self, state: &mut State, step: Release) -> Release {
        match step {
            Release::Start => Release::StopSession,
            Release::StopSession if self.has(Mechanism::WaitForCommands) => Release::AwaitCommands,
            Release::StopSession | Release::AwaitCommands => Release::RemoveSession,
            Release::RemoveSession if self.has(Mechanism::WaitForHandler) => Release::AwaitHandler,
            Release::RemoveSession | Release::AwaitHandler => Release::DestroyId,
            Release::DestroyId => {
                state.cm = Cm::Over;
                Release::Unlist
            }
            Release::Unlist => {
                state.is_listed = false;
                let wakes = state.closer != Closer::Absent && self.has(Mechanism::WakeOfCloser);
                if wakes { Release::WakeCloser } else { Release::DestroyQp }
            }
            Release::WakeCloser => {
                state.is_closer_woken = true;
                Release::DestroyQp
            }
            Release::DestroyQp => Release::Free,
            Release::NotQueued | Release::Free | Release::WakeRemover | Release::Done => {
                Release::Done
            }
        }
    }
}

impl Model for SrpTarget {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        self.thread_moves(state, actions);
        self.cm_moves(state, actions);
        self.completions(state, actions);
        self.release_moves(state, actions);
        self.administration(state, actions);
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        let is_disturbance = matches!(
            action,
            LoginReplaces
                | DisableBegins { by_remover: false }
                | PortIsEnabled
                | RemovalBegins
                | CloserBegins
        );
        next.disturbances += u8::from(is_disturbance && self.disturbances.is_some());
        match action {
            Runs(thread, call) => {
                let call = self.run(&mut next, thread, call);
                next.go_on(thread, call);
            }
            HandlerRefuses if state.is_counted => {
                (next.cm, next.handler) = (Cm::Requested, Call::Close)
            }
            HandlerRefuses => (next.cm, next.handler) = (Cm::Over, Call::Nothing),
            CmDelivers(event) => {
                (next.cm, next.handler) = match event {
                    CmEvent::Established => (Cm::Established, Call::GoLive),
                    CmEvent::Rejected | CmEvent::Unreachable => {
                        (Cm::Over, self.close_if(Mechanism::CloseOfHalfOpen))
                    }
                    CmEvent::Dreq | CmEvent::Drep | CmEvent::DreqTimedOut => {
                        (Cm::Timewait, Call::Choose)
                    }
                    CmEvent::TimewaitOver => {
                        (Cm::Over, self.close_if(Mechanism::CloseAfterTimewait))
                    }
                };
            }
            FirstWriteSucceeds => next.has_first_write = false,
            FirstWriteFails => (next.has_first_write, next.has_failed_write) = (false, true),
            MarkerIsFlushed => (next.has_marker, next.has_failed_write) = (false, true),
            PollerQueuesRelease => {
                next.has_failed_write = false;
                if next.advance(Phase::Disconnected) && self.has(Mechanism::QueueingOfRelease) {
                    next.release = Release::Start;
                }
            }
            Releases(step) => next.release = self.release(&mut next, step),
            Frees { is_last } => {
                let wakes = is_last
                    && state.remover == Remover::Sleeps
                    && self.has(Mechanism::WakeOfRemover);
                next.is_counted = false;
                next.release = if wakes { Release::WakeRemover } else { Release::Done };
            }
            WakesEarly => {}
            CommandArrives => next.running += 1,
            CommandIsAnswered => {
                (next.running, next.answered) = (state.running - 1, state.answered + 1)
            }
            CommandIsAborted => next.running -= 1,
            CommandIsFreed => next.answered -= 1,
            LoginReplaces => {
                next.holder = Some((Holder::Relogin, Call::MarkDisconnecting));
                // In a recording, the answer is a move of the new channel.
                next.relogin =
                    if self.disturbances.is_some() { Relogin::Open } else { Relogin::Absent };
            }
            ReloginIsAnswered if state.running > 0 => next.relogin = Relogin::AnsweredOverCommand,
            ReloginIsAnswered => next.relogin = Relogin::Absent,
            DisableBegins { .. } => {
                let call = if state.is_listed { Call::Disconnect } else { Call::Nothing };
                (next.port, next.holder) = (Port::Disabled, Some((Holder::Disabler, call)));
            }
            DisableEnds => next.holder = None,
            PortIsEnabled if state.port == Port::Disabled => next.port = Port::EnabledAgain,
            PortIsEnabled => {}
            CloserBegins => next.closer = Closer::AwaitsMutex,
            CloserLocks => {
                next.closer = Closer::Disconnects;
                next.holder = Some((Holder::Closer, Call::Disconnect));
            }
            CloserSleeps => next.closer = Closer::Sleeps,
            CloserEnds => next.closer = Closer::Done,
            RemovalBegins => next.remover = Remover::Begun,
            RemoverSleeps => next.remover = Remover::Sleeps,
            RemovalEnds => next.remover = Remover::Done,
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for SrpTarget {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![
            Invariant {
                rule: "model-use-after-free",
                claim: "no command outlives its session",
                holds: |_, state| state.release <= Release::RemoveSession || !state.has_commands(),
                twin: "a channel is released with a command running",
                at_risk: |_, state| state.release > Release::NotQueued && state.has_commands(),
            },
            Invariant {
                rule: "model-use-after-free",
                claim: "no thread is inside a channel whose queue pair is destroyed",
                holds: |_, state| state.release <= Release::DestroyQp || !state.is_in_use(),
                twin: "a channel is released with a thread inside it",
                at_risk: |_, state| state.release > Release::NotQueued && state.is_in_use(),
            },
            Invariant {
                rule: "model-use-after-free",
                claim: "the close of a session ends only once the session is gone",
                holds: |_, state| {
                    state.closer != Closer::Done || state.release > Release::RemoveSession
                },
                twin: "a session is closed",
                at_risk: |_, state| state.closer == Closer::Done,
            },
            Invariant {
                rule: "data-fence",
                claim: "no login is answered while the channel that it replaces runs a command",
                holds: |_, state| state.relogin != Relogin::AnsweredOverCommand,
                twin: "a login replaces a channel that runs a command",
                at_risk: |_, state| state.relogin == Relogin::Open && state.running > 0,
            },
            Invariant {
                rule: "model-leak",
                claim: "a device that is removed leaves no channel behind",
                holds: |_, state| state.remover != Remover::Done || !state.is_counted,
                twin: "a device is removed under a channel",
                at_risk: |_, state| state.is_being_removed() && state.is_counted,
            },
        ]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        type Progress = Liveness<SrpTarget>;
        vec![
            Progress::new(
                "progress-administrator",
                "the close of a session ends",
                1,
                |_, it, _| it.is_being_closed(),
            ),
            Progress::new(
                "model-leak",
                "a channel that has lost its connection is freed",
                1,
                |_, it, _| it.is_counted && it.cm == Cm::Over,
            ),
            Progress::new(
                "progress-close",
                "a channel that is disconnected is freed",
                1,
                |_, it, _| it.is_counted && it.phase >= Phase::Disconnecting,
            ),
            Progress::new("progress-removal", "device removal ends", 1, |_, it, _| {
                it.is_being_removed()
            }),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            Runs(Thread::Handler, _) | HandlerRefuses => Some(0),
            Runs(Thread::Holder, _) | DisableEnds => Some(1),
            // The CM's timers. An initiator owes nothing.
            CmDelivers(CmEvent::Unreachable | CmEvent::DreqTimedOut | CmEvent::TimewaitOver) => {
                Some(2)
            }
            FirstWriteSucceeds | FirstWriteFails | MarkerIsFlushed | PollerQueuesRelease => Some(3),
            Releases(_) | Frees { .. } => Some(4),
            CommandIsAnswered | CommandIsFreed => Some(5),
            CloserLocks | CloserSleeps | CloserEnds => Some(6),
            ReloginIsAnswered => Some(8),
            DisableBegins { by_remover: true } | RemoverSleeps | RemovalEnds => Some(7),
            CmDelivers(_) | WakesEarly | CommandArrives | CommandIsAborted | LoginReplaces => None,
            DisableBegins { .. } | PortIsEnabled | CloserBegins | RemovalBegins => None,
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        story::step(self, state, *action)
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        story::waits(state)
    }

    fn causes(&self, state: &State) -> Vec<&'static str> {
        let mechanism = match (state.cm, state.phase) {
            _ if state.relogin == Relogin::AnsweredOverCommand => Mechanism::WaitOfRelogin,
            (Cm::Over, phase) if state.is_counted && phase < Phase::Draining => {
                Mechanism::CloseOfHalfOpen
            }
            (Cm::Established, Phase::Disconnecting) if state.is_counted => {
                Mechanism::CloseAtLateRtu
            }
            _ => return Vec::new(),
        };
        let faults = LACKS.iter().filter(|(_, it)| *it == mechanism && !self.has(mechanism));
        faults.map(|(fault, _)| fault.name()).collect()
    }
}

impl Probed for SrpTarget {
    fn kind(&self, state: &State, action: &Action) -> &'static str {
        story::row(state, *action).kind
    }

    fn is_due(&self, state: &State, action: &Action) -> bool {
        match *action {
            // A login that cannot allocate ends with no answer.
            Runs(_, Call::OpenSession) | HandlerRefuses => state.is_counted,
            MarkerIsFlushed => state.release <= Release::DestroyQp,
            Runs(..) | DisableEnds | PollerQueuesRelease | Releases(_) | Frees { .. } => true,
            CloserLocks | CloserSleeps | CloserEnds => true,
            _ => false,
        }
    }
}

/// Each fault of Linux is the lack of one mechanism.
const LACKS: [(Fault, Mechanism); 3] = [
    (Fault::SrpHalfOpenKept, Mechanism::CloseOfHalfOpen),
    (Fault::SrpEarlyDisconnectLost, Mechanism::CloseAtLateRtu),
    (Fault::SrpReloginOvertakesWrite, Mechanism::WaitOfRelogin),
];

/// What this kernel's ib_srpt is without.
pub(crate) fn lacking_in(kernel: &Kernel) -> Vec<Mechanism> {
    LACKS.into_iter().filter(|&(fault, _)| kernel.has(fault)).map(|(_, it)| it).collect()
}
