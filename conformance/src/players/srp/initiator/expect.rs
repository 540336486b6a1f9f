//! The two kinds of `expect` step.

use fabricheck_codec::srp::Iu;
use fabricheck_model::Rule;

use super::{Line, Player, State};
use crate::case::rdma::{SrpExpect, field};
use crate::case::{Expect, Name, RuleId, spelling};
use crate::engine::{Halt, Stop};

/// A line, and its task unless the expectation is about the login.
type Subject = (usize, Option<u64>);

/// What to make of an expectation that does not hold.
struct Stakes<'a> {
    rule: Option<RuleId>,
    or_skip: &'a Option<String>,
    phrase: String,
    only_warns: bool,
}

impl Player<'_> {
    pub(super) fn expect(&mut self, expect: &Expect) -> Result<(), Halt> {
        let subject @ (line, task) = self.subject(&expect.on, &expect.task)?;
        if expect.mentions(&|it| it.closed == Some(false) || it.answered == Some(false)) {
            self.mark(line)?;
        }
        let wants_close = expect.mentions(&|it| it.closed == Some(true));
        let is_pending = |it: &Self| task.is_some_and(|tag| it.is_pending(tag));
        let is_decided = |it: &Self| {
            it.holds(expect, subject)
                || !(is_pending(it) || wants_close && it.lines[line].channel.is_some())
        };
        let stakes = Stakes {
            rule: expect.rule,
            or_skip: &expect.or_skip,
            phrase: expect.phrase(),
            only_warns: expect.warn,
        };

        // A channel that still serves commands is not just slow to close.
        if !self.wait(self.deadlines.timeout, is_decided)?
            && (is_pending(self) || !self.mark(line)?)
        {
            self.wait_patiently(&stakes, is_decided)?;
        }
        match self.holds(expect, subject) {
            true => Ok(()),
            false => Err(self.fail_unless_hindered(task, stakes, self.describe(line, task))),
        }
    }

    pub(super) fn expect_iu(&mut self, expect: &SrpExpect) -> Result<(), Halt> {
        let (line, task) = self.subject(&expect.on, &expect.task)?;
        let conditions =
            SrpExpect { on: None, task: None, rule: None, or_skip: None, ..expect.clone() };
        let stakes = Stakes {
            rule: expect.rule,
            or_skip: &expect.or_skip,
            phrase: spelling(&conditions),
            only_warns: false,
        };
        if expect.full_credit {
            return self.expect_full_credit(line, stakes);
        }
        self.wait_patiently(&stakes, |it| task.is_none_or(|tag| !it.is_pending(tag)))?;

        let answer = self.answer(line, task);
        let (bytes, layout) =
            answer.as_ref().map_or((Vec::new(), &[][..]), |iu| (iu.encode(), iu.fields()));
        let code = task.and_then(|tag| self.tasks[&tag].code());
        let mut got = self.describe(line, task);
        let mut holds = expect.iu.is_none_or(|kind| bytes.first() == Some(&(kind as u8)))
            && expect
                .code
                .iter()
                .all(|allowed| code.is_some_and(|code| allowed.contains(code.into())));
        for (name, allowed) in
            expect.fields.iter().filter(|_| bytes.first() == expect.iu.map(|it| it as u8).as_ref())
        {
            if let Some(value) =
                field(&bytes, layout, name).filter(|&value| !allowed.contains(value))
            {
                got += &format!(", {name}={value:#x}");
                holds = false;
            }
        }
        if holds { Ok(()) } else { Err(self.fail_unless_hindered(task, stakes, got)) }
    }

    fn expect_full_credit(&mut self, line: usize, mut stakes: Stakes) -> Result<(), Halt> {
        self.settle()?;
        // The credit of an aborted command comes back with some later response.
        let is_full = |it: &Self| it.lines[line].credits >= it.lines[line].granted;
        for _ in 0..4 {
            if is_full(self) || self.wait(self.deadlines.timeout / 16, is_full)? {
                return Ok(());
            }
            if !self.mark(line)? {
                return Err(Halt::Refused(format!("the channel {}", self.lines[line].condition())));
            }
        }
        let Line { credits, granted, .. } = self.lines[line];
        stakes.phrase = format!("all {granted} credits back once nothing is in flight");
        if is_full(self) { Ok(()) } else { Err(self.fail(stakes, credits.to_string())) }
    }

    fn fail_unless_hindered(&mut self, task: Option<u64>, stakes: Stakes, got: String) -> Halt {
        match task.and_then(|tag| self.tasks[&tag].hindrance()) {
            Some(hindrance) => Halt::Stop(hindrance.into()),
            None => self.fail(stakes, got),
        }
    }

    fn subject(&self, on: &Option<Name>, task: &Option<Name>) -> Result<Subject, Halt> {
        let line = match (task, on, self.last_used) {
            (Some(name), ..) => {
                return self.task_named(name).map(|tag| (self.tasks[&tag].line, Some(tag)));
            }
            (None, None, Some(last)) => last,
            _ => self.line(on)?,
        };
        Ok((line, self.lines[line].last_task))
    }

    /// Sends a command behind all that went before. True if it is answered.
    fn mark(&mut self, line: usize) -> Result<bool, Halt> {
        match (self.lines[line].state == State::Up).then(|| self.ping(line)) {
            None | Some(Err(Halt::Refused(_))) => Ok(false),
            Some(outcome) => outcome.map(|()| true),
        }
    }

    fn wait_patiently(
        &mut self,
        stakes: &Stakes,
        done: impl Fn(&Self) -> bool,
    ) -> Result<(), Halt> {
        let limit = if stakes.or_skip.is_some() {
            self.deadlines.timeout
        } else {
            self.deadlines.longest()
        };
        self.wait(limit, done).map(drop)
    }

    fn rule_for(&self, stakes: &Stakes) -> &'static Rule {
        stakes.rule.or(self.rule).map_or_else(|| Rule::named("progress-command"), |rule| rule.0)
    }

    fn fail(&mut self, stakes: Stakes, got: String) -> Halt {
        if let Some(reason) = stakes.or_skip {
            return Halt::Stop(Stop::Skipped(reason.clone()));
        }
        self.record.blame(self.rule_for(&stakes), stakes.only_warns, stakes.phrase, got);
        Halt::Broken
    }

    fn holds(&self, expect: &Expect, subject @ (line, tag): Subject) -> bool {
        let (task, answer) = (tag.map(|tag| &self.tasks[&tag]), self.answer(line, tag));
        let succeeded =
            task.map_or(matches!(answer, Some(Iu::LoginResponse(_))), |task| task.succeeded());
        let is_settled = tag.is_none_or(|tag| !self.is_pending(tag));
        let sense = task.and_then(|task| task.sense());

        expect.closed.is_none_or(|closed| closed == (self.lines[line].state == State::Ended))
            && expect.success.is_none_or(|success| is_settled && success == succeeded)
            && expect.answered.is_none_or(|answered| answered == answer.is_some())
            && expect
                .sense
                .iter()
                .all(|allowed| sense.is_some_and(|sense| allowed.contains(sense.into())))
            && (expect.any_of.is_empty() || expect.any_of.iter().any(|it| self.holds(it, subject)))
    }

    fn answer(&self, line: usize, task: Option<u64>) -> Option<Iu> {
        match task {
            Some(tag) => self.tasks[&tag].response.clone().map(Iu::Response),
            None => self.lines[line].answer.clone(),
        }
    }

    /// What became of a request, or else of a login, as a phrase.
    pub(super) fn describe(&self, line: usize, tag: Option<u64>) -> String {
        let task = tag.map(|tag| &self.tasks[&tag]);
        let code = task.and_then(|task| task.code()).map(|code| format!(" code={code:#04x}"));
        let sense = task.and_then(|task| task.sense()).map(|sense| format!(" sense={sense:#08x}"));
        let answer = match self.answer(line, tag) {
            Some(Iu::LoginReject(it)) => {
                return format!("SRP_LOGIN_REJ reason={:#010x}", it.reason);
            }
            Some(Iu::Response(it)) => format!("SRP_RSP status={:#04x}", it.status),
            Some(iu) => iu.name().to_owned(),
            None => "no answer".to_owned(),
        };
        let (code, sense) = (code.unwrap_or_default(), sense.unwrap_or_default());
        format!("{answer}{code}{sense}, on a channel that {}", self.lines[line].condition())
    }
}

impl Line {
    /// Its state, to follow "the channel".
    pub(super) fn condition(&self) -> String {
        match (self.state, &self.failure) {
            (State::Up | State::LoggedOut, _) => "stays open".to_owned(),
            (_, Some(words)) => format!("broke: {words}"),
            _ => "has ended".to_owned(),
        }
    }
}
