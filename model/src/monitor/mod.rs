//! Judges both ends of iSCSI conversations.

use fabricheck_codec::iscsi::{Digests, Pdu};

use crate::{ConnectionId, Event, Finding, Note, Obligation, Party};

/// Runs the specification and the field rules over the events of any number of connections.
#[derive(Debug, Default)]
pub struct Monitor {}

impl Monitor {
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells the monitor the CHAP secret that `owner` proves itself with, so that it can check responses.
    pub fn set_secret(&mut self, _owner: Party, _secret: &[u8]) {}

    pub fn observe(&mut self, _event: &Event<Pdu>) {}

    /// The findings since the last call, against both ends. A tester drops those against itself.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        Vec::new()
    }

    /// The milestones since the last call.
    pub fn take_notes(&mut self) -> Vec<Note> {
        Vec::new()
    }

    /// Why something could not be judged, once for each time since the last call.
    pub fn take_unjudged(&mut self) -> Vec<&'static str> {
        Vec::new()
    }

    /// Who owes what now, oldest first.
    pub fn owed(&self) -> Vec<Obligation> {
        Vec::new()
    }

    /// The digests of the next PDU on a connection, or `None` if its login was not seen whole.
    pub fn digests(&self, _connection: ConnectionId) -> Option<Digests> {
        None
    }
}
