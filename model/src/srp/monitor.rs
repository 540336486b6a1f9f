//! Judges both ends of SRP channels.

use std::collections::BTreeMap;
use std::mem::take;

use fabricheck_codec::srp::TaskManagement;

use super::channel::{Effect, WatchedChannel};
use super::spec::Phase;
use super::{Channel, Situation, Step, Transition};
use crate::judge::rdma::Message;
use crate::judge::verdicts::{Moment, Verdicts};
use crate::judge::{ConnectionId, Duties, Event, EventKind, Finding, Note, Obligation};

/// Runs the specification and the field rules over the events of any number of channels.
#[derive(Debug, Default)]
pub struct Monitor {
    channels: BTreeMap<ConnectionId, WatchedChannel>,
    pub(crate) duties: Duties<Situation>,
    verdicts: Verdicts,
    transitions: Option<Vec<(u64, Transition)>>,
}

impl Monitor {
    pub fn observe(&mut self, event: &Event<Message>) {
        let (now, out) = (Moment::of(event), &mut self.verdicts);
        if let EventKind::Opened { portal, .. } = &event.kind {
            self.channels.insert(event.connection, WatchedChannel::new(portal.clone(), now));
        }
        let Some(channel) = self.channels.get_mut(&event.connection) else { return };

        let mut effect = None;
        match &event.kind {
            EventKind::Sent { by, message } => effect = channel.message(now, *by, message, out),
            EventKind::Delivered { to, through } => {
                let delivered = &mut channel.delivered[*to as usize];
                *delivered = (*through).max(*delivered);
            }
            EventKind::Closed { by, reset } => {
                if channel.state.is_live() {
                    let text = match channel.state.requests() {
                        open @ 1.. if !channel.blind => format!("with {open} requests open"),
                        _ => "the channel".to_owned(),
                    };
                    out.note(now, &channel.session, format!("the {by} disconnects {text}"));
                }
                channel.step(now, Step::Disconnect(*by), out);
                if *reset {
                    channel.step(now, Step::Disconnect(by.peer()), out);
                }
            }
            EventKind::Gap { .. } | EventKind::Garbled { .. } => channel.lose_track(),
            EventKind::Opened { .. } => {}
        }

        collect(&mut self.transitions, event.connection, channel);
        if channel.state.is_over() {
            self.channels.remove(&event.connection);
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
        self.channels.values().for_each(|channel| channel.awaited(&self.duties, &mut owed));
        owed.sort_by_key(|obligation| obligation.frame);
        owed
    }

    /// The specification's state of a channel that is not over, if all its traffic was seen.
    pub fn channel(&self, connection: ConnectionId) -> Option<Channel> {
        self.channels.get(&connection).filter(|channel| !channel.blind).map(|channel| channel.state)
    }

    /// The initiator's request limit once all that was sent arrives, if the channel was seen whole.
    pub fn credits(&self, connection: ConnectionId) -> Option<i32> {
        self.channel(connection).filter(|it| it.phase == Phase::Accepted).map(|it| it.credits())
    }

    /// Starts keeping the transitions that channels are seen to take.
    pub fn record_transitions(&mut self) {
        self.transitions.get_or_insert_default();
    }

    /// Those since the last call, each after the number of its connection.
    pub fn take_transitions(&mut self) -> Vec<(u64, Transition)> {
        self.transitions.as_mut().map(take).unwrap_or_default()
    }

    fn spread(&mut self, now: Moment, effect: Effect) {
        let origin = &self.channels[&now.connection];
        let (session, portal) = (origin.session.clone(), origin.portal.clone());
        for (&id, channel) in &mut self.channels {
            match &effect {
                Effect::ReplacesOthers => {
                    if id != now.connection && channel.session == session && channel.state.is_live()
                    {
                        let text = "the new channel replaces one that was still open".to_owned();
                        self.verdicts.note(now, &session, text);
                        channel.step(
                            Moment { connection: id, ..now },
                            Step::Replace,
                            &mut self.verdicts,
                        );
                    }
                }
                Effect::Aborts(function, state) => {
                    let reaches = match function.function {
                        TaskManagement::ABORT_TASK => id == now.connection,
                        TaskManagement::ABORT_TASK_SET => channel.session == session,
                        _ => channel.session == session || channel.portal == portal,
                    };
                    if reaches {
                        channel.abort(function, *state);
                    }
                }
            }
            collect(&mut self.transitions, id, channel);
        }
    }
}

fn collect(
    transitions: &mut Option<Vec<(u64, Transition)>>,
    id: ConnectionId,
    channel: &mut WatchedChannel,
) {
    let taken = channel.taken.drain(..).map(|transition| (id.0.into(), transition));
    if let Some(transitions) = transitions {
        transitions.extend(taken);
    }
}
