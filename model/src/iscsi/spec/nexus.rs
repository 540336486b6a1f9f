//! The target's state for one initiator name, ISID and target.

use super::{ConnectionState, Limits, Reply, Request, SessionState};
use crate::judge::{ConnectionId, Demand};

/// The sessions that share one identity, with their connections. What is over and closed is dropped.
#[derive(Clone, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Nexus {
    pub(super) sessions: Vec<Session>,
    pub(super) connections: Vec<Connection>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Session {
    /// The connection that started it.
    pub id: ConnectionId,
    pub state: SessionState,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Connection {
    pub id: ConnectionId,
    pub state: ConnectionState,
    /// The session that it is in, or asks to join.
    pub session: Option<ConnectionId>,
    pub cid: u16,
    /// Sent, and not yet acted on.
    pub request: Option<Request>,
    /// Decided, and not yet seen.
    pub reply: Option<Reply>,
    /// Why it may serve no more.
    pub ended: Option<Cause>,
    /// The target has not been seen to close it.
    pub open: bool,
}

/// What ended a connection. Where possible states differ, the earliest here is the one reported.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Cause {
    LoggedOut,
    SessionLoggedOut,
    /// Another login of the same identity succeeded while its own was under way.
    LostRace,
    SessionReinstated,
    ConnectionReinstated,
    NexusReset,
    LoginFailed,
    /// The target answered as though it had lost this connection, as it may have. If the
    /// connection then serves again, that answer was the breach.
    Disowned(Demand),
}

impl Cause {
    /// What is broken if the connection serves again, or is never closed.
    pub(crate) fn demand(self) -> Demand {
        match self {
            Self::LoginFailed => Demand::of("7143-11.13.5-a", "a close after the failed login"),
            Self::LoggedOut => {
                Demand::of("7143-11.15-a", "a close of the connection that was logged out")
            }
            Self::SessionLoggedOut => {
                Demand::of("7143-8.1.2-a", "a close, as the session was logged out")
            }
            Self::SessionReinstated => {
                Demand::of("7143-6.3.5-a", "a close of the replaced session's connection")
            }
            Self::LostRace => {
                Demand::of("7143-4.4.3-a", "a close of one of two sessions with the same identity")
            }
            Self::ConnectionReinstated => {
                Demand::of("7143-6.3.4-a", "a close of the replaced connection")
            }
            Self::NexusReset => Demand::of("7144-6.3-a", "a close after the I_T NEXUS RESET"),
            Self::Disowned(demand) => demand,
        }
    }

    pub(super) fn demands_close(self) -> bool {
        !matches!(self, Self::Disowned(_))
    }
}

impl Nexus {
    pub fn sessions(&self) -> &[Session] {
        &self.sessions
    }

    pub fn connections(&self) -> &[Connection] {
        &self.connections
    }

    pub fn session(&self, id: ConnectionId) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    pub fn connection(&self, id: ConnectionId) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.id == id)
    }

    /// The connections of a session that the target still holds state for.
    pub(super) fn members(&self, session: ConnectionId) -> Vec<Connection> {
        let is_member =
            |c: &&Connection| c.session == Some(session) && c.state != ConnectionState::Free;
        self.connections.iter().filter(is_member).copied().collect()
    }

    /// The connection of a session that has logged in under this CID.
    pub(super) fn holder_of(&self, session: ConnectionId, cid: u16) -> Option<Connection> {
        self.members(session)
            .into_iter()
            .find(|c| c.cid == cid && c.state != ConnectionState::InLogin)
    }

    /// Drops what can no longer matter, and sorts the rest, so that equal situations are equal states.
    pub(super) fn normalise(&mut self) {
        self.sessions.retain(|session| session.state != SessionState::Free);
        self.sessions.sort();
        self.connections.retain(|c| c.open || c.state != ConnectionState::Free);
        self.connections.sort();
    }
}
