//! The commands of a device, their connections, and what the core and the fabric do to a command.

use std::ops::Range;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct State {
    pub(super) tasks: Vec<Task>,
    pub(super) connections: Vec<Connection>,
    pub(super) luns: Vec<Lun>,
    /// How many more writes may come, and how many more of all other acts. Any number, if there is none.
    pub(super) writes_left: Option<u8>,
    pub(super) mishaps_left: Option<u8>,
    /// What has been answered as over while a write that it covers was at the disk.
    pub(super) early_answer: Option<Kind>,
    pub(super) has_completed_twice: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Connection {
    pub phase: Phase,
    /// The task that its closer is in the midst of freeing.
    pub freeing: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) enum Phase {
    #[default]
    Open,
    Ending,
    Closing,
    Closed,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Lun {
    /// The task that holds `lun_reset_mutex`.
    pub resetter: Option<u8>,
    pub is_removed: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Kind {
    /// Any SCSI command. A read is a write whose data comes at once.
    #[default]
    Write,
    /// PREEMPT AND ABORT, which runs in the receiving thread of its connection.
    Preempt,
    Abort,
    Reset,
    /// A function that the core has nothing to do for.
    Unsupported,
    /// A request that iSCSI answers by itself, such as an abort of a task that it does not know.
    Refused,
}

/// Where the core is with a task.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Stage {
    /// There is no task in this slot.
    #[default]
    Vacant,
    AwaitsData,
    AtDisk,
    /// Its work is queued: that of its completion, of its abort, or of a function.
    Completing,
    Aborting,
    Queued,
    Running,
    /// The core has let go of it.
    Over,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Task {
    pub kind: Kind,
    pub stage: Stage,
    pub connection: u8,
    pub lun: u8,
    /// How many of the other tasks came before it.
    pub elders: u8,
    pub references: u8,
    /// A status or response is on its way, or has gone.
    pub is_answered: bool,
    /// `TRANSPORT_WRITE_PENDING`.
    pub is_write_pending: bool,
    /// `CMD_T_ACTIVE`, `CMD_T_COMPLETE`, `CMD_T_ABORTED`, `CMD_T_TAS`, `CMD_T_FABRIC_STOP` and `CMD_T_STOP`.
    pub is_active: bool,
    pub is_complete: bool,
    pub is_aborted: bool,
    pub gets_abort_status: bool,
    pub is_fabric_stopped: bool,
    pub is_stopping: bool,
    pub on_connection: bool,
    /// On the device's list of commands, or on that of its functions.
    pub on_device: bool,
    pub holds_lun: bool,
    /// On the closer's own list.
    pub is_with_closer: bool,
    /// The function that has aborted it, and whether that has put its reference and sleeps.
    pub taken_by: Option<u8>,
    pub is_awaited: bool,
    /// It has got past the reset mutex.
    pub is_resetting: bool,
    /// The task that an abort names.
    pub target: Option<u8>,
    /// The writes at the disk that this function's answer would declare over, a bit for each slot.
    pub covers: u64,
}

impl Kind {
    pub fn is_function(self) -> bool {
        !matches!(self, Self::Write | Self::Preempt)
    }
}

impl Task {
    pub fn is_of(&self, connection: usize) -> bool {
        self.stage != Stage::Vacant && usize::from(self.connection) == connection
    }

    /// The core ends its part. It keeps its reference if a closer is stopping the task.
    pub fn let_go(&mut self) {
        self.stage = Stage::Over;
        self.is_active = false;
        if !std::mem::take(&mut self.is_stopping) {
            self.put();
        }
    }

    /// One put too many follows only on a broken invariant.
    pub fn put(&mut self) {
        self.references = self.references.saturating_sub(1);
    }

    pub fn leave_lun(&mut self) {
        (self.on_device, self.holds_lun) = (false, false);
    }

    /// Whether an abort or a closer takes over, where the core would go on with the task.
    pub fn is_interrupted(&mut self) -> bool {
        let is_interrupted = self.is_aborted || self.is_stopping;
        if self.is_aborted {
            self.stage = Stage::Aborting;
        } else if self.is_stopping {
            self.let_go();
        }
        is_interrupted
    }

    pub fn complete(&mut self) {
        if !self.is_interrupted() {
            (self.stage, self.is_write_pending) = (Stage::Completing, false);
            (self.is_complete, self.is_active) = (true, true);
        }
    }

    /// With no status to send, the fabric's reference goes too.
    pub fn end_aborted(&mut self) {
        if self.gets_abort_status {
            self.is_answered = true;
        } else {
            self.on_connection = false;
            self.put();
        }
        self.leave_lun();
        self.let_go();
    }

    /// The fabric's part of freeing it.
    pub fn free(&mut self) {
        self.on_connection = false;
        self.leave_lun();
        self.put();
    }
}

impl State {
    pub(super) fn slots(&self) -> Range<usize> {
        0..self.tasks.len()
    }

    pub(super) fn vacancy(&self) -> Option<usize> {
        self.tasks.iter().position(|task| task.stage == Stage::Vacant)
    }

    pub(super) fn lun_of(&self, task: usize) -> &Lun {
        &self.luns[usize::from(self.tasks[task].lun)]
    }

    /// The preempt that keeps a connection's receiving thread.
    pub(super) fn receiver_of(&self, connection: usize) -> Option<usize> {
        let is_running = |it: &Task| matches!(it.stage, Stage::Queued | Stage::Running);
        self.tasks
            .iter()
            .position(|it| it.is_of(connection) && it.kind == Kind::Preempt && is_running(it))
    }

    pub(super) fn is_receiving(&self, connection: usize) -> bool {
        self.connections[connection].phase == Phase::Open && self.receiver_of(connection).is_none()
    }

    /// Whether an acknowledgement would free this task.
    pub(super) fn awaits_acknowledgement(&self, slot: usize) -> bool {
        let task = &self.tasks[slot];
        task.is_answered && task.on_connection && self.is_receiving(task.connection.into())
    }

    /// The writes at the disk that pass a test, as [`Task::covers`] has them.
    pub(super) fn at_disk(&self, test: impl Fn(usize, &Task) -> bool) -> u64 {
        let is_there = |&slot: &usize| {
            self.tasks[slot].stage == Stage::AtDisk && test(slot, &self.tasks[slot])
        };
        self.slots().filter(is_there).fold(0, |set, slot| set | 1 << slot)
    }

    /// A function marks a task as aborted and takes a reference, unless the task is past that.
    pub(super) fn take(&mut self, slot: usize, function: usize) {
        let (by, task) = (self.tasks[function], &mut self.tasks[slot]);
        if !task.on_device || task.is_complete || task.is_fabric_stopped {
            return;
        }
        let is_anothers = by.kind == Kind::Preempt || by.connection != task.connection;
        task.gets_abort_status = is_anothers && !task.kind.is_function();
        (task.is_aborted, task.on_device, task.taken_by) = (true, false, Some(function as u8));
        task.references += 1;
    }

    pub(super) fn has_taken(&self, function: usize) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(move |task| task.taken_by == Some(function as u8))
    }

    /// The thread that carries out a function.
    pub(super) fn worker(&self, slot: usize) -> String {
        match self.tasks[slot].kind {
            Kind::Preempt => format!("iscsi_trx {}", self.tasks[slot].connection + 1),
            _ => format!("TMF worker {}", slot + 1),
        }
    }

    /// The thread without which a task is not released, if there is one.
    pub(super) fn keeper_of(&self, slot: usize) -> Option<String> {
        let task = &self.tasks[slot];
        match task.stage {
            Stage::Queued | Stage::Running => Some(self.worker(slot)),
            _ if task.is_with_closer => Some(closer(task.connection.into())),
            _ => self.receiver_of(task.connection.into()).map(|preempt| self.worker(preempt)),
        }
    }
}

pub(super) fn closer(connection: usize) -> String {
    format!("closer {}", connection + 1)
}
