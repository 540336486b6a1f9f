//! The `expect` step.

use std::time::Instant;

use fabricheck_model::Rule;

use super::player::{Played, Player, id};
use super::state::{Phase, Work};
use crate::case::{Expect, RuleId, spelling};
use crate::engine::{Halt, Stop};

/// What an expectation is about.
#[derive(Clone, Copy)]
struct Subject {
    connection: usize,
    task: Option<usize>,
}

/// An expectation that did not hold.
#[derive(Clone, Copy)]
pub(super) struct Miss {
    pub rule: &'static Rule,
    pub frame: u64,
    /// The target did not grant the request that it is about.
    pub was_refused: bool,
}

impl Player<'_> {
    pub(super) fn expect(&mut self, expect: &Expect) -> Played {
        let subject = self.subject(expect)?;
        if self.held_for_earlier_try(expect, subject) {
            return Ok(());
        }
        let Some(got) = self.weigh(expect, subject)? else {
            self.allow_for(expect, subject);
            return Ok(());
        };

        if let Some(hindrance) = subject.task.and_then(|task| self.hindrance(task)) {
            return Err(Halt::Stop(hindrance.into()));
        }
        if let Some(reason) = &expect.or_skip {
            // What the target owes by now, such as the close after a refusal, it owes all the same.
            self.settle()?;
            return Err(Halt::Stop(Stop::Skipped(reason.clone())));
        }
        let task = subject.task.map(|task| &self.tasks[task]);
        let frame =
            self.record.frame_of(id(subject.connection), task.and_then(|it| it.answer.as_ref()));
        let (rule, was_refused) = (self.rule_of(expect), task.is_none_or(|it| !it.succeeded()));
        self.miss = Some(Miss { rule, frame, was_refused });
        self.record.blame_at(frame, rule, expect.warn, expect.phrase(), got);
        Err(Halt::Broken)
    }

    /// A case may be about the very status that led to a retry, such as a unit attention.
    fn held_for_earlier_try(&self, expect: &Expect, subject: Subject) -> bool {
        let earlier = |&task: &usize| match &self.tasks[task].work {
            Work::Scsi(transfer) => transfer.earlier,
            _ => None,
        };
        let mut tries = std::iter::successors(subject.task, earlier).skip(1);
        expect.mentions(&names_a_status)
            && tries.any(|task| self.holds(expect, Subject { task: Some(task), ..subject }))
    }

    /// A close or a failure that the case has asked for is what it is about, and no hindrance to it.
    fn allow_for(&mut self, expect: &Expect, subject: Subject) {
        if expect.mentions(&|it| it.closed == Some(true)) {
            self.connections[subject.connection].hung_up = false;
        }
        if let Some(Work::Scsi(transfer)) = subject.task.map(|task| &mut self.tasks[task].work) {
            transfer.is_foreseen |=
                expect.mentions(&|it| it.success == Some(false) || names_a_status(it));
        }
    }

    fn rule_of(&self, expect: &Expect) -> &'static Rule {
        self.rule_or_usual(expect.rule)
    }

    pub(super) fn rule_or_usual(&self, named: Option<RuleId>) -> &'static Rule {
        named.or(self.rule).map_or_else(|| Rule::named("progress-command"), |rule| rule.0)
    }

    fn subject(&self, expect: &Expect) -> Played<Subject> {
        let (connection, task) = match (&expect.task, &expect.on) {
            (Some(name), _) => {
                self.find_task(name).map(|it| (self.tasks[it].connection, Some(it)))?
            }
            (None, Some(_)) => {
                self.find(&expect.on).map(|it| (it, self.connections[it].last_task))?
            }
            (None, None) => self.latest.ok_or_else(|| {
                Halt::Refused("the step before it did not reach the target".into())
            })?,
        };
        Ok(Subject { connection, task })
    }

    /// What came in place of what was expected, if anything did.
    fn weigh(&mut self, expect: &Expect, subject: Subject) -> Played<Option<String>> {
        let Subject { connection, task } = subject;
        if expect.mentions(&|it| it.closed == Some(false) || it.answered == Some(false)) {
            self.mark(connection)?;
        }
        let holds = |player: &Self| player.holds(expect, subject);
        let wants_close = expect.mentions(&|it| it.closed == Some(true));
        let is_decided = |player: &Self| {
            let may_close = wants_close
                && player.connections[connection].is_open()
                && !player.still_serves(connection);
            holds(player) || !(may_close || task.is_some_and(|task| player.is_pending(task)))
        };

        let start = Instant::now();
        if !self.listen_for_timeout(is_decided)? {
            // A connection that still serves requests is not just slow to close.
            if wants_close
                && !task.is_some_and(|it| self.is_pending(it))
                && self.mark(connection)?
            {
                return Ok((!holds(self)).then(|| "a connection that still answers".into()));
            }
            let left = self.deadlines.longest().saturating_sub(start.elapsed());
            if expect.or_skip.is_none() && !self.listen(left, is_decided)? {
                return Ok(Some(self.nothing_in_time()));
            }
        }
        Ok((!holds(self)).then(|| self.observed(expect, subject)))
    }

    /// Lets all that went before be answered first. True if the connection still serves requests.
    fn mark(&mut self, connection: usize) -> Played<bool> {
        if !self.connections[connection].is_logged_in() {
            return Ok(false);
        }
        let marker = self.send_marker(connection)?;
        self.wait(|player| !player.is_pending(marker))?;
        Ok(self.tasks[marker].succeeded())
    }

    fn holds(&self, expect: &Expect, subject: Subject) -> bool {
        let task = subject.task.map(|task| &self.tasks[task]);
        let replies = task.map_or([None; 2], |it| [it.answer.as_ref(), it.interim.as_ref()]);
        let is_closed = self.connections[subject.connection].phase == Phase::ClosedByTarget;
        // What is absent so far counts only once nothing more can come.
        let is_settled = subject.task.is_none_or(|task| !self.is_pending(task));
        let succeeded = task.is_some_and(|it| it.succeeded());
        let fits_text = || {
            let keys = task.map(|it| it.keys()).unwrap_or_default();
            is_settled && expect.fits_text(&keys, |text| self.endpoint.expand(text))
        };

        expect.closed.is_none_or(|closed| closed == is_closed)
            && expect.success.is_none_or(|success| is_settled && success == succeeded)
            && expect.answered.is_none_or(|answered| answered == replies[0].is_some())
            && replies.into_iter().any(|pdu| expect.fits_pdu(pdu))
            && (expect.keys.0.is_empty() || fits_text())
            && expect.sense.as_ref().is_none_or(|allowed| {
                task.and_then(|it| it.sense()).is_some_and(|sense| allowed.contains(sense.into()))
            })
            && (expect.any_of.is_empty() || expect.any_of.iter().any(|it| self.holds(it, subject)))
    }

    /// What happened, with the fields and keys that the expectation looks at.
    fn observed(&self, expect: &Expect, subject: Subject) -> String {
        let mut phrase = self.describe(subject.connection, subject.task);
        let Some(task) = subject.task.map(|task| &self.tasks[task]) else { return phrase };
        let (pdu, keys) = (task.answer.as_ref().or(task.interim.as_ref()), task.keys());
        for (name, _) in
            expect.fields.iter().filter(|(name, _)| !phrase.contains(name)).collect::<Vec<_>>()
        {
            let value = pdu.and_then(|pdu| pdu.get(name));
            phrase.extend(value.map(|value| format!(", {name}={value}")));
        }
        for (key, _) in expect.keys.iter() {
            phrase += &match keys.get(key) {
                Some(_) if key == "CHAP_R" => format!(", a {key}"),
                Some(value) => {
                    format!(", {key}={}", spelling(&value.chars().take(255).collect::<String>()))
                }
                None => format!(", no {key}"),
            };
        }
        phrase
    }
}

fn names_a_status(expect: &Expect) -> bool {
    expect.sense.is_some() || expect.fields.get("status").is_some()
}
