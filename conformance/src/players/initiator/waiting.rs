//! Every wait of the initiator. The monitor says whether the target owes anything meanwhile.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use fabricheck_model::{Due, Obligation};

use super::player::IscsiInitiator;
use super::state::{Connection, Phase};
use crate::engine::{Halt, NAP, Operator, Played, Waiter};
use crate::net;
use crate::players::conversation::Hazard;
use crate::report::Finding;

/// How long a close that is due gets to itself, before a request shows whether the connection still serves.
const GRACE: Duration = Duration::from_millis(200);
/// More PDUs than this for no open task are a flood.
const MAX_STRAYS: usize = 10_000;
/// A login takes several exchanges, and a slow target gets all the patience for each, up to this many.
const MAX_ROUNDS: usize = 16;

impl Waiter for IscsiInitiator<'_> {
    fn take_in(&mut self) -> Played<bool> {
        Ok(self.pump())
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        let open = self.connections.iter().filter(|it| it.is_open());
        open.flat_map(|it| &it.pipe).flat_map(|pipe| pipe.wakers()).collect()
    }

    fn now(&self) -> Instant {
        self.endpoint.controls.clock.now()
    }

    fn nap(&self, limit: Duration) {
        let clock = &self.endpoint.controls.clock;
        // What is on its way to us gets a moment of real time before any is skipped.
        let real = if clock.skips() { NAP / 10 } else { NAP };
        if !net::wait(self.wakers(), limit.min(real)) && clock.skips() {
            clock.nap(limit);
        }
    }

    fn holding_up(&self) -> Option<&Operator> {
        // An administrator may have to wait for a task or a login that we keep open.
        let is_ours = |hazard: &Hazard| *hazard != Hazard::UnansweredTmf;
        let holds_administrator =
            self.operator.is_administering() && self.open_hazards().iter().any(is_ours);
        (self.operator.held() > 0 || holds_administrator).then_some(&self.operator)
    }

    fn heeds_interrupts(&self) -> bool {
        !self.operator.is_putting_back()
    }

    fn keep_watch(&mut self) -> Played {
        if self.strays > MAX_STRAYS {
            let flood = format!("the target sent over {MAX_STRAYS} PDUs that nobody asked for");
            return Err(Halt::unsure(flood));
        }
        Ok(())
    }
}

impl IscsiInitiator<'_> {
    /// As `wait_until`, but takes nothing in if `done` holds already, so that requests can leave in one burst.
    pub(super) fn listen(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Played<bool> {
        Ok(done(self) || self.wait_until(limit, done)?)
    }

    /// Listens for the timeout. A connection that is due to close meanwhile gets a request: if that
    /// is answered, the close is missed, and no patience need be spent on it.
    pub(super) fn listen_for_timeout(&mut self, done: impl Fn(&Self) -> bool) -> Played<bool> {
        let grace = GRACE.min(self.deadlines.timeout);
        if self.listen(grace, &done)? {
            return Ok(true);
        }
        for close in self.owed().into_iter().filter(|it| it.due == Due::Close) {
            let connection = close.connection.0 as usize;
            let it = &self.connections[connection];
            let could_serve =
                matches!(it.phase, Phase::FullFeature | Phase::LoggedOut | Phase::Refused);
            if could_serve && it.can_send() && it.nudge.is_none() {
                self.connections[connection].nudge = Some((self.send_marker(connection)?, close));
            }
        }
        self.listen(self.deadlines.timeout - grace, done)
    }

    /// Whether the connection has answered a request that was sent when it was due to close.
    pub(super) fn still_serves(&self, connection: usize) -> bool {
        let it = &self.connections[connection];
        it.nudge.as_ref().map(|(task, _)| &self.tasks[*task]).is_some_and(|task| {
            task.succeeded() || (it.phase == Phase::Refused && task.answer.is_some())
        })
    }

    pub(super) fn judge_nudge(&mut self, connection: usize, answered: usize) {
        if let Some((task, close)) = &self.connections[connection].nudge
            && *task == answered
            && self.still_serves(connection)
        {
            self.record.add(Finding::unpaid(close, "a connection that still answers"));
        }
    }

    /// Waits until `done`: for the timeout, and past it for as long as the target owes a move.
    pub(super) fn wait(&mut self, done: impl Fn(&Self) -> bool) -> Played<bool> {
        if let Some(allowed) = self.time_allowed {
            return self.listen(allowed.saturating_sub(self.now() - self.step_began), done);
        }
        for _ in 0..MAX_ROUNDS {
            let is_done = self.wait_a_round(&done)?;
            if is_done || self.owed().is_empty() {
                return Ok(is_done);
            }
        }
        Err(Halt::unsure("the target is slow, and never came to rest"))
    }

    /// As `wait`, for the moves that are owed by the timeout.
    fn wait_a_round(&mut self, done: impl Fn(&Self) -> bool) -> Played<bool> {
        let start = self.now();
        if self.listen_for_timeout(&done)? {
            return Ok(true);
        }
        // What arises later has not been waited for in full, and cannot keep this round going.
        let cutoff = self.record.now();
        let overdue = |player: &Self| {
            let mut owed = player.owed();
            owed.retain(|it| it.since <= cutoff);
            owed
        };
        let limit =
            if overdue(self).is_empty() { Duration::ZERO } else { self.deadlines.longest() };
        let left = limit.saturating_sub(self.now() - start);
        if self.listen(left, |player| done(player) || overdue(player).is_empty())? {
            // The move that was owed may have let others follow.
            return self.listen(left.min(self.deadlines.timeout), &done);
        }
        // Later obligations may only be stuck behind the first, so that one alone is reported.
        self.record.add(Finding::missed(&overdue(self)[0], self.deadlines.longest()));
        Err(Halt::Hang)
    }

    /// What the target owes on the connections where we would see it.
    pub(super) fn owed(&self) -> Vec<Obligation> {
        let mut owed = self.record.owed();
        let is_seen = |it: &Obligation| self.connections[it.connection.0 as usize].is_open();
        let is_judged = |it: &Obligation| {
            let is_known = self.record.findings.iter().any(|finding| finding.rule == it.rule);
            it.due == Due::Close && (is_known || self.still_serves(it.connection.0 as usize))
        };
        owed.retain(|it| is_seen(it) && !is_judged(it));
        owed
    }

    /// Waits until the task is over or held, and says so if the target did not grant it.
    pub(super) fn await_task(&mut self, task: usize) -> Played {
        self.wait(|player| !player.is_pending(task))?;
        let it = &self.tasks[task];
        self.latest = Some((it.connection, Some(task)));
        if it.succeeded() || (it.held && it.answer.is_none()) {
            return Ok(());
        }
        Err(Halt::Refused(format!("the request got {}", self.describe(it.connection, Some(task)))))
    }

    pub(super) fn is_pending(&self, task: usize) -> bool {
        let it = &self.tasks[task];
        !it.is_over() && !it.held && self.connections[it.connection].is_open()
    }

    pub(super) fn wait_for_window(&mut self, connection: usize) -> Played {
        let has_room = |player: &Self| {
            let it = &player.connections[connection];
            let session = &player.sessions[it.session];
            !it.is_logged_in() || !session.cmd_sn.is_after(session.max_cmd_sn)
        };
        // A case that keeps going may have a hundred more requests, and need not wait for each.
        let session = self.session_of(connection);
        let is_stuck = session.stuck_at == Some(session.max_cmd_sn) && !has_room(self);
        if is_stuck || !self.wait(has_room)? {
            let is_idle = self.tasks.iter().all(|it| it.is_over());
            let session = self.session_of(connection);
            session.stuck_at = is_idle.then_some(session.max_cmd_sn);
            self.situation.note_small_window();
            // Nothing was sent, so there is nothing for an `expect` to judge.
            self.latest = None;
            return Err(Halt::Refused("the command window is closed".into()));
        }
        self.require(connection, Connection::can_send)
    }

    /// What became of a request, or else of its connection, as a phrase.
    pub(super) fn describe(&self, connection: usize, task: Option<usize>) -> String {
        let is_closed = self.connections[connection].phase == Phase::ClosedByTarget;
        let Some(task) = task.map(|task| &self.tasks[task]) else {
            return if is_closed { "a close" } else { "a connection that stays open" }.into();
        };
        let Some(pdu) = task.answer.as_ref().or(task.interim.as_ref()) else {
            return if is_closed { "a close with no answer" } else { "no answer" }.into();
        };
        // Tags and numbers differ from run to run, and the report shows the PDU anyway.
        let codes = ["response", "status", "reason"].into_iter().filter_map(|name| {
            let digits = 2 + 2 * pdu.field(name)?.range().len();
            Some(format!(" {name}={:#0digits$x}", pdu.get(name)?))
        });
        let sense = task.sense().map(|sense| format!(" sense={sense:#08x}"));
        let close = is_closed.then(|| ", then a close".to_owned());
        [pdu.name().to_owned()].into_iter().chain(codes).chain(sense).chain(close).collect()
    }
}
