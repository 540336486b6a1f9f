//! Plays one case's steps against an initiator.

mod judge;
mod needs;
mod tamper;
mod wait;

use std::time::{Duration, Instant};

use fabricheck_model::{ConnectionId, Party, Rule};

use super::expectation::{Heard, describe, fits};
use super::job::Job;
use super::{Grounds, Move, Played, Server};
use crate::case::serving::{Behaviour, Change, Direction, Serving, Until};
use crate::case::{Case, Need, Scalar, Step};
use crate::engine::{Deadlines, Stop};
use crate::players::target::disk::{self, Cdb};
use wait::Woken;

/// How a case ends before its last step. `None` if a finding says it all.
type Ending = Option<Stop>;

pub(super) struct Script<'a> {
    case: &'a Case,
    server: Server<'a>,
    job: Option<Box<dyn Job>>,
    deadlines: &'a Deadlines,
    heard: Heard,
    /// The move that `until` stopped at. It is still on its queue.
    held: Option<Move>,
    /// The connection of the last `until`.
    current: Option<ConnectionId>,
    /// The read or write that the last `until` stopped in.
    doubted: Option<Cdb>,
    always: Vec<&'a Change>,
    /// `always` has changed some PDU.
    has_changed: bool,
    /// The rule under which the case has demanded success, and got it.
    coped_under: Option<&'static Rule>,
    succeeded: Option<bool>,
    /// When the initiator last did anything but ping.
    last_work: Instant,
    last_look: Option<Instant>,
    grounds: Option<Grounds>,
}

impl<'a> Script<'a> {
    pub fn new(
        case: &'a Case,
        server: Server<'a>,
        job: Option<Box<dyn Job>>,
        deadlines: &'a Deadlines,
    ) -> Self {
        Self {
            case,
            server,
            job,
            deadlines,
            heard: Heard::default(),
            held: None,
            current: None,
            doubted: None,
            always: Vec::new(),
            has_changed: false,
            coped_under: None,
            succeeded: None,
            last_work: Instant::now(),
            last_look: None,
            grounds: None,
        }
    }

    pub fn play(mut self) -> Played {
        self.behave(&Behaviour::default());
        let mut steps = Step::unroll(&self.case.steps).into_iter();
        let ending = steps.try_for_each(|(_, step)| self.step(step)).and_then(|()| self.finish());
        if ending.is_ok() {
            self.judge_leaving();
        }
        let stop = match ending.err().flatten() {
            // An initiator that comes by itself has no control to show that it can log in.
            Some(Stop::Skipped(reason)) if self.job.is_none() && !self.server.admitted => {
                Some(Stop::Inconclusive(format!("no initiator logged in: {reason}")))
            }
            stop => stop,
        };
        let (fell_short, dropped) = (self.job.is_some() && !self.worked(), self.server.dropped);
        self.dismiss();
        let mut outcome = self.server.record.into_outcome(stop);
        outcome.findings.splice(..0, self.job.iter().flat_map(|job| job.host_findings()));
        Played { outcome, fell_short, dropped, grounds: self.grounds }
    }

    fn step(&mut self, step: &'a Step) -> Result<(), Ending> {
        match step {
            Step::Target(Serving::Behave(behaviour)) => self.behave(behaviour),
            Step::Target(Serving::Until(until)) => self.until(until)?,
            Step::Target(Serving::Alter(change)) => {
                let (id, pdu) = self.take_held(Some(Party::Target), "alter")?;
                self.transmit(id, pdu, change)?;
            }
            Step::Target(Serving::Always(change)) => self.always.push(change),
            Step::Target(Serving::Omit) => drop(self.take_held(None, "omit")?),
            Step::Target(Serving::Reject(reason)) => {
                let (id, pdu) = self.take_held(Some(Party::Initiator), "reject")?;
                self.server.target.reject(id, *reason, &pdu);
            }
            Step::Target(Serving::Done) => {
                self.serve(self.deadlines.longest() * 2, |it| it.server.record.owed().is_empty())?;
                return Err(self.unmet_need());
            }
            Step::Target(Serving::Verify(claim)) => self.verify(*claim)?,
            Step::Send(raw) => self.send(raw)?,
            Step::Close(close) => {
                let how = close.by.or(self.case.with.close).unwrap_or_default();
                let id = self.connection();
                // What the target has queued goes first, unless the case has stopped it there.
                while self.held.is_none() && self.server.target.peek().is_some() {
                    self.advance()?;
                }
                self.server.close(id, how);
                self.held = None;
            }
            Step::Pause(pause) => self.pause(Duration::from_millis(pause.milliseconds.into()))?,
            Step::Expect(expect) => self.expect(expect)?,
            _ => {}
        }
        Ok(())
    }

    fn behave(&mut self, behaviour: &Behaviour) {
        let mut behaviour = behaviour.clone();
        let digests = self.case.with.digests.iter().flat_map(|digests| digests.keys());
        let varied = digests.chain(self.case.with.data.iter().flat_map(|data| data.keys()));
        behaviour.keys.0.0.extend(varied.map(|(key, value)| (key.into(), Scalar(value.into()))));
        self.server.target.behave(behaviour);
    }

    fn until(&mut self, until: &Until) -> Result<(), Ending> {
        if self.held.is_some() {
            self.advance()?;
        }
        let (pattern, mut to_pass) = (until.as_expect(), until.after);
        let woken = self.serve(self.deadlines.longest(), |it| {
            let next = it.server.next_move().filter(|next| {
                next.pdu.as_ref().is_some_and(|pdu| {
                    let command = it.heard.command(next.connection, pdu);
                    let direction = command.as_ref().and_then(disk::direction);
                    fits(&pattern, pdu) && until.of.is_none_or(|of| direction == Some(of))
                })
            });
            it.held = next.filter(|_| to_pass.checked_sub(1).map(|left| to_pass = left).is_none());
            it.held.is_some()
        })?;
        if let Some(held) = &self.held {
            self.current = Some(held.connection);
            self.doubted =
                held.pdu.as_ref().and_then(|pdu| self.heard.command(held.connection, pdu));
            self.heard.pdus.clear();
            return Ok(());
        }

        let idle = match until.of {
            Some(Direction::Read) if !self.heard.read => Some("the initiator read no blocks"),
            Some(Direction::Write) if !self.heard.wrote => Some("the initiator wrote no blocks"),
            _ => None,
        };
        let excuse = idle.filter(|_| self.worked()).map(str::to_owned).or(until.or_skip.clone());
        let excuse = excuse.filter(|_| self.server.accepted > 0).map(Stop::Skipped);
        Err(self.unmet_need().or(excuse).or_else(|| {
            let (wanted, got) = (describe(&pattern), self.what_happened(woken));
            Some(Stop::Inconclusive(format!("the case waits for {wanted}, and got {got}")))
        }))
    }

    /// Lets the initiator finish. One that comes by itself has finished when it has had its time.
    fn finish(&mut self) -> Result<(), Ending> {
        let (start, timeout) = (Instant::now(), self.deadlines.timeout);
        let woken = self.serve(self.deadlines.longest(), |it| {
            it.job.is_none()
                && it.heard.named_target
                && start.elapsed() > timeout
                && it.server.record.owed().is_empty()
        })?;
        let excused = Step::walk(&self.case.steps).any(may_spoil_the_work);
        let failed =
            self.succeeded == Some(false) && !excused && self.server.record.findings.is_empty();
        let has_missed_the_point = (self.case.has_need(Need::Writes) && !self.heard.wrote)
            || (!self.always.is_empty() && !self.has_changed)
            || (!self.server.admitted && (!excused || self.succeeded == Some(true)));
        let unfinished = !matches!(woken, Woken::Met | Woken::Over)
            || self.server.accepted == 0
            || failed
            || has_missed_the_point;
        let reason = || {
            format!(
                "the case waits for the initiator to do its work, and got {}",
                self.what_happened(woken)
            )
        };
        let stop = self.unmet_need().or_else(|| unfinished.then(|| Stop::Inconclusive(reason())));
        stop.map_or(Ok(()), |stop| Err(Some(stop)))
    }

    /// Stops the command, and serves it a little longer so that it can clean up.
    fn dismiss(&mut self) {
        self.server.record.judging = false;
        if self.succeeded.is_none() && self.job.as_ref().is_some_and(|job| job.stop()) {
            self.always.clear();
            self.behave(&Behaviour::default());
            // Nothing that happens now changes the outcome.
            let _ = self.serve(self.deadlines.timeout, |it| it.succeeded.is_some());
        }
    }

    fn connection(&self) -> ConnectionId {
        self.current.unwrap_or(ConnectionId(self.server.accepted))
    }
}

/// Whether an initiator that keeps to the RFC may give up its work because of this step.
fn may_spoil_the_work(step: &Step) -> bool {
    match step {
        Step::Target(Serving::Behave(behaviour)) => {
            let rejects = behaviour.keys.0.iter().any(|(_, value)| value.0 == "Reject");
            behaviour.refuse.is_some() || rejects
        }
        Step::Target(Serving::Invite(invitation)) => invitation.same_secret,
        Step::Target(Serving::Until(_) | Serving::Verify(_))
        | Step::Pause(_)
        | Step::Expect(_)
        | Step::Repeat(_) => false,
        _ => true,
    }
}
