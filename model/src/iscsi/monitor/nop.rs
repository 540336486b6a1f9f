//! Pings in both directions (RFC 7143 §11.18, §11.19).

use fabricheck_codec::iscsi::{NO_TAG, NopIn, NopOut};

use super::connection::Payment;
use super::scene::Scene;
use super::session::Task;
use crate::judge::{Demand, Party, Transport};

impl Scene<'_> {
    /// Returns whether it is a ping, and so starts a task.
    pub fn nop_out(&mut self, nop: NopOut) -> bool {
        if nop.ttt != NO_TAG {
            match self
                .pay(|payment| matches!(payment, Payment::PingReply { ttt, .. } if ttt == nop.ttt))
                .map(|debt| debt.payment)
            {
                Some(Payment::PingReply { lun, .. }) if lun != nop.lun => {
                    self.breach("7143-11.18-a", format_args!("the ping's LUN {lun:#x}"), self.pdu)
                }
                None if self.session.whole && !self.connection.pinged_again => {
                    self.format_error(
                        "7143-11.18-a",
                        "transfer tag 0xffffffff, as it answers no ping",
                    );
                }
                _ => {}
            }
        }
        if nop.itt != NO_TAG {
            return true;
        }

        self.pay(|payment| payment == Payment::LunAcknowledgement { lun: nop.lun });
        if !nop.immediate {
            self.format_error("7143-11.18.1-a", "the I bit in a NOP-Out that wants no answer");
            self.session.whole = false;
        }
        let window = self.session.numbers.window.filter(|_| nop.ttt == NO_TAG);
        self.connection.after_silent_nop =
            window.map(|window| (self.monitor.now.frame, window.expected, window.max));
        false
    }

    pub fn ping_reply(&mut self, task: &Task, nop: NopIn) -> bool {
        if nop.ttt != NO_TAG {
            self.format_error("7143-11.19-a", "transfer tag 0xffffffff in the answer to a ping");
        }
        let limit = self.connection.max_data[Party::Initiator];
        if let Some(sent) = task.ping.as_ref().filter(|_| self.is_captured_whole()) {
            let echo = &self.pdu.data;
            // Without a known limit any start of the data will do. So it does over iSER, which has limits of its own.
            let least = if limit.is_known() && self.connection.transport == Transport::Tcp {
                limit.bytes as usize
            } else {
                0
            };
            if !sent.starts_with(echo) || echo.len() < sent.len().min(least) {
                let got = if sent.starts_with(echo) || echo.starts_with(sent) {
                    format!("{} bytes", echo.len())
                } else {
                    "other data".into()
                };
                self.breach(
                    "7143-11.19-a",
                    format_args!(
                        "the ping's {} bytes of data",
                        sent.len().min(limit.bytes as usize)
                    ),
                    got,
                );
            }
        }
        true
    }

    pub fn unasked_nop_in(&mut self, nop: NopIn) {
        self.unasked();
        if self.pdu.data_length() > 0 {
            self.breach("7143-11.19-c", "no data in a NOP-In that answers no ping", self.pdu);
        }
        if nop.ttt != NO_TAG {
            self.lun_form("7143-11.19.3-a", nop.lun);
            let payment = Payment::PingReply { ttt: nop.ttt, lun: nop.lun };
            self.connection.pinged_again |=
                self.connection.debts.iter().any(|debt| debt.payment == payment)
                    || self.connection.has_many_debts();
            self.charge(
                payment,
                Demand::of("7143-11.18-a", "a NOP-Out in answer to the target's ping"),
                None,
            );
        } else if let Some((frame, expected, max)) = self.connection.after_silent_nop.take()
            && self.connection.delivered[Party::Target] >= frame
            && (expected, max) == (nop.exp_cmd_sn, nop.max_cmd_sn)
        {
            self.breach("7143-11.19-b", "no answer to a NOP-Out that wants none", self.pdu);
        }
    }
}
