//! Async Messages (RFC 7143 §11.9).

use std::time::Duration;

use fabricheck_codec::iscsi::AsyncMessage;
use fabricheck_codec::iscsi::codes::async_event;

use super::blame::Demand;
use super::lifecycle::Effect;
use super::link::Payment;
use super::retention::Retention;
use super::scene::Scene;
use crate::iscsi::spec::{ConnectionEvent, Seen, TaskEvent, TaskState};

impl Scene<'_> {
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

    /// The target sends a PDU that answers nothing.
    pub fn unasked(&mut self) {
        if self.session.terms.discovery {
            self.breach(
                "7143-7.4.3-a",
                "only Text and Logout Responses in a discovery session",
                self.pdu,
            );
        }
    }
}
