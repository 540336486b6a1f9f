//! The small abstract events that the specification speaks of.

use crate::judge::{ConnectionId, Party};

/// One step of the specification.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Move {
    Seen(Seen),
    /// The target acts on a connection's request. Nobody sees this: it happens at some moment
    /// between the request and its reply, so replies on two connections may show in either order.
    Decide(ConnectionId, Reply),
    /// Unseen, the target gives up the state of a connection that it has lost.
    TimeOut(ConnectionId),
}

/// What an observer can see.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Seen {
    /// The initiator starts a login, which brings the connection into the nexus, or asks for a logout.
    Request(ConnectionId, Request),
    /// The last response of a login, or a Logout Response.
    Reply(ConnectionId, Reply),
    /// The target answers some other request, one that was sent after all else that has been seen.
    Serves(ConnectionId),
    /// The target asks for a logout.
    AsksLogout(ConnectionId),
    /// The target says that it drops the connection.
    Drops(ConnectionId),
    /// The target completes an I_T NEXUS RESET for the connection's session.
    ResetsNexus(ConnectionId),
    /// One end closes or resets the transport.
    Closes(ConnectionId, Party),
}

impl Seen {
    pub fn connection(self) -> ConnectionId {
        match self {
            Self::Request(id, _)
            | Self::Reply(id, _)
            | Self::Serves(id)
            | Self::AsksLogout(id)
            | Self::Drops(id)
            | Self::ResetsNexus(id)
            | Self::Closes(id, _) => id,
        }
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Request {
    Login { tsih: Tsih, cid: u16 },
    CloseSession,
    CloseConnection { cid: u16 },
    RecoverConnection { cid: u16 },
}

/// What a login's TSIH names. A session goes by the id of the connection that started it.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Tsih {
    /// Zero: a new session.
    New,
    Of(ConnectionId),
    /// A value that the target never gave out in this nexus.
    Unknown,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Reply {
    /// The login succeeded. The limits matter only when it starts a session.
    Accepted(Limits),
    NoSuchSession,
    TooManyConnections,
    /// The login failed for any other reason, which the target is always free to have.
    Refused,
    LoggedOut,
    UnknownCid,
    NoRecovery,
    CleanupFailed,
}

impl Reply {
    /// The replies that are of the right kind for a request, legal in the present state or not.
    pub fn candidates(request: Request, limits: Limits) -> [Self; 4] {
        match request {
            Request::Login { .. } => [
                Self::Accepted(limits),
                Self::NoSuchSession,
                Self::TooManyConnections,
                Self::Refused,
            ],
            _ => [Self::LoggedOut, Self::UnknownCid, Self::NoRecovery, Self::CleanupFailed],
        }
    }
}

/// The negotiated values that bear on the lifecycle.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Limits {
    pub max_connections: u16,
    /// ErrorRecoveryLevel is 2.
    pub recovers_connections: bool,
}

impl Limits {
    pub const DEFAULT: Self = Self { max_connections: 1, recovers_connections: false };
}
