//! Packets to messages, for one direction of a reliable connection.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{Opcode, Operation, Packet, Psn, Reth};

const MTUS: [u32; 5] = [256, 512, 1024, 2048, 4096];

/// Puts one side's request packets in order, counts each once, and joins those of a Send.
///
/// A packet that comes early waits for those before it, until the caller knows that they are lost
/// to it ([`skip_gap`](Self::skip_gap)) or [`MAX_EARLY`](Self::MAX_EARLY) packets wait.
///
/// `M` is a mark that the caller gives each packet, such as a frame number.
#[derive(Debug, Default)]
pub struct Reassembler<M> {
    next: Option<Psn>,
    mtu: Option<u32>,
    /// The last request, if it was a Read and the MTU is unknown: the next PSN depends on the MTU.
    unsized_read: Option<(Psn, u32)>,
    /// In order of PSN.
    early: VecDeque<Piece<Vec<u8>, M>>,
    send: Option<Partial>,
    ready: VecDeque<Message<M>>,
}

/// How a packet relates to those before it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Arrival {
    InOrder,
    Early,
    Resent,
    /// An acknowledgement, a Read response or a datagram, which has no PSN of this direction.
    NotARequest,
}

/// A whole request, or the news that some were missed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Message<M> {
    pub transfer: Transfer,
    /// The PSN whose acknowledgement shows that the receiver has it.
    pub psn: Psn,
    /// The mark of the packet that completed it.
    pub mark: M,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Transfer {
    /// `data` is the start of the `length` bytes sent: less if the capture cut a packet short, or
    /// beyond [`Reassembler::MAX_KEPT`].
    Send {
        data: Bytes,
        length: usize,
        invalidated_key: Option<u32>,
    },
    /// Reported at its first packet.
    Write(Reth),
    Read(Reth),
    /// Packets were sent that were not pushed.
    Gap,
}

#[derive(Debug)]
struct Piece<Data, M> {
    opcode: Opcode,
    psn: Psn,
    reth: Option<Reth>,
    invalidated_key: Option<u32>,
    data: Data,
    length: usize,
    mark: M,
}

#[derive(Debug, Default)]
struct Partial {
    data: Vec<u8>,
    length: usize,
}

impl<M: Copy + Default> Reassembler<M> {
    /// The most packets that wait for an earlier one.
    pub const MAX_EARLY: usize = 256;
    /// The most bytes kept of one Send.
    pub const MAX_KEPT: usize = 1 << 20;

    /// For a connection whose CM exchange was seen. The default starts at whatever comes first.
    pub fn new(first: Psn, mtu: Option<u32>) -> Self {
        Self { next: Some(first), mtu, ..Self::default() }
    }

    /// Takes a packet from this side. Collect what it completes with [`pop`](Self::pop).
    pub fn push(&mut self, packet: &Packet<'_>, mark: M) -> Arrival {
        let (opcode, psn) = (packet.bth.opcode, packet.bth.psn);
        let data = match opcode.operation() {
            Operation::Send => packet.payload,
            Operation::Write | Operation::ReadRequest | Operation::Atomic => &[],
            _ => return Arrival::NotARequest,
        };
        let (reth, invalidated_key) = (packet.reth, packet.invalidated_key());
        let length = packet.payload_length;

        if self.is_next(psn) {
            self.take(Piece { opcode, psn, reth, invalidated_key, data, length, mark });
            self.take_early();
            return Arrival::InOrder;
        }
        if self.has_passed(psn) {
            return Arrival::Resent;
        }
        let Err(place) = self.early.binary_search_by(|piece| piece.psn.since(psn).cmp(&0)) else {
            return Arrival::Resent;
        };
        let data = data.to_vec();
        self.early.insert(place, Piece { opcode, psn, reth, invalidated_key, data, length, mark });
        if self.early.len() > Self::MAX_EARLY {
            self.skip_gap();
        }
        Arrival::Early
    }

    pub fn pop(&mut self) -> Option<Message<M>> {
        self.ready.pop_front()
    }

    /// The PSN that should come next, once one is known.
    pub fn next_psn(&self) -> Option<Psn> {
        self.next
    }

    /// Whether the packet with this PSN has been taken or skipped.
    pub fn has_passed(&self, psn: Psn) -> bool {
        let after_read =
            self.unsized_read.map(|(read, length)| read.plus(packets(length, MTUS[0])));
        after_read.or(self.next).is_some_and(|next| psn.since(next) < 0)
    }

    /// Whether packets wait for an earlier one.
    pub fn has_gap(&self) -> bool {
        !self.early.is_empty()
    }

    /// Gives up on the packets before the first one that waits, if any does.
    pub fn skip_gap(&mut self) {
        let Some(&Piece { psn, mark, .. }) = self.early.front() else { return };
        self.skip_through(psn.plus(u32::MAX), mark);
    }

    /// Gives up on the packets up to and including `psn`.
    pub fn skip_through(&mut self, psn: Psn, mark: M) {
        self.ready.push_back(Message { transfer: Transfer::Gap, psn, mark });
        (self.next, self.unsized_read, self.send) = (Some(psn.plus(1)), None, None);
        self.take_early();
    }

    fn is_next(&self, psn: Psn) -> bool {
        match self.unsized_read {
            Some((read, length)) => MTUS.iter().any(|&mtu| read.plus(packets(length, mtu)) == psn),
            None => self.next.is_none_or(|next| next == psn),
        }
    }

    fn take_early(&mut self) {
        while let Some(piece) = self.early.pop_front() {
            if self.is_next(piece.psn) {
                self.take(piece);
            } else if !self.has_passed(piece.psn) {
                self.early.push_front(piece);
                break;
            }
        }
    }

    fn take(&mut self, piece: Piece<impl AsRef<[u8]>, M>) {
        let Piece { opcode, psn, mark, .. } = piece;
        (self.next, self.unsized_read) = (Some(psn.plus(1)), None);
        if !opcode.is_last() {
            self.mtu = self.mtu.or(MTUS.into_iter().find(|&mtu| mtu as usize == piece.length));
        }
        let transfer = match (opcode.operation(), piece.reth) {
            (Operation::Send, _) => self.join(&piece),
            (Operation::Write, Some(reth)) => Some(Transfer::Write(reth)),
            (Operation::ReadRequest, Some(reth)) => {
                // Each packet of the response takes one of the requester's PSNs.
                self.next = Some(psn.plus(packets(reth.length, self.mtu.unwrap_or(MTUS[4]))));
                self.unsized_read = self.mtu.is_none().then_some((psn, reth.length));
                Some(Transfer::Read(reth))
            }
            _ => None,
        };
        self.ready.extend(transfer.map(|transfer| Message { transfer, psn, mark }));
    }

    fn join(&mut self, piece: &Piece<impl AsRef<[u8]>, M>) -> Option<Transfer> {
        if piece.opcode.is_first() {
            self.send = Some(Partial::default());
        }
        let send = self.send.as_mut()?;
        if send.data.len() == send.length && send.length + piece.length <= Self::MAX_KEPT {
            send.data.extend_from_slice(piece.data.as_ref());
        }
        send.length += piece.length;
        let Partial { data, length } = self.send.take_if(|_| piece.opcode.is_last())?;
        Some(Transfer::Send { data: data.into(), length, invalidated_key: piece.invalidated_key })
    }
}

fn packets(length: u32, mtu: u32) -> u32 {
    length.div_ceil(mtu).max(1)
}
