//! Our side of a conversation, as the statements of a reproducer.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu};
use fabricheck_model::{EventKind, Party};

use super::numbers::Numbers;
use super::request::Request;
use super::transcript::{Task, Transcript};
use super::{expectation, python};
use crate::case::{DiskStep, Login, Step, TaskPoint};
use crate::engine::Cue;
use crate::harm::cdb::blocks_of;
use crate::scsi::sense_code;

/// A longer lull before one of our moves was meant.
const LULL: Duration = Duration::from_millis(90);
const UNIT_ATTENTION: u32 = 6;

pub(super) struct Replay<'a> {
    transcript: &'a Transcript<'a>,
    /// Write data is cut into PDUs as it was, and not as the target at hand asks for it.
    is_literal: bool,
    /// The first event that is not replayed.
    end: usize,
    numbers: Numbers,
    is_disk_held: bool,
    pub lines: Vec<String>,
    /// The answers that were waited for and may be anything.
    pub optional: Vec<&'a Task>,
}

impl<'a> Replay<'a> {
    pub fn up_to(transcript: &'a Transcript<'a>, end: usize, is_literal: bool) -> Result<Self> {
        let (numbers, is_disk_held, lines, optional) = Default::default();
        let mut it = Self { transcript, is_literal, end, numbers, is_disk_held, lines, optional };
        let mut cues = transcript.cues().iter().peekable();
        let mut told = None;
        for at in 0..end {
            while let Some(cue) = cues.next_if(|cue| *cue.frames.end() <= at as u64) {
                it.end_step(cue, at);
            }
            cues.peek()
                .filter(|cue| *cue.frames.start() == at as u64 + 1)
                .inspect(|cue| it.administer(&cue.step));
            let known = it.lines.len();
            it.replay(at)?;
            it.numbers.follow(transcript, at);
            let cue =
                transcript.cue_at(at).filter(|_| it.lines.len() > known && it.is_our_move(at));
            if let Some(cue) = cue.filter(|&cue| told.replace(cue) != Some(cue)) {
                it.lines.splice(
                    known..known,
                    python::comment(&transcript.cues()[cue].step.to_string()),
                );
            }
        }
        // A step of the disk's or the administrator's may leave no event, or only the one that is looked for.
        for cue in cues.take_while(|cue| *cue.frames.start() <= end as u64 + 1) {
            if *cue.frames.start() > end as u64 {
                it.administer(&cue.step);
            }
            if *cue.frames.end() <= end as u64 {
                it.follow_disk(&cue.step);
            }
        }
        Ok(it)
    }

    fn end_step(&mut self, cue: &Cue, at: usize) {
        if cue.frames.is_empty() {
            self.administer(&cue.step);
        }
        self.follow_disk(&cue.step);
        self.check_premises(&cue.step, at, cue);
    }

    fn administer(&mut self, step: &Step) {
        let Step::Admin(admin) = step else { return };
        let actions = [Some(*admin), admin.opposite()].into_iter().flatten();
        let names = actions.map(|it| serde_json::json!(it.action).to_string());
        let arguments = names.chain(admin.background.then(|| "waits=False".into()));
        self.say(python::call("admin", &Vec::from_iter(arguments)));
    }

    /// A script cannot see a request arrive at the disk, so it leaves time for that.
    fn follow_disk(&mut self, step: &Step) {
        match step {
            Step::Disk(DiskStep::Hold(_)) => {
                self.is_disk_held = true;
                self.say("disk(\"DISK_HOLD\")".into());
            }
            Step::Disk(DiskStep::Release(_)) => {
                self.is_disk_held = false;
                self.say("listen(0.5)\ndisk(\"DISK_RELEASE\")".into());
            }
            Step::Read(_) | Step::Write(_) | Step::Disk(_) if self.is_disk_held => {
                self.say("listen(0.5)".into())
            }
            _ => {}
        }
    }

    fn is_our_move(&self, at: usize) -> bool {
        !matches!(
            self.transcript.events[at].kind,
            EventKind::Sent { by: Party::Target, .. } | EventKind::Closed { by: Party::Target, .. }
        )
    }

    fn replay(&mut self, at: usize) -> Result<()> {
        let (transcript, known) = (self.transcript, self.lines.len());
        let event = &transcript.events[at];
        let on = transcript.name(event.connection);
        let is_closed = || {
            transcript.events[..at].iter().any(|it| {
                it.connection == event.connection
                    && matches!(it.kind, EventKind::Closed { by: Party::Target, .. })
            })
        };
        match &event.kind {
            EventKind::Opened { .. } => self.connect(at),
            EventKind::Sent { by: Party::Initiator, .. } => self.send(at)?,
            EventKind::Sent { .. } => self.await_reply(at),
            EventKind::Closed { by: Party::Target, .. } => {
                self.say(format!("listen(TIMEOUT, lambda: {on}.closed)"))
            }
            EventKind::Closed { .. } if is_closed() => {}
            EventKind::Closed { reset: true, .. } => self.say(format!("{on}.reset()")),
            EventKind::Closed { .. } => self.say(format!("{on}.finish()")),
            EventKind::Gap { .. } => self.say(format!("{on}.is_silent = True")),
            EventKind::Garbled { by: Party::Initiator, .. } => {
                let bytes = transcript
                    .specimen
                    .outcome
                    .cues
                    .bytes
                    .get(&event.frame)
                    .context("the target stopped reading")?;
                ensure!(
                    !bytes.windows(6).any(|it| it == b"CHAP_R"),
                    "it sends a part of a CHAP response"
                );
                self.say(format!("{on}.send_bytes({})", python::bytes(bytes)));
            }
            EventKind::Garbled { .. } | EventKind::Delivered { .. } => {
                bail!("the target sends bytes that are no PDU")
            }
        }
        let lull = event.at.saturating_sub(transcript.events[at.saturating_sub(1)].at);
        if lull > LULL && self.is_our_move(at) && self.lines.len() > known {
            self.lines.insert(known, format!("listen({:.1})", lull.as_secs_f64()));
        }
        Ok(())
    }

    fn say(&mut self, line: String) {
        self.lines.push(line);
    }

    fn connect(&mut self, at: usize) {
        let id = self.transcript.events[at].connection;
        self.numbers.follow(self.transcript, at);
        let it = self.numbers.of(id);
        let argument = match it.cmd_sn.0 {
            _ if it.leader != id.0 => {
                format!("joins={}", self.transcript.name(fabricheck_model::ConnectionId(it.leader)))
            }
            1 => String::new(),
            first => format!("cmd_sn={first}"),
        };
        let is_second = self.transcript.step_at(at).and_then(Step::portal) > Some(0);
        let portal = is_second.then(|| "portal=second_portal()".to_owned());
        let arguments =
            Vec::from_iter(Some(argument).filter(|it| !it.is_empty()).into_iter().chain(portal));
        self.say(format!("{} = Connection({})", self.transcript.name(id), arguments.join(", ")));
    }

    fn send(&mut self, at: usize) -> Result<()> {
        let transcript = self.transcript;
        let Some(task) = transcript.task_at(at).filter(|it| !self.was_put_off(it)) else {
            return Ok(());
        };
        let (pdu, name) = (transcript.pdu(at), &task.name);
        let on = transcript.name(transcript.events[at].connection);
        let request = Request { transcript, numbers: &self.numbers, at };
        let part = |start: usize| format!("{name}_data[{start}:{}]", start + pdu.data.len());
        let kind = python::kind(pdu);

        let line = match pdu.body() {
            Body::ScsiCommand(command) if command.write => {
                let payload = self.payload(task);
                let mut fields = request.fields(if self.is_by_the_book(task) {
                    &["is_final", "write"]
                } else {
                    &[]
                });
                fields.extend(self.is_held(task).then(|| "hold=True".into()));
                fields.extend(self.has_one_try(task).then(|| "retries=0".into()));
                self.say(format!("{name}_data = {payload}"));
                match self.is_by_the_book(task) {
                    true => python::call(
                        &format!("{name} = {on}.write"),
                        &[vec![format!("{name}_data")], fields].concat(),
                    ),
                    false => python::call(
                        &format!("{name} = {on}.send"),
                        &[vec![kind, part(0)], fields].concat(),
                    ),
                }
            }
            _ if at == task.request => {
                let once = self.has_one_try(task).then(|| "retries=0".into());
                let arguments = [kind]
                    .into_iter()
                    .chain(request.data()?)
                    .chain(request.fields(&[]))
                    .chain(once);
                python::call(&format!("{name} = {on}.send"), &Vec::from_iter(arguments))
            }
            Body::DataOut(data) if !self.is_by_the_book(task) => {
                let is_write = transcript.pdu(task.request).get("write") == Some(1);
                let data =
                    if is_write { part(data.offset as usize) } else { python::bytes(&pdu.data) };
                python::call(
                    &format!("{on}.put"),
                    &[vec![kind, data], request.fields(&[])].concat(),
                )
            }
            Body::DataOut(_) if self.is_held(task) && task.further.first() == Some(&at) => {
                format!("{name}.resume()")
            }
            // The reproducer makes these moves by itself.
            _ => return Ok(()),
        };
        self.say(line);
        Ok(())
    }

    /// A write's own blocks get data that no earlier run has left there.
    fn payload(&self, task: &Task) -> String {
        let transcript = self.transcript;
        let mut data = vec![
            0;
            transcript.pdu(task.request).get("expected_length").unwrap_or(0).min(1 << 25)
                as usize
        ];
        for pdu in [&task.request].into_iter().chain(&task.further).map(|&at| transcript.pdu(at)) {
            let start = pdu.get("offset").unwrap_or(0).min(1 << 25) as usize;
            data.resize(data.len().max(start + pdu.data.len()), 0);
            data[start..start + pdu.data.len()].copy_from_slice(&pdu.data);
        }
        match transcript.step_at(task.request) {
            Some(Step::Command(_) | Step::Send(_)) | None => python::bytes(&data),
            Some(_) => match transcript.pdu(task.request).body() {
                Body::ScsiCommand(it) if it.write && blocks_of(&it.cdb).is_some() => {
                    format!("os.urandom({})", data.len())
                }
                _ => python::bytes(&data),
            },
        }
    }

    /// Whether a write's data goes as the keys and the R2Ts say, with at most one wait before all of its Data-Out.
    fn is_by_the_book(&self, task: &Task) -> bool {
        let transcript = self.transcript;
        let is_raw = |at| matches!(transcript.step_at(at), Some(Step::Send(_)));
        let is_plain = |&at: &usize| {
            let pdu = transcript.pdu(at);
            let is_cut = transcript.specimen.outcome.cues.cuts.contains_key(&(at as u64 + 1));
            !pdu.data.is_empty()
                && pdu.header_digest_holds()
                && pdu.data_digest_holds()
                && !is_raw(at)
                && !is_cut
        };
        // The rest of a burst follows at once.
        let is_whole = |&at: &usize| {
            transcript.pdu(at).get("is_final") == Some(1) || task.further.contains(&(at + 1))
        };
        let has_flaw = matches!(transcript.step_at(task.request), Some(Step::Write(it)) if it.data_out.is_some() || it.data.is_some());
        let command = transcript.pdu(task.request);
        command.get("write") == Some(1)
            && command.get("expected_length") > Some(0)
            && !(self.is_literal || has_flaw || transcript.is_illegal(task) || is_raw(task.request))
            && task.further.iter().all(|at| is_plain(at) && is_whole(at))
    }

    /// Whether the first Data-Out was kept back when it was due.
    fn is_held(&self, task: &Task) -> bool {
        let transcript = self.transcript;
        let first_r2t =
            task.replies.iter().find(|&&at| transcript.pdu(at).field("r2t_sn").is_some());
        let due = if transcript.pdu(task.request).get("is_final") == Some(0) {
            Some(&task.request)
        } else {
            first_r2t
        };
        let stops = matches!(transcript.step_at(task.request), Some(Step::Write(it)) if it.stop_after.is_some() && task.further.is_empty());
        self.is_by_the_book(task)
            && due.map_or(stops, |due| task.further.first() != Some(&(due + 1)))
    }

    fn is_told_to_wait(&self, task: &Task) -> bool {
        task.answer.map(|at| self.transcript.pdu(at)).is_some_and(|pdu: &Pdu| match pdu.body() {
            Body::ScsiResponse(it) => {
                let key = pdu.data.get(2..).and_then(sense_code).map(|code| code >> 16);
                matches!(it.status, 0x08 | 0x28) || key == Some(UNIT_ATTENTION)
            }
            _ => false,
        })
    }

    /// Whether the command was sent again. The reproducer does that by itself, if its target calls for it.
    fn was_put_off(&self, task: &Task) -> bool {
        let transcript = self.transcript;
        let is_retry = |it: &Task| {
            Some(it.request) > task.answer
                && it.request < self.end
                && transcript.cue_at(it.request) == transcript.cue_at(task.request)
                && transcript.pdu(it.request).get("cdb") == transcript.pdu(task.request).get("cdb")
        };
        self.is_told_to_wait(task) && transcript.tasks.iter().any(is_retry)
    }

    fn has_one_try(&self, task: &Task) -> bool {
        let is_spelt_out =
            self.transcript.pdu(task.request).get("write") == Some(1) && !self.is_by_the_book(task);
        self.is_told_to_wait(task) || is_spelt_out
    }

    fn await_reply(&mut self, at: usize) {
        let transcript = self.transcript;
        let Some(task) = transcript.task_at(at).filter(|it| !self.was_put_off(it)) else { return };
        let name = &task.name;
        // To wait for what merely happened to come would lose the race that such a load is for.
        let is_load = matches!(transcript.step_at(task.request), Some(Step::Load(it)) if it.background && it.depth.is_none());
        if is_load && !matches!(transcript.step_at(at), Some(Step::Resume(_))) {
            return;
        }
        if task.answer == Some(at) {
            if self.must_succeed(task, at) {
                self.say(format!("{name}.must_succeed()"));
            } else {
                self.say(format!("{name}.wait()"));
                self.optional.push(task);
            }
            self.check_agreement(task);
            self.hold_status(task);
        } else if task.replies.first() == Some(&at)
            && (self.is_held(task)
                || transcript.cue_at(at) != task.answer.and_then(|it| transcript.cue_at(it)))
        {
            self.say(format!("listen(TIMEOUT, lambda: {name}.replies or {name}.is_over())"));
        }
    }

    /// Whether the case would have ended had the request failed.
    fn must_succeed(&self, task: &Task, answer: usize) -> bool {
        let transcript = self.transcript;
        let Some(cue) = transcript.cue_at(answer) else { return false };
        let is_awaited = match &transcript.cues()[cue].step {
            Step::Resume(_) => true,
            Step::Send(_) => false,
            _ => transcript.cue_at(task.request) == Some(cue),
        };
        // The step after it may not have been reached, so it is looked up in the case.
        let steps = Step::unroll(&transcript.specimen.case.steps);
        let is_judged =
            matches!(steps.get(cue + 1), Some((_, Step::Expect(it))) if it.success != Some(true));
        let is_first_login =
            task.connection.0 == 0 && transcript.pdu(task.request).field("csg").is_some();
        is_awaited
            && transcript.has_succeeded(task)
            && transcript.pdu(task.request).itt() != NO_TAG
            && (is_first_login || !transcript.specimen.case.keep_going)
            && !(is_judged || transcript.is_illegal(task) || transcript.is_marker(task))
    }

    /// A status that the case leaves unacknowledged must stay so when the target pings.
    fn hold_status(&mut self, task: &Task) {
        let transcript = self.transcript;
        let is_held = match transcript.step_at(task.request) {
            Some(Step::Read(io) | Step::Write(io)) => io.stop_after == Some(TaskPoint::Status),
            Some(Step::Command(it)) => it.stop_after == Some(TaskPoint::Status),
            _ => false,
        };
        let is_last =
            transcript.cue_at(task.request).and_then(|cue| transcript.cues()[cue].subject?.1)
                == Some(transcript.pdu(task.request).itt());
        let is_resumed = (task.request..self.end)
            .any(|at| matches!(transcript.step_at(at), Some(Step::Resume(_))));
        if is_held && is_last && !is_resumed {
            let on = transcript.name(task.connection);
            self.say(format!("{on}.in_pongs = {{\"exp_stat_sn\": {on}.exp_stat_sn - 1}}"));
        }
    }

    /// A login that has ended must have come to what the case insists on.
    fn check_agreement(&mut self, task: &Task) {
        let transcript = self.transcript;
        let Some(Step::Login(login)) = transcript.step_at(task.request) else { return };
        if transcript.pdu(task.request).get("nsg") != Some(3) || !transcript.has_succeeded(task) {
            return;
        }
        let on = transcript.name(task.connection);
        for (key, value) in insisted(login, transcript) {
            let default = fabricheck_model::iscsi::keys::Key::default_of(&key).unwrap_or_default();
            let [name, default, wanted, pair] =
                [&key, default, &value, &format!("{key}={value}")].map(python::string);
            self.say(format!(
                "need(not {on}.tsih or {on}.agreed({name}, {default}) == {wanted}, {pair})"
            ));
        }
    }

    /// An `expect` that held on the way is something that the fault may rest on.
    fn check_premises(&mut self, step: &Step, at: usize, cue: &Cue) {
        let Step::Expect(expect) = step else { return };
        if let Ok(check) = expectation::translate(self.transcript, expect, cue, at)
            && !expect.phrase().is_empty()
        {
            self.lines.extend(check.waits);
            self.say(format!("need({}, {})", check.condition, python::string(&expect.phrase())));
        }
    }
}

fn insisted(login: &Login, transcript: &Transcript) -> Vec<(String, String)> {
    let setting = transcript.specimen.case.with;
    let varied = setting
        .digests
        .map(|it| it.keys())
        .into_iter()
        .chain(setting.data.map(|it| it.keys()))
        .flatten();
    let is_normal = login.session.or(setting.session).unwrap_or_default() == Default::default();
    let varied = varied.filter(|(key, _)| {
        !login.bare && login.keys.get(key).is_none() && (is_normal || key.ends_with("Digest"))
    });
    let own =
        login.insist.iter().filter_map(|(key, it)| Some((key, it.as_ref()?.0.split(',').next()?)));
    let varied = varied.map(|(key, value)| (key.to_owned(), value.to_owned()));
    varied.chain(own.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
}
