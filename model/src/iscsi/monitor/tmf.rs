//! Task management that ends tasks (RFC 7143 §4.2.3, §11.5, §11.6).

use fabricheck_codec::iscsi::codes::{preempts_and_aborts, tmf, tmf_response};
use fabricheck_codec::iscsi::{Body, NO_TAG, TmfRequest, TmfResponse};

use super::connection::Payment;
use super::fence::Reach;
use super::lifecycle::Effect;
use super::scene::Scene;
use super::session::{Session, Task};
use crate::iscsi::spec::{Seen, TaskEvent, TaskState};
use crate::judge::Demand;

/// What decides the response that a request is owed.
#[derive(Debug, Default)]
pub(super) struct TmfFacts {
    /// The one right response to an ABORT TASK for a task that the target cannot have.
    verdict: Option<(u8, Demand)>,
    /// A reset has met it, and may have ended it without a word.
    pub may_be_reset: bool,
}

impl Session {
    /// A reset acts on every tagged operation of every session, so on open task management too.
    pub fn meet_reset(&mut self) {
        let open = self.tasks.values_mut().filter_map(|task| task.tmf.as_mut());
        open.for_each(|facts| facts.may_be_reset = true);
    }
}

pub(super) fn ends_many_tasks(function: u8) -> bool {
    function == tmf::ABORT_TASK_SET || reaches_other_sessions(function)
}

/// Whether a request may end the commands of other sessions without a word.
pub(super) fn aborts_elsewhere(request: &Body) -> bool {
    match request {
        Body::TmfRequest(it) => reaches_other_sessions(it.function),
        Body::ScsiCommand(it) => preempts_and_aborts(&it.cdb),
        _ => false,
    }
}

fn reaches_other_sessions(function: u8) -> bool {
    (tmf::CLEAR_TASK_SET..=tmf::COLD_RESET).contains(&function)
}

fn is_reset(function: u8) -> bool {
    (tmf::LUN_RESET..=tmf::COLD_RESET).contains(&function)
}

pub(super) fn reach(request: TmfRequest) -> Reach {
    match request.function {
        tmf::WARM_RESET | tmf::COLD_RESET => Reach::All,
        _ => Reach::Lun(request.lun),
    }
}

impl Scene<'_> {
    /// Task management is under way, which may cut other tasks short.
    pub fn is_managing(&self) -> bool {
        self.monitor.aborted_through == u64::MAX
            || self.session.tasks.values().any(|task| matches!(task.request, Body::TmfRequest(_)))
    }

    pub fn tmf_request(&mut self, task: &mut Task, request: TmfRequest, acknowledged_before: bool) {
        let mut facts = TmfFacts::default();
        match request.function {
            tmf::ABORT_TASK => facts.verdict = self.abort_request(request, acknowledged_before),
            tmf::TASK_REASSIGN => self.reassign_request(task, request),
            tmf::ABORT_TASK_SET..=tmf::COLD_RESET if request.referenced_tag != NO_TAG => {
                self.format_error(
                    "7143-11.5.5-a",
                    "referenced tag 0xffffffff in a function that is about no one task",
                );
            }
            tmf::ABORT_TASK_SET..=tmf::COLD_RESET => {}
            tmf::QUERY_TASK..=tmf::QUERY_ASYNC_EVENT if self.session.terms.lacks_rfc7144() => {
                self.breach(
                    "7144-4.1-a",
                    "no function of RFC 7144 below iSCSIProtocolLevel 2",
                    self.pdu,
                );
            }
            tmf::QUERY_TASK..=tmf::QUERY_ASYNC_EVENT => {}
            _ => self.reserved_code("the function"),
        }

        if matches!(request.function, tmf::WARM_RESET | tmf::COLD_RESET) {
            self.session.numbers.skip_to(request.cmd_sn);
        }
        if request.function == tmf::COLD_RESET {
            self.monitor.last_cold_reset = Some(self.monitor.now.at);
            self.monitor.connections.values_mut().for_each(|connection| connection.troubled = true);
        }
        if ends_many_tasks(request.function) {
            task.earlier = self.statuses_elsewhere();
        }
        if is_reset(request.function) {
            self.reset_meets_management();
        }
        task.tmf = Some(Box::new(facts));
    }

    fn reset_meets_management(&mut self) {
        self.session.meet_reset();
        self.monitor.sessions.values_mut().for_each(|session| session.meet_reset());
    }

    fn abort_request(
        &mut self,
        request: TmfRequest,
        acknowledged_before: bool,
    ) -> Option<(u8, Demand)> {
        if let Some(victim) = self.session.tasks.get(&request.referenced_tag) {
            let (number, connection) = (victim.cmd_sn.unwrap_or(request.cmd_sn), victim.connection);
            let is_active = victim.state == TaskState::Active && !victim.recovering;
            if is_active
                && connection != self.connection.id
                && self
                    .connection(connection)
                    .is_some_and(|connection| connection.is_up() && !connection.logging_out)
            {
                self.breach("7143-11.5.1-e", "ABORT TASK on the connection of its task", self.pdu);
            } else if is_active && request.ref_cmd_sn != number {
                self.breach("7143-11.5.5-a", format_args!("RefCmdSN {number}"), self.pdu);
            }
            return None;
        }

        let (number, numbers) = (request.ref_cmd_sn, &mut self.session.numbers);
        let window = numbers.window.filter(|_| self.session.whole)?;
        if numbers.is_missing(number)
            && number.is_before(request.cmd_sn)
            && !number.is_after(window.max)
        {
            numbers.receive(number);
            self.pay(|payment| payment == Payment::GapFilled(number));
            let demand = Demand::of(
                "7143-11.6.1-b",
                "response 0, as RefCmdSN is in the window and has not come",
            );
            self.session.single.then_some((tmf_response::COMPLETE, demand))
        } else if number.is_before(window.expected)
            && self.connection.all_acknowledged()
            && self.session.single
        {
            // The target may keep a finished task until its status is acknowledged.
            let demand = Demand::of(
                "7143-11.6.1-c",
                "response 1, as the task is over and RefCmdSN is outside the window",
            );
            Some((
                tmf_response::NO_SUCH_TASK,
                if acknowledged_before { demand } else { demand.lenient() },
            ))
        } else {
            None
        }
    }

    /// Returns whether the function was carried out.
    pub fn tmf_response(&mut self, task: &Task, response: TmfResponse) -> bool {
        let (Body::TmfRequest(request), Some(facts)) = (task.request, &task.tmf) else {
            return false;
        };
        let complete = response.response == tmf_response::COMPLETE;
        if reaches_other_sessions(request.function) {
            self.monitor.aborted_through = self.monitor.now.frame;
        }
        if complete && is_reset(request.function) {
            self.reset_meets_management();
        }
        if (response.response == tmf_response::SUCCEEDED || response.additional != 0)
            && self.session.terms.lacks_rfc7144()
        {
            self.breach(
                "7144-4.1-a",
                "no response of RFC 7144 below iSCSIProtocolLevel 2",
                self.pdu,
            );
        }

        if (tmf_response::SUCCEEDED + 1..tmf_response::REJECTED).contains(&response.response) {
            self.reserved_code("the task management response");
        }

        match request.function {
            tmf::ABORT_TASK => self.abort_response(task, request, facts, response.response),
            tmf::TASK_REASSIGN => self.reassign_response(request, response.response),
            tmf::NEXUS_RESET if complete => {
                self.effects.push(Effect::Sees(Seen::ResetsNexus(self.connection.id)))
            }
            function if complete && ends_many_tasks(function) => self.many_ended(task, request),
            _ => {}
        }
        complete
    }

    fn abort_response(
        &mut self,
        abort: &Task,
        request: TmfRequest,
        facts: &TmfFacts,
        response: u8,
    ) {
        let concludes = matches!(response, tmf_response::COMPLETE | tmf_response::NO_SUCH_TASK);
        // It may lack the function for this LUN alone, so only a case makes a failure of a refusal.
        let refuses = matches!(response, tmf_response::UNSUPPORTED | tmf_response::REJECTED);
        match facts.verdict.filter(|_| !self.broken_by[self.by.peer()]) {
            Some((right, demand)) if concludes && right != response => self.defy(demand),
            Some((_, demand)) if refuses => self.defy(demand.lenient()),
            _ => {}
        }
        let Some(mut victim) = self.session.tasks.remove(&request.referenced_tag) else { return };
        // A task that waits to be reassigned moves to the connection on which it is aborted.
        if concludes && victim.state == TaskState::Suspended {
            victim.connection = self.connection.id;
        }
        let sure = victim.connection == self.connection.id
            && victim.since.frame < abort.since.frame
            && !abort.broken_by[self.by.peer()];
        let open = sure && victim.state == TaskState::Active;
        // Another function that is under way may have taken the task first.
        let may_end_it = |other: &TmfRequest| match other.function {
            tmf::ABORT_TASK => other.referenced_tag == request.referenced_tag,
            tmf::ABORT_TASK_SET | tmf::CLEAR_TASK_SET..=tmf::COLD_RESET | tmf::NEXUS_RESET => true,
            _ => false,
        };
        let mut others =
            self.session.active_tasks().filter(|it| it.since.frame != abort.since.frame);
        let has_rival =
            others.any(|it| matches!(&it.request, Body::TmfRequest(other) if may_end_it(other)));
        drop(others);
        let waits_for_data = open
            && !has_rival
            && victim.writing.asked_since().is_some_and(|since| since.frame < abort.since.frame)
            && victim.since.frame > self.monitor.aborted_through;
        if waits_for_data && (refuses || response == tmf_response::NO_SUCH_TASK) {
            self.breach(
                "7143-11.6.1-a",
                "response 0, as the task was waiting for its data",
                self.pdu,
            );
        }

        if matches!(victim.request, Body::TmfRequest(_)) {
            if open && response != tmf_response::REJECTED && response != tmf_response::UNSUPPORTED {
                self.breach(
                    "7143-11.5.1-c",
                    "response 255 to an abort of a task management request",
                    self.pdu,
                );
            }
            self.monitor.step_task(&mut victim, TaskEvent::TerminatedElsewhere);
        } else if concludes {
            if matches!(victim.request, Body::TextRequest(_))
                && victim.connection == self.connection.id
            {
                self.abandon_text();
            }
            // "No such task" may mean that its response was already queued.
            victim.silence.lenient = response == tmf_response::NO_SUCH_TASK;
            self.monitor.step_task(
                &mut victim,
                if sure { TaskEvent::Terminated } else { TaskEvent::TerminatedElsewhere },
            );
        }
        self.session.tasks.insert(request.referenced_tag, victim);
    }

    fn many_ended(&mut self, task: &Task, request: TmfRequest) {
        let reach = reach(request);
        if matches!(request.function, tmf::LUN_RESET | tmf::WARM_RESET) {
            self.sweep_bystanders(task, reach);
        }
        // A reset of the whole target need not wait. A numbered request waits as any other does.
        let missing = self.session.numbers.due_before(request.cmd_sn);
        if let (Some(number), Reach::Lun(_)) = (missing, reach)
            && request.immediate
            && self.session.whole
        {
            let expected =
                format_args!("no response before the command with CmdSN {number} has come");
            self.breach("7143-4.2.3.3-c", expected, self.pdu);
        }
        let mut left_waiting = false;

        for victim in self.session.tasks.values_mut() {
            let Some(command) = victim.command().filter(|command| reach.covers(command.lun)) else {
                continue;
            };
            let covered = victim.connection == self.connection.id
                && victim.since.frame < task.since.frame
                && command.cmd_sn.is_before(request.cmd_sn);
            let asked_before =
                victim.writing.asked_since().is_some_and(|since| since.frame < task.since.frame);
            left_waiting |= covered
                && asked_before
                && victim.state == TaskState::Active
                && !victim.broken_by.0.contains(&true);
            self.monitor.step_task(
                victim,
                if covered { TaskEvent::Terminated } else { TaskEvent::TerminatedElsewhere },
            );
        }

        if left_waiting && !self.session.terms.fast_abort {
            self.breach(
                "7143-4.2.3.3-a",
                "no response before the data for open R2Ts has come",
                self.pdu,
            );
        }
        let is_set = matches!(request.function, tmf::ABORT_TASK_SET | tmf::CLEAR_TASK_SET);
        if is_set && task.earlier.are_unacknowledged(self.monitor) {
            self.breach(
                "7143-11.6.1-d",
                "no response before earlier ones on other connections are acknowledged",
                self.pdu,
            );
        } else {
            self.raise_fence(task, reach);
        }
        if request.function == tmf::COLD_RESET {
            self.effects.push(Effect::ColdResets);
        }
    }
}
