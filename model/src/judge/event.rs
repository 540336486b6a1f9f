//! What an observer tells a monitor.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One end of a connection.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Initiator,
    Target,
}

impl Party {
    pub fn peer(self) -> Self {
        match self {
            Self::Initiator => Self::Target,
            Self::Target => Self::Initiator,
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Initiator => "initiator",
            Self::Target => "target",
        })
    }
}

/// The observer's name for one transport connection. It is never used for a second one.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ConnectionId(pub u32);

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Transport {
    Tcp,
    Iser,
    Srp,
}

/// One thing seen on one connection. `M` is the protocol's message.
///
/// Events must come in the order in which they passed one point between the two ends: a monitor
/// takes it that nobody acts on a message before it has been seen. A scripted peer reports what it
/// sends before it sends it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Event<M> {
    pub connection: ConnectionId,
    /// The frame's number in a capture, or the event's number in a live run. Findings point to it.
    pub frame: u64,
    /// The time since any fixed moment.
    pub at: Duration,
    pub kind: EventKind<M>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum EventKind<M> {
    /// The transport connection is up. If its start was missed, a `Gap` for each end follows.
    Opened {
        transport: Transport,
        /// The target's address and port. Sessions are tied together only within one target address.
        portal: String,
    },
    /// `by` put a whole message on the wire. It may or may not arrive.
    ///
    /// An iSCSI PDU whose `data` is shorter than its header says is taken as not fully captured.
    Sent { by: Party, message: M },
    /// All that `to`'s peer sent or closed on this connection, up to and including the event with
    /// frame number `through`, has reached `to`. Only then can `to` owe an answer to it.
    Delivered { to: Party, through: u64 },
    /// `by` ended its side. Report it for each end that is seen to; a reset ends both.
    Closed { by: Party, reset: bool },
    /// Some of what `by` sent was not seen.
    Gap { by: Party },
    /// What `by` sent cannot be read as messages, from here on.
    Garbled { by: Party, reason: String },
}
