//! What carries a conversation, and the ways to end it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelling;

#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    Deserialize,
    Serialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    Tcp,
    Iser,
    Srp,
}

/// The ways to end a connection without a logout.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Closing {
    /// An orderly end of our side. What the peer still sends is received.
    #[default]
    Fin,
    /// An abrupt end of both sides.
    Rst,
    /// The peer is told nothing, and nothing more is sent or received.
    Silence,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&spelling(self))
    }
}

impl From<Transport> for fabricheck_model::Transport {
    fn from(transport: Transport) -> Self {
        match transport {
            Transport::Tcp => Self::Tcp,
            Transport::Iser => Self::Iser,
            Transport::Srp => Self::Srp,
        }
    }
}
