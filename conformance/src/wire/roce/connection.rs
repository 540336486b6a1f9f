//! One reliable connection, as events of iSER or SRP if that is what it carries.

use std::collections::VecDeque;

use fabricheck_codec::roce::{self, Arrival, Operation, Packet, Psn, Reassembler, Transfer, cm};
use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, Event, EventKind, Party, Transport};

use crate::wire::packet::Host;
use crate::wire::path::{Path, Route};
use crate::wire::queue::{Place, Queue, Stamp};
use crate::wire::{Blindness, Observed, Unit, guess};

/// A PSN further than this from where it should be belongs to a later use of the queue pair.
const FURTHEST_JUMP: i32 = 1 << 18;
const MAX_UNDELIVERED: usize = 1024;
const FOREIGN: &str = "an RDMA connection to a port of iSCSI carries another protocol than iSER";

pub(super) struct Connection {
    id: ConnectionId,
    hosts: [Host; 2],
    /// The port that a REQ of the RDMA CM asked side 1 for.
    port: Option<u16>,
    /// Known once it proves to be storage; the monitors hear of it from then on.
    transport: Option<Transport>,
    initiator: usize,
    /// The CM messages so far, while the transport is unknown.
    held: Vec<(Stamp, usize, Message)>,
    requested: bool,
    /// What tells a resent REQ from that of a host which has started afresh and repeats its CM ids.
    pub request_psn: Option<Psn>,
    accepted: bool,
    /// Both queue pairs are known.
    pub is_paired: bool,
    mtu: Option<u32>,
    sides: [Side; 2],
    path: Path,
    /// Only its port or private data says that it is iSER, and no Send has borne that out yet.
    suspect: bool,
    is_foreign: bool,
    pub first_frame: u64,
    pub last_frame: u64,
}

#[derive(Default)]
struct Side {
    reassembler: Reassembler<Stamp>,
    /// The last PSN that it sent in order, and that the peer acknowledged.
    sent: Option<Psn>,
    acknowledged: Option<Psn>,
    /// The first frame that showed a packet of this side to be missing.
    missed_since: Option<Stamp>,
    /// The last PSN and the frame of each Send that the peer has not acknowledged.
    undelivered: VecDeque<(Psn, u64)>,
    /// The frame of the last CM message that gave rise to an event.
    cm_frame: Option<u64>,
    /// What the Send in progress is.
    unit: Option<Unit>,
    place: Place,
    closed: Option<Stamp>,
}

impl Connection {
    pub(super) fn new(id: ConnectionId, hosts: [Host; 2], frame: u64) -> Self {
        Self {
            id,
            hosts,
            port: None,
            transport: None,
            initiator: 0,
            held: Vec::new(),
            requested: false,
            request_psn: None,
            accepted: false,
            is_paired: false,
            mtu: None,
            sides: Default::default(),
            path: Path::default(),
            suspect: false,
            is_foreign: false,
            first_frame: frame,
            last_frame: frame,
        }
    }

    pub(super) fn party(&self, side: usize) -> Party {
        if side == self.initiator { Party::Initiator } else { Party::Target }
    }

    pub(super) fn is_over(&self) -> bool {
        self.sides.iter().all(|side| side.closed.is_some())
    }

    pub(super) fn is_open(&self) -> bool {
        self.transport.is_some() && !self.is_over()
    }

    pub(super) fn waits(&self) -> bool {
        self.sides.iter().any(|side| side.missed_since.is_some())
    }

    pub(super) fn route(&self) -> Option<Route<'_>> {
        let (connection, initiator, hosts) = (self.id, self.initiator, self.hosts);
        self.transport.map(|_| Route { connection, path: &self.path, hosts, initiator })
    }

    /// Whether a packet from `side` belongs here, and not to a later use of the same queue pair.
    pub(super) fn admits(&self, side: usize, packet: &Packet<'_>) -> bool {
        let is_response = matches!(
            packet.bth.opcode.operation(),
            Operation::Acknowledge | Operation::ReadResponse
        );
        let requester = &self.sides[if is_response { 1 - side } else { side }];
        requester
            .reassembler
            .next_psn()
            .is_none_or(|next| packet.bth.psn.since(next).abs() < FURTHEST_JUMP)
    }

    pub(super) fn manage(
        &mut self,
        side: usize,
        message: &cm::Message,
        stamp: Stamp,
        queue: &mut Queue,
    ) {
        self.last_frame = stamp.frame;
        self.path.hear(side, stamp.at);
        // A capture may end at a DREQ, but one that is sent again has had time for its reply.
        if matches!(message, cm::Message::DisconnectRequest(_))
            && self.sides[side].closed.is_some()
            && !self.is_over()
        {
            self.path.ask(side);
        }
        match message {
            cm::Message::Request(request) if !self.requested && !self.accepted => {
                self.request(request, stamp, queue);
            }
            cm::Message::Reply(reply) if !self.is_paired => {
                self.is_paired = self.requested;
                if !std::mem::replace(&mut self.accepted, true) {
                    self.sides[0].reassembler = Reassembler::new(reply.starting_psn, self.mtu);
                    self.answer(
                        Message::Accept { private_data: reply.private_data.clone() },
                        stamp,
                        queue,
                    );
                }
            }
            cm::Message::Reject(reject) if !self.is_over() => {
                let private_data =
                    (reject.reason == cm::Reject::CONSUMER).then(|| reject.private_data.clone());
                if side == 1 && !self.accepted {
                    self.answer(Message::Reject { private_data }, stamp, queue);
                }
                self.close(side, true, stamp, queue);
            }
            cm::Message::ReceiptAck(_) | cm::Message::ReadyToUse(_) => {
                self.cm_arrived(1 - side, stamp, queue)
            }
            cm::Message::DisconnectRequest(_) => self.close(side, false, stamp, queue),
            cm::Message::DisconnectReply(_) => {
                // A DREP shows that there was a DREQ, even if the capture does not.
                self.close(1 - side, false, stamp, queue);
                self.cm_arrived(1 - side, stamp, queue);
                self.close(side, false, stamp, queue);
            }
            _ => {}
        }
    }

    /// The last CM message of `side` has reached its peer.
    pub(super) fn cm_arrived(&mut self, side: usize, stamp: Stamp, queue: &mut Queue) {
        if let Some(through) = self.sides[side].cm_frame.take() {
            self.delivered(side, through, stamp, queue);
        }
    }

    /// The second queue pair was told from an acknowledgement, so what was sent to it until now is missing.
    pub(super) fn pair_late(&mut self, queue: &mut Queue) {
        self.is_paired = true;
        (0..2).for_each(|side| self.gap(side, queue.now(), queue));
    }

    /// A side has left the connection without a DREQ that we saw.
    pub(super) fn vanish(&mut self, side: usize, queue: &mut Queue) {
        if self.sides[side].closed.is_none() {
            self.gap(side, queue.now(), queue);
            self.close(side, false, queue.now(), queue);
        }
    }

    pub(super) fn transfer(
        &mut self,
        side: usize,
        packet: &Packet<'_>,
        stamp: Stamp,
        queue: &mut Queue,
    ) {
        self.last_frame = stamp.frame;
        self.path.hear(side, stamp.at);
        if !std::mem::replace(&mut self.accepted, true) {
            self.miss_start(stamp, queue);
        }
        if let Some(aeth) = packet.aeth {
            let through =
                if aeth.is_ack() { packet.bth.psn } else { packet.bth.psn.plus(u32::MAX) };
            self.acknowledge(1 - side, through, stamp, queue);
        }
        let is_send = packet.bth.opcode.operation() == Operation::Send;
        if self.transport.is_none() && !self.is_foreign && is_send && packet.bth.opcode.is_first() {
            self.recognise(side, packet.payload, stamp, queue);
        }

        if is_send && packet.bth.opcode.is_first() && std::mem::take(&mut self.suspect) {
            self.vet(side, packet, stamp, queue);
        }

        queue.attribute_to(self.id);
        match self.sides[side].reassembler.push(packet, stamp) {
            Arrival::InOrder => {
                if self.sides[side].missed_since.is_some() {
                    queue.note_disorder();
                }
                let own = &mut self.sides[side];
                own.sent = Some(packet.bth.psn);
                if own.acknowledged.is_none_or(|last| packet.bth.psn.since(last) > 0) {
                    self.path.ask(side);
                    self.path.await_acknowledgement(side);
                }
                if !queue.is_capture {
                    self.list_units(side, packet, queue);
                }
            }
            Arrival::Early => _ = self.sides[side].missed_since.get_or_insert(stamp),
            Arrival::Resent | Arrival::NotARequest => return,
        }
        self.take_messages(side, queue);
    }

    /// Skips what has been missed since `frame`, unless it may still be resent.
    pub(super) fn give_up(&mut self, frame: u64, queue: &mut Queue) {
        for side in 0..2 {
            while let Some(since) =
                self.sides[side].missed_since.filter(|since| since.frame <= frame)
            {
                let own = &mut self.sides[side];
                let received = own.acknowledged.filter(|&psn| !own.reassembler.has_passed(psn));
                match received {
                    _ if own.reassembler.has_gap() && (received.is_some() || frame == u64::MAX) => {
                        own.reassembler.skip_gap();
                    }
                    Some(psn) => own.reassembler.skip_through(psn, since),
                    None => break,
                }
                self.take_messages(side, queue);
            }
        }
    }

    fn request(&mut self, request: &cm::Request, stamp: Stamp, queue: &mut Queue) {
        (self.requested, self.mtu) = (true, request.mtu());
        self.request_psn = Some(request.starting_psn);
        self.sides[1].reassembler = Reassembler::new(request.starting_psn, self.mtu);
        self.port = request.port().filter(|&port| port != 0);

        let header = request.port().and_then(|_| cm::IpHeader::parse(&request.private_data).ok());
        let (rdma_cm, private_data) = match header {
            Some(header) => (true, header.private_data),
            None => (false, request.private_data.clone()),
        };
        let transport = guess::requested_transport(&private_data, rdma_cm, self.port);
        self.cm_message(0, Message::Connect { private_data, rdma_cm }, stamp, queue);
        if let Some(transport) = transport {
            self.suspect = transport == Transport::Iser && queue.has_strangers;
            self.open(transport, stamp, queue);
        }
    }

    /// The passive side accepts or rejects.
    fn answer(&mut self, message: Message, stamp: Stamp, queue: &mut Queue) {
        if guess::is_srp_answer(&message) && self.transport.is_none() {
            self.open(Transport::Srp, stamp, queue);
        }
        if self.requested {
            self.cm_arrived(0, stamp, queue);
            self.cm_message(1, message, stamp, queue);
        }
    }

    fn cm_message(&mut self, side: usize, message: Message, stamp: Stamp, queue: &mut Queue) {
        self.sides[side].cm_frame = Some(stamp.frame);
        if self.transport.is_none() {
            return self.held.push((stamp, side, message));
        }
        self.emit(
            side,
            stamp,
            stamp.place(),
            EventKind::Sent { by: self.party(side), message },
            queue,
        );
        // No transfer comes before the CM exchange, whatever the timestamps say.
        self.sides[1 - side].place = self.sides[1 - side].place.max(self.sides[side].place);
    }

    fn recognise(&mut self, side: usize, send: &[u8], stamp: Stamp, queue: &mut Queue) {
        let iser = guess::iser_sender(send).map(|sender| (Transport::Iser, sender));
        let srp = || guess::srp_sender(send).map(|sender| (Transport::Srp, sender));
        // An SRP connection whose CM exchange was seen has been recognised by that.
        let Some((transport, sender)) = iser.or_else(|| srp().filter(|_| self.held.len() < 2))
        else {
            return;
        };
        self.initiator = if sender == Party::Initiator { side } else { 1 - side };
        self.open(transport, stamp, queue);
    }

    /// Disowns the connection if its very first Send is plainly not iSER.
    fn vet(&mut self, side: usize, packet: &Packet<'_>, stamp: Stamp, queue: &mut Queue) {
        let is_first = self.sides[side].reassembler.next_psn() == Some(packet.bth.psn);
        if is_first && side == self.initiator && !guess::could_open_iser(packet.payload) {
            let kind = EventKind::Garbled { by: self.party(side), reason: FOREIGN.into() };
            self.emit(side, stamp, stamp.place(), kind, queue);
            (self.transport, self.is_foreign) = (None, true);
        }
    }

    fn open(&mut self, transport: Transport, stamp: Stamp, queue: &mut Queue) {
        self.transport = Some(transport);
        let held = std::mem::take(&mut self.held);
        let first = held.first().map_or(stamp, |&(first, ..)| first);
        let portal =
            self.hosts[1 - self.initiator].portal(self.port.filter(|_| self.initiator == 0));
        self.emit(0, first, first.just_before(), EventKind::Opened { transport, portal }, queue);
        self.sides[1].place = self.sides[0].place;

        let is_whole = self.requested && (self.is_paired || !self.accepted) && self.initiator == 0;
        if is_whole {
            held.into_iter()
                .for_each(|(stamp, side, message)| self.cm_message(side, message, stamp, queue));
        } else {
            self.miss_start(stamp, queue);
        }
    }

    fn miss_start(&mut self, stamp: Stamp, queue: &mut Queue) {
        if self.transport.is_some() {
            queue.blind(Blindness::MissedStart);
            (0..2).for_each(|side| self.gap(side, stamp, queue));
        }
    }

    fn close(&mut self, side: usize, reset: bool, stamp: Stamp, queue: &mut Queue) {
        if self.sides[side].closed.is_some() {
            return;
        }
        // It takes no place among the side's events, since Sends that come late still go before it.
        let place = stamp.place().max(self.sides[side].place);
        self.push(place, stamp, EventKind::Closed { by: self.party(side), reset }, queue);
        (self.sides[side].closed, self.sides[side].cm_frame) = (Some(stamp), Some(stamp.frame));
        if reset {
            self.sides[1 - side].closed.get_or_insert(stamp);
        }
    }

    fn acknowledge(&mut self, side: usize, through: Psn, stamp: Stamp, queue: &mut Queue) {
        let own = &mut self.sides[side];
        if own.acknowledged.is_none_or(|last| through.since(last) > 0) {
            own.acknowledged = Some(through);
            self.path.acknowledge(side, own.sent.is_none_or(|sent| through.since(sent) >= 0));
        }
        if own.reassembler.next_psn().is_some() && !own.reassembler.has_passed(through) {
            own.missed_since.get_or_insert(stamp);
        }
        self.deliver(side, stamp, queue);
    }

    fn deliver(&mut self, side: usize, stamp: Stamp, queue: &mut Queue) {
        let own = &mut self.sides[side];
        let Some(through) = own.acknowledged else { return };
        let count = own.undelivered.partition_point(|(psn, _)| psn.since(through) <= 0);
        if let Some(frame) = own.undelivered.drain(..count).map(|(_, frame)| frame).max() {
            self.delivered(side, frame, stamp, queue);
        }
    }

    fn delivered(&self, side: usize, through: u64, stamp: Stamp, queue: &mut Queue) {
        let place = stamp.place().max(self.sides[side].place);
        self.push(place, stamp, EventKind::Delivered { to: self.party(1 - side), through }, queue);
    }

    fn take_messages(&mut self, side: usize, queue: &mut Queue) {
        while let Some(message) = self.sides[side].reassembler.pop() {
            if self.transport.is_some() {
                self.take(side, message, queue);
            }
        }
        let own = &mut self.sides[side];
        let is_behind = own.acknowledged.is_some_and(|psn| !own.reassembler.has_passed(psn));
        if own.missed_since.is_some() && !own.reassembler.has_gap() && !is_behind {
            own.missed_since = None;
            self.deliver(side, queue.now(), queue);
        }
    }

    fn take(&mut self, side: usize, message: roce::Message<Stamp>, queue: &mut Queue) {
        let roce::Message { transfer, psn, mark: stamp } = message;
        // A packet was sent before whatever showed it to be missing, and before its side's DREQ.
        let own = &self.sides[side];
        let is_late = own.missed_since.filter(|_| stamp == queue.now());
        let bounds = [is_late, own.closed].into_iter().flatten().map(Stamp::just_before);
        let place = bounds.fold(stamp.place(), Place::min);

        let message = match transfer {
            Transfer::Gap => {
                queue.blind(Blindness::Gap);
                return self.gap(side, stamp, queue);
            }
            Transfer::Write(place) => Message::Write(place),
            Transfer::Read(place) => Message::Read(place),
            Transfer::Send { data, length, invalidated_key } => {
                let undelivered = &mut self.sides[side].undelivered;
                if undelivered.len() == MAX_UNDELIVERED {
                    undelivered.pop_front();
                }
                undelivered.push_back((psn, stamp.frame));
                Message::Send { data, length, invalidated_key }
            }
        };
        self.emit(side, stamp, place, EventKind::Sent { by: self.party(side), message }, queue);
    }

    /// What is missing may have been sent at any time from the side's last event until `stamp`.
    fn gap(&mut self, side: usize, stamp: Stamp, queue: &mut Queue) {
        let (since, by) = (self.sides[side].place, self.party(side));
        self.push(since, stamp, EventKind::Gap { by }, queue);
        self.push(since.max(stamp.just_before()), stamp, EventKind::Gap { by }, queue);
    }

    fn list_units(&mut self, side: usize, packet: &Packet<'_>, queue: &mut Queue) {
        let opcode = packet.bth.opcode;
        if opcode.is_first() {
            self.sides[side].unit = match (opcode.operation(), self.transport) {
                (Operation::Write, _) => Some(Unit::RdmaWrite),
                (Operation::ReadRequest, _) => Some(Unit::RdmaRead),
                (Operation::Send, transport) => Unit::of_send(transport, packet.payload),
                _ => None,
            };
        }
        let Some(unit) = self.sides[side].unit else { return };
        if opcode.is_first() {
            queue.starts(unit);
        }
        if opcode.is_last() {
            queue.completes(unit);
        }
    }

    /// An event of one side, which never overtakes that side's earlier ones.
    fn emit(
        &mut self,
        side: usize,
        stamp: Stamp,
        place: Place,
        kind: EventKind<Message>,
        queue: &mut Queue,
    ) {
        self.sides[side].place = self.sides[side].place.max(place);
        self.push(self.sides[side].place, stamp, kind, queue);
    }

    fn push(&self, place: Place, stamp: Stamp, kind: EventKind<Message>, queue: &mut Queue) {
        let held = match &kind {
            EventKind::Sent { message: Message::Send { data, .. }, .. } => data.len(),
            _ => 0,
        };
        let event = Event { connection: self.id, frame: stamp.frame, at: stamp.at, kind };
        match self.transport {
            Some(Transport::Srp) => queue.push(place, held, Observed::Srp(event)),
            Some(_) => queue.push(place, held, Observed::Iser(event)),
            None => {}
        }
    }
}
