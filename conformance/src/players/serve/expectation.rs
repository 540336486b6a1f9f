//! What the initiator has done, and the words for what it should have done.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fabricheck_codec::iscsi::{Body, Pdu};
use fabricheck_model::ConnectionId;

use crate::case::serving::Direction;
use crate::case::{Expect, spelling};
use crate::players::target::disk::{self, Cdb};

const MAX_PDUS: usize = 4096;

#[derive(Default)]
pub(super) struct Heard {
    /// The latest PDUs since the last `until`. Only text is kept of their data.
    pub pdus: VecDeque<Pdu>,
    /// The last command under each tag, if it moves blocks.
    commands: BTreeMap<(ConnectionId, u32), Cdb>,
    logging_out: BTreeSet<ConnectionId>,
    pub closed: BTreeSet<ConnectionId>,
    pub read: bool,
    pub wrote: bool,
    pub discovered: bool,
    pub named_target: bool,
    pub offered_chap: bool,
    pub answered_challenge: bool,
    pub challenged: bool,
}

impl Heard {
    pub fn note(&mut self, id: ConnectionId, pdu: Option<&Pdu>) {
        let Some(pdu) = pdu else {
            self.closed.insert(id);
            return;
        };
        let mut kept = Pdu::from_header(pdu.header);
        match pdu.body() {
            Body::ScsiCommand(command) => {
                let direction = disk::direction(&command.cdb);
                self.read |= direction == Some(Direction::Read);
                self.wrote |= direction == Some(Direction::Write);
                self.commands.remove(&(id, command.itt));
                if self.commands.len() == MAX_PDUS {
                    self.commands.pop_first();
                }
                self.commands.extend(direction.map(|_| ((id, command.itt), command.cdb)));
            }
            Body::LoginRequest(_) => {
                let text = pdu.text();
                let discovery = text.get("SessionType").is_some_and(|kind| kind == "Discovery");
                self.discovered |= discovery;
                self.named_target |= !discovery && text.get("TargetName").is_some();
                self.offered_chap |=
                    text.get("AuthMethod").is_some_and(|list| list.contains("CHAP"));
                self.answered_challenge |= text.get("CHAP_R").is_some();
                self.challenged |= text.get("CHAP_C").is_some();
                kept.data = text.into();
            }
            Body::TextRequest(_) => kept.data = pdu.text().into(),
            Body::LogoutRequest(_) => self.logging_out.extend([id]),
            _ => {}
        }
        self.pdus.push_back(kept);
        self.pdus.drain(..self.pdus.len().saturating_sub(MAX_PDUS));
    }

    /// The read or write that `pdu` is part of.
    pub fn command(&self, id: ConnectionId, pdu: &Pdu) -> Option<Cdb> {
        use Body::{DataIn, DataOut, R2t, ScsiCommand, ScsiResponse};
        let of_task = matches!(
            pdu.body(),
            ScsiCommand(_) | DataOut(_) | DataIn(_) | R2t(_) | ScsiResponse(_)
        );
        self.commands.get(&(id, pdu.itt())).copied().filter(|_| of_task)
    }

    /// How many connections the initiator has closed with no logout.
    pub fn drops(&self) -> usize {
        self.closed.difference(&self.logging_out).count()
    }

    /// Whether the initiator has closed this connection with no logout.
    pub fn has_dropped(&self, id: ConnectionId) -> bool {
        self.closed.contains(&id) && !self.logging_out.contains(&id)
    }
}

pub(super) fn fits(expect: &Expect, pdu: &Pdu) -> bool {
    expect.fits_pdu(Some(pdu))
        && (expect.keys.0.is_empty() || expect.fits_text(&pdu.text(), str::to_owned))
}

/// The expectation, as a phrase.
pub(super) fn describe(expect: &Expect) -> String {
    let Expect { pdu, fields, keys, closed, success, any_of, .. } = expect;
    let details = [
        (!fields.0.is_empty()).then(|| spelling(fields)),
        (!keys.0.is_empty()).then(|| spelling(keys)),
    ];
    let details: String =
        details.iter().flatten().map(|detail| format!(" with {detail}")).collect();
    let kind = pdu.map(|kind| kind.blank().name()).or((!details.is_empty()).then_some("PDU"));
    let choices: Vec<_> = any_of.iter().map(describe).collect();
    let phrases = [
        kind.map(|kind| format!("a {kind}{details}")),
        closed.map(|closed| {
            format!("the connection to be {}", if closed { "dropped" } else { "kept" })
        }),
        success
            .map(|success| format!("a report of {}", if success { "success" } else { "failure" })),
        (!choices.is_empty()).then(|| choices.join(", or ")),
    ];
    phrases.into_iter().flatten().collect::<Vec<_>>().join(" and ")
}
