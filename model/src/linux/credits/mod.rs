//! SRP's credits, between an initiator and a target.
//!
//! Left out: login, logout and link failure (`srp-lifecycle` has them), data, and the race in which two
//! responses report the same credit. An abort hits whichever command is first in the target's hands.
//!
//! Without a fault the target is Linux's `ib_srpt`: a response returns its own credit and all that is
//! owed. Its send completions then have no bearing on credit, and are left out.
//!
//! With the fault, a credit stands for a buffer, which is free only once its response's send has completed.
//! The fix `credit-with-response` lends that credit ahead of time, so a request may come before its buffer
//! is free and has to wait, as on the wait list of `ib_srpt`.
//!
//! Commands differ only in their tags. So the symmetric form watches one, which stands for each in turn, and
//! names the others by how far they have got.
//!
//! `bench/credits.pml` is this model without its fixes in Promela, and must change with it.

use std::iter::{repeat, repeat_n};

use stateright::{Model, Property};

use super::{Fault, Fix};
use crate::check;
use crate::check::{Fifo, Invariant, Liveness, Outside, Step, System, Wait};
use crate::srp::{self, Channel, Violation};

pub(crate) const MAX_CREDITS: u8 = 10;
const SLOTS: usize = MAX_CREDITS as usize;
/// The tag of the one task management request. Commands have the others.
const MANAGEMENT: u8 = 0;
/// The command whose end the symmetric form claims.
const WATCHED: u8 = 1;
const FIRST_OTHER: u8 = WATCHED + 1;
/// Stands in for a tag in SRP_CRED_REQ and SRP_CRED_RSP.
const CREDIT: u8 = u8::MAX;
/// The last credit is kept for task management.
const NEEDED: u8 = Channel::CREDITS_FOR_A_COMMAND as u8;

#[derive(Clone, Copy)]
pub(crate) struct Credits {
    /// The request limit that the login grants.
    pub limit: u8,
    pub fault: Option<Fault>,
    pub fix: Option<Fix>,
    pub is_symmetric: bool,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct State {
    /// What the initiator may spend.
    credits: u8,
    tasks: [Task; SLOTS],
    /// Responses whose send completion has not been handled, each keeping a buffer.
    uncompleted: u8,
    /// Credit that has been handed back for buffers that are not free yet.
    lent: u8,
    /// Credit that the target has to hand back.
    owed: u8,
    /// An SRP_CRED_REQ is unanswered.
    offering: bool,
    /// Credit in an SRP_CRED_REQ that the initiator did not understand.
    ignored: u8,
    /// What the lifecycle specification makes of the messages so far.
    seen: Result<Channel, Violation>,
    /// Tags on their way to the target.
    requests: Fifo<u8, { SLOTS + 1 }>,
    /// Tags and credit deltas on their way back.
    replies: Fifo<(u8, u8), { SLOTS + 1 }>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Task {
    Idle,
    Sent,
    Executing,
    Answered,
    Aborted,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    InitiatorSends(u8),
    TargetReceives,
    /// In the symmetric form: it takes the abort, which hits another command than the watched one.
    TargetAbortsAnother,
    TargetResponds(u8),
    TargetHandlesSendCompletion,
    TargetOffersCredit,
    InitiatorReceives,
}

use Action::*;

impl State {
    /// The request limit as the target reckons it, counting what is on the wire as not yet spent.
    fn limit_at_target(&self) -> u8 {
        let deltas: u8 = self.replies.iter().map(|(_, delta)| delta).sum();
        self.credits + self.ignored + self.count(Task::Sent) + deltas
    }

    fn count(&self, stage: Task) -> u8 {
        self.tasks.iter().map(|&task| u8::from(task == stage)).sum()
    }

    fn first_command(&self, stage: Task) -> Option<u8> {
        self.first_from(WATCHED, stage)
    }

    fn first_from(&self, first: u8, stage: Task) -> Option<u8> {
        (first..MAX_CREDITS).find(|&tag| self.tasks[usize::from(tag)] == stage)
    }

    /// Gives the commands that are not watched their tags afresh: in the order of the queues, then by stage.
    fn rename_others(&mut self) {
        let (executing, aborted) = [Task::Executing, Task::Aborted]
            .map(|stage| {
                self.tasks[usize::from(FIRST_OTHER)..].iter().filter(|&&it| it == stage).count()
            })
            .into();
        let is_other = |tag: &&mut u8| (FIRST_OTHER..CREDIT).contains(&**tag);
        let sent = self.requests.iter_mut().filter(is_other).map(|tag| (Some(tag), Task::Sent));
        let answered = self.replies.iter_mut().map(|(tag, _)| tag).filter(is_other);
        let unqueued = repeat_n(Task::Executing, executing).chain(repeat_n(Task::Aborted, aborted));
        let others = (sent.chain(answered.map(|tag| (Some(tag), Task::Answered))))
            .chain(unqueued.chain(repeat(Task::Idle)).map(|stage| (None, stage)));
        for (name, (tag, stage)) in (FIRST_OTHER..MAX_CREDITS).zip(others) {
            self.tasks[usize::from(name)] = stage;
            tag.into_iter().for_each(|tag| *tag = name);
        }
    }

    fn show(&mut self, step: srp::Step) {
        self.seen = self.seen.and_then(|channel| channel.step(step));
    }
}

impl Credits {
    /// Whether a request's buffer, and so its credit, is free only after its response's send completion.
    fn returns_credit_late(&self) -> bool {
        self.fault == Some(Fault::CreditStarvation)
    }

    fn lends_credit(&self) -> bool {
        self.fix == Some(Fix::CreditWithResponse)
    }

    /// Whether the next request can be taken. An SRP_CRED_RSP has a buffer of its own.
    fn has_buffer(&self, state: &State) -> bool {
        state.requests[0] == CREDIT || state.count(Task::Executing) + state.uncompleted < self.limit
    }

    fn holds_response(&self, state: &State) -> bool {
        self.fix == Some(Fix::HoldResponse)
            && state.count(Task::Executing) == 1
            && state.limit_at_target() + state.owed < NEEDED
    }

    fn offers_credit(&self, state: &State) -> bool {
        matches!(self.fix, Some(Fix::CredReq | Fix::CredReqTargetOnly))
            && !state.offering
            && state.owed > 0
            && state.limit_at_target() < NEEDED
    }
}

impl Model for Credits {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let mut state = State {
            credits: self.limit,
            tasks: [Task::Idle; SLOTS],
            uncompleted: 0,
            lent: 0,
            owed: 0,
            offering: false,
            ignored: 0,
            seen: Ok(Channel::default()),
            requests: Fifo::default(),
            replies: Fifo::default(),
        };
        state.show(srp::Step::Login);
        state.show(srp::Step::Accept { credits: self.limit.into() });
        vec![state]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.credits >= NEEDED {
            let tag = state.first_command(Task::Idle).filter(|&tag| tag < self.limit);
            let may_be_another = self.is_symmetric && tag == Some(WATCHED);
            let other = may_be_another.then(|| state.first_from(FIRST_OTHER, Task::Idle)).flatten();
            actions.extend(tag.map(InitiatorSends));
            actions.extend(other.filter(|&tag| tag < self.limit).map(InitiatorSends));
        }
        if !state.requests.is_empty() && self.has_buffer(state) {
            actions.push(TargetReceives);
            let is_abort = self.is_symmetric && state.requests[0] == MANAGEMENT;
            if is_abort && state.first_from(FIRST_OTHER, Task::Executing).is_some() {
                actions.push(TargetAbortsAnother);
            }
        }
        if !self.holds_response(state) {
            let executing = |&tag: &u8| state.tasks[usize::from(tag)] == Task::Executing;
            actions.extend((0..self.limit).filter(executing).map(TargetResponds));
        }
        if state.uncompleted > 0 {
            actions.push(TargetHandlesSendCompletion);
        }
        if self.offers_credit(state) {
            actions.push(TargetOffersCredit);
        }
        if !state.replies.is_empty() {
            actions.push(InitiatorReceives);
        }
        let may_abort = state.credits > 0 && state.tasks[usize::from(MANAGEMENT)] == Task::Idle;
        if may_abort && state.tasks != [Task::Idle; SLOTS] {
            actions.push(InitiatorSends(MANAGEMENT));
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            InitiatorSends(tag) => {
                next.credits -= 1;
                next.tasks[usize::from(tag)] = Task::Sent;
                next.requests.push(tag);
                next.show(srp::Step::Request);
            }
            TargetReceives | TargetAbortsAnother => match next.requests.pop() {
                CREDIT => next.offering = false,
                tag => {
                    next.tasks[usize::from(tag)] = Task::Executing;
                    let first = if action == TargetReceives { WATCHED } else { FIRST_OTHER };
                    if tag == MANAGEMENT
                        && let Some(victim) = state.first_from(first, Task::Executing)
                    {
                        next.tasks[usize::from(victim)] = Task::Aborted;
                        next.owed += 1;
                        next.show(srp::Step::Abort);
                    }
                }
            },
            TargetResponds(tag) => {
                let late = self.returns_credit_late();
                let loan = u8::from(self.lends_credit());
                let delta = std::mem::take(&mut next.owed) + u8::from(!late) + loan;
                next.lent += loan;
                next.uncompleted += u8::from(late);
                next.tasks[usize::from(tag)] = Task::Answered;
                next.replies.push((tag, delta));
                next.show(srp::Step::Response { delta: delta.into() });
            }
            TargetHandlesSendCompletion => {
                next.uncompleted -= 1;
                match state.lent {
                    0 => next.owed += 1,
                    _ => next.lent -= 1,
                }
            }
            TargetOffersCredit => {
                (next.offering, next.owed) = (true, 0);
                next.replies.push((CREDIT, state.owed));
                next.show(srp::Step::TargetRequest { delta: state.owed.into() });
            }
            InitiatorReceives => match next.replies.pop() {
                (CREDIT, delta) if self.fix == Some(Fix::CredReqTargetOnly) => {
                    next.ignored += delta
                }
                (CREDIT, delta) => {
                    next.credits += delta;
                    next.requests.push(CREDIT);
                    next.show(srp::Step::InitiatorResponse);
                }
                (tag, delta) => {
                    next.credits += delta;
                    next.tasks[usize::from(tag)] = Task::Idle;
                    if tag == MANAGEMENT
                        && let Some(victim) = state.first_command(Task::Aborted)
                    {
                        next.tasks[usize::from(victim)] = Task::Idle;
                    }
                }
            },
        }
        if self.is_symmetric {
            next.rename_others();
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for Credits {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![
            Invariant {
                rule: "model-credits-conserved",
                claim: "credits are conserved",
                holds: |model, state| {
                    let at_target = state.count(Task::Executing) + state.uncompleted + state.owed;
                    state.limit_at_target() + at_target == model.limit + state.lent
                },
                twin: "a command ends without a response",
                at_risk: |_, state| state.tasks.contains(&Task::Aborted),
            },
            Invariant {
                rule: "model-refinement",
                claim: "the lifecycle specification accepts every message",
                holds: |_, state| state.seen.is_ok(),
                twin: "the last credit is spent",
                at_risk: |_, state| state.seen.is_ok_and(|channel| channel.credits() == 0),
            },
        ]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new(
                "progress-credit",
                "credit for a command returns",
                1,
                |_, state, _| state.credits < NEEDED,
            ),
            Liveness::<Self>::new(
                "progress-command",
                "every request ends",
                if self.is_symmetric { FIRST_OTHER } else { self.limit }.into(),
                |_, state, tag| state.tasks[tag] != Task::Idle,
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            InitiatorSends(_) => None,
            InitiatorReceives => Some(0),
            TargetReceives | TargetAbortsAnother => Some(1),
            // Their tags change, so they are no actors of their own. That leaves out no fair run:
            // without any of these moves, all others soon run out.
            TargetResponds(FIRST_OTHER..) if self.is_symmetric => Some(1),
            TargetHandlesSendCompletion => Some(2),
            TargetOffersCredit => Some(3),
            TargetResponds(tag) => Some(4 + tag),
        }
    }

    fn symmetric(&self) -> Option<Self> {
        Some(Self { is_symmetric: true, ..*self })
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        let next = self.next_state(state, *action).expect("every action has a result");
        let initiator = |text| Step::new("initiator", format!("{text}; credits: {}", next.credits));
        let target = |text: String| Step::new("target", text);
        let request = |tag| match tag {
            MANAGEMENT => "the abort".to_owned(),
            CREDIT => "SRP_CRED_REQ".to_owned(),
            tag => format!("command {tag}"),
        };
        match *action {
            InitiatorSends(tag) => initiator(format!("sends {}", request(tag)))
                .at(if tag == MANAGEMENT { "srp_send_tsk_mgmt" } else { "srp_queuecommand" })
                .to("target")
                .outside(match tag {
                    MANAGEMENT => Outside::Abort,
                    _ => Outside::Write { unsolicited: false },
                }),
            TargetReceives if state.requests[0] == CREDIT => target("receives SRP_CRED_RSP".into()),
            TargetReceives | TargetAbortsAnother => {
                target(format!("receives {}", request(state.requests[0])))
            }
            TargetResponds(tag) => {
                let (_, delta) = next.replies[next.replies.len() - 1];
                let step = target(format!("answers {} with a delta of {delta}", request(tag)));
                let step = step.at("srpt_queue_response").to("initiator");
                match (self.returns_credit_late() && !self.lends_credit(), state.uncompleted) {
                    (false, _) => step,
                    (true, 0) => step.faulty(),
                    (true, _) => step.faulty().outside(Outside::LateCompletion),
                }
            }
            TargetHandlesSendCompletion if state.lent > 0 => {
                target("handles a send completion, which pays a lent credit back".into())
            }
            TargetHandlesSendCompletion => {
                target(format!("handles a send completion; credits owed: {}", next.owed))
            }
            TargetOffersCredit => {
                target(format!("sends SRP_CRED_REQ with a delta of {}", state.owed)).to("initiator")
            }
            InitiatorReceives => initiator(match state.replies[0].0 {
                CREDIT if next.ignored > state.ignored => "ignores SRP_CRED_REQ".to_owned(),
                CREDIT => "answers SRP_CRED_REQ".to_owned(),
                tag => format!("receives the response to {}", request(tag)),
            }),
        }
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        if state.credits >= NEEDED {
            return Vec::new();
        }
        let credit = format!("credit (it has {}, and a command needs {NEEDED})", state.credits);
        let carrier = match state.offering {
            true => "an answer to its SRP_CRED_REQ".to_owned(),
            false => format!("a request whose response could carry the {} it owes", state.owed),
        };
        vec![
            Wait::new("target", carrier).held_by("initiator"),
            Wait::new("initiator", credit).held_by("target"),
        ]
    }
}

#[cfg(test)]
mod tests;
