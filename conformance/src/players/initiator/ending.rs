//! How every conversation ends: our connections close, and the target must still serve a fresh login.

use std::time::Duration;

use fabricheck_codec::iscsi::codes::login_status;
use fabricheck_model::Rule;

use super::player::IscsiInitiator;
use super::state::{Phase, Task, Work};
use crate::case::{Case, Closing, Command, Login, Setting};
use crate::engine::record::Record;
use crate::engine::{Deadlines, Halt, Played, Waiter};
use crate::players::conversation::{
    Conversation, HangUp, Hazard, Miss, Rebuff, Reservations, Tally,
};
use crate::report::{Finding, Verdict};

/// In seconds.
const LONGEST_LINGER: usize = 60;
const RETRY: Duration = Duration::from_millis(100);

/// Whether a login status says that the target is not for us to use, as its administrator may decide at any time.
fn is_denial(status: u16) -> bool {
    matches!(status, 0x0100..=0x01ff | login_status::AUTHENTICATION_FAILED..=0x0204)
}

/// Whether a login status says that the target cannot serve just now.
fn is_outage(status: u16) -> bool {
    status >> 8 == 3
}

impl Conversation for IscsiInitiator<'_> {
    fn record(&self) -> &Record {
        &self.record
    }

    fn into_record(self) -> Record {
        self.record
    }

    fn reservations(&mut self) -> &mut Reservations {
        &mut self.reservations
    }

    fn settle(&mut self) -> Played {
        self.pump();
        self.wait(|player| player.owed().is_empty()).map(drop)
    }

    fn close_all(&mut self, how: Closing) {
        (0..self.connections.len()).for_each(|connection| self.close(connection, how));
    }

    fn probe(&mut self, limit: Duration) -> Played {
        let login = Login { name: Some("probe".into()), ..Login::default() };
        let setting = std::mem::take(&mut self.setting);
        let clock = &self.endpoint.controls.clock;
        let start = clock.now();
        (self.strays, self.probe_start) = (0, self.tasks.len());

        let outcome = loop {
            let known = self.connections.len();
            let reason = match self.try_login(&login, limit.saturating_sub(clock.since(start))) {
                Err(Halt::Refused(reason)) => reason,
                outcome => break outcome,
            };
            // A target may need a moment to free what we held, but a shut port or a denial lasts.
            let is_listening = self.connections.len() > known;
            let is_denied =
                self.tasks.last().and_then(|it| it.login_refusal()).is_some_and(is_denial);
            let limit =
                if is_listening && !is_denied { limit } else { limit.min(self.deadlines.timeout) };
            if clock.since(start) + RETRY >= limit {
                break Err(Halt::Refused(reason));
            }
            if let Err(halt) = self.pause(RETRY.max(clock.since(start) / 4)) {
                break Err(halt);
            }
        };
        self.setting = setting;
        outcome
    }

    fn turned_away(&self) -> Option<String> {
        let login = self.tasks.iter().rfind(|it| matches!(it.work, Work::Login(_)))?;
        let status = login.login_refusal().filter(|&it| is_denial(it) || is_outage(it))?;
        Some(describe_refusal(status))
    }

    fn excuse_lost_access(&mut self, probed: &Played) -> Option<String> {
        let mut refusals =
            self.tasks[self.probe_start..].iter().filter_map(|it| it.login_refusal());
        let denial = refusals.find(|&status| is_denial(status)).map(describe_refusal);
        let cause =
            self.turned_away().filter(|_| matches!(probed, Err(Halt::Refused(_)))).or(denial)?;
        // Whoever takes our access away also drops our sessions and refuses our logins.
        let since = self.first_rebuff.into_iter().chain(self.miss.map(|it| it.frame)).min();
        self.record.findings.retain(|it| it.is_missed_deadline() || it.frame < since);
        Some(cause)
    }

    /// Says of a hang whether it outlasts our connections, and blames a target that serves nobody.
    fn weigh_probe(&mut self, probed: Played, halt: Option<Halt>) -> Option<Halt> {
        let hang = self.record.findings.iter_mut().rfind(|it| it.is_missed_deadline());
        let has_logged_in = self.tasks[self.probe_start..].iter().any(Task::succeeded);
        let aftermath = match (probed, hang) {
            (Ok(()), Some(hang)) => {
                (hang, "; once our connections had closed, the target served a fresh login")
            }
            (Err(Halt::Refused(_)), Some(hang)) if has_logged_in => {
                (hang, "; the hang outlasts our connections: a fresh session gets no answer either")
            }
            (Err(Halt::Refused(_)), Some(hang)) if hang.verdict == Verdict::Failed => {
                (hang, "; the hang outlasts our connections: the target serves no fresh login")
            }
            (Err(Halt::Refused(got)), _) => {
                let expected = "a fresh login to succeed once our connections had closed";
                self.record.blame(Rule::named("progress-isolation"), false, expected, got);
                return halt;
            }
            (probed, _) => return halt.or(probed.err()),
        };
        let (hang, words) = aftermath;
        hang.message += words;
        hang.got.iter_mut().for_each(|got| *got += words);
        halt
    }

    fn has_met_nobody(&self) -> bool {
        let Setting { route, session, digests, .. } = self.setting;
        let is_usual =
            (route.unwrap_or_default(), session.unwrap_or_default(), digests.unwrap_or_default())
                == Default::default();
        let is_plain = |work: &Work| matches!(work, Work::Login(run) if Login { name: None, ..(*run.step).clone() } == Login::default());
        let is_unheard = |task: &Task| task.answer.is_none() && task.interim.is_none();
        match self.tasks.first() {
            Some(first) => is_usual && is_plain(&first.work) && self.tasks.iter().all(is_unheard),
            None => self.connections.is_empty(),
        }
    }

    fn miss(&self) -> Option<Miss> {
        self.miss
    }

    fn last_hang_up(&self) -> Option<HangUp> {
        let (connection, task) = self.latest?;
        let (connection, task) = (&self.connections[connection], &self.tasks[task?]);
        let is_cut_off = connection.phase == Phase::ClosedByTarget && task.answer.is_none();
        let cause = if connection.hung_up { HangUp::Unprovoked } else { HangUp::Provoked };
        // A close at a login or a text request may be how a target lacks the very feature that is asked for.
        (is_cut_off && task.kind().is_some()).then_some(cause)
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for task in &self.tasks {
            match task.kind() {
                Some(kind) if task.answer.is_some() => tally.note_answer(kind),
                Some(kind) if !task.is_over() && self.connections[task.connection].hung_up => {
                    tally.note_hang_up(kind)
                }
                _ => {}
            }
        }
        tally
    }

    fn was_cut_short(&self, halt: Option<&Halt>) -> bool {
        let is_unanswered_logout = |task: &Task| {
            matches!(task.work, Work::Logout { .. })
                && task.answer.is_none()
                && self.connections[task.connection].phase == Phase::ClosedByTarget
        };
        let mut refusals = self.tasks.iter().filter_map(|task| task.login_refusal());
        self.tasks.iter().any(is_unanswered_logout)
            || self.hindrance_to_all().is_some()
            || (halt.is_some() && refusals.any(is_outage))
    }

    fn weigh_situation(&self, case: &Case, halt: Option<Halt>) -> Option<Halt> {
        self.weigh_steps(case, halt)
    }

    fn rebuff(&self) -> Option<Rebuff> {
        self.find_rebuff()
    }

    /// What goes wrong when the time for recovery ends is then held against this case, and not a later one.
    fn linger(&mut self) -> Played {
        let agreed = self.sessions.iter().map(|session| &session.agreed);
        let recoverable = agreed.filter(|it| it.number("ErrorRecoveryLevel") == 2);
        let kept =
            recoverable.map(|it| it.number("DefaultTime2Wait") + it.number("DefaultTime2Retain"));
        match kept.max().filter(|_| self.endpoint.controls.clock.skips()) {
            Some(seconds) => {
                self.pause(Duration::from_secs(seconds.min(LONGEST_LINGER) as u64 + 5))
            }
            None => Ok(()),
        }
    }

    fn hazards(&self) -> Vec<Hazard> {
        self.open_hazards()
    }
}

impl IscsiInitiator<'_> {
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
        let mut ended = self.listen(limit, |player| !player.is_pending(task)).map(drop);
        let mut is_served = self.tasks[task].succeeded();
        // A target may take logins while its LUN serves nobody, and later cases must not get the blame for that.
        if is_served && self.has_left_a_command_unanswered() {
            ended = self.try_command(connection, limit).map(|has_ended| is_served = has_ended);
        }
        let got = self.describe(connection, Some(self.tasks.len() - 1));
        self.close(connection, Closing::Fin);
        self.close(connection, Closing::Rst);
        ended?;
        if is_served { Ok(()) } else { Err(Halt::Refused(got)) }
    }

    fn has_left_a_command_unanswered(&self) -> bool {
        let is_open = |it: &Task| matches!(it.work, Work::Scsi(_)) && it.answer.is_none();
        self.record.findings.iter().any(Finding::is_missed_deadline)
            && self.tasks.iter().any(is_open)
    }

    /// Whether the LUN answers at all. The first command may only get a unit attention, which needs no LUN.
    fn try_command(&mut self, connection: usize, limit: Duration) -> Played<bool> {
        let on = Some(self.connections[connection].name.clone());
        for _ in 0..2 {
            self.command(&Command { on: on.clone(), background: true, ..Command::default() })?;
            let task = self.tasks.len() - 1;
            self.listen(limit, |player| !player.is_pending(task))?;
            if self.tasks[task].answer.is_none() {
                return Ok(!self.is_pending(task));
            }
        }
        Ok(true)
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
