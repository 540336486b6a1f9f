//! The iSCSI lifecycle specification, bounded and composed as an initiator, a target and a lossy link.
//!
//! The target may do whatever [`Spec::step`] allows, and the initiator follows its own table, so a
//! missing row is a move that nobody can make. All sessions have one name and ISID, since sessions of
//! different ones share nothing. Left out: what the specification leaves out, tasks (`tasks.rs` has
//! them), and the PDUs of a login before its last. The time between a request, its decision and its
//! reply stands for the wire.

use stateright::{Model, Property};

use crate::check;
use crate::check::{Invariant, Liveness, Step, System, Wait};
use crate::iscsi::spec::{
    Connection, ConnectionEvent as Event, ConnectionState as Phase, Limits, Move, Nexus, Reply,
    Request, Seen, SessionState, Situation, Spec, TaskKind, TaskState, Tsih,
};
use crate::judge::{ConnectionId, Due, Party};

pub(super) const MAX_CONNECTIONS: u8 = 4;
/// The negotiated MaxConnections, and the number of CIDs in use.
const CIDS: u16 = 2;

pub(super) struct Lifecycle {
    pub spec: Spec,
    pub sessions: u8,
    /// Transport connections at once, in all sessions, lost ones included.
    pub connections: u8,
    /// How often in one run the link may fail, or the target refuse or ask for a logout.
    pub failures: u8,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct State {
    target: Nexus,
    /// The initiator's connections. The place of each is its id.
    ends: [Option<End>; MAX_CONNECTIONS as usize],
    /// ErrorRecoveryLevel is 2, not 0.
    recovers: bool,
    failures: u8,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
struct End {
    phase: Phase,
    session: ConnectionId,
    cid: u16,
    awaits: Option<Request>,
    link_up: bool,
}

/// A move on the connection in this place.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Action(u8, Act);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Act {
    InitiatorRequests(Request),
    InitiatorComplies,
    InitiatorNoticesLoss,
    InitiatorTimesOut,
    /// With the number of the outcome, where the specification allows several.
    TargetDecides(Reply, u8),
    TargetReplies(Reply),
    TargetAsksLogout,
    TargetCloses,
    TargetTimesOut,
    LinkFails,
}

use Act::*;

fn id(place: u8) -> ConnectionId {
    ConnectionId(place.into())
}

impl Act {
    fn is_failure(self) -> bool {
        matches!(
            self,
            LinkFails | TargetAsksLogout | TargetDecides(Reply::Refused | Reply::CleanupFailed, _)
        )
    }
}

impl State {
    fn limits(&self) -> Limits {
        Limits { max_connections: CIDS, recovers_connections: self.recovers }
    }

    fn is_unused(&self, place: u8) -> bool {
        let id = id(place);
        self.ends[usize::from(place)].is_none()
            && self.ends.iter().flatten().all(|end| end.session != id)
            && self.target.session(id).is_none()
            && self.target.connections().iter().all(|it| it.id != id && it.session != Some(id))
    }

    fn link_up(&self, place: usize) -> bool {
        self.ends[place].is_some_and(|end| end.link_up)
    }

    /// The specification's situations that hold for the connection in this place.
    fn situations(&self, place: usize) -> impl Iterator<Item = Situation> {
        let end = self.ends[place];
        let logout = end.filter(|end| end.phase != Phase::InLogin && end.awaits.is_some());
        // To the target, a link that has failed is a connection that the initiator has closed.
        let closing = match self.target.connection(id(place as u8)) {
            Some(_) if !self.link_up(place) => Some(Situation::ClosedBy(Party::Initiator)),
            Some(at) => at.ended.filter(|_| at.open && at.reply.is_none()).map(Situation::Ended),
            None => end.map(|_| Situation::ClosedBy(Party::Target)),
        };
        let logout = logout.map(|_| Situation::Task(TaskKind::Logout, TaskState::Active));
        [end.map(|end| Situation::Connection(end.phase)), logout, closing].into_iter().flatten()
    }

    fn serving(&self) -> impl Iterator<Item = &Connection> {
        self.target.connections().iter().filter(|it| it.state.is_full_feature())
    }
}

impl Lifecycle {
    fn offer_logins(&self, state: &State, mut offer: impl FnMut(Act)) {
        let mut login = |tsih, cid| offer(InitiatorRequests(Request::Login { tsih, cid }));
        let ends = || state.ends.iter().flatten();
        let sessions =
            (0..self.connections).map(id).filter(|&it| ends().any(|end| end.session == it));
        if sessions.clone().count() < self.sessions.into() {
            login(Tsih::New, 0);
        }
        for session in sessions {
            let members = || ends().filter(|end| end.session == session);
            if members().all(|end| end.phase != Phase::InLogin) {
                (0..CIDS).for_each(|cid| login(Tsih::Of(session), cid));
            }
        }
    }

    fn offer_initiator(end: End, mut offer: impl FnMut(Act)) {
        match end.phase {
            Phase::CleanupWait => offer(InitiatorTimesOut),
            _ if !end.link_up => offer(InitiatorNoticesLoss),
            _ if end.awaits.is_some() => {}
            Phase::LogoutRequested => offer(InitiatorComplies),
            _ => {
                offer(InitiatorRequests(Request::CloseSession));
                for cid in 0..CIDS {
                    offer(InitiatorRequests(Request::CloseConnection { cid }));
                    offer(InitiatorRequests(Request::RecoverConnection { cid }));
                }
            }
        }
        if end.link_up {
            offer(LinkFails);
        }
    }

    fn offer_target(&self, state: &State, at: &Connection, mut offer: impl FnMut(Act)) {
        match (at.reply, at.request) {
            (Some(Reply::Accepted(_)), _) => offer(TargetReplies(Reply::Accepted(state.limits()))),
            (Some(reply), _) => offer(TargetReplies(reply)),
            (None, Some(request)) => {
                // To a new session, "too many connections" is one more refusal that is never owed.
                let is_new = matches!(request, Request::Login { tsih: Tsih::New, .. });
                let replies = Reply::candidates(request, Limits::DEFAULT).into_iter();
                for reply in replies.filter(|&it| !(is_new && it == Reply::TooManyConnections)) {
                    let outcomes = self.spec.step(&state.target, Move::Decide(at.id, reply));
                    let count = outcomes.map_or(0, |outcomes| outcomes.len() as u8);
                    (0..count).for_each(|outcome| offer(TargetDecides(reply, outcome)));
                }
            }
            (None, None) if at.state == Phase::LoggedIn => offer(TargetAsksLogout),
            (None, None) => {}
        }
        let is_over = at.reply.is_none() && at.ended.is_some();
        if at.open && (is_over || !state.link_up(at.id.0 as usize)) {
            offer(TargetCloses);
        }
        if !at.open && at.state == Phase::CleanupWait {
            offer(TargetTimesOut);
        }
    }

    /// Moves one of the initiator's connections by its table. It closes one that leaves service.
    fn fire(&self, slot: &mut Option<End>, event: Event) -> Option<()> {
        let end = slot.as_mut()?;
        end.phase = self.spec.connection_step(Party::Initiator, end.phase, event)?.to;
        match end.phase {
            Phase::Free => *slot = None,
            Phase::CleanupWait => (end.link_up, end.awaits) = (false, None),
            _ => {}
        }
        Some(())
    }

    fn request(&self, state: &mut State, place: u8, request: Request) -> Option<()> {
        let slot = &mut state.ends[usize::from(place)];
        if let Request::Login { tsih, cid } = request {
            let session = if let Tsih::Of(session) = tsih { session } else { id(place) };
            *slot = Some(End { phase: Phase::Free, session, cid, awaits: None, link_up: true });
            self.fire(slot, Event::Connects)?;
            self.fire(slot, Event::LoginStarts)?;
        } else if covers(request, (*slot)?, (*slot)?) {
            self.fire(slot, Event::LogoutStarts)?;
        }
        slot.as_mut()?.awaits = Some(request);
        self.step(state, Move::Seen(Seen::Request(id(place), request)), 0)
    }

    fn receive(&self, state: &mut State, place: usize, reply: Reply) -> Option<()> {
        let carrier = state.ends[place]?;
        let request = state.ends[place].as_mut()?.awaits.take()?;
        let succeeded = matches!(reply, Reply::Accepted(_) | Reply::LoggedOut);
        for (other, slot) in state.ends.iter_mut().enumerate() {
            let Some(end) = *slot else { continue };
            if other == place {
                match (end.phase, succeeded) {
                    (Phase::InLogin, true) => self.fire(slot, Event::LoginSucceeds)?,
                    (Phase::InLogin, false) => self.fire(slot, Event::LoginFails)?,
                    (Phase::InLogout, true) => self.fire(slot, Event::LogoutSucceeds)?,
                    (Phase::InLogout, false) => self.fire(slot, Event::LogoutFails)?,
                    _ => {}
                }
            } else if succeeded && end.phase != Phase::InLogin && covers(request, carrier, end) {
                if end.phase == Phase::CleanupWait {
                    self.fire(slot, Event::CleanupStarts)?;
                }
                self.fire(slot, Event::EndedElsewhere)?;
            }
        }
        Some(())
    }

    fn step(&self, state: &mut State, step: Move, outcome: u8) -> Option<()> {
        state.target = self.spec.step(&state.target, step).ok()?.swap_remove(outcome.into());
        Some(())
    }
}

/// Whether a request on `carrier` ends the connection `end`, if it succeeds.
fn covers(request: Request, carrier: End, end: End) -> bool {
    match request {
        Request::Login { tsih: Tsih::New, .. } => true,
        Request::CloseSession => end.session == carrier.session,
        Request::Login { cid, .. }
        | Request::CloseConnection { cid }
        | Request::RecoverConnection { cid } => end.session == carrier.session && end.cid == cid,
    }
}

impl Model for Lifecycle {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let start = |recovers| State {
            target: Nexus::default(),
            ends: Default::default(),
            recovers,
            failures: 0,
        };
        vec![start(false), start(true)]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let first_unused = (0..self.connections).find(|&place| state.is_unused(place));
        for place in 0..self.connections {
            let mut offer = |act: Act| {
                if !act.is_failure() || state.failures < self.failures {
                    actions.push(Action(place, act));
                }
            };
            if first_unused == Some(place) {
                self.offer_logins(state, &mut offer);
            }
            if let Some(end) = state.ends[usize::from(place)] {
                Self::offer_initiator(end, &mut offer);
            }
            if let Some(connection) = state.target.connection(id(place)) {
                self.offer_target(state, connection, &mut offer);
            }
        }
    }

    fn next_state(&self, state: &State, Action(place, act): Action) -> Option<State> {
        let (id, at) = (id(place), usize::from(place));
        let mut next = state.clone();
        next.failures += u8::from(act.is_failure());
        match act {
            InitiatorRequests(request) => self.request(&mut next, place, request)?,
            InitiatorComplies => {
                let cid = state.ends[at]?.cid;
                self.request(&mut next, place, Request::CloseConnection { cid })?;
            }
            InitiatorNoticesLoss => self.fire(&mut next.ends[at], Event::Lost)?,
            InitiatorTimesOut => self.fire(&mut next.ends[at], Event::TimesOut)?,
            TargetDecides(reply, outcome) => {
                self.step(&mut next, Move::Decide(id, reply), outcome)?
            }
            TargetReplies(reply) => {
                self.step(&mut next, Move::Seen(Seen::Reply(id, reply)), 0)?;
                if state.link_up(at) {
                    self.receive(&mut next, at, reply)?;
                }
            }
            TargetAsksLogout => {
                self.step(&mut next, Move::Seen(Seen::AsksLogout(id)), 0)?;
                if state.link_up(at) {
                    self.fire(&mut next.ends[at], Event::LogoutAsked)?;
                }
            }
            TargetCloses => {
                self.step(&mut next, Move::Seen(Seen::Closes(id, Party::Target)), 0)?;
                next.ends[at].iter_mut().for_each(|end| end.link_up = false);
            }
            TargetTimesOut => self.step(&mut next, Move::TimeOut(id), 0)?,
            LinkFails => next.ends[at].as_mut()?.link_up = false,
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for Lifecycle {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![
            Invariant {
                rule: "model-one-session",
                claim: "one identity has at most one session",
                holds: |_, state| {
                    let sessions = state.target.sessions().iter();
                    sessions.filter(|it| it.state != SessionState::Active).count() <= 1
                },
                twin: "a new session is asked for while one is in service",
                at_risk: |_, state| {
                    state.target.sessions().len() > 1 && state.serving().count() > 0
                },
            },
            Invariant {
                rule: "model-connections",
                claim: "a connection in service has a live session and a CID of its own",
                holds: |_, state| {
                    state.serving().all(|it| {
                        let session = it.session.and_then(|id| state.target.session(id));
                        session.is_some_and(|session| session.state == SessionState::LoggedIn)
                            && state.serving().filter(|other| other.cid == it.cid).count() == 1
                    })
                },
                twin: "two connections are in service",
                at_risk: |_, state| state.serving().count() > 1,
            },
        ]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        let each = self.connections.into();
        vec![
            Liveness::<Self>::new(
                "progress-logout",
                "every logout ends",
                each,
                |model, state, at| model.spec.duties.include(Due::Logout, state.situations(at)),
            ),
            Liveness::<Self>::new(
                "progress-login",
                "every login ends",
                each,
                |model, state, at| model.spec.duties.include(Due::Login, state.situations(at)),
            ),
            Liveness::<Self>::new(
                "progress-close",
                "both ends let go of a connection that is over",
                each,
                |model, state, at| model.spec.duties.include(Due::Close, state.situations(at)),
            ),
        ]
    }

    fn owed_by(&self, &Action(place, act): &Action) -> Option<u8> {
        match act {
            _ if act.is_failure() => None,
            InitiatorRequests(_) => None,
            InitiatorComplies | InitiatorNoticesLoss | InitiatorTimesOut => Some(2 * place),
            _ => Some(2 * place + 1),
        }
    }

    fn describe(&self, state: &State, &Action(place, act): &Action) -> Step {
        let on = |actor, text: &str| Step::new(actor, format!("{text} (connection {place})"));
        match act {
            InitiatorRequests(request) => on("initiator", &asks(request)).to("target"),
            InitiatorComplies => on("initiator", "logs out, as it was asked to").to("target"),
            InitiatorNoticesLoss => on("initiator", "finds the connection gone"),
            InitiatorTimesOut => on("initiator", "gives up the lost connection's state"),
            TargetDecides(reply, _) => on("target", &format!("decides on {}", answer(reply))),
            TargetReplies(reply) if state.link_up(place.into()) => {
                on("target", &format!("replies {}", answer(reply))).to("initiator")
            }
            TargetReplies(reply) => on("target", &format!("replies {}, in vain", answer(reply))),
            TargetAsksLogout => on("target", "asks for a logout").to("initiator"),
            TargetCloses => on("target", "closes the connection").to("initiator"),
            TargetTimesOut => on("target", "gives up the lost connection's state"),
            LinkFails => on("link", "fails"),
        }
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        let steps = self.next_steps(state);
        let is_blocked = |actor| steps.iter().all(|(it, _)| self.owed_by(it) != Some(actor));
        let mut waits = Vec::new();
        for place in 0..self.connections {
            let missing_row = |actor, phase| {
                Wait::new(actor, format!("a transition out of {phase:?} (connection {place})"))
            };
            let link_up = state.link_up(place.into());
            let target = state.target.connection(id(place));
            let must_move = |it: &Connection| match it.ended {
                _ if it.reply.is_some() => true,
                Some(cause) => self.spec.duties.include(Due::Close, [Situation::Ended(cause)]),
                None => it.request.is_some(),
            };
            let target = target.filter(|it| it.open && must_move(it) || !link_up);
            let target = target.filter(|_| is_blocked(2 * place + 1));
            waits.extend(target.map(|it| missing_row("target", it.state)));
            match state.ends[usize::from(place)].filter(|_| is_blocked(2 * place)) {
                Some(end) if !link_up => waits.push(missing_row("initiator", end.phase)),
                Some(End { awaits: Some(_), .. }) if target.is_some() => {
                    let reply = format!("a reply (connection {place})");
                    waits.push(Wait::new("initiator", reply).held_by("target"));
                }
                _ => {}
            }
        }
        waits
    }
}

fn asks(request: Request) -> String {
    match request {
        Request::Login { tsih: Tsih::Of(session), cid } => {
            format!("logs in to session {} with CID {cid}", session.0)
        }
        Request::Login { .. } => "logs in with TSIH 0".to_owned(),
        Request::CloseSession => "asks to close the session".to_owned(),
        Request::CloseConnection { cid } => format!("asks to close CID {cid}"),
        Request::RecoverConnection { cid } => format!("asks to remove CID {cid} for recovery"),
    }
}

fn answer(reply: Reply) -> &'static str {
    match reply {
        Reply::Accepted(_) => "\"logged in\"",
        Reply::NoSuchSession => "\"no such session\"",
        Reply::TooManyConnections => "\"too many connections\"",
        Reply::Refused => "\"refused\"",
        Reply::LoggedOut => "\"logged out\"",
        Reply::UnknownCid => "\"CID not found\"",
        Reply::NoRecovery => "\"recovery not supported\"",
        Reply::CleanupFailed => "\"cleanup failed\"",
    }
}
