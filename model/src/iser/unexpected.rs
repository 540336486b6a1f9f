//! Counts the PDUs for which the receiver has only MaxOutstandingUnexpectedPDUs buffers (§8.1).

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu};

use crate::judge::Party;
use crate::judge::verdicts::{Breach, require};

/// Limits above this are not followed.
const MAX_COUNTED: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Unexpected {
    /// For each immediate PDU, the CmdSN of the first regular request after it.
    immediate: Vec<Option<SerialNumber>>,
    /// The StatSN and the TTT of each PDU that the target sent unasked. Rejects are left out, since
    /// the wire does not show whether their task was active.
    unasked: Vec<(SerialNumber, u32)>,
}

impl Unexpected {
    /// `limits` is indexed by the party that receives.
    pub(super) fn count(&mut self, by: Party, pdu: &Pdu, limits: [usize; 2]) -> Result<(), Breach> {
        let [to_initiator, to_target] =
            limits.map(|limit| if limit > MAX_COUNTED { 0 } else { limit });
        let word = |at: usize| {
            let bytes = pdu.header[at..].first_chunk().copied().unwrap_or_default();
            SerialNumber(u32::from_be_bytes(bytes))
        };
        // Every PDU has its sender's own number here, and next to it the one that it expects.
        let (number, expected) = (word(24), word(28));

        if by == Party::Target {
            self.immediate.retain(|next| next.is_none_or(|next| !expected.is_after(next)));
            match pdu.body() {
                _ if to_initiator == 0 => {}
                Body::AsyncMessage(_) => self.unasked.push((number, NO_TAG)),
                Body::NopIn(nop) if nop.itt == NO_TAG => self.unasked.push((number, nop.ttt)),
                _ => {}
            }
            return check(&mut self.unasked, to_initiator, "7145-8.1.2-a");
        }

        self.unasked.retain(|&(stat_sn, _)| !expected.is_after(stat_sn));
        match pdu.body() {
            Body::NopOut(nop) if nop.ttt != NO_TAG => {
                self.unasked.retain(|&(_, ttt)| ttt != nop.ttt)
            }
            Body::DataOut(_) | Body::Snack(_) => {}
            _ if to_target == 0 => {}
            _ if pdu.header[0] & 0x40 != 0 => self.immediate.push(None),
            _ => self.immediate.iter_mut().for_each(|next| *next = next.or(Some(number))),
        }
        check(&mut self.immediate, to_target, "7145-8.1.1.3-a")
    }
}

fn check<T>(outstanding: &mut Vec<T>, limit: usize, rule: &'static str) -> Result<(), Breach> {
    let count = outstanding.len();
    outstanding.truncate(limit);
    require!(count <= limit, rule,
        "at most {limit} unexpected PDUs outstanding (MaxOutstandingUnexpectedPDUs)"; "one more");
    Ok(())
}
