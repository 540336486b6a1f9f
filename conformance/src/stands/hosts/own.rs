//! Tells our connections from those of other work in the user's capture.

use std::collections::HashMap;

use fabricheck_codec::iscsi::{Pdu, Text};
use fabricheck_model::iser::{Message, enclosed_pdu};
use fabricheck_model::{ConnectionId, Event, EventKind, Party};

use crate::wire::Observed;

/// A connection is ours if its login names our target, since nobody else on the host has a session with it.
pub(super) struct OwnConnections {
    target: String,
    known: HashMap<ConnectionId, Owner>,
    /// How many connections had a gap before their login. Those that are older than the capture do.
    pub unnamed: u64,
    /// Whether an end of ours went on after packets that the capture lacks.
    pub has_hole: bool,
}

enum Owner {
    /// With whether the last packets of each party are missing.
    Us([bool; 2]),
    Others,
}

impl OwnConnections {
    pub fn new(target: String) -> Self {
        Self { target, known: HashMap::new(), unnamed: 0, has_hole: false }
    }

    /// Whether the event is to be judged. What comes before a login is, as it breaks no rule of a session.
    pub fn admit(&mut self, observed: &Observed) -> bool {
        let (gap, sent) = match observed {
            Observed::Tcp(event) => movers(event),
            Observed::Iser(event) | Observed::Srp(event) => movers(event),
        };
        let connection = observed.connection();
        if !self.known.contains_key(&connection) {
            let owner = match self.names_target(observed) {
                Some(true) => Owner::Us([false; 2]),
                Some(false) => Owner::Others,
                None if gap.is_some() => {
                    self.unnamed += 1;
                    Owner::Others
                }
                None => return true,
            };
            self.known.insert(connection, owner);
        }
        let Some(Owner::Us(missing)) = self.known.get_mut(&connection) else { return false };
        if let Some(party) = gap {
            missing[party as usize] = true;
        }
        self.has_hole |= sent.is_some_and(|party| missing[party as usize]);
        true
    }

    pub fn has(&self, connection: ConnectionId) -> bool {
        matches!(self.known.get(&connection), Some(Owner::Us(_)))
    }

    pub fn saw_any(&self) -> bool {
        self.known.values().any(|owner| matches!(owner, Owner::Us(_)))
    }

    /// Whether a connection of ours ends in packets that the capture lacks, as one that was cut may.
    pub fn has_loose_end(&self) -> bool {
        self.known.values().any(|owner| matches!(owner, Owner::Us(it) if it.contains(&true)))
    }

    /// Nothing, unless this is an initiator's first message.
    fn names_target(&self, observed: &Observed) -> Option<bool> {
        let in_login = |pdu: &Pdu| {
            let text = Text::parse(&pdu.data);
            text.get("TargetName").is_some_and(|name| name.eq_ignore_ascii_case(&self.target))
        };
        match observed {
            Observed::Tcp(event) => request(event).map(in_login),
            Observed::Iser(event) => match request(event)? {
                Message::Send { data, .. } => {
                    Some(enclosed_pdu(data).is_some_and(|it| in_login(&it)))
                }
                _ => None,
            },
            Observed::Srp(event) => {
                let Message::Connect { private_data, .. } = request(event)? else { return None };
                let guid = u64::from_str_radix(&self.target, 16).ok()?.to_be_bytes();
                Some(private_data.windows(guid.len()).any(|bytes| bytes == guid))
            }
        }
    }
}

fn request<M>(event: &Event<M>) -> Option<&M> {
    match &event.kind {
        EventKind::Sent { by: Party::Initiator, message } => Some(message),
        _ => None,
    }
}

/// Whose packets are missing, and who sent a message.
fn movers<M>(event: &Event<M>) -> (Option<Party>, Option<Party>) {
    match event.kind {
        EventKind::Gap { by } => (Some(by), None),
        EventKind::Sent { by, .. } => (None, Some(by)),
        _ => (None, None),
    }
}
