//! Plays one case's steps against an SRP initiator.

use std::time::{Duration, Instant};

use fabricheck_model::Rule;

use super::server::Server;
use crate::case::rdma::{Milestone, Srp};
use crate::case::{Case, Expect, Need, Step};
use crate::engine::{Deadlines, Halt, Outcome, Stop};
use crate::interrupt::interrupted;
use crate::net;
use crate::players::serve::{Grounds, Job, Played};
use crate::report::nothing_within;

const TICK: Duration = Duration::from_millis(20);

pub(in crate::players::srp) struct Script<'a> {
    case: &'a Case,
    server: Server<'a>,
    job: Option<Box<dyn Job>>,
    deadlines: &'a Deadlines,
    succeeded: Option<bool>,
    grounds: Option<Grounds>,
}

/// Why the scripted target cannot do a step. `has_job` is whether we start the initiator.
pub(in crate::players::srp) fn obstacle(step: &Step, has_job: bool) -> Option<String> {
    let can = match step {
        Step::Expect(it) if it.success.is_some() && !has_job => {
            return Some("needs --exec or --lab".into());
        }
        Step::Expect(it) => {
            let Expect { rule, or_skip, success, closed, .. } = (**it).clone();
            closed != Some(false)
                && **it == Expect { rule, or_skip, success, closed, ..Expect::default() }
        }
        Step::Srp(it) => {
            matches!(it, Srp::Behave(_) | Srp::Until(_) | Srp::Grant(_) | Srp::Send(_))
        }
        Step::Logout(_) | Step::Close(_) | Step::Pause(_) | Step::Repeat(_) => true,
        _ => false,
    };
    (!can).then(|| format!("the scripted SRP target cannot do `{step}`"))
}

impl<'a> Script<'a> {
    pub fn new(
        case: &'a Case,
        server: Server<'a>,
        job: Option<Box<dyn Job>>,
        deadlines: &'a Deadlines,
    ) -> Self {
        Self { case, server, job, deadlines, succeeded: None, grounds: None }
    }

    pub fn play(mut self) -> Played {
        let mut steps = Step::unroll(&self.case.steps).into_iter();
        let played = steps.try_for_each(|(_, step)| self.step(step)).and_then(|()| self.finish());
        let fell_short = self.job.is_some() && !self.worked();
        self.dismiss();
        let host = self.job.iter().flat_map(|job| job.host_findings());
        let mut outcome = self.server.record.into_outcome(played.err().and_then(Halt::into_stop));
        outcome.findings.splice(..0, host);
        Played { outcome, fell_short, dropped: false, grounds: self.grounds }
    }

    /// Serves all who come, until the run is interrupted.
    pub fn serve_plainly(mut self) -> Outcome {
        let halt = loop {
            match self.serve(Duration::from_secs(3600), |_| false) {
                Err(_) if interrupted() => break None,
                Err(Halt::Hang) => self.server.drop_debtor(),
                Err(halt) => break Some(halt),
                Ok(_) => {}
            }
        };
        let idle =
            (!self.server.admitted).then(|| Stop::Inconclusive("no initiator logged in".into()));
        self.server.record.into_outcome(halt.and_then(Halt::into_stop).or(idle))
    }

    fn step(&mut self, step: &Step) -> Result<(), Halt> {
        match step {
            Step::Srp(Srp::Behave(behaviour)) => self.server.behaviour = *behaviour,
            Step::Srp(Srp::Until(milestone)) => self.until(*milestone)?,
            Step::Srp(Srp::Grant(grant)) => self.server.grant(*grant),
            Step::Srp(Srp::Send(message)) => self.server.send_to_all(&message.bytes.0),
            Step::Logout(logout) => {
                self.server.log_out();
                if !logout.background {
                    self.server.close_all(crate::case::Closing::Fin);
                }
            }
            Step::Close(close) => {
                self.server.close_all(close.by.or(self.case.with.close).unwrap_or_default())
            }
            Step::Pause(pause) => {
                self.serve(Duration::from_millis(pause.milliseconds.into()), |_| false)?;
            }
            Step::Expect(expect) => self.expect(expect)?,
            _ => {}
        }
        Ok(())
    }

    fn until(&mut self, milestone: Milestone) -> Result<(), Halt> {
        self.server.await_milestone(Some(milestone));
        let waited =
            self.serve(self.deadlines.longest(), |it| it.server.has_reached() || it.is_over());
        let reached = self.server.has_reached();
        self.server.await_milestone(None);
        waited?;
        let reason = || {
            format!(
                "the case waits for {}, and got {}",
                crate::case::spelling(&milestone),
                self.what_happened()
            )
        };
        match (reached, self.succeeded) {
            (true, _) => Ok(()),
            (false, Some(true)) => Err(Halt::Stop(Stop::Skipped(reason()))),
            (false, _) => Err(Halt::unsure(reason())),
        }
    }

    fn expect(&mut self, expect: &Expect) -> Result<(), Halt> {
        let rule = expect.rule.or(self.case.rules.first().copied());
        let rule = rule.map_or_else(|| Rule::named("progress-command"), |rule| rule.0);
        let ended = self.server.ended;
        let is_closed = |it: &Self| expect.closed.is_none() || it.server.ended > ended;
        let limit = self.deadlines.longest();
        let decided = self.serve(limit, |it| {
            is_closed(it) && (expect.success.is_none() || it.succeeded.is_some())
        })?;
        if decided && expect.success.is_none_or(|wanted| self.succeeded == Some(wanted)) {
            return Ok(());
        }

        let got = if decided { self.what_happened() } else { nothing_within(limit) };
        if let Some(reason) = &expect.or_skip {
            return Err(Halt::Stop(Stop::Skipped(format!("{reason}: {got}"))));
        }
        if self.server.logins == 0 {
            return Err(Halt::unsure(format!("expected {}, got {got}", expect.phrase())));
        }
        let is_new = self.server.record.blame(rule, expect.warn, expect.phrase(), got);
        self.grounds = (is_new && expect.success == Some(true)).then_some(Grounds::FailedCommand);
        Err(Halt::Broken)
    }

    /// Lets the initiator finish. One that comes by itself has finished when it has had its time.
    fn finish(&mut self) -> Result<(), Halt> {
        let (start, timeout) = (Instant::now(), self.deadlines.timeout);
        let has_had_time =
            |it: &Self| it.job.is_none() && it.server.logins > 0 && start.elapsed() > timeout;
        let is_done =
            |it: &Self| (it.is_over() || has_had_time(it)) && it.server.record.owed().is_empty();
        let has_ended = self.serve(self.deadlines.longest(), is_done)? && self.server.logins > 0;
        let Server { behaviour, read, wrote, .. } = self.server;
        let lack = match self.case.has_need(Need::Writes) {
            true => (!wrote).then_some("wrote"),
            false => (!read && !wrote && behaviour.refuse.is_none()).then_some("moved"),
        };
        match lack {
            None if has_ended => Ok(()),
            Some(lack) if has_ended && self.worked() => {
                Err(Halt::Stop(Stop::Skipped(format!("the initiator {lack} no blocks"))))
            }
            _ => Err(Halt::unsure(format!(
                "the case waits for the initiator to do its work, and got {}",
                self.what_happened()
            ))),
        }
    }

    /// Stops the command, and serves it a little longer so that it can clean up.
    fn dismiss(&mut self) {
        self.server.record.judging = false;
        if !self.is_over() && self.job.as_ref().is_some_and(|job| job.stop()) {
            self.server.behaviour = Default::default();
            // Nothing that happens now changes the outcome.
            let _ = self.serve(self.deadlines.timeout, Self::is_over);
        }
    }

    /// Whether the initiator logged in, and did all that it meant to.
    fn worked(&self) -> bool {
        self.server.admitted && (self.job.is_none() || self.succeeded == Some(true))
    }

    fn is_over(&self) -> bool {
        self.succeeded.is_some()
    }

    fn what_happened(&self) -> String {
        let event = match self.succeeded {
            Some(true) => "a command that succeeded".to_owned(),
            Some(false) => "a command that failed".to_owned(),
            None => nothing_within(self.deadlines.longest()),
        };
        let unconnected = if self.server.logins == 0 { ", with no login" } else { "" };
        let words =
            self.job.as_ref().filter(|_| self.succeeded == Some(false)).map(|job| job.last_words());
        let words = words.filter(|words| !words.is_empty()).map(|words| format!(" ({words})"));
        event + unconnected + &words.unwrap_or_default()
    }

    /// Serves until `done`. False if `limit` passes first.
    fn serve(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<bool, Halt> {
        let deadline = Instant::now() + limit;
        loop {
            self.succeeded = self.job.as_mut().and_then(|job| job.succeeded());
            let busy = self.server.poll().map_err(Halt::unsure)?;
            if done(self) {
                return Ok(true);
            }
            if interrupted() && self.server.record.judging {
                return Err(Halt::Stop(Stop::interrupted()));
            }
            if let Some((owed, waited)) = self.server.record.overdue(self.deadlines) {
                self.server.record.give_up(&owed, waited);
                return Err(Halt::Hang);
            }
            if Instant::now() > deadline {
                return Ok(false);
            }
            if !busy {
                let job = self.job.as_ref().and_then(|job| job.waker());
                net::wait(self.server.wakers().chain(job), TICK);
            }
        }
    }
}
