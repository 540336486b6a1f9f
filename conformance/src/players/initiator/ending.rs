//! How every conversation ends: our connections close, and the target must still serve a fresh login.

use std::time::{Duration, Instant};

use fabricheck_codec::iscsi::codes::login_status;
use fabricheck_model::Rule;

use super::player::{Played, Player};
use super::state::{Phase, Work};
use crate::case::{Closing, Login, Setting};
use crate::engine::{Deadlines, Halt, Outcome, Stop};
use crate::report::Verdict;

const RETRY: Duration = Duration::from_millis(100);

/// Whether a login status says that the target is not for us to use, as its administrator may decide at any time.
fn is_denial(status: u16) -> bool {
    matches!(status, 0x0100..=0x01ff | login_status::AUTHENTICATION_FAILED..=0x0204)
}

/// Whether a login status says that the target cannot serve just now.
pub(super) fn is_outage(status: u16) -> bool {
    status >> 8 == 3
}

impl Player<'_> {
    /// Ends the conversation. `halt` is why its steps, or winding down, ended early. `is_first`
    /// is false if the case has been played before, so that a target which is gone went after this case.
    pub(super) fn finish(mut self, halt: Option<Halt>, is_first: bool) -> Outcome {
        self.close_all(Closing::Rst);
        if crate::interrupt::interrupted() {
            return self.into_outcome(halt, false);
        }

        let (known, met_nobody) = (self.tasks.len(), is_first && self.has_met_nobody());
        let served = self.probe(self.deadlines.longest());
        let wedged = matches!(served, Err(Halt::Refused(_)));
        let mut refusals = self.tasks[known..].iter().filter_map(|it| it.login_refusal());
        let denial = refusals.find(|&status| is_denial(status)).map(describe_refusal);

        if let Some(cause) = self.turned_away().filter(|_| wedged).or(denial) {
            self.excuse_rebuffs();
            return self.into_outcome(Some(Halt::unsure(cause)), wedged);
        }
        if let (true, Err(Halt::Refused(got))) = (met_nobody, &served) {
            let stop =
                Stop::Inconclusive(format!("the target was gone when the next case began: {got}"));
            return Outcome { wedged, found_peer_gone: true, ..stop.into() };
        }
        let halt = self.weigh_probe(served, halt);
        self.into_outcome(halt, wedged)
    }

    /// The cause, if the target turned the last login down within its rights. That is no hang.
    pub fn turned_away(&self) -> Option<String> {
        let login = self.tasks.iter().rfind(|it| matches!(it.work, Work::Login(_)))?;
        let status = login.login_refusal().filter(|&it| is_denial(it) || is_outage(it))?;
        Some(describe_refusal(status))
    }

    /// Whoever takes our access away also drops our sessions and refuses our logins.
    fn excuse_rebuffs(&mut self) {
        let since = self.first_rebuff.into_iter().chain(self.miss.map(|it| it.frame)).min();
        self.record.findings.retain(|it| it.is_missed_deadline() || it.frame < since);
    }

    /// Whether nothing has come from the target, though we sent no more than the login that it has served before.
    fn has_met_nobody(&self) -> bool {
        let Setting { route, session, digests, .. } = self.setting;
        let is_usual =
            (route.unwrap_or_default(), session.unwrap_or_default(), digests.unwrap_or_default())
                == Default::default();
        let is_plain = |work: &Work| matches!(work, Work::Login(run) if Login { name: None, ..(*run.step).clone() } == Login::default());
        let is_unheard =
            |task: &super::state::Task| task.answer.is_none() && task.interim.is_none();
        match self.tasks.first() {
            Some(first) => is_usual && is_plain(&first.work) && self.tasks.iter().all(is_unheard),
            None => self.connections.is_empty(),
        }
    }

    pub(super) fn into_outcome(self, halt: Option<Halt>, wedged: bool) -> Outcome {
        Outcome { wedged, ..self.record.into_outcome(halt.and_then(Halt::into_stop)) }
    }

    /// Lets the target make the moves that it owes, and then follow our closes.
    pub(super) fn wind_down(&mut self) -> Played {
        self.settle()?;
        self.close_all(Closing::Fin);
        self.settle()
    }

    pub(super) fn has_unanswered_logout(&self) -> bool {
        self.tasks.iter().any(|task| {
            matches!(task.work, Work::Logout { .. })
                && task.answer.is_none()
                && self.connections[task.connection].phase == Phase::ClosedByTarget
        })
    }

    pub(super) fn close_all(&mut self, how: Closing) {
        (0..self.connections.len()).for_each(|connection| self.close(connection, how));
    }

    /// Logs in with a fresh ISID and closes again. `Refused` if that has not worked within `limit`.
    pub fn probe(&mut self, limit: Duration) -> Result<(), Halt> {
        let login = Login { name: Some("probe".into()), ..Login::default() };
        let setting = std::mem::take(&mut self.setting);
        let start = Instant::now();
        self.strays = 0;

        let outcome = loop {
            let known = self.connections.len();
            let reason = match self.try_login(&login, limit.saturating_sub(start.elapsed())) {
                Err(Halt::Refused(reason)) => reason,
                outcome => break outcome,
            };
            // A target may need a moment to free what we held, but a shut port or a denial lasts.
            let is_listening = self.connections.len() > known;
            let is_denied =
                self.tasks.last().and_then(|it| it.login_refusal()).is_some_and(is_denial);
            let limit =
                if is_listening && !is_denied { limit } else { limit.min(self.deadlines.timeout) };
            if start.elapsed() + RETRY >= limit {
                break Err(Halt::Refused(reason));
            }
            if let Err(halt) = self.listen(RETRY.max(start.elapsed() / 4), |_| false) {
                break Err(halt);
            }
        };
        self.setting = setting;
        outcome
    }

    /// The wait is the caller's to judge, so the monitor's obligations play no part in it.
    fn try_login(&mut self, login: &Login, limit: Duration) -> Played {
        let deadlines = std::mem::replace(
            &mut self.deadlines,
            Deadlines::new(limit.max(RETRY), limit.max(RETRY)),
        );
        let started = self
            .login(&Login { stop_after: Some(crate::case::LoginPoint::Request), ..login.clone() });
        self.deadlines = deadlines;
        started?;

        let (connection, task) = (self.connections.len() - 1, self.tasks.len() - 1);
        self.resume_login(task);
        let ended = self.listen(limit, |player| !player.is_pending(task));
        let got = self.describe(connection, Some(task));
        self.close(connection, Closing::Fin);
        self.close(connection, Closing::Rst);
        ended?;
        if self.tasks[task].succeeded() { Ok(()) } else { Err(Halt::Refused(got)) }
    }

    /// Says of a hang whether it outlasts our connections, and blames a target that serves nobody.
    fn weigh_probe(&mut self, served: Played, halt: Option<Halt>) -> Option<Halt> {
        let hang = self.record.findings.iter_mut().rfind(|it| it.is_missed_deadline());
        let aftermath = match (served, hang) {
            (Ok(()), Some(hang)) => {
                (hang, "; once our connections had closed, the target served a fresh login")
            }
            (Err(Halt::Refused(_)), Some(hang)) if hang.verdict == Verdict::Failed => {
                (hang, "; the hang outlasts our connections: the target serves no fresh login")
            }
            (Err(Halt::Refused(got)), _) => {
                let expected = "a fresh login to succeed once our connections had closed";
                self.record.blame(Rule::named("progress-isolation"), false, expected, got);
                return halt;
            }
            (served, _) => return halt.or(served.err()),
        };
        let (hang, words) = aftermath;
        hang.message += words;
        hang.got.iter_mut().for_each(|got| *got += words);
        halt
    }
}

fn describe_refusal(status: u16) -> String {
    let meaning = match status {
        0x0100..=0x01ff => "it has moved",
        login_status::AUTHENTICATION_FAILED => "authentication failed",
        0x0202 => "access denied",
        login_status::NO_SUCH_TARGET => "no such target",
        0x0204 => "the target was removed",
        login_status::OUT_OF_RESOURCES => "out of resources",
        _ => "out of service",
    };
    format!("the target has begun to refuse our plain login, with status {status:#06x} ({meaning})")
}
