//! Reads from a login which digests will frame the PDUs after it.
//!
//! The monitor knows too, but in a capture it hears of the login only after those PDUs were framed.

use fabricheck_codec::iscsi::codes::{login_status, stage};
use fabricheck_codec::iscsi::{Body, Digests, LoginRequest, LoginResponse, Pdu, Text};
use fabricheck_model::Party;

/// Eight times the text that a login must be able to carry.
const MAX_TEXT: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Login {
    /// What each party has said so far.
    text: [Vec<u8>; 2],
    over: bool,
    /// The login has ended with both ends agreed on iSER.
    pub turns_to_rdma: bool,
}

impl Login {
    /// At the PDU that ends the login: the digests, or `None` inside if they must be guessed.
    #[inline]
    pub(super) fn follow(&mut self, by: Party, pdu: &Pdu) -> Option<Option<Digests>> {
        if !matches!(pdu.opcode(), LoginRequest::OPCODE | LoginResponse::OPCODE) {
            return None;
        }
        if pdu.data.len() < pdu.data_length() || self.buffered() + pdu.data.len() > MAX_TEXT {
            self.lose_track();
        }
        if !self.over {
            self.text[by as usize].extend_from_slice(&pdu.data);
        }
        let Body::LoginResponse(response) = pdu.body() else { return None };
        let ends = response.transit && response.nsg == stage::FULL_FEATURE;
        if by != Party::Target || !ends || response.status != login_status::SUCCESS {
            return None;
        }
        let digests =
            Digests { header: self.chose("HeaderDigest"), data: self.chose("DataDigest") };
        let known = !self.over;
        let agrees = |text: &Vec<u8>| {
            Text::parse(text).get("RDMAExtensions").is_some_and(|value| value == "Yes")
        };
        let turns_to_rdma = self.text.iter().all(agrees);
        self.lose_track();
        self.turns_to_rdma = turns_to_rdma;
        Some(known.then_some(digests))
    }

    pub(super) fn lose_track(&mut self) {
        *self = Self { over: true, ..Self::default() };
    }

    pub(super) fn buffered(&self) -> usize {
        self.text[0].len() + self.text[1].len()
    }

    /// Either end may offer a list; the other then names one entry.
    fn chose(&self, key: &str) -> bool {
        let said = self
            .text
            .each_ref()
            .map(|text| Text::parse(text).get(key).map(|value| value.into_owned()));
        let [Some(initiator), Some(target)] = said else { return false };
        target == "CRC32C" && initiator != "None" && initiator != "Reject"
            || initiator == "CRC32C" && target.contains(",")
    }
}
