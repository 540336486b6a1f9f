//! The buffers that commands advertise, and what the target does with them.

use fabricheck_codec::iscsi::{DataOut, ScsiCommand};
use fabricheck_codec::iser::{Control, Region};
use fabricheck_codec::roce::Reth;
use rustc_hash::FxHashMap;

use crate::judge::rdma::{describe, lies_within};
use crate::judge::verdicts::{Breach, require};

/// Far above any command window in use.
const MAX_TASKS: usize = 4096;

/// The commands of a connection that have had no response, by ITT.
#[derive(Debug, Default)]
pub(super) struct Tasks {
    open: FxHashMap<u32, Task>,
    /// There may be others, from before a gap or from another connection.
    incomplete: bool,
}

#[derive(Debug)]
struct Task {
    write: Option<Region>,
    read: Option<Region>,
    write_length: u32,
    read_length: u32,
    /// How much write data has come in Sends.
    unsolicited: usize,
    /// The length of the first PDU of that data which was not full.
    short: Option<usize>,
}

impl Tasks {
    pub(super) fn lose_track(&mut self) {
        self.open.clear();
        self.incomplete = true;
    }

    /// `limit` is TargetRecvDataSegmentLength, if known.
    pub(super) fn command(
        &mut self,
        control: &Control,
        command: &ScsiCommand,
        immediate: usize,
        limit: Option<usize>,
    ) -> Result<(), Breach> {
        if self.open.len() == MAX_TASKS {
            self.lose_track();
        }
        let length = command.expected_length;
        let mut task = Task {
            write: control.write_region(),
            read: control.read_region(),
            write_length: if command.write { length } else { 0 },
            // A bidirectional command has its read length in an AHS.
            read_length: if command.write { u32::MAX } else { length },
            unsolicited: 0,
            short: None,
        };
        let (has_read_stag, outcome) =
            (task.read.is_some(), task.add(immediate, command.is_final, limit));
        // After an abort, or against the rules, a tag is used again while the old buffer is still offered.
        self.incomplete |= self.open.insert(command.itt, task).is_some();
        require!(has_read_stag || !command.read || length == 0, "7145-7.3.1-a",
            "a read STag, as the command reads data"; "none");
        outcome
    }

    pub(super) fn data_out(
        &mut self,
        data: &DataOut,
        length: usize,
        limit: Option<usize>,
    ) -> Result<(), Breach> {
        self.open.get_mut(&data.itt).map_or(Ok(()), |task| task.add(length, data.is_final, limit))
    }

    pub(super) fn respond(&mut self, itt: u32, invalidated: Option<u32>) -> Result<(), Breach> {
        let (Some(task), Some(key)) = (self.open.remove(&itt), invalidated) else { return Ok(()) };
        let stag = task.read.or(task.write).map(|region| region.stag);
        require!(stag == Some(key) || self.incomplete, "7145-7.3.2-a",
            "{}", stag.map_or("no invalidation".into(), |stag| format!("the invalidation of STag {stag:#x}"));
            "that of {key:#x}");
        Ok(())
    }

    /// Whether an RDMA Write could be judged, and is legal.
    pub(super) fn check_write(&self, transfer: &Reth) -> Result<bool, Breach> {
        let offered = self.open.values().any(|task| holds(task.read, task.read_length, transfer));
        require!(offered || self.incomplete, "7145-7.3.5-a",
            "RDMA Writes only within the read buffer of an open command"; "{}", describe("Write", transfer));
        Ok(offered)
    }

    /// The same for an RDMA Read.
    pub(super) fn check_read(&self, transfer: &Reth) -> Result<bool, Breach> {
        let offered = self.open.values().any(|task| holds(task.write, task.write_length, transfer));
        require!(offered || self.incomplete, "7145-7.3.6-a",
            "RDMA Reads only within the write buffer of an open command"; "{}", describe("Read", transfer));
        Ok(offered)
    }

    /// Whether a Read fetches from where the unsolicited data would be, if the base offset covered it.
    pub(super) fn rereads_unsolicited(&self, transfer: &Reth) -> bool {
        let mut tasks =
            self.open.values().filter(|task| holds(task.write, task.write_length, transfer));
        let (Some(task), None) = (tasks.next(), tasks.next()) else { return false };
        task.unsolicited > 0 && task.write.is_some_and(|region| region.base == transfer.address)
    }
}

impl Task {
    /// Takes one PDU of unsolicited data.
    fn add(&mut self, length: usize, is_final: bool, limit: Option<usize>) -> Result<(), Breach> {
        self.unsolicited += length;
        if let Some(limit) = limit {
            if let Some(short) = self.short.take_if(|_| self.unsolicited > limit) {
                let expected =
                    format!("{limit} bytes in each PDU of unsolicited data but the last");
                return Err(Breach::new("7145-6.4-a", expected, format!("one with {short}")));
            }
            self.short = self.short.or(Some(length).filter(|length| (1..limit).contains(length)));
        }
        let is_solicited = is_final && self.unsolicited < self.write_length as usize;
        require!(self.write.is_some() || !is_solicited, "7145-7.3.1-a",
            "a write STag, as only {} of {} bytes are sent unasked", self.unsolicited, self.write_length; "none");
        Ok(())
    }
}

fn holds(region: Option<Region>, length: u32, transfer: &Reth) -> bool {
    region.is_some_and(|region| lies_within(transfer, region.stag, region.base, length))
}
