//! Commands and task management: each waits for credit, goes out with its buffers, and is answered.

use std::time::Instant;

use bytes::Bytes;
use fabricheck_codec::iscsi::codes::scsi_status;
use fabricheck_codec::srp::{self, Response, TaskManagement};
use fabricheck_model::Rule;

use super::buffers::{Content, Offered};
use super::{SrpInitiator, State};
use crate::case::rdma::{Format, Layout, patch};
use crate::case::{Io, Load, Name, Overrides, Step, Tmf, TmfFunction};
use crate::engine::writes::on_lun;
use crate::engine::{Halt, Played, Waiter, unless_left_open};
use crate::players::conversation::{Conversation, RequestKind, writes_preempted_by};
use crate::players::initiator::{Hindrance, Retries};
use crate::scsi::{TEST_UNIT_READY, sense_code};

pub(super) struct Task {
    pub connection: usize,
    pub name: Option<Name>,
    pub response: Option<Response>,
    /// What a command read.
    pub data: Bytes,
    pub began: Instant,
    /// When its response came.
    pub ended: Option<Instant>,
    work: Work,
    lun: u8,
    /// The writes, held at the disk, that are over once the target has granted it.
    ends_writes: Vec<usize>,
    set: Overrides,
    layout: Layout,
    /// Data-out and data-in, while the target may use them.
    offered: Option<[Offered; 2]>,
    retries: Retries,
}

enum Work {
    Command { cdb: [u8; 16], write: Bytes, read: usize, blocks: Option<Blocks> },
    Management { function: u8, task_tag: u64 },
}

/// A command's place in the record of writes.
#[derive(Clone, Copy)]
enum Blocks {
    Written(usize),
    Read { offset: u64, started: u64 },
}

impl Task {
    pub fn succeeded(&self) -> bool {
        match self.work {
            Work::Command { .. } => {
                self.response.as_ref().is_some_and(|it| it.status == scsi_status::GOOD)
            }
            Work::Management { .. } => self.code() == Some(TaskManagement::COMPLETE),
        }
    }

    pub fn kind(&self) -> RequestKind {
        match &self.work {
            Work::Management { .. } => RequestKind::Tmf,
            Work::Command { write, .. } if !write.is_empty() => RequestKind::Write,
            Work::Command { read: 0, .. } => RequestKind::Ping,
            Work::Command { .. } => RequestKind::Read,
        }
    }

    pub fn code(&self) -> Option<u8> {
        self.response.as_ref()?.data().ok()?.0.get(3).copied()
    }

    pub fn hindrance(&self) -> Option<Hindrance> {
        Hindrance::of(self.response.as_ref()?.status, self.sense())
    }

    pub fn sense(&self) -> Option<u32> {
        sense_code(self.response.as_ref()?.data().ok()?.1)
    }
}

impl Work {
    fn command(start: &[u8], write: Bytes, read: usize, blocks: Option<Blocks>) -> Self {
        let cdb = std::array::from_fn(|index| start.get(index).copied().unwrap_or(0));
        Self::Command { cdb, write, read, blocks }
    }
}

/// SRP's code for a function, where it has the function.
pub(super) fn function_code(function: TmfFunction) -> Option<u8> {
    match function {
        TmfFunction::AbortTask => Some(TaskManagement::ABORT_TASK),
        TmfFunction::AbortTaskSet => Some(TaskManagement::ABORT_TASK_SET),
        TmfFunction::ClearTaskSet => Some(TaskManagement::CLEAR_TASK_SET),
        TmfFunction::LunReset => Some(TaskManagement::LOGICAL_UNIT_RESET),
        TmfFunction::ClearAca => Some(TaskManagement::CLEAR_ACA),
        _ => None,
    }
}

impl SrpInitiator<'_> {
    pub(super) fn request(&mut self, step: &Step) -> Played {
        let (on, name, background) = match step {
            Step::Ping(it) => (&it.on, &it.name, it.background),
            Step::Read(it) | Step::Write(it) => (&it.on, &it.name, it.background),
            Step::Command(it) => (&it.on, &it.name, it.background),
            Step::Tmf(it) => (&it.on, &it.name, it.background),
            Step::Load(load) => return self.load(load),
            _ => {
                return Err(Halt::skip(format!("SRP has no `{}` step", step.verb())));
            }
        };
        let connection = self.find_ready(on)?;
        let work = match step {
            Step::Read(io) => self.io(connection, io, false)?,
            Step::Write(io) => self.io(connection, io, true)?,
            Step::Tmf(tmf) => self.management(tmf)?,
            Step::Command(it) => {
                if it.may_write() {
                    self.writes.forget_all();
                }
                Work::command(&it.cdb.0, it.outgoing(), it.read as usize, None)
            }
            _ => Work::command(&TEST_UNIT_READY, Bytes::new(), 0, None),
        };
        let (held, ends_writes) = (self.operator.held(), self.writes_ended_by(step, connection));
        let tag = self.enqueue(connection, name.clone(), step.lun().unwrap_or(0), work);
        self.tasks.entry(tag).and_modify(|task| task.ends_writes = ends_writes);
        if matches!(step, Step::Read(_) | Step::Write(_))
            && self.operator.would_hold(matches!(step, Step::Write(_)))
        {
            // The step goes as far as the command can: to the disk.
            return self.wait_for_debt(|it| it.operator.held() > held || !it.is_pending(tag));
        }
        // It leaves with the next wait, in one burst with any that queue behind it.
        if background { Ok(()) } else { self.await_task(tag) }
    }

    /// TEST UNIT READY stands in for a ping, which SRP lacks. Any status answers it.
    pub(super) fn ping(&mut self, connection: usize) -> Played {
        let (last_task, last_used) =
            (self.connections[connection].last_task.take(), self.last_used);
        self.kept_task = last_task;
        let set = std::mem::take(&mut self.alteration);
        let tag = self.enqueue(
            connection,
            None,
            0,
            Work::command(&TEST_UNIT_READY, Bytes::new(), 0, None),
        );
        let outcome = self.await_task(tag);
        self.connections[connection].queue.retain(|&queued| queued != tag);
        let answered = self.tasks.remove(&tag).is_some_and(|task| task.response.is_some());
        (self.connections[connection].last_task, self.last_used, self.alteration) =
            (last_task, last_used, set);
        self.kept_task = None;
        if answered { Ok(()) } else { outcome }
    }

    /// What the LUN returns for a command on the last channel.
    pub(in crate::players::srp) fn query(&mut self, cdb: &[u8], length: usize) -> Played<Bytes> {
        let connection = self.find_ready(&None)?;
        let tag = self.enqueue(connection, None, 0, Work::command(cdb, Bytes::new(), length, None));
        self.await_task(tag).map(|()| self.tasks[&tag].data.clone())
    }

    fn load(&mut self, load: &Load) -> Played {
        let connection = self.find_ready(&load.on)?;
        let area = self.area.as_ref().map_or(0, |area| area.blocks);
        let limit = self.connections[connection].granted.clamp(1, 1024) as u32;
        let depth = load.depth.map_or(limit, |depth| depth.max(1).into()) as usize;
        let is_open =
            |it: &Self, tag: &u64| it.tasks.get(tag).is_some_and(|task| task.response.is_none());

        let (mut open, mut failure) = (Vec::new(), Ok(()));
        for number in 0..load.count.unwrap_or(limit) {
            if open.len() >= depth {
                self.wait_for_debt(|it| !open.iter().all(|tag| is_open(it, tag)))?;
                failure = failure.and(self.failed_load(connection));
                open.retain(|tag| is_open(self, tag));
                self.find_ready(&load.on)?;
            }
            let work = self.io(connection, &load.command(number, area), !load.reads)?;
            open.push(self.enqueue(connection, None, load.lun, work));
        }
        if !load.background {
            self.settle()?;
            self.find_ready(&load.on)?;
        }
        failure.and(self.failed_load(connection))
    }

    fn failed_load(&mut self, connection: usize) -> Played {
        let status = self.connections[connection].bad_status.take();
        status.map_or(Ok(()), |status| {
            Err(Halt::Refused(format!("a command got status {status:#04x}")))
        })
    }

    /// The named connection, with any unit attention of a new channel out of the way.
    fn find_ready(&mut self, name: &Option<Name>) -> Played<usize> {
        let connection = self.find(name)?;
        self.last_used = Some(connection);
        if self.connections[connection].state == State::Up
            && !std::mem::replace(&mut self.connections[connection].is_ready, true)
        {
            unless_left_open(self.ping(connection))?;
        }
        match self.connections[connection].state {
            State::Up => Ok(connection),
            _ => Err(Halt::Refused(format!(
                "the channel {}",
                self.connections[connection].condition()
            ))),
        }
    }

    fn io(&mut self, connection: usize, io: &Io, is_write: bool) -> Played<Work> {
        let area = self.area.clone().map_err(Halt::unsure)?;
        let (cdb, bytes) = io.command(area, is_write).map_err(Halt::skip)?;
        let bytes = on_lun(io.lun, bytes);
        let is_plain =
            self.layout.slack == 0 && self.alteration.iter().all(|(name, _)| name == "attribute");
        let now = self.record.frame() + 1;
        if !is_write {
            let blocks = is_plain.then_some(Blocks::Read { offset: bytes.start, started: now });
            return Ok(Work::command(
                &cdb,
                Bytes::new(),
                (bytes.end - bytes.start) as usize,
                blocks,
            ));
        }
        let (number, data) = self.writes.begin(bytes, self.connections[connection].nexus(), now);
        if !is_plain {
            self.writes.make_wild(number);
        }
        Ok(Work::command(&cdb, data, 0, Some(Blocks::Written(number))))
    }

    fn management(&mut self, tmf: &Tmf) -> Played<Work> {
        let lacking = || Halt::skip("SRP has no such task management function");
        let function = function_code(tmf.function).ok_or_else(lacking)?;
        let task_tag = match &tmf.task {
            Some(name) => self.task_named(name)?,
            None => self.new_tag(),
        };
        Ok(Work::Management { function, task_tag })
    }

    /// The writes, held at the disk, that a step's request ends. An altered one may mean anything.
    fn writes_ended_by(&self, step: &Step, connection: usize) -> Vec<usize> {
        let nexus = self.connections[connection].nexus();
        let write_named = |name| match self.tasks[&self.task_named(name).ok()?].work {
            Work::Command { blocks: Some(Blocks::Written(number)), .. } => Some(number),
            _ => None,
        };
        match step {
            _ if !self.alteration.0.is_empty() => Vec::new(),
            Step::Tmf(tmf) => {
                let named = tmf.task.as_ref().and_then(write_named);
                self.writes.ended_by(tmf.function, &nexus, tmf.lun, named)
            }
            Step::Command(command) => writes_preempted_by(command, &nexus, &self.writes),
            _ => Vec::new(),
        }
    }

    pub(super) fn task_named(&self, name: &Name) -> Played<u64> {
        let found = self.tasks.iter().rfind(|(_, task)| task.name.as_ref() == Some(name));
        found
            .map(|(&tag, _)| tag)
            .ok_or_else(|| Halt::Refused(format!("the task `{name}` was never started")))
    }

    pub(super) fn new_tag(&mut self) -> u64 {
        self.last_tag += 1;
        self.last_tag
    }

    fn enqueue(&mut self, connection: usize, name: Option<Name>, lun: u8, work: Work) -> u64 {
        let (tag, set, layout) =
            (self.new_tag(), std::mem::take(&mut self.alteration), self.layout);
        let (response, data, ends_writes, offered, retries) = Default::default();
        self.tasks.insert(
            tag,
            Task {
                connection,
                name,
                response,
                data,
                began: Instant::now(),
                ended: None,
                work,
                lun,
                ends_writes,
                set,
                layout,
                offered,
                retries,
            },
        );
        self.connections[connection].queue.push_back(tag);
        if let Some(before) = self.connections[connection].last_task.replace(tag) {
            self.forget_if_done(before);
        }
        tag
    }

    /// Only what a later step can ask about is kept.
    fn forget_if_done(&mut self, tag: u64) {
        let is_done = |task: &Task| {
            task.response.is_some()
                && task.name.is_none()
                && ![self.connections[task.connection].last_task, self.kept_task]
                    .contains(&Some(tag))
        };
        if self.tasks.get(&tag).is_some_and(is_done) {
            self.tasks.remove(&tag);
        }
    }

    fn await_task(&mut self, tag: u64) -> Played {
        self.wait_for_debt(|it| !it.is_pending(tag))?;
        // The monitor excuses a target whose peer broke a rule, but it may well answer.
        self.wait_until(self.deadlines.timeout, |it| !it.is_pending(tag))?;
        let task = &self.tasks[&tag];
        self.connections[task.connection].bad_status = None;
        match task.succeeded() {
            true => Ok(()),
            false => Err(Halt::Refused(format!(
                "the request got {}",
                self.describe(task.connection, Some(tag))
            ))),
        }
    }

    pub(super) fn is_pending(&self, tag: u64) -> bool {
        let task = &self.tasks[&tag];
        task.response.is_none()
            && !matches!(self.connections[task.connection].state, State::Ended | State::Silent)
    }

    /// Sends the queued requests that there is credit for. All are built first, so that they leave together.
    pub(super) fn send_queued(&mut self, connection: usize) -> Played {
        let mut burst = Vec::new();
        while self.connections[connection].state == State::Up
            && self.connections[connection].credits > 0
            && let Some(tag) = self.connections[connection].queue.pop_front()
        {
            burst.push(self.build(tag)?);
            self.connections[connection].credits -= 1;
        }
        burst.into_iter().for_each(|bytes| self.send(connection, bytes));
        Ok(())
    }

    fn build(&mut self, tag: u64) -> Played<Vec<u8>> {
        let task = self.tasks.get_mut(&tag).expect("a queued task is kept");
        let (connection, lun) =
            (&mut self.connections[task.connection], self.endpoint.lun_field_of(task.lun));
        let skip = |what: &str| Err(Halt::skip(format!("the target does not take {what}")));
        let (mut bytes, layout) = match &task.work {
            &Work::Management { function, task_tag } => {
                let request = TaskManagement { tag, lun, function, task_tag, ..Default::default() };
                (request.encode(), TaskManagement::FIELDS)
            }
            Work::Command { cdb, write, read, .. } => {
                match task.layout.format {
                    Format::Indirect if !connection.indirect && write.len() + read > 0 => {
                        return skip("indirect descriptors");
                    }
                    Format::Immediate
                        if connection.immediate_offset.is_none() && !write.is_empty() =>
                    {
                        return skip("immediate data");
                    }
                    _ => {}
                }
                let channel = connection
                    .channel
                    .as_deref_mut()
                    .expect("a connection that is up has its channel");
                let mut offer =
                    |content| Offered::new(channel, content, task.layout).map_err(Halt::unsure);
                let ((out, out_descriptor), (into, in_descriptor)) =
                    (offer(Content::Data(write))?, offer(Content::Room(*read))?);
                task.offered = Some([out, into]);
                let command = srp::Command { tag, lun, cdb: *cdb, ..Default::default() };
                let offset = connection.immediate_offset.unwrap_or(0);
                (
                    command.with_buffers(&out_descriptor, &in_descriptor, offset).encode(),
                    srp::Command::FIELDS,
                )
            }
        };
        if bytes.len() > connection.longest_iu {
            return skip(&format!("an IU of {} bytes", bytes.len()));
        }
        patch(&mut bytes, layout, &task.set);
        Ok(bytes)
    }

    pub(super) fn complete(&mut self, connection: usize, response: Response) -> Played {
        let tag = response.tag;
        let is_its = |task: &&mut Task| task.connection == connection && task.response.is_none();
        let Some(task) = self.tasks.get_mut(&tag).filter(is_its) else { return Ok(()) };
        let underflow = response.flags & Response::DATA_IN_UNDERFLOW != 0;
        let residual = if underflow { response.data_in_residual as usize } else { 0 };
        let status = response.status;
        (task.response, task.ended) = (Some(response), Some(Instant::now()));
        self.tally.note_answer(task.kind());

        if let (Some([out, into]), Some(channel)) =
            (task.offered.take(), &mut self.connections[connection].channel)
        {
            out.withdraw(&mut **channel).map_err(Halt::unsure)?;
            let returned = into.withdraw(&mut **channel).map_err(Halt::unsure)?;
            task.data = returned.data.slice(..returned.data.len().saturating_sub(residual));
            if let Some(offset) = returned.stray_write {
                let got = format!("a write at offset {offset} of a buffer");
                self.record.blame(
                    Rule::named("srp-desc-a"),
                    false,
                    "RDMA Writes inside the buffers",
                    got,
                );
            }
        }
        let hindrance =
            task.hindrance().filter(|it| !it.is_our_doing(&self.operator, &self.reservations));
        // Any status answers the closing check, whose timeout is all our patience.
        if hindrance.is_some_and(Hindrance::is_temporary)
            && !self.is_probing
            && let Some(pause) = task.retries.next_pause(self.deadlines.timeout)
        {
            std::thread::sleep(pause);
            task.response = None;
            self.connections[connection].queue.push_back(tag);
            return Ok(());
        }
        // What a `command` step gets is for its case to weigh.
        if let Some(hindrance) = hindrance
            && matches!(task.work, Work::Command { blocks: Some(_), .. })
        {
            return Err(Halt::Stop(hindrance.into()));
        }

        match task.work {
            Work::Command { blocks: Some(Blocks::Written(number)), .. } => {
                self.writes.end(number, task.succeeded(), self.record.frame());
            }
            Work::Command { blocks: Some(Blocks::Read { offset, started }), .. }
                if task.succeeded() =>
            {
                if let Some(wrong) = self.writes.check(offset, &task.data, started) {
                    self.record.blame(wrong.rule, false, wrong.expected, wrong.got);
                }
            }
            _ if task.succeeded() => {
                self.writes.declare_over(&task.ends_writes, "the answer to a request that ends it");
            }
            _ => {}
        }
        if status != scsi_status::GOOD {
            self.connections[connection].bad_status = Some(status);
        }
        self.forget_if_done(tag);
        Ok(())
    }
}
