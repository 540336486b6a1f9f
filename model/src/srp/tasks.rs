//! The requests of one channel that may still get a response, and the memory that each offers.

use std::collections::VecDeque;

use fabricheck_codec::roce::Reth;
use fabricheck_codec::srp::{Buffer, Descriptor, TaskManagement};

use crate::judge::rdma::lies_within;
use crate::judge::verdicts::Moment;

#[derive(Debug)]
pub(super) struct Task {
    pub tag: u64,
    pub lun: u64,
    pub sent: Moment,
    pub work: Work,
    pub may_take_long: bool,
    /// It is a PREEMPT AND ABORT.
    pub aborts_others: bool,
    pub state: State,
}

impl Task {
    pub(super) fn new(tag: u64, lun: u64, sent: Moment, work: Work) -> Self {
        Self {
            tag,
            lun,
            sent,
            work,
            may_take_long: false,
            aborts_others: false,
            state: State::Open,
        }
    }

    fn may_be_ended_by(&self, function: &TaskManagement) -> bool {
        let is_named = match function.function {
            TaskManagement::ABORT_TASK => self.tag == function.task_tag,
            TaskManagement::ABORT_TASK_SET
            | TaskManagement::CLEAR_TASK_SET
            | TaskManagement::LOGICAL_UNIT_RESET => self.lun == function.lun,
            _ => false,
        };
        let can_end = match &self.work {
            Work::Command(_) => true,
            // Only a reset ends other functions too.
            Work::Management(other) => {
                function.function == TaskManagement::LOGICAL_UNIT_RESET && other.tag != function.tag
            }
        };
        is_named && can_end && self.state != State::Aborted
    }
}

#[derive(Debug)]
pub(super) enum Work {
    /// The data-out and data-in buffers, unless they could not be read.
    Command(Option<(Buffer, Buffer)>),
    Management(TaskManagement),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum State {
    Open,
    /// The initiator asked for an abort. It may give up on the task, and use the tag again.
    Aborting,
    /// No response is owed, and one is tolerated.
    Aborted,
}

/// Oldest first, which is about the order of the responses.
#[derive(Debug, Default)]
pub(super) struct Tasks(VecDeque<Task>);

impl Tasks {
    /// Far above any request limit in use.
    const MAX: usize = 4096;

    /// Adds a task. False if another that was still open had to make room.
    pub(super) fn add(&mut self, task: Task) -> bool {
        self.0.retain(|old| old.tag != task.tag || old.state != State::Aborted);
        self.0.push_back(task);
        self.0.len() <= Self::MAX
            || self.0.pop_front().is_some_and(|old| old.state == State::Aborted)
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Task> {
        self.0.iter()
    }

    pub(super) fn is_open(&self, tag: u64) -> bool {
        self.0.iter().any(|task| task.tag == tag && task.state == State::Open)
    }

    /// Takes the task that a response answers, and says whether it was the only one with that tag.
    pub(super) fn answer(&mut self, tag: u64) -> Option<(Task, bool)> {
        let mut places = (0..self.0.len()).filter(|&place| self.0[place].tag == tag);
        let (first, second) = (places.next()?, places.next());
        let task = self.0.remove(second.unwrap_or(first))?;
        if second.is_some() {
            // The response may as well have been the older task's, so nothing is known of the one left.
            self.0[first].work = Work::Command(None);
        }
        Some((task, second.is_none()))
    }

    /// Moves the tasks that a function concerns to `state`, and counts those that were not yet there.
    pub(super) fn abort(&mut self, function: &TaskManagement, state: State) -> u32 {
        let concerned = self.0.iter_mut().filter(|task| task.may_be_ended_by(function));
        concerned.map(|task| task.state = state).count() as u32
    }

    /// How many tasks a function is sure to end. One that was sent after it may as well be served.
    pub(super) fn ended_by(&self, function: &TaskManagement, sent: Moment) -> u32 {
        let earlier = self.0.iter().filter(|task| task.sent.frame < sent.frame);
        earlier.filter(|task| task.may_be_ended_by(function)).count() as u32
    }

    /// Whether some command may have offered the memory that the target reads or writes.
    pub(super) fn may_offer(&self, transfer: &Reth, is_write: bool) -> bool {
        let holds = |part: &Descriptor| lies_within(transfer, part.key, part.address, part.length);
        let offers = |buffer: &Buffer| match buffer {
            Buffer::None | Buffer::Immediate(_) => false,
            Buffer::Direct(descriptor) => holds(descriptor),
            Buffer::Indirect { table, entries, .. } => {
                let partly_unseen = entries.len() * Descriptor::LENGTH < table.length as usize;
                partly_unseen || joined(entries).any(|part| holds(&part))
            }
        };
        let is_table =
            |buffer: &Buffer| matches!(buffer, Buffer::Indirect { table, .. } if holds(table));
        self.0.iter().any(|task| match &task.work {
            Work::Command(None) => true,
            Work::Command(Some((_, into))) if is_write => offers(into),
            Work::Command(Some((out, into))) => offers(out) || is_table(out) || is_table(into),
            Work::Management(_) => false,
        })
    }
}

/// The entries, with each run of adjoining ones as one: a single transfer may cover a run.
fn joined(entries: &[Descriptor]) -> impl Iterator<Item = Descriptor> {
    entries
        .chunk_by(|a, b| a.key == b.key && a.address.wrapping_add(a.length.into()) == b.address)
        .map(|run| {
            let length = run.iter().fold(0, |sum: u32, entry| sum.saturating_add(entry.length));
            Descriptor { length, ..run[0] }
        })
}
