//! Judges the iSER layer at both ends of any number of connections.

use std::collections::BTreeMap;
use std::mem::take;

use fabricheck_codec::iscsi::Pdu;

use super::Message;
use super::connection::WatchedConnection;
use super::spec::{Situation, Step};
use crate::judge::verdicts::{Moment, Verdicts};
use crate::judge::{ConnectionId, Duties, Event, EventKind, Finding, Obligation, Party};

/// Applies the rules of RFC 7145. Those of RFC 7143 are the [iSCSI monitor](crate::iscsi::Monitor)'s.
#[derive(Debug, Default)]
pub struct Monitor {
    connections: BTreeMap<ConnectionId, WatchedConnection>,
    pub(crate) duties: Duties<Situation>,
    verdicts: Verdicts,
}

impl Monitor {
    /// Returns the event to pass on to the iSCSI monitor, if there is one.
    pub fn observe(&mut self, event: &Event<Message>) -> Option<Event<Pdu>> {
        let (now, out) = (Moment::of(event), &mut self.verdicts);
        if matches!(event.kind, EventKind::Opened { .. }) {
            self.connections.insert(event.connection, WatchedConnection::default());
        }
        let connection = self.connections.get_mut(&event.connection)?;

        let kind = match &event.kind {
            &EventKind::Sent { by, ref message } => match (by, message) {
                (_, Message::Send { data, length, invalidated_key }) => connection.send(
                    now,
                    by,
                    (data, *length),
                    *invalidated_key,
                    &self.duties,
                    out,
                )?,
                (Party::Target, Message::Write(transfer) | Message::Read(transfer)) => {
                    connection.transfer(now, transfer, matches!(message, Message::Write(_)), out);
                    return None;
                }
                (Party::Initiator, Message::Connect { .. }) => {
                    connection.step(now, Step::Connect, out);
                    return None;
                }
                (Party::Target, Message::Accept { .. } | Message::Reject { .. }) => {
                    let is_accepted = matches!(message, Message::Accept { .. });
                    connection.step(
                        now,
                        if is_accepted { Step::Accept } else { Step::Reject },
                        out,
                    );
                    return None;
                }
                _ => return None,
            },
            &EventKind::Delivered { to, through } => {
                connection.delivered[to as usize] = connection.delivered[to as usize].max(through);
                EventKind::Delivered { to, through }
            }
            &EventKind::Closed { by, reset } => {
                connection.close(now, by, &self.duties, out);
                if reset || connection.state.is_over() {
                    self.connections.remove(&event.connection);
                }
                EventKind::Closed { by, reset }
            }
            &EventKind::Gap { by } => {
                connection.lose_track();
                EventKind::Gap { by }
            }
            EventKind::Garbled { by, reason } => {
                connection.lose_track();
                EventKind::Garbled { by: *by, reason: reason.clone() }
            }
            EventKind::Opened { transport, portal } => {
                EventKind::Opened { transport: *transport, portal: portal.clone() }
            }
        };
        Some(Event { connection: event.connection, frame: event.frame, at: event.at, kind })
    }

    /// The findings since the last call, against both ends. A tester drops those against itself.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        take(&mut self.verdicts.findings)
    }

    /// Where plain traffic departs from the RFC as Linux's does, and all who talk to Linux must.
    ///
    /// These are kept apart from the findings, so that they do not mark every conversation. A monitor
    /// reports each once, as a warning.
    pub fn take_departures(&mut self) -> Vec<Finding> {
        take(&mut self.verdicts.departures)
    }

    /// Why something could not be judged, once for each time since the last call.
    pub fn take_unjudged(&mut self) -> Vec<&'static str> {
        take(&mut self.verdicts.unjudged)
    }

    /// Who owes what now, oldest first.
    pub fn owed(&self) -> Vec<Obligation> {
        self.awaited().into_iter().filter(Obligation::is_owed).collect()
    }

    /// The moves that are owed, and those that are waited for but cannot be demanded yet.
    pub fn awaited(&self) -> Vec<Obligation> {
        let mut owed = Vec::new();
        self.connections
            .values()
            .for_each(|connection| connection.awaited(&self.duties, &mut owed));
        owed.sort_by_key(|obligation| obligation.frame);
        owed
    }
}
