//! Everything that happens to a connection other than a PDU: opening, delivery, gaps and closing.

use fabricheck_codec::iscsi::Body;

use super::connection::{Phase, WatchedConnection};
use super::session::Session;
use super::terms::Limit;
use super::{Ends, Monitor};
use crate::iscsi::spec::{ConnectionEvent, ConnectionState, Seen, TaskEvent};
use crate::judge::{ConnectionId, Demand, Party, Transport};

impl Monitor {
    pub(super) fn open(&mut self, id: ConnectionId, transport: Transport, portal: &str) {
        if self.connections.len() >= Self::MAX_CONNECTIONS {
            self.evict_connections();
        }
        let connects =
            self.spec.follow(Party::Initiator, ConnectionState::Free, ConnectionEvent::Connects);
        let state = connects.map(|row| row.to).ok();
        self.connections.insert(
            id,
            Box::new(WatchedConnection::new(id, transport, portal, self.now.at, state)),
        );
        self.sessions.insert(id, Box::new(Session::unknown(id)));
    }

    pub(super) fn deliver(&mut self, id: ConnectionId, to: Party, through: u64) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.delivered[to] = connection.delivered[to].max(through);

        if connection.closed[to.peer()].is_some_and(|close| close.frame <= through) {
            let was_reset = connection.reset_by.is_some();
            self.note_loss_known(id, to);
            if was_reset {
                self.forget(id);
            }
        }
    }

    /// What was missed may have been a reset, or a login into any session that has room.
    pub(super) fn miss(&mut self, id: ConnectionId) {
        self.lose_track(id);
        if std::mem::take(&mut self.complete) {
            self.sessions
                .values_mut()
                .for_each(|session| session.whole &= session.terms.has_one_connection());
        }
        self.missed = true;
        self.last_cold_reset = Some(self.now.at);
        self.aborted_through = self.aborted_through.max(self.now.frame);
        self.sessions.values_mut().for_each(|session| session.meet_reset());
    }

    /// Gives up what is known of a connection, its session and its nexus.
    pub(super) fn lose_track(&mut self, id: ConnectionId) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.phase = match connection.phase {
            Phase::Connected | Phase::Unseen => Phase::Unseen,
            Phase::Unframed { .. } => Phase::Unframed { poisoned: None },
            _ => Phase::FullFeature,
        };
        if connection.cid.is_none() {
            connection.digests = None;
        }
        (connection.next_stat_sn, connection.acknowledged, connection.after_silent_nop) =
            (None, None, None);
        (connection.text, connection.history, connection.max_data) =
            (None, Default::default(), Ends([Limit::NONE; 2]));
        (connection.initiator, connection.logging_out, connection.troubled) = (None, false, true);
        (connection.text_continues, connection.rarities) = Default::default();
        connection.withholds_acknowledgement = false;
        connection.debts.clear();
        connection.tripwires.clear();
        connection.skipped.clear();

        if let Some(session) = self.sessions.get_mut(&connection.session) {
            session.lose_track();
        }
        if let Some(nexus) = connection.nexus {
            self.resynchronise(nexus);
        }
    }

    pub(super) fn garble(&mut self, id: ConnectionId, by: Party, reason: &str) {
        let Some(connection) = self.connections.get(&id) else { return };
        if connection.digests.is_some() && !matches!(connection.phase, Phase::Unframed { .. }) {
            self.report(
                id,
                by,
                Demand::of("7143-11.2.1.5-a", "a stream of PDUs, each as long as its header says"),
                reason,
            );
        }
        self.unframe(id, None);
    }

    /// Stops judging a connection whose receiver can no longer be expected to find the next PDU.
    pub(super) fn unframe(&mut self, id: ConnectionId, poisoned: Option<(Party, Body)>) {
        self.lose_track(id);
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.phase = Phase::Unframed { poisoned };
        }
    }

    pub(super) fn close(&mut self, id: ConnectionId, by: Party, reset: bool) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        if connection.closed[by].is_some() && !reset || connection.reset_by.is_some() {
            return;
        }
        let (first, was_up) = (!connection.is_closing(), connection.is_up());
        let answered = connection.closed[by.peer()].is_some();
        connection.closed[by].get_or_insert(self.now);
        connection.reset_by = reset.then_some(by);

        if first {
            let (verb, state) = (
                if reset { "reset" } else { "closed" },
                if was_up { " while in service" } else { "" },
            );
            self.note(id, format!("connection {verb} by the {by}{state}"));
            self.close_before_login(id);
            self.close_in_login(id, by);
            self.close_after_rarity(id, by);
            if was_up && by == Party::Target {
                self.note_lost_work(id);
                self.close_beside_impostor(id);
            }
            if was_up && !reset {
                self.judge_graceful_close(id, by);
            }
        }
        if by == Party::Target || reset {
            self.see(Seen::Closes(id, Party::Target), "a close");
            self.end_tasks(id, TaskEvent::TerminatedElsewhere);
        }
        self.note_loss(id, by);
        if answered {
            self.forget(id);
        }
    }

    /// Such a connection is in no nexus, so the tables are asked directly.
    fn close_before_login(&mut self, id: ConnectionId) {
        if !matches!(self.connections[&id].phase, Phase::Connected) {
            return;
        }
        for end in [Party::Initiator, Party::Target] {
            match (self.spec.end_before_login(end), &mut self.transitions) {
                (Err(demand), _) => self.report(id, end, demand, "a close before any login"),
                (Ok(rows), Some(taken)) if end == Party::Target => {
                    taken.extend(rows.map(|row| (id.0.into(), row)))
                }
                (Ok(_), _) => {}
            }
        }
    }

    /// A close without logout is poor form only if nothing at all gave cause for it.
    fn judge_graceful_close(&mut self, id: ConnectionId, by: Party) {
        let connection = &self.connections[&id];
        let Some(session) = self.sessions.get(&connection.session) else { return };
        let calm = |other: &ConnectionId| {
            self.connections.get(other).is_some_and(|other| {
                !other.troubled && !other.logging_out && other.debts.is_empty()
            })
        };
        let idle = session.active_tasks().next().is_none() && session.connections.iter().all(calm);
        let judgeable = connection.transport == Transport::Tcp
            && session.whole
            && session.single
            && !session.terms.discovery;

        // An initiator that never got the last Login Response is still logging in.
        let knows = by == Party::Target || connection.delivered[by] >= connection.admitted;
        if idle
            && knows
            && judgeable
            && !self.missed
            && connection.nexus.is_some_and(|nexus| self.nexuses.is_quiet(nexus))
        {
            let demand =
                Demand::of("7143-4.2.6-a", "a logout or an Async Message before a graceful close");
            self.report(id, by, demand, "a FIN in full feature phase");
        }
    }

    fn forget(&mut self, id: ConnectionId) {
        let Some(connection) = self.connections.remove(&id) else { return };
        if let Some(session) = self.sessions.get_mut(&connection.session) {
            session.connections.retain(|&other| other != id);
            if session.connections.is_empty() && connection.nexus.is_none() {
                self.sessions.remove(&connection.session);
            }
        }
        if let Some(nexus) = connection.nexus {
            self.leave_nexus(nexus, id, connection.session);
        }
    }

    /// Drops the older half, those that are closing first.
    fn evict_connections(&mut self) {
        let mut connections: Vec<(bool, ConnectionId)> = self
            .connections
            .values()
            .map(|connection| (!connection.is_closing(), connection.id))
            .collect();
        connections.sort_unstable();
        for &(open, id) in &connections[..connections.len() / 2] {
            if open {
                self.unjudged.push("more than 8,192 connections were open at once, so the oldest was no longer followed");
            }
            self.miss(id);
            self.forget(id);
        }
    }
}
