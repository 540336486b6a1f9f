//! The iSER specification, beside an initiator and a target that each know only what has reached them.
//!
//! It shows that the specification blames no end that keeps the rules when messages cross, and that
//! every duty which it names is met. A login is one request and its response, and a PDU has no content.

use stateright::{Model, Property};

use crate::check::{self, Fifo, Invariant, Liveness, Step, System};
use crate::iser::spec::{Connection, HelloTerms, Situation, Step as Message};
use crate::judge::Party::{self, Initiator, Target};
use crate::judge::{Due, Duties};

/// An end sends PDUs only while fewer messages than this are on their way.
const WINDOW: usize = 2;

pub(super) struct Lifecycle {
    pub duties: Duties<Situation>,
    /// How often in one run the link may fail, or an end break a rule.
    pub failures: u8,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct State {
    seen: Connection,
    /// The specification has refused a step of an end that keeps the rules.
    is_blamed: bool,
    /// Both are indexed by party.
    stages: [Stage; 2],
    inboxes: [Fifo<Option<Message>, { WINDOW + 3 }>; 2],
    link_down: bool,
    failures: u8,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Stage {
    #[default]
    Idle,
    /// It waits for its peer's part in the connection's set-up or the login.
    Waiting,
    MustAccept,
    MustLogIn,
    MustGreet,
    MayGreet,
    AwaitsHello,
    Up,
    MustDisconnect,
    Closed,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Action {
    Must(Party, Message),
    May(Party, Message),
    /// It breaks a rule.
    Errs(Party, Message),
    Receives(Party),
    LinkFails,
}

use Action::*;

impl State {
    fn send(&mut self, from: Party, message: Message) {
        self.seen = self.seen.after(message);
        let (own, peer) = (from as usize, from.peer() as usize);
        self.stages[own] = match (self.stages[own], message) {
            (_, Message::Connect | Message::Accept) | (Stage::MustLogIn, Message::Pdu(_)) => {
                Stage::Waiting
            }
            (_, Message::LoginEnds(HelloTerms::Required)) => Stage::AwaitsHello,
            (_, Message::HelloReply { rejects: true, .. } | Message::LogoutGranted) => {
                Stage::MustDisconnect
            }
            (_, Message::Reject | Message::Disconnect(_)) => Stage::Closed,
            _ => Stage::Up,
        };
        if !self.link_down {
            self.inboxes[peer].push(Some(message));
        }
    }

    fn receive(&mut self, party: Party) -> Option<()> {
        let stage = &mut self.stages[party as usize];
        *stage = match (*stage, self.inboxes[party as usize].pop()?) {
            (Stage::MustDisconnect | Stage::Closed, _) => *stage,
            (_, Message::Connect) => Stage::MustAccept,
            (_, Message::Reject) => Stage::Closed,
            (_, Message::Accept) | (Stage::Waiting, Message::Pdu(_)) => Stage::MustLogIn,
            (_, Message::LoginEnds(HelloTerms::Required) | Message::Hello(_)) => Stage::MustGreet,
            (_, Message::LoginEnds(HelloTerms::NotMentioned)) => Stage::MayGreet,
            (_, Message::LoginEnds(_)) => Stage::Up,
            (Stage::AwaitsHello, _) | (_, Message::Malformed(_) | Message::Disconnect(_)) => {
                Stage::MustDisconnect
            }
            _ => *stage,
        };
        Some(())
    }

    fn offers(&self, party: Party) -> Vec<Action> {
        use HelloTerms::{Forbidden, NotMentioned, Required};
        let (must, may, errs) = (|it| Must(party, it), |it| May(party, it), |it| Errs(party, it));
        let (pdu, hello, disconnect) =
            (Message::Pdu(party), Message::Hello(party), Message::Disconnect(party));
        let reply = |rejects| Message::HelloReply { by: party, rejects };
        let has_room = self.inboxes[party.peer() as usize].len() < WINDOW;

        match (party, self.stages[party as usize]) {
            (Initiator, Stage::Idle) => vec![may(Message::Connect)],
            (_, Stage::MustDisconnect) => vec![must(disconnect)],
            (_, Stage::Idle | Stage::Closed) => vec![],
            _ if self.link_down => vec![must(disconnect)],
            (_, Stage::MustAccept) => vec![must(Message::Accept), may(Message::Reject)],
            (Initiator, Stage::MustLogIn) => vec![must(pdu)],
            (Target, Stage::MustLogIn) => {
                [Required, Forbidden, NotMentioned].map(|it| must(Message::LoginEnds(it))).into()
            }
            (Initiator, Stage::MustGreet) => vec![must(hello), errs(pdu)],
            (Target, Stage::MustGreet) => vec![must(reply(false)), may(reply(true))],
            (_, Stage::MayGreet) => vec![may(hello), may(pdu)],
            (_, Stage::Up) if has_room => {
                let mut offers = vec![may(pdu), may(disconnect), errs(Message::Malformed(party))];
                offers.extend((party == Target).then_some(may(Message::LogoutGranted)));
                offers
            }
            _ => vec![],
        }
    }
}

impl Model for Lifecycle {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for party in [Initiator, Target] {
            actions.extend(state.offers(party));
            actions.extend((!state.inboxes[party as usize].is_empty()).then_some(Receives(party)));
        }
        actions.extend((!state.link_down).then_some(LinkFails));
        actions.retain(|it| state.failures < self.failures || !matches!(it, Errs(..) | LinkFails));
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        next.failures += u8::from(matches!(action, Errs(..) | LinkFails));
        match action {
            Must(party, message) | May(party, message) => {
                next.is_blamed |= state.seen.check(message).is_err();
                next.send(party, message);
            }
            Errs(party, message) => next.send(party, message),
            Receives(party) => next.receive(party)?,
            LinkFails => (next.link_down, next.inboxes) = (true, Default::default()),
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
            claim: "the specification blames no end that keeps the rules",
            holds: |_, state| !state.is_blamed,
            twin: "a PDU of the target crosses a Hello",
            at_risk: |_, state| {
                state.inboxes[Target as usize].contains(&Some(Message::Hello(Initiator)))
                    && state.inboxes[Initiator as usize].contains(&Some(Message::Pdu(Target)))
            },
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new("progress-login", "every connect ends", 1, |model, state, _| {
                model.duties.include(Due::Login, state.seen.situations())
            }),
            Liveness::<Self>::new(
                "7145-5.1.3-b",
                "every Hello is answered",
                1,
                |model, state, _| model.duties.include(Due::Answer, state.seen.situations()),
            ),
            Liveness::<Self>::new("progress-close", "what must end, ends", 1, |model, state, _| {
                model.duties.include(Due::Close, state.seen.situations())
            }),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            Must(party, _) => Some(party as u8),
            Receives(party) => Some(2 + party as u8),
            May(..) | Errs(..) | LinkFails => None,
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        match *action {
            Must(party, message) | May(party, message) | Errs(party, message) => {
                Step::new(party.to_string(), format!("sends {message:?}"))
                    .to(party.peer().to_string())
            }
            Receives(party) => {
                let message = state.inboxes[party as usize][0].expect("a queued message");
                Step::new(party.to_string(), format!("receives {message:?}"))
            }
            LinkFails => Step::new("link", "fails"),
        }
    }
}
