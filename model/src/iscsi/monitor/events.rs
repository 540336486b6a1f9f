//! Everything that happens to a connection other than a PDU: opening, delivery, gaps and closing.

use fabricheck_codec::iscsi::Body;

use super::blame::Demand;
use super::link::{Link, Phase};
use super::session::Session;
use super::terms::Limit;
use super::{Ends, Monitor};
use crate::iscsi::spec::{ConnectionEvent, ConnectionState, Seen, TaskEvent};
use crate::judge::{ConnectionId, Party, Transport};

impl Monitor {
    pub(super) fn open(&mut self, id: ConnectionId, transport: Transport, portal: &str) {
        if self.links.len() >= Self::MAX_CONNECTIONS {
            self.evict_links();
        }
        let connects = self.spec.connection_step(
            Party::Initiator,
            ConnectionState::Free,
            ConnectionEvent::Connects,
        );
        let state = connects.map(|row| row.to);
        self.links.insert(id, Box::new(Link::new(id, transport, portal, self.now.at, state)));
        self.sessions.insert(id, Box::new(Session::unknown(id)));
    }

    pub(super) fn deliver(&mut self, id: ConnectionId, to: Party, through: u64) {
        let Some(link) = self.links.get_mut(&id) else { return };
        link.delivered[to] = link.delivered[to].max(through);

        if link.closed[to.peer()].is_some_and(|close| close.frame <= through) {
            let was_reset = link.reset_by.is_some();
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
        self.aborted_through = self.aborted_through.max(self.now.frame);
    }

    /// Gives up what is known of a connection, its session and its nexus.
    pub(super) fn lose_track(&mut self, id: ConnectionId) {
        let Some(link) = self.links.get_mut(&id) else { return };
        link.phase = match link.phase {
            Phase::Connected | Phase::Unseen => Phase::Unseen,
            Phase::Unframed { .. } => Phase::Unframed { poisoned: None },
            _ => Phase::FullFeature,
        };
        if link.cid.is_none() {
            link.digests = None;
        }
        (link.next_stat_sn, link.acknowledged, link.after_silent_nop) = (None, None, None);
        (link.text, link.history, link.max_data) =
            (None, Default::default(), Ends([Limit::NONE; 2]));
        (link.initiator, link.logging_out, link.troubled) = (None, false, true);
        (link.text_continues, link.rarities) = Default::default();
        link.debts.clear();
        link.tripwires.clear();

        if let Some(session) = self.sessions.get_mut(&link.session) {
            session.lose_track();
        }
        if let Some(nexus) = link.nexus {
            self.resynchronise(nexus);
        }
    }

    pub(super) fn garble(&mut self, id: ConnectionId, by: Party, reason: &str) {
        let Some(link) = self.links.get(&id) else { return };
        if link.digests.is_some() && !matches!(link.phase, Phase::Unframed { .. }) {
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
        if let Some(link) = self.links.get_mut(&id) {
            link.phase = Phase::Unframed { poisoned };
        }
    }

    pub(super) fn close(&mut self, id: ConnectionId, by: Party, reset: bool) {
        let Some(link) = self.links.get_mut(&id) else { return };
        if link.closed[by].is_some() && !reset || link.reset_by.is_some() {
            return;
        }
        let (first, was_up) = (!link.is_closing(), link.is_up());
        let answered = link.closed[by.peer()].is_some();
        link.closed[by].get_or_insert(self.now);
        link.reset_by = reset.then_some(by);

        if first {
            let (verb, state) = (
                if reset { "reset" } else { "closed" },
                if was_up { " while in service" } else { "" },
            );
            self.note(id, format!("connection {verb} by the {by}{state}"));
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

    /// A close without logout is poor form only if nothing at all gave cause for it.
    fn judge_graceful_close(&mut self, id: ConnectionId, by: Party) {
        let link = &self.links[&id];
        let Some(session) = self.sessions.get(&link.session) else { return };
        let calm = |other: &ConnectionId| {
            self.links.get(other).is_some_and(|other| {
                !other.troubled && !other.logging_out && other.debts.is_empty()
            })
        };
        let idle = session.active_tasks().next().is_none() && session.links.iter().all(calm);
        let judgeable = link.transport == Transport::Tcp
            && session.whole
            && session.single
            && !session.terms.discovery;

        // An initiator that never got the last Login Response is still logging in.
        let knows = by == Party::Target || link.delivered[by] >= link.admitted;
        if idle
            && knows
            && judgeable
            && !self.missed
            && link.nexus.is_some_and(|nexus| self.nexuses.is_quiet(nexus))
        {
            let demand =
                Demand::of("7143-4.2.6-a", "a logout or an Async Message before a graceful close");
            self.report(id, by, demand, "a FIN in full feature phase");
        }
    }

    fn forget(&mut self, id: ConnectionId) {
        let Some(link) = self.links.remove(&id) else { return };
        if let Some(session) = self.sessions.get_mut(&link.session) {
            session.links.retain(|&other| other != id);
            if session.links.is_empty() && link.nexus.is_none() {
                self.sessions.remove(&link.session);
            }
        }
        if let Some(nexus) = link.nexus {
            self.leave_nexus(nexus, id, link.session);
        }
    }

    /// Drops the older half, those that are closing first.
    fn evict_links(&mut self) {
        let mut links: Vec<(bool, ConnectionId)> =
            self.links.values().map(|link| (!link.is_closing(), link.id)).collect();
        links.sort_unstable();
        for &(open, id) in &links[..links.len() / 2] {
            if open {
                self.unjudged.push("more than 8,192 connections were open at once, so the oldest was no longer followed");
            }
            self.miss(id);
            self.forget(id);
        }
    }
}
