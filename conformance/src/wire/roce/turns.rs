//! Notices when a request and its answer come out of turn.
//!
//! Unlike a TCP segment, a Send does not say what its sender had received. So a capture that lacks or
//! displaces a message looks like a peer that answers nothing, or reuses a tag. Such a message is held
//! in doubt until the other side's packets show whether the capture is to blame.

use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu};
use fabricheck_codec::roce::Psn;
use fabricheck_codec::{iser, srp};
use fabricheck_model::Transport;
use rustc_hash::FxHashSet;

use crate::wire::queue::Stamp;

const MAX_OPEN: usize = 4096;
const MAX_DOUBTS: usize = 16;

#[derive(Default)]
pub(super) struct Turns {
    open: FxHashSet<u64>,
    doubts: Vec<Doubt>,
}

/// A message that came out of turn.
struct Doubt {
    side: usize,
    tag: u64,
    psn: Psn,
    stamp: Stamp,
    acknowledged: bool,
    /// The other side has sent something in order since, so nothing of its own is missing.
    peer_went_on: bool,
}

impl Turns {
    /// Takes a Send. If an earlier message of the other side seems to follow from it, returns that one's stamp.
    pub(super) fn send(
        &mut self,
        transport: Transport,
        side: usize,
        data: &[u8],
        psn: Psn,
        stamp: Stamp,
    ) -> Option<Stamp> {
        let (tag, asks) = turn(transport, data)?;
        let resolves = |doubt: &Doubt| doubt.side != side && doubt.tag == tag;
        if let Some(index) = self.doubts.iter().position(resolves) {
            let doubt = self.doubts.remove(index);
            if !doubt.acknowledged || stamp < doubt.stamp {
                return Some(doubt.stamp);
            }
        }

        if self.open.len() == MAX_OPEN {
            self.open.clear();
        }
        let in_turn = if asks { self.open.insert(tag) } else { self.open.remove(&tag) };
        if !in_turn && self.doubts.len() < MAX_DOUBTS {
            self.doubts.push(Doubt {
                side,
                tag,
                psn,
                stamp,
                acknowledged: false,
                peer_went_on: false,
            });
        }
        None
    }

    pub(super) fn went_on(&mut self, side: usize) {
        self.doubts.iter_mut().for_each(|doubt| doubt.peer_went_on |= doubt.side != side);
    }

    pub(super) fn acknowledged(&mut self, side: usize, through: Psn) {
        for doubt in &mut self.doubts {
            doubt.acknowledged |= doubt.side == side && doubt.psn.since(through) <= 0;
        }
    }

    pub(super) fn has_doubts(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Ends the doubts from `frame` or before. Returns a side that has been silent since one of them.
    pub(super) fn give_up(&mut self, frame: u64) -> Option<usize> {
        let old = self.doubts.extract_if(.., |doubt| doubt.stamp.frame <= frame);
        old.filter(|doubt| !doubt.peer_went_on).last().map(|doubt| 1 - doubt.side)
    }
}

/// The tag of a request (true) or of its answer (false).
fn turn(transport: Transport, data: &[u8]) -> Option<(u64, bool)> {
    if transport == Transport::Srp {
        let tag = u64::from_be_bytes(*data.get(8..)?.first_chunk()?);
        return match data[0] {
            srp::Command::KIND | srp::TaskManagement::KIND => Some((tag, true)),
            srp::Response::KIND => Some((tag, false)),
            // The target's tags are a space of their own.
            srp::CreditRequest::KIND | srp::AsyncRequest::KIND => Some((!tag, true)),
            srp::CreditResponse::KIND | srp::AsyncResponse::KIND => Some((!tag, false)),
            _ => None,
        };
    }
    let pdu = Pdu::from_header(*data.get(iser::Header::LENGTH..)?.first_chunk()?);
    match pdu.body() {
        Body::DataOut(_) | Body::DataIn(_) | Body::R2t(_) | Body::Snack(_) => None,
        Body::NopIn(nop) if nop.ttt != NO_TAG => Some((!u64::from(nop.ttt), true)),
        Body::NopOut(nop) if nop.ttt != NO_TAG => Some((!u64::from(nop.ttt), false)),
        _ => (pdu.itt() != NO_TAG).then(|| (pdu.itt().into(), !pdu.has_target_opcode())),
    }
}
