//! How a reproducer ends: it looks for the one thing that the finding rests on.

use anyhow::{Context, Result, bail, ensure};
use fabricheck_codec::iscsi::Body;
use fabricheck_model::{Due, EventKind, Obligation, Party};

use super::probe::{Marks, Probe};
use super::replay::Replay;
use super::transcript::{Task, Transcript, is_good};
use super::{expectation, python};
use crate::case::{DiskStep, Step};
use crate::harm::cdb::blocks_of;
use crate::report::Clue;

/// The body of `fault_shows`, in one form or several. A later form takes more of a target's ways for
/// mended: first only the like of the recorded answer, then a refusal, a close, and silence.
pub(super) fn bodies(transcript: &Transcript, is_literal: bool) -> Result<Vec<Vec<String>>> {
    let finding = transcript.specimen.finding();
    let at = (finding.frame.unwrap_or(1) as usize).saturating_sub(1);
    let check = Check { transcript, is_literal };
    match (&finding.clue, finding.rule.id) {
        (Clue::Event | Clue::Login, _) => check.event(at),
        (Clue::Debt { owed, until }, _) => check.debt(owed, *until as usize).map(|it| vec![it]),
        (Clue::Expectation, _) => check.expectation().map(|it| vec![it]),
        (Clue::Rebuff, _) => check.rebuff(at).map(|it| vec![it]),
        (Clue::Rule, "data-fence") if check.has_disk() => check.early_answer().map(|it| vec![it]),
        (Clue::Rule, "data-fence" | "data-integrity") => check.data(at).map(|it| vec![it]),
        (Clue::Rule, "progress-isolation") => check.isolation().map(|it| vec![it]),
        (Clue::Rule, "host-kernel-warning") => check.kernel_warning().map(|it| vec![it]),
        (Clue::Rule, _) => bail!("the traffic alone does not show it"),
    }
}

struct Check<'a> {
    transcript: &'a Transcript<'a>,
    is_literal: bool,
}

impl<'a> Check<'a> {
    fn replay(&self, end: usize) -> Result<Replay<'a>> {
        Replay::up_to(self.transcript, end.min(self.transcript.events.len()), self.is_literal)
    }

    /// The replay, and then what the fault rests on among the answers that might have been otherwise.
    fn lead_up(&self, end: usize, probe: &Probe, but: Option<&Task>) -> Result<Vec<String>> {
        let Replay { mut lines, optional, .. } = self.replay(end)?;
        let premises = optional
            .into_iter()
            .filter(|it| Some(it.request) != but.map(|it| it.request) && probe.rests_on(it));
        for task @ Task { name, .. } in premises {
            lines.push(match self.transcript.has_succeeded(task) {
                true => format!("if {name}.is_over() and not {name}.succeeded:\n    return False"),
                false if probe.outlasts_success_of(task) => {
                    let code = self.transcript.pdu(task.answer.unwrap_or_default()).get("response").unwrap_or_default();
                    format!("need({name}.succeeded or {name}.answer and {name}.answer.response == {code}, \"{name} to take effect\")")
                }
                // Carrying the function out is a fair way to mend what followed its refusal.
                false if matches!(self.transcript.pdu(task.request).body(), Body::TmfRequest(_)) => {
                    format!("if {name}.succeeded:\n    return False\nneed({name}.refused, \"{name} to be refused\")")
                }
                false => format!("need({name}.refused, \"{name} to be refused\")"),
            });
        }
        Ok(lines)
    }

    fn event(&self, at: usize) -> Result<Vec<Vec<String>>> {
        let transcript = self.transcript;
        let probe = Probe::new(transcript, at)
            .context("the finding rests on more than the order of the traffic")?;
        let connection = transcript.events[at].connection;
        let on = transcript.name(connection);
        let last =
            transcript.tasks.iter().rfind(|it| it.connection == connection && it.request < at);
        let mut lines = self.lead_up(at, &probe, probe.task())?;
        match transcript.events[at].kind {
            EventKind::Sent { by: Party::Target, .. } => {}
            EventKind::Closed { by: Party::Target, .. } => {
                // The administrator may close, if the target says so first.
                let is_administered =
                    transcript.cues().iter().any(|it| matches!(it.step, Step::Admin(_)));
                let unannounced = match is_administered {
                    true => format!(" and all(p.opcode != ASYNC_MESSAGE for p in {on}.unasked)"),
                    false => String::new(),
                };
                lines.push(match last.filter(|it| it.answer.is_none()) {
                    Some(Task { name, .. }) => format!("need({name}.wait(PATIENCE), \"an answer or a close\")\nreturn not {name}.answer{unannounced}"),
                    None => format!("return listen(TIMEOUT, lambda: {on}.closed){unannounced}"),
                });
                return Ok(vec![lines]);
            }
            _ => bail!("no PDU of the target's shows it"),
        }

        let Marks { outcome, mut content } = probe.marks();
        let has_content = !content.is_empty();
        let overtaker = probe.overtaken_by().filter(|_| !has_content);
        content.extend(
            overtaker
                .map(|Task { name, .. }| format!("{name}.answer and p.time > {name}.answer.time")),
        );
        let is_of_one_kind = content.iter().any(|it| {
            ["p.data", "p.offset", "p.header", "_sn, len", "p.is_final", "p.burst", "p.acknowledge"]
                .iter()
                .any(|word| it.contains(word))
        });
        if !has_content && overtaker.is_none() {
            content.extend(self.circumstance(&probe));
        }
        let marks = [vec![probe.kind(!is_of_one_kind)], outcome, content].concat();
        let is_wrong = format!(
            "lambda p: {}",
            marks.join(if marks.concat().len() > 70 { "\n        and " } else { " and " })
        );

        let Some(task @ Task { name, .. }) = probe.task() else {
            lines.push(format!("is_wrong = ({is_wrong})"));
            lines.push(format!(
                "if listen(TIMEOUT, lambda: any(map(is_wrong, {on}.unasked))):\n    return True"
            ));
            lines.extend(
                last.map(|it| format!("need({}.is_over(), \"an answer or a close\")", it.name)),
            );
            return Ok(vec![[lines, vec!["return False".into()]].concat()]);
        };
        let is_late = overtaker.is_some() || task.answer.is_some_and(|it| it < at);
        let linger = if is_late { ", linger=0.5" } else { "" };
        lines.push(match transcript.step_at(task.request) {
            // Which of many commands it befalls is luck.
            Some(Step::Load(_)) => format!(
                "is_wrong = ({is_wrong})\nreplies = lambda: [p for task in {on}.tasks if task.opcode == SCSI_COMMAND for p in task.replies]\n\
                 listen(TIMEOUT, lambda: all(task.is_over() for task in {on}.tasks))\n\
                 if listen(0.1, lambda: any(map(is_wrong, replies()))):\n    return True"
            ),
            _ => format!("if {name}.gets({is_wrong}{linger}):\n    return True"),
        });

        let was_granted = is_good(probe.pdu());
        let needs = [
            match (was_granted, task.answer == Some(at)) {
                (true, true) => (format!("{name}.succeeded"), "the request to succeed"),
                (true, false) => (
                    format!("{name}.succeeded or {name}.replies and not {name}.answer"),
                    "the request to go ahead",
                ),
                (false, _) => (format!("{name}.refused"), "the request to be refused"),
            },
            (format!("{name}.answer"), "an answer"),
            (format!("{name}.is_over()"), "an answer or a close"),
            (String::new(), ""),
        ];
        // If only the answer's content is wrong, a target that gives another kind of answer has shown nothing,
        // unless the reference target does so too.
        let may_be_turned_down =
            transcript.is_illegal(task) || transcript.is_marker(task) || is_late;
        let forms = match (has_content, was_granted) {
            (true, false) => 0..2,
            _ if may_be_turned_down && (was_granted || transcript.is_marker(task)) => 2..4,
            (true, true) => 0..4,
            (false, _) => 1..4,
        };
        let form = |(condition, what): &(String, &str)| {
            let need = (!condition.is_empty()).then(|| format!("need({condition}, \"{what}\")"));
            lines.iter().cloned().chain(need).chain(["return False".into()]).collect()
        };
        Ok(needs[forms].iter().map(form).collect())
    }

    /// What sets a PDU apart that has nothing wrong in it, from those that may come.
    fn circumstance(&self, probe: &Probe) -> Option<String> {
        let (transcript, task @ Task { name, .. }) = (self.transcript, probe.task()?);
        let is_command = |it: &&Task| {
            it.request < task.request && transcript.pdu(it.request).field("cdb").is_some()
        };
        let earlier = task.replies.iter().filter(|&&at| at < probe.at).count();
        match probe.pdu().body() {
            _ if transcript.events[probe.at].connection != task.connection => {
                Some(format!("p.on is not {name}.on"))
            }
            _ if task.answer.is_some_and(|at| at < probe.at) => {
                Some(format!("p is not {name}.answer"))
            }
            Body::R2t(_) if earlier > 0 && task.further.iter().all(|&at| at > probe.at) => {
                Some(format!("len(p.earlier) >= {earlier}"))
            }
            // A unit attention that is not the session's first may be the very answer that is due.
            Body::ScsiResponse(it) if it.status == 0 => {
                transcript.tasks.iter().find(is_command).map(|_| format!("not {name}.senses"))
            }
            _ => None,
        }
    }

    fn debt(&self, owed: &Obligation, until: usize) -> Result<Vec<String>> {
        let transcript = self.transcript;
        let on = transcript.name(owed.connection);
        let cause = (owed.frame as usize).saturating_sub(1);
        let probe =
            Probe::new(transcript, cause).or_else(|| Probe::new(transcript, until.checked_sub(1)?));
        let mut lines = match &probe {
            Some(probe) => self.lead_up(until, probe, None)?,
            None => self.replay(until)?.lines,
        };
        let has_waited = transcript.specimen.finding().is_missed_deadline();
        let open = || {
            transcript.tasks.iter().find(|it| {
                it.connection == owed.connection && it.answer.is_none_or(|at| at >= until)
            })
        };
        lines.push(match owed.due {
            Due::Close if has_waited => format!("return not listen(PATIENCE, lambda: {on}.closed)"),
            Due::Close => {
                let marker = transcript.task_at(until - 1).context("no request shows that the connection serves")?;
                format!("if {0}.answer and {0}.answer.opcode != REJECT:\n    return True\nreturn not listen(PATIENCE, lambda: {on}.closed)", marker.name)
            }
            Due::Credit => format!("return not listen(PATIENCE, lambda: {on}.closed or ahead({on}.session.max_cmd_sn, {on}.session.cmd_sn) >= 0)"),
            Due::Login | Due::Logout | Due::Answer | Due::Data => {
                let is_open = |it: &&Task| it.answer.is_none_or(|at| at >= until);
                let task = transcript.task_at(cause).filter(is_open).or_else(open).context("no request is open")?;
                // An R2T is a move too, if we keep its data back.
                let has_moved = if task.replies.is_empty() { format!(" or {}.replies", task.name) } else { String::new() };
                format!("return not listen(PATIENCE, lambda: {}.is_over(){has_moved})", task.name)
            }
        });
        Ok(lines)
    }

    fn rebuff(&self, at: usize) -> Result<Vec<String>> {
        let transcript = self.transcript;
        let connection = transcript.events[at].connection;
        let is_cut_off =
            |it: &&Task| it.connection == connection && it.request < at && it.answer.is_none();
        let mut lines = self.replay(at)?.lines;
        lines.push(match transcript.task_at(at).or_else(|| transcript.tasks.iter().rfind(is_cut_off)) {
            Some(Task { name, .. }) => format!("need({name}.wait(PATIENCE), \"an answer or a close\")\nreturn not {name}.succeeded"),
            None => format!("return listen(TIMEOUT, lambda: {}.closed)", transcript.name(connection)),
        });
        Ok(lines)
    }

    fn expectation(&self) -> Result<Vec<String>> {
        let finding = self.transcript.specimen.finding();
        let cue = self
            .transcript
            .cues()
            .iter()
            .rfind(|it| matches!(it.step, Step::Expect(_)))
            .context("it has no `expect`")?;
        let Step::Expect(expect) = &cue.step else { unreachable!() };
        let end = *cue.frames.end() as usize;
        let check = expectation::translate(self.transcript, expect, cue, end)?;
        let patiently = |line: String| {
            if finding.is_missed_deadline() {
                line.replace("listen(TIMEOUT", "listen(PATIENCE")
            } else {
                line
            }
        };
        let mut lines = self.replay(end)?.lines;
        lines.extend(python::comment(&cue.step.to_string()));
        lines.extend(check.waits.into_iter().map(patiently));
        lines.push(format!("return not ({})", check.condition));
        Ok(lines)
    }

    /// The read that ends at `at` must have the data of the last write to each of its blocks.
    fn data(&self, at: usize) -> Result<Vec<String>> {
        let transcript = self.transcript;
        let bytes = |task: &Task| match transcript.pdu(task.request).body() {
            Body::ScsiCommand(it) => {
                let ((first, blocks), length) =
                    (blocks_of(&it.cdb)?, u64::from(it.expected_length));
                let start = first.checked_mul(length.checked_div(blocks)?)?;
                Some((it.write, start..start.checked_add(length)?))
            }
            _ => None,
        };
        let read = transcript.task_at(at).context("no read shows it")?;
        let Some((false, wanted)) = bytes(read) else { bail!("no read shows it") };
        let mut lines = self.replay(at)?.lines;
        let name = &read.name;
        lines.push(format!("{name}.must_succeed()"));
        lines.push(format!("data = {name}.received()"));

        // Latest first, each write that was over before the read answers for what no later one touches.
        let (mut later, mut differences) = (Vec::<std::ops::Range<u64>>::new(), Vec::new());
        for write in transcript.tasks.iter().rev().filter(|it| it.request < at) {
            let Some((true, written)) = bytes(write) else { continue };
            let (mut start, mut end) =
                (written.start.max(wanted.start), written.end.min(wanted.end));
            for other in later.iter().filter(|it| it.start < written.end && written.start < it.end)
            {
                if other.start <= start {
                    start = start.max(other.end)
                } else {
                    end = end.min(other.start)
                }
            }
            if start < end && transcript.has_succeeded(write) && write.answer < Some(read.request) {
                let (here, there) = (start - wanted.start, start - written.start);
                let (length, name) = (end - start, &write.name);
                lines.push(format!("need({name}.succeeded, \"{name} to succeed\")"));
                differences.push(format!(
                    "data[{here}:{}] != {name}_data[{there}:{}]",
                    here + length,
                    there + length
                ));
            }
            later.push(written);
        }
        ensure!(!differences.is_empty(), "no one write accounts for the data");
        lines.push(format!("return ({})", differences.join("\n        or ")));
        Ok(lines)
    }

    fn has_disk(&self) -> bool {
        self.transcript.cues().iter().any(|cue| matches!(cue.step, Step::Disk(_)))
    }

    /// A request that ends a write is answered while the disk still holds that write.
    fn early_answer(&self) -> Result<Vec<String>> {
        let transcript = self.transcript;
        let cues = transcript.cues();
        let release = cues
            .iter()
            .find(|cue| matches!(cue.step, Step::Disk(DiskStep::Release(_))))
            .or(cues.last());
        let release = release.map_or(0, |cue| *cue.frames.end() as usize);
        let tasks = || transcript.tasks.iter().filter(|it| it.request < release);
        let step = |task: &Task| transcript.step_at(task.request);
        let is_answered = |task: &Task| task.answer.is_some_and(|at| at < release);
        let write =
            tasks().rfind(|it| matches!(step(it), Some(Step::Write(_))) && !is_answered(it));
        let write = write.context("no write stays at the disk")?;
        let ends_writes = |task: &&Task| {
            matches!(
                step(task),
                Some(Step::Logout(_) | Step::Tmf(_) | Step::Reservation(_) | Step::Login(_))
            ) && task.request > write.request
                && is_answered(task)
                && !transcript.is_marker(task)
        };
        let fence =
            tasks().rfind(ends_writes).context("no answer comes while the write is held")?;
        let (name, end) = (&fence.name, fence.further.last().unwrap_or(&fence.request) + 1);
        // To say that there is no such task ends it as well.
        let denies = if matches!(step(fence), Some(Step::Tmf(_))) {
            format!(" or {name}.answer and {name}.answer.response == 1")
        } else {
            String::new()
        };
        let mut lines = self.replay(end)?.lines;
        lines.push(format!(
            "{name}.wait()\nreturn bool({name}.succeeded{denies}) and not {}.succeeded",
            write.name
        ));
        Ok(lines)
    }

    /// All that came before the closing login.
    fn whole(&self) -> Result<Vec<String>> {
        let events = &self.transcript.events;
        let steps_end = self.transcript.cues().last().map_or(0, |cue| *cue.frames.end() as usize);
        let probe = (steps_end..events.len())
            .find(|&at| matches!(events[at].kind, EventKind::Opened { .. }));
        Ok(self.replay(probe.unwrap_or(events.len()))?.lines)
    }

    fn isolation(&self) -> Result<Vec<String>> {
        self.up_to_a_crash(&["listen(1)", "if not serves(PATIENCE):\n    return True"])
    }

    fn kernel_warning(&self) -> Result<Vec<String>> {
        let steps = self.up_to_a_crash(&[
            "signs = (\"WARNING:\", \"BUG:\", \"Oops\", \"general protection\", \"Kernel panic\", \"blocked for more than\")",
            "complaints = lambda: [line for line in kernel_log() if line not in before and any(it in line for it in signs)]",
            "if listen(TIMEOUT, complaints):\n    print(*complaints(), sep=\"\\n\")\n    return True",
        ])?;
        Ok([vec!["before = set(kernel_log())".into()], steps].concat())
    }

    /// All the steps, and then `look`, which returns if it sees a crash. One may also have cut the steps short.
    fn up_to_a_crash(&self, look: &[&str]) -> Result<Vec<String>> {
        let steps = self.whole()?.join("\n").replace('\n', "\n    ");
        let attempt = format!(
            "doubt = None\ntry:\n    {steps}\nexcept CannotTell as error:\n    doubt = error"
        );
        let end = ["if doubt:\n    raise doubt", "return False"];
        Ok([&[&attempt, "hang_up()"], look, &end].concat().into_iter().map(String::from).collect())
    }
}
