//! What happens on SRP's channels, as either scripted end tells its record.

use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, EventKind, Party, Transport};

use crate::engine::record::Record;

impl Record {
    pub(super) fn open(&mut self, name: Option<&str>, portal: String) -> ConnectionId {
        let id = self.name_next(name);
        self.srp(id, EventKind::Opened { transport: Transport::Srp, portal });
        id
    }

    pub(super) fn sent(&mut self, id: ConnectionId, by: Party, message: Message) {
        self.srp(id, EventKind::Sent { by, message });
    }

    /// With `both`, the other end has no disconnect left to make.
    pub(super) fn closed(&mut self, id: ConnectionId, by: Party, both: bool) {
        self.srp(id, EventKind::Closed { by, reset: both });
    }

    /// We have stopped listening to this channel.
    pub(super) fn deafen(&mut self, id: ConnectionId) {
        self.closed(id, self.peer.peer(), true);
    }
}
