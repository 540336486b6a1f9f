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
//! `bench/credits.pml` is this model without its fixes in Promela, and must change with it.

use stateright::{Model, Property};

use super::{Fault, Fix};
use crate::check;
use crate::check::{Fifo, Invariant, Liveness, Outside, Step, System, Wait};
use crate::srp::{self, Channel, Violation};

pub(crate) const MAX_CREDITS: u8 = 10;
const SLOTS: usize = MAX_CREDITS as usize;
/// The tag of the one task management request. Commands have the others.
const MANAGEMENT: u8 = 0;
/// Stands in for a tag in SRP_CRED_REQ and SRP_CRED_RSP.
const CREDIT: u8 = u8::MAX;
/// The last credit is kept for task management.
const NEEDED: u8 = Channel::CREDITS_FOR_A_COMMAND as u8;

pub(crate) struct Credits {
    /// The request limit that the login grants.
    pub limit: u8,
    pub fault: Option<Fault>,
    pub fix: Option<Fix>,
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
        (1..MAX_CREDITS).find(|&tag| self.tasks[usize::from(tag)] == stage)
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
            actions.extend(tag.map(InitiatorSends));
        }
        if !state.requests.is_empty() && self.has_buffer(state) {
            actions.push(TargetReceives);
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
            TargetReceives => match next.requests.pop() {
                CREDIT => next.offering = false,
                tag => {
                    next.tasks[usize::from(tag)] = Task::Executing;
                    if tag == MANAGEMENT
                        && let Some(victim) = state.first_command(Task::Executing)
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
                self.limit.into(),
                |_, state, tag| state.tasks[tag] != Task::Idle,
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            InitiatorSends(_) => None,
            InitiatorReceives => Some(0),
            TargetReceives => Some(1),
            TargetHandlesSendCompletion => Some(2),
            TargetOffersCredit => Some(3),
            TargetResponds(tag) => Some(4 + tag),
        }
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
            TargetReceives => target(format!("receives {}", request(state.requests[0]))),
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
mod tests {
    use super::*;
    use crate::check::Search;
    use crate::check::changed::assert_each_property_can_fail;

    const LENDING: Credits = Credits {
        limit: 3,
        fault: Some(Fault::CreditStarvation),
        fix: Some(Fix::CreditWithResponse),
    };

    #[test]
    fn each_property_can_fail_with_credit_that_is_lent() {
        assert_each_property_can_fail(
            &LENDING,
            &[
                // A send completion returns a credit that was lent already.
                ("credits are conserved", |_, action, after| {
                    after.owed += u8::from(*action == TargetHandlesSendCompletion);
                    true
                }),
                // An aborted command's credit is forgotten.
                ("credits are conserved", |before, action, after| {
                    if *action == TargetReceives {
                        after.owed = before.owed;
                    }
                    true
                }),
                // An abort does not stop its command, which is answered after all.
                ("the lifecycle specification accepts every message", |_, _, after| {
                    if let Some(victim) = after.first_command(Task::Aborted) {
                        after.tasks[usize::from(victim)] = Task::Executing;
                    }
                    true
                }),
                // The initiator takes no credit from the response to an abort.
                ("credit for a command returns", |before, action, after| {
                    if *action == InitiatorReceives && before.replies[0].0 == MANAGEMENT {
                        after.credits = before.credits;
                    }
                    true
                }),
                // The target handles send completions only while no request waits for a buffer.
                ("every request ends", |before, action, _| {
                    *action != TargetHandlesSendCompletion || before.requests.is_empty()
                }),
            ],
        );
    }

    #[test]
    fn lending_keeps_the_late_send_completions_of_its_fault() {
        let states = |model| check::check(&model, &mut Search::default()).status.states;
        assert!(states(LENDING) > states(Credits { fault: None, fix: None, ..LENDING }));
    }
}
