//! The steps that start SCSI tasks.

mod transfer;

use bytes::Bytes;
use fabricheck_codec::iscsi::{Ahs, Pdu, ScsiCommand};

pub(super) use transfer::Transfer;

use super::player::{Manner, Played, Player, manner};
use super::state::{Connection, Work};
use crate::case::{Command, FieldValue, Io, Load};
use crate::scsi::Area;
use crate::suite::{Halt, Stop};

const SIMPLE: u8 = 1;
const UNIT_ATTENTION: u32 = 0x06;
/// How many unit attentions in a row are cleared.
const MAX_ATTENTIONS: usize = 8;

impl Player<'_> {
    pub(super) fn command(&mut self, step: &Command) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        if step.may_write() {
            self.writes.forget_all();
        }
        let outgoing = Bytes::from(vec![0; step.write as usize]);
        let transfer = Transfer::new(step.read as usize, outgoing, step.stop_after);
        let task = self.start_command(connection, &step.cdb.0, transfer, &manner!(step))?;
        if step.background { Ok(()) } else { self.await_transfer(task) }
    }

    pub(super) fn read_or_write(&mut self, step: &Io, is_write: bool) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        self.clear_attention(connection)?;
        let mut task = self.start_io(connection, step, is_write)?;
        if step.background {
            return Ok(());
        }
        // Another session can raise a unit attention at any time.
        for _ in 0..MAX_ATTENTIONS {
            match self.await_transfer(task) {
                Err(Halt::Refused(_)) if self.got_attention(task) => {
                    task = self.start_io(connection, step, is_write)?;
                }
                outcome => return outcome,
            }
        }
        self.await_transfer(task)
    }

    pub(super) fn load(&mut self, step: &Load) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        self.clear_attention(connection)?;
        let blocks = u32::from(step.blocks.unwrap_or(1).max(1));
        let places = (self.usable_area()?.blocks / blocks).clamp(1, 64);
        let depth = step.depth.map_or(usize::MAX, |depth| depth.max(1).into());

        let mut open = Vec::new();
        let mut refusal = None;
        let mut reap = |player: &mut Self, open: &mut Vec<usize>, most: usize| {
            while open.len() > most {
                match player.await_task(open.remove(0)) {
                    Err(Halt::Refused(reason)) if player.connections[connection].is_open() => {
                        // A full queue is the target's way to ask for less, and no reason to stop.
                        refusal = refusal.take().or(Some(reason).filter(|_| !player.was_busy()));
                    }
                    outcome => outcome?,
                }
            }
            Ok(())
        };
        for number in 0..step.count.unwrap_or(64) {
            reap(self, &mut open, depth - 1)?;
            let io = Io { block: number % places * blocks, blocks: step.blocks, ..Io::default() };
            open.push(self.start_io(connection, &io, !step.reads)?);
        }
        if !step.background {
            reap(self, &mut open, 0)?;
        }
        refusal.map_or(Ok(()), |reason| Err(Halt::Refused(reason)))
    }

    fn was_busy(&self) -> bool {
        use fabricheck_codec::iscsi::codes::scsi_status::{BUSY, TASK_SET_FULL};
        let answer = self.latest.and_then(|(_, task)| self.tasks[task?].answer.as_ref());
        let status = answer.and_then(|pdu| pdu.get("status"));
        status.is_some_and(|status| matches!(status as u8, BUSY | TASK_SET_FULL))
    }

    fn usable_area(&self) -> Played<Area> {
        let lun = self.endpoint.lun;
        let reason = || format!("LUN {lun} is not a disk that tells its size");
        self.area.ok_or_else(|| Halt::Stop(Stop::Skipped(reason())))
    }

    fn start_io(&mut self, connection: usize, step: &Io, is_write: bool) -> Played<usize> {
        self.require(connection, Connection::is_logged_in)?;
        let command = self.usable_area()?.command(step.block, step.blocks.unwrap_or(1), is_write);
        let (cdb, bytes) = command.map_err(Halt::Stop)?;

        let is_harmless =
            |(name, _): (&str, _)| matches!(name, "immediate" | "attribute" | "cmd_sn");
        let is_plain = step.set.iter().all(is_harmless)
            && step.data_out.iter().all(|flaw| !flaw.omit && flaw.set.0.is_empty());
        let now = self.record.frame();
        let mut transfer;
        if is_write {
            let session = self.session_of(connection);
            let nexus = (session.initiator.clone(), session.isid);
            let (number, data) = self.writes.begin(bytes, nexus, now + 1);
            transfer = Transfer::new(0, data, step.stop_after);
            (transfer.write, transfer.flaw, transfer.mode) =
                (Some(number), step.data_out.clone(), step.data);
            if !is_plain {
                self.writes.make_wild(number);
            }
        } else {
            transfer =
                Transfer::new((bytes.end - bytes.start) as usize, Bytes::new(), step.stop_after);
            transfer.read = is_plain.then_some((bytes.start, now + 1));
        }
        self.start_command(connection, &cdb, transfer, &manner!(step))
    }

    pub(super) fn start_command(
        &mut self,
        connection: usize,
        cdb: &[u8],
        mut transfer: Transfer,
        manner: &Manner,
    ) -> Played<usize> {
        let it = &self.connections[connection];
        let immediate_data = transfer.plan(&self.sessions[it.session].agreed, it.segment_limit);
        transfer.is_immediate = manner.set.get("immediate") == Some(&FieldValue::Fixed(1));

        let (read, write) = (transfer.read_length, transfer.outgoing.len());
        let mut command = ScsiCommand {
            is_final: !transfer.has_unsolicited(),
            read: read > 0,
            write: write > 0,
            attribute: SIMPLE,
            lun: self.endpoint.lun_field(),
            itt: self.next_tag(),
            expected_length: if write > 0 { write } else { read } as u32,
            ..Default::default()
        };
        let (head, tail) = cdb.split_at(cdb.len().min(16));
        command.cdb[..head.len()].copy_from_slice(head);
        let mut segments = Vec::new();
        segments.extend((!tail.is_empty()).then(|| Ahs::extended_cdb(tail)));
        segments.extend((read > 0 && write > 0).then(|| Ahs::read_length(read as u32)));

        let pdu = Pdu::new(command).with_ahs(&segments).with_data(immediate_data);
        let task = self.start(connection, pdu, Work::Scsi(Box::new(transfer)), manner)?;
        self.on_command_sent(task);
        Ok(task)
    }

    /// As `await_task`; a task that ends before its `stop_after` has not done what the step is for.
    fn await_transfer(&mut self, task: usize) -> Played {
        self.await_task(task)?;
        match &self.tasks[task].work {
            Work::Scsi(transfer) if transfer.stop.is_some() && !self.tasks[task].held => {
                Err(Halt::Refused("the task ended before its `stop_after`".into()))
            }
            _ => Ok(()),
        }
    }

    /// Sends TEST UNIT READY until no unit attention is left. Behind an open task it might wait for ever.
    pub(super) fn clear_attention(&mut self, connection: usize) -> Played {
        if !std::mem::take(&mut self.session_of(connection).may_need_attention) {
            return Ok(());
        }
        let is_open =
            |it: &super::state::Task| it.connection == connection && (it.held || !it.is_over());
        if self.tasks.iter().any(is_open) {
            return Ok(());
        }
        for _ in 0..MAX_ATTENTIONS {
            let transfer = Transfer::new(0, Bytes::new(), None);
            let task = self.start_command(connection, &[], transfer, &Manner::USUAL)?;
            self.wait(|player| !player.is_pending(task))?;
            if !self.got_attention(task) {
                break;
            }
        }
        self.latest = Some((connection, None));
        Ok(())
    }

    fn got_attention(&self, task: usize) -> bool {
        self.tasks[task].sense().is_some_and(|sense| sense >> 16 == UNIT_ATTENTION)
    }
}
