//! The steps that start SCSI tasks.

mod transfer;

use bytes::Bytes;
use fabricheck_codec::iscsi::{Body, Pdu, ScsiCommand};

pub(super) use transfer::Transfer;

use super::hindrance::{Hindrance, Retries};
use super::player::{IscsiInitiator, Manner, manner};
use super::state::{Connection, Task, Work};
use crate::case::{Command, FieldValue, Hex, Io, Load, Reservation, Step, TaskPoint};
use crate::engine::writes::on_lun;
use crate::engine::{Halt, Played, Stop, Waiter};
use crate::players::conversation::writes_preempted_by;
use crate::scsi::Area;

const SIMPLE: u8 = 1;

/// The step behind a task.
#[derive(Clone)]
enum Order {
    Read(Io),
    Write(Io),
    Command(Command),
}

impl Order {
    /// For a retry, which takes the next number and is held only if the first try was still to be.
    fn again(&self, stop: Option<TaskPoint>) -> Self {
        let mut order = self.clone();
        let (Self::Read(Io { set, stop_after, .. })
        | Self::Write(Io { set, stop_after, .. })
        | Self::Command(Command { set, stop_after, .. })) = &mut order;
        set.0.retain(|(name, _)| name != "cmd_sn");
        *stop_after = stop;
        order
    }
}

impl Transfer {
    /// 0 for the first LUN.
    pub(super) fn lun(&self) -> u8 {
        let (Order::Read(Io { lun, .. })
        | Order::Write(Io { lun, .. })
        | Order::Command(Command { lun, .. })) = &*self.order;
        *lun
    }

    /// The same read or write in its usual form, unless its step spoils it. Without `whole`, its first block.
    pub(super) fn plain_step(&self, whole: bool) -> Option<Step> {
        let (Order::Read(io) | Order::Write(io)) = &*self.order else { return None };
        let blocks = io.blocks.filter(|&it| whole || it == 0);
        let plain = Io { lun: io.lun, block: io.block, blocks, ..Io::default() };
        let is_spoiled = !io.set.0.is_empty() || io.data_out.is_some() || io.data.is_some();
        let step = if self.write.is_some() { Step::Write(plain) } else { Step::Read(plain) };
        (!is_spoiled).then_some(step)
    }

    pub(super) fn in_words(&self) -> &'static str {
        match &*self.order {
            Order::Read(_) => "a legal read",
            Order::Write(_) => "a legal write",
            Order::Command(_) => "a legal command",
        }
    }
}

impl IscsiInitiator<'_> {
    pub(super) fn command(&mut self, step: &Command) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        let mut step = step.clone();
        if step.at_last_block {
            let capacity = self.query(connection, &crate::scsi::READ_CAPACITY_10, 8)?;
            let last = capacity.get(..4).ok_or_else(|| Halt::unsure("the LUN tells no size"))?;
            step.cdb.0[2..6].copy_from_slice(last);
        }
        let task = self.issue(connection, &Order::Command(step.clone()))?;
        self.see_through(task, step.background)
    }

    pub(super) fn reserve(&mut self, step: &Reservation) -> Played {
        let own = self.pick_logged_in(&step.on)?;
        let victim = if step.of.is_some() { self.find(&step.of)? } else { own };
        let (own, victim) = (self.nexus_of(own), self.nexus_of(victim));
        let command = self.reservations.command(step, &own, &victim);
        self.command(&command)
    }

    pub(super) fn read_or_write(&mut self, step: &Io, is_write: bool) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        self.usable_area(step.lun)?;
        self.clear_attention(connection)?;
        let held = self.operator.held();
        let task = self.start_io(connection, step, is_write)?;
        if step.stop_after.is_some() || !self.operator.would_hold(is_write) {
            return self.see_through(task, step.background);
        }
        // The step goes as far as the command can: to the disk.
        self.wait(|player| player.operator.held() > held || !player.is_pending(task))?;
        self.see_through(task, self.is_pending(task))
    }

    pub(super) fn load(&mut self, step: &Load) -> Played {
        let connection = self.pick_logged_in(&step.on)?;
        let area = self.usable_area(step.lun)?.blocks;
        let depth = step.depth.map_or(usize::MAX, |depth| depth.max(1).into());
        self.clear_attention(connection)?;

        let mut open = Vec::new();
        let mut refusal = None;
        let mut reap = |player: &mut Self, open: &mut Vec<usize>, most: usize| {
            while open.len() > most {
                match player.await_command(open.remove(0)) {
                    Err(Halt::Refused(reason)) if player.connections[connection].is_open() => {
                        refusal.get_or_insert(reason);
                    }
                    outcome => drop(outcome?),
                }
            }
            Played::Ok(())
        };
        for number in 0..step.count.unwrap_or(64) {
            reap(self, &mut open, depth - 1)?;
            open.push(self.start_io(connection, &step.command(number, area), !step.reads)?);
        }
        if step.background {
            self.situation.background.extend(open);
        } else {
            reap(self, &mut open, 0)?;
        }
        refusal.map_or(Ok(()), |reason| Err(Halt::Refused(reason)))
    }

    /// What the LUN returns for a command that no step has asked for.
    pub(super) fn query(&mut self, connection: usize, cdb: &[u8], read: u32) -> Played<Vec<u8>> {
        let command = Command { cdb: Hex(cdb.to_vec()), read, ..Command::default() };
        let task = self.issue(connection, &Order::Command(command))?;
        let task = self.await_command(task)?;
        Ok(std::mem::take(&mut self.transfer(task).incoming))
    }

    /// Takes a step's task as far as the step goes.
    fn see_through(&mut self, task: usize, in_background: bool) -> Played {
        let task = if in_background { task } else { self.await_command(task)? };
        if self.transfer(task).stop.is_some() {
            self.situation.held.push(task);
        } else if in_background {
            self.situation.background.push(task);
        }
        Ok(())
    }

    /// As `await_task`, but a command that the LUN puts off is sent again. Returns the last try.
    pub(super) fn await_command(&mut self, mut task: usize) -> Played<usize> {
        let (connection, mut retries) = (self.tasks[task].connection, Retries::default());
        loop {
            let ended = self.await_transfer(task);
            let hindrance = self.hindrance(task).filter(|it| it.is_temporary());
            let (Some(hindrance), Err(Halt::Refused(_))) = (hindrance, &ended) else {
                return ended.map(|()| task);
            };
            let Some(pause) = retries.next_pause(self.deadlines.timeout) else {
                return Err(Halt::Stop(hindrance.into()));
            };
            let transfer = self.transfer(task);
            let order = transfer.order.again(transfer.stop);
            self.resume_transfer(task);
            self.pause(pause)?;

            let earlier = std::mem::replace(&mut task, self.issue(connection, &order)?);
            self.transfer(task).earlier = Some(earlier);
        }
    }

    /// Why the LUN did not carry the task out, if that is the LUN's own affair.
    pub(super) fn hindrance(&self, task: usize) -> Option<Hindrance> {
        let it = &self.tasks[task];
        match it.answer.as_ref()?.body() {
            Body::ScsiResponse(answer) if answer.response == 0 => {
                Hindrance::of(answer.status, it.sense())
                    .filter(|it| !it.is_our_doing(&self.operator, &self.reservations))
            }
            _ => None,
        }
    }

    fn transfer(&mut self, task: usize) -> &mut Transfer {
        match &mut self.tasks[task].work {
            Work::Scsi(transfer) => transfer,
            _ => unreachable!("only the tasks of SCSI commands come here"),
        }
    }

    fn usable_area(&self, lun: u8) -> Played<Area> {
        self.areas[usize::from(lun)].clone().map_err(Halt::unsure)
    }

    fn issue(&mut self, connection: usize, order: &Order) -> Played<usize> {
        let step = match order {
            Order::Read(io) => return self.start_io(connection, io, false),
            Order::Write(io) => return self.start_io(connection, io, true),
            Order::Command(step) => step,
        };
        self.require(connection, Connection::is_logged_in)?;
        if step.may_write() {
            self.writes.forget_all();
        }
        let transfer =
            Transfer::new(order.clone(), step.read as usize, step.outgoing(), step.stop_after);
        let ends_writes = writes_preempted_by(step, &self.nexus_of(connection), &self.writes);
        let task = self.start_command(connection, &step.cdb.0, transfer, &manner!(step))?;
        self.tasks[task].ends_writes = ends_writes;
        Ok(task)
    }

    fn start_io(&mut self, connection: usize, step: &Io, is_write: bool) -> Played<usize> {
        self.require(connection, Connection::is_logged_in)?;
        let command = step.command(self.usable_area(step.lun)?, is_write);
        let (cdb, bytes) = command.map_err(Halt::skip)?;
        let bytes = on_lun(step.lun, bytes);

        let is_harmless =
            |(name, _): (&str, _)| matches!(name, "immediate" | "attribute" | "cmd_sn");
        let is_plain = step.set.iter().all(is_harmless)
            && step.data_out.iter().all(|flaw| !flaw.omit && flaw.set.0.is_empty());
        let now = self.record.frame();
        let mut transfer;
        if is_write {
            let (number, data) = self.writes.begin(bytes, self.nexus_of(connection), now + 1);
            transfer = Transfer::new(Order::Write(step.clone()), 0, data, step.stop_after);
            transfer.most_per_pdu = step.pdu_bytes.map_or(usize::MAX, |most| most.get() as usize);
            (transfer.write, transfer.flaw, transfer.mode) =
                (Some(number), step.data_out.clone(), step.data);
            if !is_plain {
                self.writes.make_wild(number);
            }
        } else {
            transfer = Transfer::new(
                Order::Read(step.clone()),
                (bytes.end - bytes.start) as usize,
                Bytes::new(),
                step.stop_after,
            );
            transfer.read = is_plain.then_some((bytes.start, now + 1));
        }
        self.start_command(connection, &cdb, transfer, &manner!(step))
    }

    fn start_command(
        &mut self,
        connection: usize,
        cdb: &[u8],
        mut transfer: Transfer,
        manner: &Manner,
    ) -> Played<usize> {
        let it = &self.connections[connection];
        let immediate_data = transfer.plan(&self.sessions[it.session].agreed, it.segment_limit);
        transfer.is_immediate = manner.set.get("immediate") == Some(&FieldValue::Fixed(1));
        transfer.is_foreseen = manner.set.get("lun").is_some();

        let (read, write) = (transfer.read_length, transfer.outgoing.len());
        let mut command = ScsiCommand {
            is_final: !transfer.has_unsolicited(),
            read: read > 0,
            write: write > 0,
            attribute: SIMPLE,
            lun: self.endpoint.lun_field_of(transfer.lun()),
            itt: self.next_tag(),
            expected_length: if write > 0 { write } else { read } as u32,
            ..Default::default()
        };
        let head = &cdb[..cdb.len().min(16)];
        command.cdb[..head.len()].copy_from_slice(head);
        let segments = match &*transfer.order {
            Order::Command(step) => step.additional_headers(),
            Order::Read(_) | Order::Write(_) => Vec::new(),
        };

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
                let reason = "the task ended before its `stop_after`";
                self.situation.note_gap(Stop::Inconclusive(reason.into()));
                Err(Halt::Refused(reason.into()))
            }
            _ => Ok(()),
        }
    }

    /// Sends TEST UNIT READY until no unit attention is left. Behind an open task it might wait for ever.
    pub(super) fn clear_attention(&mut self, connection: usize) -> Played {
        if !std::mem::take(&mut self.session_of(connection).may_need_attention) {
            return Ok(());
        }
        let is_open = |it: &Task| it.connection == connection && (it.held || !it.is_over());
        if self.tasks.iter().any(is_open) {
            return Ok(());
        }
        // Whatever else the LUN has to say, it says again to the step's own command.
        match self.query(connection, &crate::scsi::TEST_UNIT_READY, 0) {
            Ok(_) | Err(Halt::Refused(_) | Halt::LeftOpen) => {}
            Err(halt) => return Err(halt),
        }
        if let Some((_, Some(task))) = self.latest.replace((connection, None)) {
            self.transfer(task).is_foreseen = true;
        }
        Ok(())
    }
}
