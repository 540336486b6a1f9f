//! Pings in both directions, and Async Messages (RFC 7143 §11.9, §11.18, §11.19).

use std::time::Duration;

use fabricheck_codec::iscsi::codes::async_event;
use fabricheck_codec::iscsi::{AsyncMessage, NO_TAG, NopIn, NopOut};

use super::lifecycle::Effect;
use super::link::Payment;
use super::retention::Retention;
use super::scene::{Demand, Scene};
use super::session::Task;
use crate::spec::{ConnectionEvent, Seen, TaskEvent, TaskState};
use crate::{Party, Transport};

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
                None if self.session.whole && !self.link.pinged_again => {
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
        self.link.after_silent_nop = window.map(|window| (window.expected, window.max));
        false
    }

    pub fn ping_reply(&mut self, task: &Task, nop: NopIn) -> bool {
        if nop.ttt != NO_TAG {
            self.format_error("7143-11.19-a", "transfer tag 0xffffffff in the answer to a ping");
        }
        let limit = self.link.max_data[Party::Initiator];
        if let Some(sent) = task.ping.as_ref().filter(|_| self.is_captured_whole()) {
            let echo = &self.pdu.data;
            // Without a known limit any start of the data will do. So it does over iSER, which has limits of its own.
            let least = if limit.is_known() && self.link.transport == Transport::Tcp {
                limit.bytes as usize
            } else {
                0
            };
            if !sent.starts_with(echo) || echo.len() < sent.len().min(least) {
                let got = if sent.starts_with(echo) {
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
            let payment = Payment::PingReply { ttt: nop.ttt, lun: nop.lun };
            self.link.pinged_again |= self.link.debts.iter().any(|debt| debt.payment == payment)
                || self.link.has_many_debts();
            self.charge(
                payment,
                Demand::of("7143-11.18-a", "a NOP-Out in answer to the target's ping"),
                None,
            );
        } else if self.link.after_silent_nop.take() == Some((nop.exp_cmd_sn, nop.max_cmd_sn)) {
            self.breach("7143-11.19-b", "no answer to a NOP-Out that wants none", self.pdu);
        }
    }

    pub fn async_message(&mut self, message: AsyncMessage) {
        self.unasked();
        self.link.troubled = true;
        let (number, id) = (Some(message.stat_sn), self.link.id);
        let allowed = Some(Duration::from_secs(message.parameter3.into()));

        match message.event {
            async_event::REQUEST_LOGOUT => {
                self.step_initiator(ConnectionEvent::LogoutAsked);
                if !self.link.logging_out {
                    self.charge(
                        Payment::Logout,
                        Demand::of(
                            "7143-11.9.1-a",
                            "a logout within the time that the target gave",
                        ),
                        allowed,
                    );
                }
                self.link.arm(
                    number,
                    Demand::of("7143-11.9.1-b", "no new command once asked to log out"),
                    true,
                );
                self.effects.extend([
                    Effect::Notes("the target asks for a logout".into()),
                    Effect::Sees(Seen::AsksLogout(id)),
                ]);
            }
            async_event::DROP_CONNECTION | async_event::DROP_SESSION => self.drop_notice(message),
            async_event::NEGOTIATE if self.link.text.is_none() && !self.link.logging_out => {
                let demand = Demand::of(
                    "7143-11.9.1-e",
                    "a Text Request or a logout within the time that the target gave",
                );
                self.charge(Payment::TextOrLogout, demand, allowed);
            }
            async_event::TASKS_TERMINATED if !self.session.terms.fast_abort => {
                self.breach(
                    "7143-11.9.1-f",
                    "event 5 only under TaskReporting=FastAbort",
                    self.pdu,
                );
                self.session.lose_track();
            }
            async_event::TASKS_TERMINATED => {
                let demand =
                    Demand::of("7143-11.9.1-f", "a NOP-Out with the LUN whose tasks were ended");
                self.charge(Payment::LunAcknowledgement { lun: message.lun }, demand, None);
                self.monitor.aborted_through =
                    self.monitor.aborted_through.max(self.monitor.now.frame);
            }
            _ => {}
        }
    }

    fn drop_notice(&mut self, message: AsyncMessage) {
        let whole_session = message.event == async_event::DROP_SESSION;
        let links = self.session.links.clone();
        let dropped: Vec<_> = links
            .iter()
            .copied()
            .filter(|&id| {
                whole_session
                    || self.link(id).is_some_and(|link| link.cid == Some(message.parameter1))
            })
            .collect();

        if dropped.contains(&self.link.id) {
            let demand = Demand::of(
                "7143-11.9.1-d",
                "no new command on a connection that the target has dropped",
            );
            self.link.arm(Some(message.stat_sn), demand, true);
            self.link.contested = true;
        }
        for task in self
            .session
            .tasks
            .values_mut()
            .filter(|task| task.state == TaskState::Active && dropped.contains(&task.link))
        {
            self.monitor.step_task(task, TaskEvent::TerminatedElsewhere);
        }
        let last = dropped.len() == links.len();
        self.session.retention = Some(Retention::new(
            self.monitor.now.at,
            message.parameter2,
            message.parameter3,
            self.by,
            last,
        ));
        self.effects.push(Effect::Notes(format!(
            "the target drops the {}",
            if whole_session { "session" } else { "connection" }
        )));
        self.effects.extend(dropped.into_iter().map(|id| Effect::Sees(Seen::Drops(id))));
    }

    fn unasked(&mut self) {
        if self.session.terms.discovery {
            self.breach(
                "7143-7.4.3-a",
                "only Text and Logout Responses in a discovery session",
                self.pdu,
            );
        }
    }
}
