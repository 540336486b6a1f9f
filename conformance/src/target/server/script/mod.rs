//! Plays one case's steps against an initiator.

mod tamper;
mod wait;

use std::time::{Duration, Instant};

use fabricheck_codec::iscsi::Digests;
use fabricheck_model::{ConnectionId, Party};
use rustix::process::Signal;

use super::expectation::{Heard, Scene, describe, fits};
use super::job::Job;
use super::{Move, Server};
use crate::case::serving::{Behaviour, Change, Direction, Serving, Until};
use crate::case::{Case, Expect, Need, Scalar, SessionKind, Step};
use crate::suite::{Deadlines, Miss, Outcome, Stop};
use wait::Woken;

/// How a case ends before its last step. `None` if a finding says it all.
type Ending = Option<Stop>;

pub(super) struct Script<'a> {
    case: &'a Case,
    server: Server<'a>,
    job: Option<Job>,
    deadlines: &'a Deadlines,
    heard: Heard,
    /// The move that `until` stopped at. It is still on its queue.
    held: Option<Move>,
    /// The connection of the last `until`.
    current: Option<ConnectionId>,
    always: Vec<&'a Change>,
    succeeded: Option<bool>,
    /// When the initiator last did anything but ping.
    last_work: Instant,
    last_look: Option<Instant>,
    /// The last finding rests on the command having failed.
    by_exit_status: bool,
}

impl<'a> Script<'a> {
    pub fn new(
        case: &'a Case,
        server: Server<'a>,
        job: Option<Job>,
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
            always: Vec::new(),
            succeeded: None,
            last_work: Instant::now(),
            last_look: None,
            by_exit_status: false,
        }
    }

    /// The outcome, and whether its last finding rests on the command having failed.
    pub fn play(mut self) -> (Outcome, bool) {
        self.behave(&Behaviour::default());
        let mut steps = Step::unroll(&self.case.steps).into_iter();
        let ending = steps.try_for_each(|(_, step)| self.step(step)).and_then(|()| self.finish());
        self.dismiss();
        (self.server.witness.into_outcome(ending.err().flatten()), self.by_exit_status)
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
                self.serve(self.deadlines.longest() * 2, |it| {
                    it.server.witness.owed().next().is_none()
                })?;
                return Err(self.unmet_need());
            }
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
                    let direction = it.heard.direction(next.connection, pdu);
                    fits(&pattern, pdu) && until.of.is_none_or(|of| direction == Some(of))
                })
            });
            it.held = next.filter(|_| to_pass.checked_sub(1).map(|left| to_pass = left).is_none());
            it.held.is_some()
        })?;
        if let Some(held) = &self.held {
            self.current = Some(held.connection);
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

    fn expect(&mut self, expect: &Expect) -> Result<(), Ending> {
        let rule = expect.rule.or(self.case.rules.first().copied()).map(|rule| rule.0);
        let rule = rule.filter(|_| expect.or_skip.is_none());
        let limit = rule.map_or(self.deadlines.longest(), |rule| self.deadlines.limit(rule));
        let woken =
            self.serve(limit, |it| it.server.next_move().is_none() && it.meets(expect, false))?;
        if woken == Woken::Met || (woken == Woken::Over && self.meets(expect, true)) {
            return Ok(());
        }
        if let Some(stop) = self.unmet_need() {
            return Err(Some(stop));
        }

        let (expected, got) = (describe(expect), self.what_happened(woken));
        let Some(rule) = rule else {
            let reason = expect.or_skip.clone().unwrap_or_default();
            let failed = expect.success.is_some().then(|| format!(": {got}"));
            return Err(Some(Stop::Skipped(reason + &failed.unwrap_or_default())));
        };
        let unproven = match woken {
            Woken::Silent(waited) | Woken::Looping(waited) => {
                self.deadlines.missed(rule, waited) == Miss::Unproven
            }
            _ => woken == Woken::Busy,
        };
        if unproven {
            return Err(Some(Stop::Inconclusive(format!("expected {expected}, got {got}"))));
        }
        self.by_exit_status = self.job.is_some() && self.succeeded != Some(true);
        self.server.witness.blame(rule, expected, got);
        Err(None)
    }

    fn meets(&self, expect: &Expect, over: bool) -> bool {
        self.heard
            .meets(expect, Scene { connection: self.connection(), succeeded: self.succeeded, over })
    }

    /// Lets the initiator finish. One that comes by itself has finished when it has had its time.
    fn finish(&mut self) -> Result<(), Ending> {
        let (start, timeout) = (Instant::now(), self.deadlines.timeout);
        let woken = self.serve(self.deadlines.longest(), |it| {
            it.job.is_none()
                && it.heard.named_target
                && start.elapsed() > timeout
                && it.server.witness.owed().next().is_none()
        })?;
        let excused = Step::walk(&self.case.steps).any(may_spoil_the_work);
        let failed = self.succeeded == Some(false) && !excused && self.server.witness.is_content();
        let unfinished =
            !matches!(woken, Woken::Met | Woken::Over) || self.server.accepted == 0 || failed;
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
        self.server.witness.judging = false;
        if let Some(job) = self.job.as_ref().filter(|_| self.succeeded.is_none()) {
            job.signal(Signal::TERM);
            self.always.clear();
            self.behave(&Behaviour::default());
            // Nothing that happens now changes the outcome.
            let _ = self.serve(self.deadlines.timeout, |it| it.succeeded.is_some());
        }
    }

    /// The reason to skip a case that asks for something that this initiator does not do.
    fn unmet_need(&self) -> Option<Stop> {
        let (case, heard) = (self.case, &self.heard);
        let discovery = case.with.session.is_some_and(|session| session != SessionKind::Normal);
        let mutual = case.has_need(Need::MutualChap);
        let chap = mutual || case.has_need(Need::Chap);
        let lacks = [
            (chap && self.server.accepted > 0 && !heard.offered_chap, "did not offer CHAP"),
            (
                mutual && heard.answered_challenge && !heard.challenged,
                "did not ask for mutual CHAP",
            ),
            (discovery && heard.named_target && !heard.discovered, "made no discovery session"),
            (!discovery && heard.discovered && !heard.named_target, "made no normal session"),
            (case.has_need(Need::Writes) && self.worked() && !heard.wrote, "wrote no blocks"),
        ];
        let (_, lack) = lacks.into_iter().find(|(lacking, _)| *lacking)?;
        Some(Stop::Skipped(format!("the initiator {lack}")))
    }

    /// Whether the initiator came, and did all that it meant to.
    fn worked(&self) -> bool {
        self.server.accepted > 0 && (self.job.is_none() || self.succeeded == Some(true))
    }

    /// Skips a variation that the initiator did not agree to.
    fn check_variation(&self, id: ConnectionId) -> Result<(), Ending> {
        let Some(agreed) = self
            .server
            .target
            .agreed(id)
            .filter(|_| self.server.witness.judging && self.heard.named_target)
        else {
            return Ok(());
        };
        let Digests { header, data } = agreed.digests;
        let digests =
            self.case.with.digests.iter().flat_map(|it| it.keys().into_iter().zip([header, data]));
        let modes = self.case.with.data.iter();
        let modes = modes
            .flat_map(|it| it.keys().into_iter().zip([agreed.initial_r2t, agreed.immediate_data]));
        match digests.chain(modes).find(|&((_, value), on)| on != matches!(value, "Yes" | "CRC32C"))
        {
            Some(((key, value), _)) => {
                Err(Some(Stop::Skipped(format!("the initiator does not take {key}={value}"))))
            }
            None => Ok(()),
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
        Step::Target(Serving::Until(_)) | Step::Pause(_) | Step::Expect(_) | Step::Repeat(_) => {
            false
        }
        _ => true,
    }
}
