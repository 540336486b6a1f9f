//! One observed channel: turns its messages into steps of the specification, and checks their fields.

mod login;
mod owed;

use fabricheck_codec::iscsi::codes::preempts_and_aborts;
use fabricheck_codec::roce::Reth;
use fabricheck_codec::srp::{Iu, LoginRequest, LoginResponse, Response, TaskManagement};

use super::spec::Phase;
use super::tasks::{State, Task, Tasks, Work};
use super::{Channel, Step, Transition, Violation, fields};
use crate::judge::Party;
use crate::judge::finding::may_take_long;
use crate::judge::rdma::{self, Message};
use crate::judge::verdicts::{Breach, Moment, Verdicts, require};

/// How many times a channel may fall idle without the credit of aborted commands, before it counts as lost.
const CHANCES_TO_RETURN_CREDIT: u32 = 4;
/// The most requests of the target whose tags are kept.
const MAX_TARGET_REQUESTS: usize = 256;

#[derive(Debug)]
pub(super) struct WatchedChannel {
    pub portal: String,
    pub session: String,
    pub state: Channel,
    /// The transitions that the monitor has not yet collected.
    pub taken: Vec<Transition>,
    pub request: Option<LoginRequest>,
    response: Option<LoginResponse>,
    tasks: Tasks,
    /// The type of the answer that each request of the target needs, and its tag.
    target_requests: Vec<(&'static str, u64, Moment)>,
    /// The last step that was not about a task, and the last one that moved credit.
    last_change: Moment,
    last_credit: Moment,
    /// For each party, the last frame that is known to have reached it.
    pub delivered: [u64; 2],
    /// For each party, whether it broke a rule that frees its peer from answering.
    at_fault: [bool; 2],
    /// Some traffic was not seen, so tags and credit are unknown.
    pub blind: bool,
    /// The credit of aborted commands that has not come back, and how often the channel idled without it.
    unreturned: i64,
    idled: u32,
}

/// What a message means for other channels.
pub(super) enum Effect {
    ReplacesOthers,
    Aborts(TaskManagement, State),
}

impl WatchedChannel {
    pub(super) fn new(portal: String, now: Moment) -> Self {
        Self {
            session: format!("SRP to {portal}"),
            portal,
            state: Channel::default(),
            taken: Vec::new(),
            request: None,
            response: None,
            tasks: Tasks::default(),
            target_requests: Vec::new(),
            last_change: now,
            last_credit: now,
            delivered: [0; 2],
            at_fault: [false; 2],
            blind: false,
            unreturned: 0,
            idled: 0,
        }
    }

    pub(super) fn message(
        &mut self,
        now: Moment,
        by: Party,
        message: &Message,
        out: &mut Verdicts,
    ) -> Option<Effect> {
        match message {
            Message::Connect { private_data, rdma_cm } => {
                self.request =
                    self.judge(now, by, fields::login_request(private_data, *rdma_cm), out);
                self.connect(now, out);
            }
            Message::Accept { private_data } => return self.accept(now, private_data, out),
            Message::Reject { private_data } if by == Party::Target => {
                self.reject(now, private_data.as_deref(), out);
            }
            Message::Reject { .. } => self.step(now, Step::Disconnect(by), out),
            Message::Send { data, length, .. } => return self.send(now, by, data, *length, out),
            Message::Write(transfer) => self.transfer(now, by, transfer, true, out),
            Message::Read(transfer) => self.transfer(now, by, transfer, false, out),
        }
        None
    }

    /// Runs the step relation, and goes on from the step's effect whether or not it was allowed.
    pub(super) fn step(&mut self, now: Moment, step: Step, out: &mut Verdicts) {
        if let Err(violation) = self.state.check(step) {
            self.violate(now, violation, out);
        }
        self.advance(step);
        match step {
            Step::Login | Step::Replace | Step::Logout(_) | Step::Disconnect(_) => {
                self.last_change = now;
            }
            _ => self.last_credit = now,
        }
    }

    fn advance(&mut self, step: Step) {
        self.taken.push(Transition::of(self.state, step));
        self.state = self.state.after(step);
    }

    pub(super) fn lose_track(&mut self) {
        self.blind = true;
        self.tasks.clear();
        self.target_requests.clear();
        if matches!(self.state.phase, Phase::Idle | Phase::LoggingIn) {
            self.state = self.state.after(Step::Accept { credits: 0 });
        }
    }

    /// Applies a task management function, which may have been sent on another channel.
    pub(super) fn abort(&mut self, function: &TaskManagement, state: State) {
        let aborted = self.tasks.abort(function, state);
        if state == State::Aborted {
            (0..aborted).for_each(|_| self.advance(Step::Abort));
        }
    }

    fn send(
        &mut self,
        now: Moment,
        by: Party,
        data: &[u8],
        length: usize,
        out: &mut Verdicts,
    ) -> Option<Effect> {
        let captured = data.len() == length;
        self.judge(now, by, self.check_length(by, length), out);
        let iu = match Iu::parse(data) {
            Ok(iu) => iu,
            Err(_) if !captured => {
                out.unjudged.push("an SRP IU was cut short by the capture");
                self.lose_track();
                return None;
            }
            Err(error) => return self.garble(now, by, error.to_string(), out),
        };

        match (by, iu) {
            (Party::Initiator, Iu::Command(command)) => {
                let buffers = match (captured, &self.response) {
                    (true, Some(_)) => {
                        self.judge(now, by, fields::buffers(&command, self.immediate_offset()), out)
                    }
                    _ => command.buffers(0).ok(),
                };
                let task = Task::new(command.tag, command.lun, now, Work::Command(buffers));
                let (may_take_long, aborts_others) =
                    (may_take_long(command.cdb[0]), preempts_and_aborts(&command.cdb));
                self.request(Task { may_take_long, aborts_others, ..task }, out);
            }
            (Party::Initiator, Iu::TaskManagement(function)) => {
                let work = Work::Management(function.clone());
                self.request(Task::new(function.tag, function.lun, now, work), out);
                return Some(Effect::Aborts(function, State::Aborting));
            }
            (Party::Target, Iu::Response(response)) => {
                return self.respond(now, &response, captured, out);
            }
            (Party::Target, Iu::CreditRequest(iu)) => {
                self.target_request(now, "SRP_CRED_RSP", iu.tag, iu.delta, out);
            }
            (Party::Target, Iu::AsyncRequest(iu)) => {
                self.target_request(now, "SRP_AER_RSP", iu.tag, iu.delta, out);
            }
            (Party::Initiator, iu @ (Iu::CreditResponse(_) | Iu::AsyncResponse(_))) => {
                let asked = |&(answer, tag, _): &_| (answer, tag) == (iu.name(), iu.tag());
                match self.target_requests.iter().position(asked) {
                    Some(place) => {
                        self.target_requests.remove(place);
                        self.step(now, Step::InitiatorResponse, out);
                    }
                    None => self.violate(now, Violation::NoRequest(by), out),
                }
            }
            (Party::Initiator, iu @ Iu::InitiatorLogout(_))
            | (Party::Target, iu @ Iu::TargetLogout(_)) => {
                out.note(now, &self.session, format!("the {by} logs out: {iu}"));
                self.step(now, Step::Logout(by), out);
            }
            (_, iu) => return self.garble(now, by, iu.to_string(), out),
        }
        None
    }

    fn request(&mut self, task: Task, out: &mut Verdicts) {
        let (now, tag) = (task.sent, task.tag);
        if self.tasks.is_open(tag) && !self.at_fault[Party::Target as usize] {
            let breach =
                Breach::new("srp-cmd-a", "a tag that is not in use", format!("{tag:#x} again"));
            self.judge::<()>(now, Party::Initiator, Err(breach), out);
        }
        self.step(now, Step::Request, out);
        if !self.tasks.add(task) {
            out.unjudged.push("an SRP channel has more than 4096 open requests");
            self.lose_track();
        }
    }

    fn respond(
        &mut self,
        now: Moment,
        response: &Response,
        captured: bool,
        out: &mut Verdicts,
    ) -> Option<Effect> {
        let delta = response.delta;
        let Some((task, certain)) = self.tasks.answer(response.tag) else {
            self.violate(now, Violation::NoRequest(Party::Target), out);
            self.state = self.state.after(Step::LateResponse { delta });
            return None;
        };
        if task.state == State::Aborted {
            self.step(now, Step::LateResponse { delta }, out);
            // A target that is still answering aborted commands has not been idle.
            self.idled = 0;
            self.count_returned(now, delta, out);
        } else {
            self.step(now, Step::Response { delta }, out);
            self.count_returned(now, delta.saturating_sub(1), out);
        }

        let lengths = match &task.work {
            Work::Command(Some((out, into))) if certain => Some([out.length(), into.length()]),
            _ => None,
        };
        out.judge(now, Party::Target, fields::response(response, captured, lengths));
        if task.aborts_others {
            // The wire does not show whose commands it ends, so it may have the reach of a reset.
            let function = TaskManagement::LOGICAL_UNIT_RESET;
            let reset = TaskManagement { function, lun: task.lun, ..TaskManagement::default() };
            return Some(Effect::Aborts(reset, State::Aborted));
        }
        let (Work::Management(function), true) = (task.work, certain) else { return None };
        let code = out.judge(now, Party::Target, fields::management_code(response))?;
        if code.is_some_and(|code| code != TaskManagement::COMPLETE) {
            return None;
        }
        // Only this channel's order is known: a command on another may have come after the function.
        self.unreturned += i64::from(self.tasks.ended_by(&function, task.sent));
        Some(Effect::Aborts(function, State::Aborted))
    }

    /// `surplus` is the part of a delta that does not pay for the request that it answers.
    fn count_returned(&mut self, now: Moment, surplus: i32, out: &mut Verdicts) {
        self.unreturned = (self.unreturned - i64::from(surplus.max(0))).max(0);
        let missing = self.state.granted().saturating_sub(self.state.credits());
        if self.unreturned == 0 || missing <= 0 {
            (self.unreturned, self.idled) = (0, 0);
        } else if self.state.requests() == 0 {
            self.idled += 1;
        }
        if self.idled == CHANCES_TO_RETURN_CREDIT && !self.blind && !self.state.was_lowered() {
            let got = format!("{missing} still missing after {} further responses", self.idled);
            let breach = Breach::new("srp-credit-d", "the credit of aborted commands back", got);
            out.judge::<()>(now, Party::Target, Err(breach));
            (self.unreturned, self.idled) = (0, 0);
        }
    }

    fn target_request(
        &mut self,
        now: Moment,
        answer: &'static str,
        tag: u64,
        delta: i32,
        out: &mut Verdicts,
    ) {
        if self.target_requests.len() == MAX_TARGET_REQUESTS {
            out.unjudged.push("an SRP target has more than 256 open requests");
            self.lose_track();
        }
        self.target_requests.push((answer, tag, now));
        self.step(now, Step::TargetRequest { delta }, out);
        self.count_returned(now, delta, out);
    }

    fn transfer(
        &mut self,
        now: Moment,
        by: Party,
        transfer: &Reth,
        write: bool,
        out: &mut Verdicts,
    ) {
        // Linux probes a channel with empty Writes, which touch no memory.
        if by == Party::Initiator || transfer.length == 0 || self.tasks.may_offer(transfer, write) {
            return;
        }
        if self.blind || self.at_fault[Party::Initiator as usize] {
            return out.unjudged.push("RDMA for an SRP command that was not seen");
        }
        let (verb, buffer) = if write { ("Write", "data-in") } else { ("Read", "data-out") };
        let expected = format!("RDMA {verb}s only within the {buffer} buffer of an open command");
        let breach = Breach::new("srp-desc-a", expected, rdma::describe(verb, transfer));
        out.judge::<()>(now, by, Err(breach));
    }

    fn check_length(&self, by: Party, length: usize) -> Result<(), Breach> {
        let Some(response) = &self.response else { return Ok(()) };
        let limit = match by {
            Party::Initiator => response.max_iu_to_target,
            Party::Target => response.max_iu_to_initiator,
        };
        require!(length <= limit as usize, "srp-login-f",
            "an IU of at most {limit} bytes, as the login said"; "{length}");
        Ok(())
    }

    fn immediate_offset(&self) -> Option<u16> {
        let granted = self.response.as_ref()?.flags & LoginResponse::IMMEDIATE_DATA != 0;
        let request = self.request.as_ref()?;
        (granted && request.flags & LoginRequest::IMMEDIATE_DATA != 0)
            .then_some(request.immediate_offset)
    }

    fn garble(
        &mut self,
        now: Moment,
        by: Party,
        got: String,
        out: &mut Verdicts,
    ) -> Option<Effect> {
        let expected = format!("a whole IU of a type that the {by} sends on an open channel");
        self.judge(now, by, Err(Breach::new("srp-cmd-a", expected, got)), out)
    }

    /// What follows from unseen traffic, or from the peer's fault, is not held against anyone.
    fn violate(&mut self, now: Moment, violation: Violation, out: &mut Verdicts) {
        let party = violation.blame();
        if self.blind {
            if !matches!(violation, Violation::NoCredit | Violation::WithdrawnCredit) {
                out.unjudged.push("an SRP IU follows from traffic that was not seen");
            }
        } else if !self.at_fault[party.peer() as usize] {
            let breach = Breach::new(violation.rule().id, violation.expected(), violation);
            self.judge::<()>(now, party, Err(breach), out);
        }
    }

    /// Like [`Verdicts::judge`], for the breaches after which the peer need not carry on.
    fn judge<T>(
        &mut self,
        now: Moment,
        party: Party,
        outcome: Result<T, Breach>,
        out: &mut Verdicts,
    ) -> Option<T> {
        self.at_fault[party as usize] |= outcome.is_err();
        out.judge(now, party, outcome)
    }
}
