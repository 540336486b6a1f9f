//! Digests, and what a damaged PDU demands of its receiver (RFC 7143 §7.8, §13.1).

use bytes::Bytes;
use fabricheck_codec::iscsi::{Body, Pdu, digest};

use super::connection::Payment;
use super::lifecycle::Effect;
use super::scene::Scene;
use crate::judge::{Demand, Party, Transport};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Damage {
    None,
    Data,
    Header,
}

impl Scene<'_> {
    pub fn digests(&mut self) -> Damage {
        let pdu = self.pdu;
        let Some(agreed) =
            self.connection.digests.filter(|_| self.connection.transport == Transport::Tcp)
        else {
            return Damage::None;
        };
        let whole = self.is_captured_whole();

        if agreed.header != pdu.header_digest.is_some()
            || whole && !pdu.data.is_empty() && agreed.data != pdu.data_digest.is_some()
        {
            self.breach(
                "7143-13.1-a",
                "just the digests that were agreed",
                format_args!("others on a {}", pdu.name()),
            );
            self.effects.push(Effect::Unframes { poisoned: None });
            return Damage::Header;
        }
        if !pdu.header_digest_holds() {
            let skips_ahs = Pdu { ahs: Bytes::new(), ..pdu.clone() }.header_digest_holds();
            self.wrong_digest("header", skips_ahs);
            self.effects.push(Effect::Unframes { poisoned: Some((self.by, pdu.body())) });
            return Damage::Header;
        }
        if whole && !pdu.data_digest_holds() {
            self.wrong_digest("data", pdu.data_digest == Some(digest(&pdu.data)));
            if self.by == Party::Initiator {
                let demand = Demand::of("7143-7.8-b", "a Reject for the wrong data digest");
                self.charge(Payment::Reject { itt: pdu.itt() }, demand, None);
                self.provocation = Some(Demand::of(
                    "7143-7.8-b",
                    "a PDU with a wrong data digest not to be carried out",
                ));
            }
            return Damage::Data;
        }
        Damage::None
    }

    /// After a wrong header digest the one thing left to judge is whether that PDU was acted on.
    pub fn unframed_pdu(&mut self, body: Body, poisoned: Option<(Party, Body)>) {
        let Some((_, damaged)) = poisoned.filter(|(sender, _)| *sender != self.by) else { return };
        let itt = Pdu::new(damaged).itt();
        let acted_on = match (damaged, body) {
            (Body::NopOut(_), Body::NopIn(_)) | (Body::TextRequest(_), Body::TextResponse(_)) => {
                self.pdu.itt() == itt && itt != u32::MAX
            }
            (Body::ScsiCommand(_), Body::DataIn(_) | Body::R2t(_)) => self.pdu.itt() == itt,
            (Body::ScsiCommand(_), Body::ScsiResponse(response)) => {
                response.itt == itt && (response.response, response.status) == (0, 0)
            }
            (Body::NopIn(ping), Body::NopOut(reply)) => {
                ping.ttt == reply.ttt && ping.ttt != u32::MAX
            }
            (Body::R2t(r2t), Body::DataOut(data)) => {
                (r2t.itt, r2t.ttt, r2t.offset) == (data.itt, data.ttt, data.offset)
            }
            (Body::ScsiResponse(response), Body::ScsiCommand(next)) => {
                next.exp_stat_sn == response.stat_sn + 1
            }
            (Body::DataIn(last), Body::ScsiCommand(next)) => {
                last.has_status && next.exp_stat_sn == last.stat_sn + 1
            }
            _ => false,
        };
        // Above level 0 the PDU may since have been sent again, whole.
        if acted_on && self.session.terms.recovery == Some(0) {
            self.defy(Demand::of(
                "7143-7.8-a",
                "a PDU with a wrong header digest to have no effect",
            ));
            self.effects.push(Effect::Unframes { poisoned: None });
        }
    }

    fn wrong_digest(&mut self, part: &str, covers_too_little: bool) {
        let got = format!("a wrong one on a {}", self.pdu.name());
        if covers_too_little {
            self.breach(
                "7143-11.2.3-a",
                format_args!("a {part} digest that covers the whole segment"),
                got,
            );
        } else {
            self.breach("7143-13.1-a", format_args!("the CRC32C of the {part} as its digest"), got);
        }
    }
}
