//! Which connections and sessions share an identity, and for how long that is remembered.

use rustc_hash::FxHashMap;

use super::Monitor;
use crate::iscsi::spec::Tracker;
use crate::judge::{ConnectionId, Note};

/// How many nexuses without a connection are remembered, and how many past sessions in each.
const MAX_DORMANT: usize = 1024;
const MAX_PAST_SESSIONS: usize = 8;
const MAX_NOTES: usize = 4096;

pub(super) type NexusId = u64;

/// The portal stands in for the portal group, which is not known when a login starts.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Identity {
    pub initiator: String,
    pub isid: u64,
    pub target: Option<String>,
    pub portal: String,
}

#[derive(Debug, Default)]
pub(super) struct Nexuses {
    ids: FxHashMap<Identity, NexusId>,
    pub records: FxHashMap<NexusId, WatchedNexus>,
    next_id: NexusId,
}

#[derive(Debug)]
pub(super) struct WatchedNexus {
    pub identity: Identity,
    pub tracker: Tracker,
    /// The tracker has followed every session that this nexus can have.
    pub complete: bool,
    pub epoch: u64,
    pub connections: Vec<ConnectionId>,
    /// Oldest first.
    pub sessions: Vec<Past>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Past {
    pub tsih: u16,
    pub id: ConnectionId,
    pub tracked: bool,
    pub logged_out: bool,
}

impl Nexuses {
    pub fn epoch(&self, id: Option<NexusId>) -> u64 {
        id.and_then(|id| self.records.get(&id)).map_or(0, |record| record.epoch)
    }

    /// No login or logout is under way that could end other connections.
    pub fn is_quiet(&self, id: NexusId) -> bool {
        let mut states =
            self.records.get(&id).into_iter().flat_map(|record| record.tracker.states());
        states.all(|nexus| {
            nexus.connections().iter().all(|c| c.request.is_none() && c.reply.is_none())
        })
    }

    /// Whether the identity has had a session before this one.
    pub fn has_past(&self, id: Option<NexusId>) -> bool {
        id.and_then(|id| self.records.get(&id)).is_some_and(|record| !record.sessions.is_empty())
    }

    pub fn target_name(&self, id: Option<NexusId>) -> Option<&str> {
        self.records.get(&id?)?.identity.target.as_deref()
    }

    /// The latest session that was given this TSIH.
    pub fn session(&self, id: Option<NexusId>, tsih: u16) -> Option<ConnectionId> {
        self.records.get(&id?)?.past(tsih).map(|past| past.id)
    }

    /// A session may span portals, so a TSIH that is unknown on this one is looked for on the others.
    pub fn find(&self, identity: &Identity, tsih: u16) -> Option<NexusId> {
        let own = self.ids.get(identity).copied();
        if tsih == 0 || self.session(own, tsih).is_some() {
            return own;
        }
        let spans = |record: &WatchedNexus| {
            let same = Identity { portal: identity.portal.clone(), ..record.identity.clone() }
                == *identity;
            same && record.past(tsih).is_some()
        };
        self.records
            .iter()
            .find(|(_, record)| record.identity.isid == identity.isid && spans(record))
            .map(|(&id, _)| id)
            .or(own)
    }
}

impl WatchedNexus {
    pub fn past(&self, tsih: u16) -> Option<&Past> {
        self.sessions.iter().rfind(|past| past.tsih == tsih)
    }

    pub fn tracks(&self, connection: ConnectionId) -> bool {
        self.tracker.states().any(|nexus| nexus.connection(connection).is_some())
    }

    pub fn may_hold(&self, session: ConnectionId) -> bool {
        self.tracker.states().any(|nexus| nexus.session(session).is_some())
    }
}

impl Monitor {
    /// The nexus that the connection's login named.
    pub(super) fn record_of(&self, id: ConnectionId) -> Option<&WatchedNexus> {
        self.nexuses.records.get(&self.connections[&id].nexus?)
    }

    pub(super) fn add_nexus(&mut self, identity: Identity) -> NexusId {
        if self.nexuses.records.len() >= self.connections.len() + 2 * MAX_DORMANT {
            self.evict_dormant();
        }
        let id = self.nexuses.next_id;
        self.nexuses.next_id += 1;
        self.nexuses.ids.insert(identity.clone(), id);
        let (tracker, connections, sessions) = Default::default();
        self.nexuses.records.insert(
            id,
            WatchedNexus { identity, tracker, complete: true, epoch: 0, connections, sessions },
        );
        id
    }

    fn evict_dormant(&mut self) {
        let mut dormant: Vec<NexusId> = self
            .nexuses
            .records
            .iter()
            .filter(|(_, record)| record.connections.is_empty())
            .map(|(&id, _)| id)
            .collect();
        dormant.sort_unstable();
        for record in
            dormant.iter().take(MAX_DORMANT).filter_map(|id| self.nexuses.records.remove(id))
        {
            self.nexuses.ids.remove(&record.identity);
            record.sessions.iter().for_each(|past| drop(self.sessions.remove(&past.id)));
        }
        self.complete = false;
    }

    pub(super) fn leave_nexus(&mut self, nexus: NexusId, id: ConnectionId, session: ConnectionId) {
        let Some(record) = self.nexuses.records.get_mut(&nexus) else { return };
        record.connections.retain(|&other| other != id);
        if !record.sessions.iter().any(|past| past.id == session)
            && self.sessions.get(&session).is_some_and(|s| s.connections.is_empty())
        {
            self.sessions.remove(&session);
        }
        self.prune(nexus);
    }

    /// Frees the sessions that have no connection and cannot get one.
    pub(super) fn prune(&mut self, nexus: NexusId) {
        let Some(record) = self.nexuses.records.get_mut(&nexus) else { return };
        let excess = record.sessions.len().saturating_sub(MAX_PAST_SESSIONS);
        for (index, past) in record.sessions.iter().enumerate() {
            let over = index < excess || past.tracked && !record.may_hold(past.id);
            if over
                && self.sessions.get(&past.id).is_some_and(|session| session.connections.is_empty())
            {
                self.sessions.remove(&past.id);
            }
        }
        record.sessions.drain(..excess);
    }

    pub(super) fn note(&mut self, id: ConnectionId, text: String) {
        let Some(connection) = self.connections.get(&id) else { return };
        let session = match connection.nexus.and_then(|nexus| self.nexuses.records.get(&nexus)) {
            Some(WatchedNexus {
                identity: Identity { initiator, isid, target, portal }, ..
            }) => {
                format!(
                    "{initiator} ISID {isid:012x} -> {} at {portal}",
                    target.as_deref().unwrap_or("discovery")
                )
            }
            None => format!("connection {} to {}", id.0, connection.portal),
        };
        if self.notes.len() >= 2 * MAX_NOTES {
            self.notes.drain(..MAX_NOTES);
        }
        self.notes.push(Note {
            session,
            connection: id,
            frame: self.now.frame,
            at: self.now.at,
            text,
        });
    }
}
