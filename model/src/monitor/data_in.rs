//! Read data and the status of a command (RFC 7143 §11.4, §11.7).

use fabricheck_codec::iscsi::codes::scsi_status::{CHECK_CONDITION, CONDITION_MET, GOOD};
use fabricheck_codec::iscsi::{DataIn, ScsiResponse};

use super::link::Payment;
use super::scene::{Demand, Scene};
use super::session::Task;
use crate::Transport;

/// The two INTERMEDIATE codes of linked commands also count as no exception.
const SUCCESSES: [u8; 4] = [GOOD, CONDITION_MET, 0x10, 0x14];
/// REQUEST SENSE, INQUIRY and REPORT LUNS run in spite of a unit attention.
const IGNORE_ATTENTION: [u8; 3] = [0x03, 0x12, 0xa0];

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// The next DataSN or R2TSN: the two share one count.
    pub next_number: u32,
    total: u32,
    in_sequence: u32,
    sequence_open: bool,
    next_offset: u32,
    /// The total when acknowledgement was last asked for.
    acknowledged_at: Option<u32>,
    /// The initiator cannot have all of the data.
    pub damaged: bool,
}

struct Residual {
    overflow: bool,
    underflow: bool,
    count: u32,
}

impl Scene<'_> {
    pub fn number_data(&mut self, task: &mut Task, number: u32) {
        let next = std::mem::replace(&mut task.reading.next_number, number.wrapping_add(1));
        if number != next && !task.recovering {
            self.breach(
                "7143-4.2.2.4-a",
                format_args!("number {next} within this command"),
                self.pdu,
            );
            task.reading.damaged |= number > next;
        }
    }

    /// Returns whether it ends the command well.
    pub fn data_in(&mut self, task: &mut Task, data: DataIn) -> bool {
        let Some(command) = task.command().copied().filter(|command| command.read) else {
            self.format_error("7143-7.7-a", "no Data-In for a command that reads nothing");
            return false;
        };
        let (terms, length) = (self.session.terms, self.pdu.data_length() as u32);
        self.number_data(task, data.data_sn);

        let reading = &mut task.reading;
        let must_follow =
            terms.pdus_in_order && (reading.sequence_open || terms.sequences_in_order);
        let (offset, end) = (reading.next_offset, data.offset.saturating_add(length));
        reading.next_offset = end;
        reading.total = reading.total.saturating_add(length);
        let in_sequence = reading.in_sequence.saturating_add(length);
        (reading.in_sequence, reading.sequence_open) =
            if data.is_final { (0, false) } else { (in_sequence, true) };

        if !task.recovering && !self.broken_by[self.by] {
            if must_follow && data.offset != offset {
                self.breach("7143-11.7.6-a", format_args!("offset {offset}"), self.pdu);
            } else if end > command.expected_length && !command.write {
                self.breach(
                    "7143-11.4.5.2-a",
                    format_args!("no data past the expected {} bytes", command.expected_length),
                    self.pdu,
                );
            } else if in_sequence > terms.max_burst.bytes {
                let expected = format_args!(
                    "at most {} bytes in a sequence (MaxBurstLength)",
                    terms.max_burst.bytes
                );
                self.breach(terms.max_burst.rule_or("7143-11.7.1-a"), expected, in_sequence);
            }
        }
        if data.acknowledge {
            self.acknowledgement_request(task, data, end >= command.expected_length);
        }
        if !data.has_status {
            return false;
        }

        if !data.is_final || command.write || !SUCCESSES.contains(&data.status) {
            self.breach(
                "7143-11.7.3-a",
                "a status only in the final Data-In of a plain read that succeeded",
                self.pdu,
            );
        }
        let residual =
            Residual { overflow: data.overflow, underflow: data.underflow, count: data.residual };
        self.complete(task, data.status, residual)
    }

    fn acknowledgement_request(&mut self, task: &mut Task, data: DataIn, is_last: bool) {
        let (terms, total) = (self.session.terms, task.reading.total);
        let too_soon = task
            .reading
            .acknowledged_at
            .replace(total)
            .is_some_and(|before| total - before < terms.max_burst.bytes);
        if terms.recovery == Some(0) {
            self.breach("7143-11.7.2-a", "no A bit at ErrorRecoveryLevel 0", self.pdu);
        } else if too_soon
            && terms.max_burst.is_known()
            && !is_last
            && !data.is_final
            && !task.recovering
        {
            self.breach("7143-11.7.2-a", "the A bit once in MaxBurstLength at most", self.pdu);
        } else if terms.recovery.is_some()
            && !too_soon
            && total >= terms.max_burst.bytes
            && !task.reading.damaged
        {
            let demand =
                Demand::of("7143-11.7.2-b", "a DataACK, or the acknowledgement of the status");
            self.charge(Payment::DataAcknowledgement { itt: data.itt }, demand, None);
        }
    }

    /// Returns whether the command succeeded.
    pub fn scsi_response(&mut self, task: &mut Task, response: ScsiResponse) -> bool {
        // A target failure leaves status and flags undefined.
        if response.response != 0 {
            return false;
        }
        if response.status_qualifier != 0 && self.session.terms.lacks_rfc7144() {
            self.breach("7144-4.1-a", "no status qualifier below iSCSIProtocolLevel 2", self.pdu);
        }
        if response.status == CHECK_CONDITION {
            self.sense_data();
        }
        if task.reading.sequence_open && response.status == GOOD && !task.recovering {
            self.breach("7143-11.7.1-a", "the F bit on the last Data-In", "a status without one");
        }

        let must_wait =
            response.status == CHECK_CONDITION || response.status == GOOD && !response.underflow;
        if must_wait && task.writing.lacks_bytes() && !task.recovering && !self.is_managing() {
            self.breach(
                "7143-11.4.2-a",
                "no response before the last Data-Out of each open burst",
                self.pdu,
            );
        }
        if task.writing.damaged && response.status == GOOD {
            self.defy(Demand::of(
                "7143-7.8-c",
                "a recovery R2T or CHECK CONDITION, as write data was damaged or missing",
            ));
        }
        if response.bidi_overflow && response.bidi_underflow {
            self.format_error("7143-11.4.5.2-a", "not both overflow and underflow");
        }
        let residual = Residual {
            overflow: response.overflow,
            underflow: response.underflow,
            count: response.residual,
        };
        self.complete(task, response.status, residual)
    }

    fn sense_data(&mut self) {
        let stated =
            self.pdu.data.first_chunk().map(|&length| usize::from(u16::from_be_bytes(length)));
        if self.pdu.data_length() <= 2
            || stated.is_some_and(|stated| stated == 0 || stated + 2 > self.pdu.data_length())
        {
            self.format_error(
                "7143-11.4.7-a",
                "sense data, after its length, with CHECK CONDITION",
            );
        }
    }

    fn complete(&mut self, task: &Task, status: u8, residual: Residual) -> bool {
        let Some(command) = task.command().copied() else { return false };
        let sent = task.reading.total;
        let countable = command.read
            && !command.write
            && status == GOOD
            && !task.recovering
            && self.link.transport == Transport::Tcp;
        let short_by = command.expected_length.saturating_sub(sent);

        if residual.overflow && residual.underflow {
            self.format_error("7143-11.4.5.2-a", "not both overflow and underflow");
        } else if countable
            && !self.broken_by[self.by]
            && short_by != if residual.underflow { residual.count } else { 0 }
        {
            let expected = format_args!(
                "an underflow of {short_by}, as {sent} of {} bytes were sent",
                command.expected_length
            );
            self.breach("7143-11.4.5.2-a", expected, self.pdu);
        }
        if task.reading.damaged && status == GOOD {
            // It may fail the command by itself, which the wire does not show.
            let demand = Demand::of(
                "7143-7.8-d",
                "a SNACK, an abort or a logout, as read data was damaged or missing",
            );
            self.link.arm(self.link.next_stat_sn.map(|next| next - 1), demand.lenient(), false);
        }

        if let Some(index) = self.session.attention.iter().position(|&(lun, _)| lun == command.lun)
            && !IGNORE_ATTENTION.contains(&command.cdb[0])
        {
            let (_, since) = self.session.attention.swap_remove(index);
            let alone = !self.session.active_tasks().any(|other| other.command().is_some());
            if status == GOOD && task.since.frame > since && alone {
                self.breach(
                    "7143-11.14.5-a",
                    "a unit attention, as tasks on this LUN ended with their connection",
                    self.pdu,
                );
            }
        }
        status == GOOD
    }
}
