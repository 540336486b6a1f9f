//! The SRP specification, beside an initiator and a target that each know only what has reached them.
//!
//! It shows that the specification blames neither end when messages cross, and that every duty which it
//! names is met. Left out: tags, data, and credit that the target takes back. A second channel appears
//! only as the moment at which it replaces this one.

use stateright::{Model, Property};

use crate::check;
use crate::check::{Fifo, Invariant, Liveness, Step, System};
use crate::judge::Party::{self, Initiator, Target};
use crate::judge::{Due, Duties};
use crate::srp::{Channel, Situation, Step as Message, Violation};

pub(super) const MAX_CREDITS: u8 = 8;

pub(super) struct Lifecycle {
    /// The request limit that the login grants.
    pub credits: u8,
    pub duties: Duties<Situation>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct State {
    seen: Result<Channel, Violation>,
    /// Indexed by party.
    ends: [End; 2],
    link_down: bool,
    /// The target has sent a request that is unanswered.
    asking: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
struct End {
    stage: Stage,
    /// What the initiator may spend, or what the target has yet to hand back.
    credits: i32,
    /// Requests received and not answered.
    unanswered: u8,
    inbox: Fifo<Option<Message>, { MAX_CREDITS as usize + 4 }>,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Stage {
    #[default]
    Idle,
    LoggingIn,
    Up,
    /// It has logged out, and waits for its peer to disconnect.
    Leaving,
    MustDisconnect,
    Closed,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Action {
    Must(Party, Message),
    May(Party, Message),
    Receives(Party),
    LinkFails,
}

impl State {
    fn situations(&self) -> impl Iterator<Item = Situation> {
        self.seen.iter().flat_map(Channel::situations)
    }

    fn send(&mut self, from: Party, message: Message) {
        self.seen = self.seen.and_then(|channel| channel.step(message));
        let end = &mut self.ends[from as usize];
        match message {
            Message::Login => end.stage = Stage::LoggingIn,
            Message::Accept { .. } => end.stage = Stage::Up,
            Message::Request => end.credits -= 1,
            Message::Response { delta } => {
                (end.unanswered, end.credits) = (end.unanswered - 1, end.credits + 1 - delta);
            }
            Message::TargetRequest { delta } => {
                (self.asking, end.credits) = (true, end.credits - delta)
            }
            Message::Abort => (end.unanswered, end.credits) = (end.unanswered - 1, end.credits + 1),
            Message::InitiatorResponse => end.unanswered -= 1,
            Message::Logout(_) => end.stage = Stage::Leaving,
            Message::Replace => end.stage = Stage::MustDisconnect,
            _ => *end = End { stage: Stage::Closed, ..End::default() },
        }
        let peer = &mut self.ends[from.peer() as usize];
        let is_on_wire = !matches!(message, Message::Abort | Message::Replace);
        if is_on_wire && !self.link_down && peer.stage != Stage::Closed {
            peer.inbox.push(Some(message));
        }
    }

    fn receive(&mut self, party: Party) -> Option<()> {
        let end = &mut self.ends[party as usize];
        match end.inbox.pop()? {
            Message::Login => end.stage = Stage::LoggingIn,
            Message::Accept { credits } => (end.stage, end.credits) = (Stage::Up, credits),
            Message::Reject => end.stage = Stage::Closed,
            Message::Request => end.unanswered += 1,
            Message::Response { delta } => end.credits += delta,
            Message::TargetRequest { delta } => {
                (end.unanswered, end.credits) = (1, end.credits + delta)
            }
            Message::InitiatorResponse => self.asking = false,
            _ => end.stage = Stage::MustDisconnect,
        }
        Some(())
    }
}

impl Lifecycle {
    fn owes_answer(&self, party: Party, state: &State) -> bool {
        let mut duties = state.situations().flat_map(|situation| self.duties.of(situation));
        duties.any(|duty| (duty.party, duty.due) == (party, Due::Answer))
    }

    fn offer_service(state: &State, party: Party, actions: &mut Vec<Action>) {
        let End { credits, unanswered, .. } = state.ends[party as usize];
        let mut offer = |enabled: bool, action| actions.extend(enabled.then_some(action));
        let (must, may) = (|it| Action::Must(party, it), |it| Action::May(party, it));
        if party == Initiator {
            offer(credits > 0, may(Message::Request));
            offer(unanswered > 0, must(Message::InitiatorResponse));
        } else {
            // A response may return any part of what is owed and its own credit, none included.
            for delta in 0..=credits + 1 {
                offer(unanswered > 0, must(Message::Response { delta }));
            }
            let unasked = Message::TargetRequest { delta: credits };
            let is_due = state.situations().any(|it| it == Situation::Starved);
            offer(credits > 0 && !state.asking, if is_due { must(unasked) } else { may(unasked) });
            offer(unanswered > 1, may(Message::Abort));
            offer(true, may(Message::Replace));
        }
        offer(true, may(Message::Logout(party)));
        offer(true, may(Message::Disconnect(party)));
    }
}

impl Model for Lifecycle {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let (seen, ends) = (Ok(Channel::default()), Default::default());
        vec![State { seen, ends, link_down: false, asking: false }]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (party, end) in [Initiator, Target].into_iter().zip(&state.ends) {
            match (party, end.stage) {
                (Initiator, Stage::Idle) => actions.push(Action::May(party, Message::Login)),
                (Target, Stage::LoggingIn) => {
                    actions.push(Action::Must(
                        party,
                        Message::Accept { credits: self.credits.into() },
                    ));
                    actions.push(Action::May(party, Message::Reject));
                }
                (_, Stage::Up) => Self::offer_service(state, party, actions),
                _ => {}
            }
            let times_out = state.link_down && !matches!(end.stage, Stage::Idle | Stage::Closed);
            if end.stage == Stage::MustDisconnect || times_out {
                actions.push(Action::Must(party, Message::Disconnect(party)));
            }
            if !end.inbox.is_empty() {
                actions.push(Action::Receives(party));
            }
        }
        if !state.link_down {
            actions.push(Action::LinkFails);
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            Action::Must(party, message) | Action::May(party, message) => next.send(party, message),
            Action::Receives(party) => next.receive(party)?,
            Action::LinkFails => {
                next.link_down = true;
                next.ends.iter_mut().for_each(|end| end.inbox = Fifo::default());
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for Lifecycle {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![Invariant {
            rule: "model-refinement",
            claim: "the specification blames neither end",
            holds: |_, state| state.seen.is_ok(),
            twin: "a request crosses the target's logout",
            at_risk: |_, state| {
                let target = &state.ends[Target as usize];
                target.stage == Stage::Leaving && target.inbox.contains(&Some(Message::Request))
            },
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new("progress-login", "every login ends", 1, |model, state, _| {
                model.duties.include(Due::Login, state.situations())
            }),
            Liveness::<Self>::new(
                "progress-credit",
                "credit for a command returns",
                1,
                |model, state, _| model.duties.include(Due::Credit, state.situations()),
            ),
            Liveness::<Self>::new(
                "progress-command",
                "the target's request is answered",
                1,
                |model, state, _| model.owes_answer(Initiator, state),
            ),
            Liveness::<Self>::new(
                "progress-close",
                "both ends disconnect",
                1,
                |model, state, _| model.duties.include(Due::Close, state.situations()),
            ),
            // Requests are only counted. The count cannot rise for ever, so if it never rests, answers come.
            Liveness::<Self>::new(
                "progress-command",
                "the initiator's requests are answered",
                self.credits.into(),
                |model, state, index| {
                    let has_count = state.seen.is_ok_and(|it| it.requests() as usize == index + 1);
                    has_count && model.owes_answer(Target, state)
                },
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            Action::Must(party, Message::Disconnect(_)) => Some(party as u8),
            Action::Must(party, _) => Some(2 + party as u8),
            Action::Receives(party) => Some(4 + party as u8),
            Action::May(..) | Action::LinkFails => None,
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        match *action {
            Action::Must(party, message) | Action::May(party, message) => {
                Step::new(party.to_string(), format!("sends {message:?}"))
                    .to(party.peer().to_string())
            }
            Action::Receives(party) => {
                let message = state.ends[party as usize].inbox[0].expect("a queued message");
                Step::new(party.to_string(), format!("receives {message:?}"))
            }
            Action::LinkFails => Step::new("link", "fails"),
        }
    }
}
