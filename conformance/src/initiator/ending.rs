//! How every conversation ends: our connections close, and the target must still serve a fresh login.

use std::time::{Duration, Instant};

use fabricheck_model::Rule;

use super::player::{Played, Player};
use super::state::{Phase, Work};
use crate::case::Login;
use crate::report::Verdict;
use crate::suite::{Deadlines, Halt, Outcome};
use crate::transport::Closing;

const RETRY: Duration = Duration::from_millis(100);

impl Player<'_> {
    /// Ends the conversation. `halt` is why its steps, or winding down, ended early.
    pub(super) fn finish(mut self, mut halt: Option<Halt>) -> Outcome {
        self.close_all(Closing::Rst);

        let mut wedged = false;
        if !crate::suite::interrupted() {
            let served = self.probe(self.deadlines.longest());
            wedged = matches!(served, Err(Halt::Refused(_)));
            halt = self.weigh_probe(served, halt);
        }
        self.into_outcome(halt, wedged)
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
            // A target may need a moment to free what we held, but a port that nobody listens on stays shut.
            let is_listening = self.connections.len() > known;
            let limit = if is_listening { limit } else { limit.min(self.deadlines.timeout) };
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
