//! The rules for coming back after a loss: Time2Wait, Time2Retain and the ISID (RFC 7143 §7.5, §6.3.5).

use std::time::Duration;

use fabricheck_codec::iscsi::{Body, Pdu};

use super::nexuses::Identity;
use super::session::Task;
use super::{Ends, Monitor};
use crate::iscsi::spec::Reply;
use crate::judge::{ConnectionId, Demand, Party};

/// Covers coarse timers, and the time that an end needs to notice a loss.
pub(super) const SLACK: Duration = Duration::from_secs(3);
const EARLY_SLACK: Duration = Duration::from_millis(500);

/// The clock of a session that has lost a connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retention {
    /// When the loss was first seen.
    pub since: Duration,
    pub wait: Duration,
    pub retain: Duration,
    /// When each end is sure to have known of it.
    pub known: Ends<Option<Duration>>,
    /// The target ended the connection, so the initiator cannot have given it up earlier.
    pub by_target: bool,
    /// The times are those of a Logout Response.
    pub from_logout: bool,
    /// The connection that it logged out, whose tasks alone the times are for.
    pub logged_out: Option<ConnectionId>,
    /// The session has no other connection.
    pub last: bool,
    /// How many logins into the session have begun since.
    pub attempts: u8,
}

impl Retention {
    pub fn new(since: Duration, wait: u16, retain: u16, by: Party, last: bool) -> Self {
        let [wait, retain] = [wait, retain].map(|seconds| Duration::from_secs(seconds.into()));
        let mut known = Ends::default();
        known[by] = Some(since);
        Self {
            since,
            wait,
            retain,
            known,
            by_target: by == Party::Target,
            from_logout: false,
            logged_out: None,
            last,
            attempts: 0,
        }
    }

    pub fn is_early(&self, now: Duration) -> bool {
        now + EARLY_SLACK < self.since + self.wait
    }

    pub fn has_run_out_for(&self, party: Party, now: Duration) -> bool {
        self.known[party].is_some_and(|known| now > known + self.wait + self.retain + SLACK)
    }
}

impl Monitor {
    /// Starts the clock when the only connection of a session closes.
    pub(super) fn note_loss(&mut self, id: ConnectionId, by: Party) {
        let connection = &self.connections[&id];
        let Some(session) =
            self.sessions.get_mut(&connection.session).filter(|session| session.whole)
        else {
            return;
        };
        if let (None, [_], Some((wait, retain))) =
            (session.retention, &session.connections[..], session.terms.times)
            && connection.logged_out.is_none()
            && connection.ended.is_none()
        {
            session.retention = Some(Retention::new(self.now.at, wait, retain, by, true));
        }
        self.note_loss_known(id, by);
    }

    pub(super) fn note_loss_known(&mut self, id: ConnectionId, party: Party) {
        if let Some(retention) = self
            .sessions
            .get_mut(&self.connections[&id].session)
            .and_then(|session| session.retention.as_mut())
        {
            retention.known[party].get_or_insert(self.now.at);
        }
    }

    pub(super) fn note_lost_work(&mut self, id: ConnectionId) {
        let connection = &self.connections[&id];
        // A flush or a logout is how an initiator lets a session go, so a new one may well follow.
        let moves_data =
            |task: &Task| matches!(task.request, Body::ScsiCommand(it) if it.read || it.write);
        let had_work = self.sessions.get(&connection.session).is_some_and(|session| {
            session.single && !session.terms.discovery && session.active_tasks().any(moves_data)
        });
        let record =
            connection.nexus.filter(|_| had_work).and_then(|it| self.nexuses.records.get(&it));
        self.last_lost = record.map(|record| record.identity.clone());
    }

    /// Under a new ISID the lost session is not ended, so its writes can still land. It is only a
    /// warning, as the initiator may mean to open another session.
    pub(super) fn judge_new_identity(&mut self, id: ConnectionId, identity: &Identity) {
        let is_kin =
            |lost: &mut Identity| Identity { isid: lost.isid, ..identity.clone() } == *lost;
        if let Some(lost) = self.last_lost.take_if(is_kin)
            && lost.isid != identity.isid
            && self.nexuses.find(identity, 0).is_none()
        {
            let expected = format!(
                "the ISID of the lost session, {:#x}, so that the target ends it",
                lost.isid
            );
            self.file(
                id,
                Party::Initiator,
                "7143-6.3.5-c",
                expected,
                format!("{:#x}", identity.isid),
                true,
            );
        }
    }

    /// The initiator starts a login into a session.
    pub(super) fn judge_return(&mut self, id: ConnectionId, session: ConnectionId) {
        let Some(retention) = self.last_loss(session) else { return };
        let retention = Retention { attempts: retention.attempts.saturating_add(1), ..retention };
        self.sessions.entry(session).and_modify(|session| session.retention = Some(retention));
        let got = format!(
            "a login {:.1} s after the loss",
            self.now.at.saturating_sub(retention.since).as_secs_f64()
        );
        if retention.by_target && !retention.from_logout && retention.is_early(self.now.at) {
            self.report(
                id,
                Party::Initiator,
                Demand::of("7143-7.5-b", "no recovery before Time2Wait has passed"),
                got,
            );
        } else if retention.has_run_out_for(Party::Initiator, self.now.at) {
            self.report(
                id,
                Party::Initiator,
                Demand::of("7143-7.5-c", "TSIH 0, as Time2Retain has run out"),
                got,
            );
        }
    }

    /// The target lets a connection into a session.
    pub(super) fn judge_continuation(
        &mut self,
        id: ConnectionId,
        session: ConnectionId,
        pdu: &Pdu,
    ) {
        let Some(retention) = self.last_loss(session) else { return };
        if retention.has_run_out_for(Party::Target, self.connections[&id].opened) {
            self.report(
                id,
                Party::Target,
                Demand::of("7143-13.16-a", "status 0x020a, as Time2Retain has run out"),
                pdu,
            );
        }
        let kept = retention.from_logout.then_some(Retention { last: false, ..retention });
        self.sessions.entry(session).and_modify(|session| session.retention = kept);
    }

    /// The target refuses a login into a session.
    pub(super) fn judge_denial(
        &mut self,
        id: ConnectionId,
        session: ConnectionId,
        reply: Reply,
        pdu: &Pdu,
    ) {
        let Some(retention) = self.last_loss(session) else { return };
        let in_time = self.now.at + SLACK < retention.since + retention.wait + retention.retain;

        // A target may always fall back to session recovery, so this is only a warning.
        // What was missed may have been a login that replaced the session.
        if reply == Reply::NoSuchSession
            && in_time
            && !self.missed
            && self.sessions[&session].terms.recovery == Some(2)
        {
            let rule = if retention.attempts > 1 { "7143-8.2.2-a" } else { "7143-7.5-a" };
            self.report(
                id,
                Party::Target,
                Demand::of(rule, "the session to be kept until Time2Retain has run out").lenient(),
                pdu,
            );
        }
    }

    fn last_loss(&self, session: ConnectionId) -> Option<Retention> {
        self.sessions.get(&session)?.retention.filter(|retention| retention.last)
    }
}
