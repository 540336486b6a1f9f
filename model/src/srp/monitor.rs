//! Judges both ends of SRP channels.

use std::collections::BTreeMap;
use std::mem::take;

use fabricheck_codec::srp::TaskManagement;

use super::Step;
use super::link::{Effect, Link};
use crate::judge::rdma::Message;
use crate::judge::verdicts::{Moment, Verdicts};
use crate::judge::{ConnectionId, Event, EventKind, Finding, Note, Obligation};

/// Runs the specification and the field rules over the events of any number of channels.
#[derive(Debug, Default)]
pub struct Monitor {
    links: BTreeMap<ConnectionId, Link>,
    verdicts: Verdicts,
}

impl Monitor {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn observe(&mut self, event: &Event<Message>) {
        let (now, out) = (Moment::of(event), &mut self.verdicts);
        if let EventKind::Opened { portal, .. } = &event.kind {
            self.links.insert(event.connection, Link::new(portal.clone(), now));
        }
        let Some(link) = self.links.get_mut(&event.connection) else { return };

        let mut effect = None;
        match &event.kind {
            EventKind::Sent { by, message } => effect = link.message(now, *by, message, out),
            EventKind::Delivered { to, through } => {
                let delivered = &mut link.delivered[*to as usize];
                *delivered = (*through).max(*delivered);
            }
            EventKind::Closed { by, reset } => {
                if link.channel.is_live() {
                    let text = match link.channel.requests() {
                        open @ 1.. if !link.blind => format!("with {open} requests open"),
                        _ => "the channel".to_owned(),
                    };
                    out.note(now, &link.session, format!("the {by} disconnects {text}"));
                }
                link.step(now, Step::Disconnect(*by), out);
                if *reset {
                    link.step(now, Step::Disconnect(by.peer()), out);
                }
            }
            EventKind::Gap { .. } | EventKind::Garbled { .. } => link.lose_track(),
            EventKind::Opened { .. } => {}
        }

        if link.channel.is_over() {
            self.links.remove(&event.connection);
        } else if let Some(effect) = effect {
            self.spread(now, effect);
        }
    }

    /// The findings since the last call, against both ends. A tester drops those against itself.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        take(&mut self.verdicts.findings)
    }

    /// The milestones since the last call.
    pub fn take_notes(&mut self) -> Vec<Note> {
        take(&mut self.verdicts.notes)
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
        self.links.values().for_each(|link| link.awaited(&mut owed));
        owed.sort_by_key(|obligation| obligation.frame);
        owed
    }

    /// The initiator's request limit once all that was sent arrives, if the channel was seen whole.
    pub fn credits(&self, connection: ConnectionId) -> Option<i32> {
        let link = self.links.get(&connection)?;
        (!link.blind && link.channel.phase() == super::Phase::Accepted)
            .then(|| link.channel.credits())
    }

    fn spread(&mut self, now: Moment, effect: Effect) {
        let origin = &self.links[&now.connection];
        let (session, portal) = (origin.session.clone(), origin.portal.clone());
        for (&id, link) in &mut self.links {
            match &effect {
                Effect::ReplacesOthers => {
                    if id != now.connection && link.session == session && link.channel.is_live() {
                        let text = "the new channel replaces one that was still open".to_owned();
                        self.verdicts.note(now, &session, text);
                        link.step(
                            Moment { connection: id, ..now },
                            Step::Replace,
                            &mut self.verdicts,
                        );
                    }
                }
                Effect::Aborts(function, state) => {
                    let reaches = match function.function {
                        TaskManagement::ABORT_TASK => id == now.connection,
                        TaskManagement::ABORT_TASK_SET => link.session == session,
                        _ => link.session == session || link.portal == portal,
                    };
                    if reaches {
                        link.abort(function, *state);
                    }
                }
            }
        }
    }
}
