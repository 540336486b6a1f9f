//! A TCP connection that has turned to iWARP, as events of iSER or SRP if that is what it carries.
//!
//! Linux starts iWARP at once, and logs in with Sends. RFC 7145 §5.1 logs in first, in the byte stream.

use fabricheck_model::srp::Message;
use fabricheck_model::{EventKind, Party, Transport};

use super::Conversation;
use crate::case::fault::Message as Trigger;
use crate::wire::iwarp::{Item, Link, Run};
use crate::wire::queue::{Queue, Stamp};
use crate::wire::{Blindness, Observed, Unit, guess};

const FOREIGN: &str = "an iWARP connection to a port of iSCSI carries another protocol than iSER";
const DISTANT_LOGIN: &str = "an iWARP connection is not judged, as over 512 frames lie between its start and its MPA request";
const SHORT_HEADER: &str = "an iWARP connection has the iSER header of RFC 5046, which is not read";

#[derive(Default)]
pub(super) struct Rdma {
    pub link: Link,
    /// The request and the reply, while it is not known what they are for.
    held: Vec<(Stamp, usize, Message)>,
    /// For each side, whether a Send of it has been seen.
    has_sent: [bool; 2],
}

impl Conversation {
    /// `side` has begun MPA's request, with these bytes.
    pub(super) fn turn_to_rdma(&mut self, side: usize, consumed: &[u8], queue: &mut Queue) {
        if *self.initiator.get_or_insert(side) != side {
            return self.disown(side, FOREIGN, queue);
        }
        (self.rdma, self.whole, self.awaits_mpa) = (Some(Box::default()), true, false);
        self.read_rdma(side, Run::Captured(consumed), Blindness::Gap, queue);
    }

    /// Gives up on a connection that is iWARP, as only its start-up says how its FPDUs are framed.
    pub(super) fn miss_mpa(&mut self, side: usize, queue: &mut Queue) {
        if self.is_over() {
            return;
        }
        if !self.opened {
            queue.blind(Blindness::MissedMpa);
            // That says more than that it was not recognised.
            self.portals = [false; 2];
        }
        self.disown(side, Blindness::MissedMpa.reason(), queue);
    }

    /// Says whether a message was lost, which is then put down to `cause`.
    pub(super) fn read_rdma(
        &mut self,
        side: usize,
        run: Run<'_>,
        cause: Blindness,
        queue: &mut Queue,
    ) -> bool {
        let by = self.party(side);
        let Some(rdma) = self.rdma.as_mut().filter(|_| !self.closed[side]) else { return false };
        rdma.link.read(by, run);
        let mut has_lost = false;
        while let Some(item) = self.rdma.as_mut().and_then(|rdma| rdma.link.pop()) {
            match item {
                _ if self.closed[side] => {}
                Item::Message(message) => self.take_message(side, message, queue),
                Item::Terminate => self.closed(side, true, queue),
                Item::Gap | Item::WrongCrc if self.transport != Transport::Tcp => {
                    (self.whole, has_lost) = (false, true);
                    self.gap(side, queue);
                    queue.blind(if matches!(item, Item::Gap) {
                        cause
                    } else {
                        Blindness::WrongCrc
                    });
                }
                Item::Gap | Item::WrongCrc | Item::Unreadable => self.miss_mpa(side, queue),
            }
        }
        has_lost
    }

    fn take_message(&mut self, side: usize, message: Message, queue: &mut Queue) {
        let is_rejected = matches!(message, Message::Reject { .. });
        if self.transport == Transport::Tcp {
            match self.transport_of(side, &message) {
                // The iSCSI monitor has heard of this connection, and SRP's would not take it over.
                Some(Transport::Srp) if self.opened => return self.disown(side, FOREIGN, queue),
                Some(_) if self.has_pdus => {
                    if !queue.turn_to_iser(self.id) {
                        return self.disown(side, DISTANT_LOGIN, queue);
                    }
                    queue.note_ordered(self.id);
                    self.transport = Transport::Iser;
                }
                Some(transport) => self.open_rdma(transport, queue),
                None => return self.hold(side, message, queue),
            }
        }
        if let Some(reason) = self.vet(side, &message) {
            return self.disown(side, reason, queue);
        }
        self.unit(&message).into_iter().for_each(|unit| queue.holds(unit));
        self.emit_rdma(side, self.stamp, message, queue);
        if is_rejected {
            self.closed(side, true, queue);
        }
    }

    /// For the cable's triggers. A message counts as being in the frame that ends it.
    fn unit(&self, message: &Message) -> Option<Unit> {
        match message {
            Message::Connect { .. } => Some(Unit::Cm(Trigger::CmReq)),
            Message::Accept { .. } => Some(Unit::Cm(Trigger::CmRep)),
            Message::Reject { .. } => Some(Unit::Cm(Trigger::CmRej)),
            Message::Send { data, .. } => Unit::of_send(Some(self.transport), data),
            Message::Write(_) => Some(Unit::RdmaWrite),
            Message::Read(_) => Some(Unit::RdmaRead),
        }
    }

    fn transport_of(&self, side: usize, message: &Message) -> Option<Transport> {
        match message {
            Message::Connect { private_data, .. } => {
                guess::requested_transport(private_data, true, Some(self.ends[1 - side].port()))
                    .or(self.opened.then_some(Transport::Iser))
            }
            Message::Send { data, .. } => {
                (guess::iser_sender(data) == Some(self.party(side))).then_some(Transport::Iser)
            }
            answer => guess::is_srp_answer(answer).then_some(Transport::Srp),
        }
    }

    /// The first Send is a connection's last chance to prove to be storage.
    fn hold(&mut self, side: usize, message: Message, queue: &mut Queue) {
        match (&message, &mut self.rdma) {
            (Message::Connect { .. } | Message::Accept { .. }, Some(rdma)) => {
                rdma.held.push((self.stamp, side, message));
            }
            (Message::Write(_) | Message::Read(_), _) => {}
            _ => self.disown(side, FOREIGN, queue),
        }
    }

    /// On a port of iSCSI this opens the connection a second time, and the monitors start it afresh.
    fn open_rdma(&mut self, transport: Transport, queue: &mut Queue) {
        let initiator = usize::from(self.party(0) == Party::Target);
        (self.transport, self.opened) = (transport, true);
        queue.note_ordered(self.id);
        let portal = self.ends[1 - initiator].to_string();
        self.emit(initiator, EventKind::Opened { transport, portal }, queue);
        self.last = [(self.place, false); 2];
        let held = self.rdma.as_mut().map(|rdma| std::mem::take(&mut rdma.held));
        for (stamp, side, message) in held.into_iter().flatten() {
            self.emit_rdma(side, stamp, message, queue);
        }
    }

    /// Why a side's first Send shows that the connection is not the iSER that it was taken for.
    fn vet(&mut self, side: usize, message: &Message) -> Option<&'static str> {
        let (Message::Send { data, .. }, Transport::Iser) = (message, self.transport) else {
            return None;
        };
        if std::mem::replace(&mut self.rdma.as_mut()?.has_sent[side], true) {
            return None;
        }
        if guess::has_short_iser_header(data) {
            return Some(SHORT_HEADER);
        }
        let opens = self.whole && !self.has_pdus && self.party(side) == Party::Initiator;
        (opens && !guess::could_open_iser(data)).then_some(FOREIGN)
    }

    fn emit_rdma(&mut self, side: usize, stamp: Stamp, message: Message, queue: &mut Queue) {
        let held = if let Message::Send { data, .. } = &message { data.len() } else { 0 };
        let protocol =
            if self.transport == Transport::Srp { Observed::Srp } else { Observed::Iser };
        self.emit_message(side, held, protocol(self.sent(side, stamp, message)), queue);
    }
}
