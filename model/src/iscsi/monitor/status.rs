//! The status of a command (RFC 7143 §11.4).

use fabricheck_codec::iscsi::ScsiResponse;
use fabricheck_codec::iscsi::codes::scsi_status::{CHECK_CONDITION, GOOD};

use super::scene::Scene;
use super::session::Task;
use crate::judge::{Demand, Transport};

/// REQUEST SENSE, INQUIRY and REPORT LUNS run in spite of a unit attention.
const IGNORE_ATTENTION: [u8; 3] = [0x03, 0x12, 0xa0];

pub(super) struct Residual {
    pub overflow: bool,
    pub underflow: bool,
    pub count: u32,
}

impl Scene<'_> {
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

    pub fn complete(&mut self, task: &Task, status: u8, residual: Residual) -> bool {
        let Some(command) = task.command().copied() else { return false };
        let sent = task.reading.total;
        let countable = command.read
            && !command.write
            && status == GOOD
            && !task.recovering
            && self.connection.transport == Transport::Tcp;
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
            self.connection.arm(
                self.connection.next_stat_sn.map(|next| next - 1),
                demand.lenient(),
                false,
            );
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
