//! Makes up the packets around the messages that a scripted peer saw.

use bytes::Bytes;
use etherparse::{PacketBuilder, PacketBuilderStep};
use fabricheck_codec::iscsi::{Body, Pdu};
use fabricheck_codec::iser::{Control, PrivateData, Region};
use fabricheck_codec::roce::{self, Aeth, Bth, Deth, Opcode, Packet, Psn, Qpn, cm};
use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, Event, EventKind, Party, Transport};
use rustc_hash::FxHashMap;

/// Wireshark looks for iSCSI and iSER here.
const ISCSI_PORT: u16 = 3260;
const SRP_PORT: u16 = 5555;
const SEGMENT: usize = 32 << 10;
const MTU: usize = 4096;
const MTU_CODE: u8 = 5 << 4;
const MAD_LENGTH: usize = 256;

/// Ethernet frames, each with whether it is the event's own and no mere acknowledgement.
type Frames = Vec<(Vec<u8>, bool)>;

#[derive(Default)]
pub(super) struct Synthesis {
    connections: FxHashMap<ConnectionId, SyntheticConnection>,
    /// The targets' hosts, in the order of their made-up addresses.
    hosts: Vec<String>,
}

struct SyntheticConnection {
    id: u32,
    transport: Transport,
    host: u8,
    /// For each party, its next TCP sequence number or PSN.
    next: [u32; 2],
    closed: [bool; 2],
    frames: Frames,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Flag {
    Syn,
    Fin,
    Reset,
    Push,
    None,
}

impl Synthesis {
    pub(super) fn iscsi(&mut self, event: &Event<Pdu>) -> Frames {
        let Some(connection) = self.connection_of(event) else { return Vec::new() };
        match (&event.kind, connection.transport) {
            (EventKind::Opened { .. }, Transport::Tcp) => connection.handshake(),
            (EventKind::Opened { .. }, _) => {
                let flags =
                    PrivateData::NO_ZERO_BASED_ADDRESSES | PrivateData::NO_SEND_WITH_INVALIDATE;
                let private_data: Bytes =
                    PrivateData { flags, ..Default::default() }.encode().into();
                connection.rdma(
                    Party::Initiator,
                    &Message::Connect { private_data: private_data.clone(), rdma_cm: true },
                );
                connection.rdma(Party::Target, &Message::Accept { private_data });
            }
            (EventKind::Sent { by, message }, Transport::Tcp) => {
                connection.stream(*by, &message.to_bytes())
            }
            (EventKind::Sent { by, message }, _) => {
                connection.rdma(
                    *by,
                    &Message::send(
                        [&iser_header(message).encode()[..], &message.to_bytes()].concat(),
                    ),
                );
            }
            (kind, _) => connection.other(kind),
        }
        std::mem::take(&mut connection.frames)
    }

    pub(super) fn srp(&mut self, event: &Event<Message>) -> Frames {
        let Some(connection) = self.connection_of(event) else { return Vec::new() };
        match &event.kind {
            EventKind::Sent { by, message } => connection.rdma(*by, message),
            kind => connection.other(kind),
        }
        std::mem::take(&mut connection.frames)
    }

    /// Events were left out, so every connection gets a gap.
    pub(super) fn skip(&mut self) {
        for connection in self.connections.values_mut() {
            connection.next = connection.next.map(|next| next.wrapping_add(1 << 10));
        }
    }

    fn connection_of<M>(&mut self, event: &Event<M>) -> Option<&mut SyntheticConnection> {
        if let EventKind::Opened { transport, portal } = &event.kind {
            let host = portal.rsplit_once(':').map_or(portal.as_str(), |(host, _)| host);
            if !self.hosts.iter().any(|known| known == host) {
                self.hosts.push(host.to_owned());
            }
            let host = self.hosts.iter().position(|known| known == host)? as u8;
            let (id, transport) = (event.connection.0, *transport);
            // Wireshark takes equal ports and sequence numbers for a retransmission.
            let next = [id.wrapping_mul(1 << 10); 2];
            let connection = SyntheticConnection {
                id,
                transport,
                host,
                next,
                closed: [false; 2],
                frames: Vec::new(),
            };
            self.connections.insert(event.connection, connection);
        }
        self.connections
            .get_mut(&event.connection)
            .filter(|connection| connection.closed != [true; 2])
    }
}

impl SyntheticConnection {
    fn other<M>(&mut self, kind: &EventKind<M>) {
        let is_tcp = self.transport == Transport::Tcp;
        match *kind {
            EventKind::Closed { by, reset } => {
                match (is_tcp, reset) {
                    (true, true) => self.segment(by, Flag::Reset, &[], true),
                    _ if self.closed[by as usize] && !reset => {}
                    (true, false) => {
                        self.segment(by, Flag::Fin, &[], true);
                        self.segment(by.peer(), Flag::None, &[], false);
                    }
                    (false, _) => {
                        self.disconnect(by);
                        if reset {
                            self.disconnect(by.peer());
                        }
                    }
                }
                self.closed[by as usize] = true;
                self.closed[by.peer() as usize] |= reset;
            }
            // What was not seen or not understood shows as data that is acknowledged but missing.
            EventKind::Gap { by } | EventKind::Garbled { by, .. } if !self.closed[by as usize] => {
                self.next[by as usize] = self.next[by as usize].wrapping_add(4);
                match is_tcp {
                    true => self.segment(by.peer(), Flag::None, &[], true),
                    false => self.acknowledge(by.peer()),
                }
            }
            _ => {}
        }
    }

    fn handshake(&mut self) {
        self.segment(Party::Initiator, Flag::Syn, &[], true);
        self.segment(Party::Target, Flag::Syn, &[], false);
        self.segment(Party::Initiator, Flag::None, &[], false);
    }

    fn stream(&mut self, by: Party, bytes: &[u8]) {
        bytes.chunks(SEGMENT).for_each(|chunk| self.segment(by, Flag::Push, chunk, true));
        self.segment(by.peer(), Flag::None, &[], false);
    }

    fn segment(&mut self, by: Party, flag: Flag, data: &[u8], is_own: bool) {
        let ports = [49152 + (self.id % 16384) as u16, ISCSI_PORT];
        let (own, peer) = (by as usize, by.peer() as usize);
        let mut builder = self.ip(by).tcp(ports[own], ports[peer], self.next[own], u16::MAX);
        if (flag, by) != (Flag::Syn, Party::Initiator) {
            builder = builder.ack(self.next[peer]);
        }
        builder = match flag {
            Flag::Syn => builder.syn(),
            Flag::Fin => builder.fin(),
            Flag::Reset => builder.rst(),
            Flag::Push => builder.psh(),
            Flag::None => builder,
        };
        let length = data.len() as u32 + u32::from(matches!(flag, Flag::Syn | Flag::Fin));
        self.next[own] = self.next[own].wrapping_add(length);
        let mut frame = Vec::new();
        builder.write(&mut frame, data).expect("a segment fits an IP packet");
        self.frames.push((frame, is_own));
    }

    fn rdma(&mut self, by: Party, message: &Message) {
        let (local_id, remote_id) = (self.cm_id(by), self.cm_id(by.peer()));
        let (qpn, starting_psn) = (self.qpn(by), Psn::new(self.next[by.peer() as usize]));
        match message {
            Message::Connect { private_data, .. } => {
                let port = if self.transport == Transport::Srp { SRP_PORT } else { ISCSI_PORT };
                let header = cm::IpHeader {
                    ip_version: 4 << 4,
                    private_data: private_data.clone(),
                    ..Default::default()
                };
                let request = cm::Request {
                    local_id,
                    service_id: cm::Request::service_of(port),
                    qpn,
                    starting_psn,
                    mtu_and_rnr_retries: MTU_CODE,
                    primary_path: self.path(),
                    private_data: header.encode().into(),
                    ..Default::default()
                };
                self.manage(by, cm::Message::Request(request), true);
            }
            Message::Accept { private_data } => {
                let private_data = private_data.clone();
                let reply = cm::Reply {
                    local_id,
                    remote_id,
                    qpn,
                    starting_psn,
                    private_data,
                    ..Default::default()
                };
                self.manage(by, cm::Message::Reply(reply), true);
                let ready = cm::ReadyToUse {
                    local_id: remote_id,
                    remote_id: local_id,
                    ..Default::default()
                };
                self.manage(by.peer(), cm::Message::ReadyToUse(ready), false);
            }
            Message::Reject { private_data } => {
                let reason = private_data.as_ref().map_or(0, |_| cm::Reject::CONSUMER);
                let private_data = private_data.clone().unwrap_or_default();
                let reject =
                    cm::Reject { local_id, remote_id, reason, private_data, ..Default::default() };
                self.manage(by, cm::Message::Reject(reject), true);
                self.closed = [true; 2];
            }
            Message::Send { data, .. } => self.send(by, data),
            _ => {}
        }
    }

    fn send(&mut self, by: Party, data: &[u8]) {
        let count = data.len().div_ceil(MTU).max(1);
        for index in 0..count {
            let opcode = match (index == 0, index + 1 == count) {
                (true, true) => Opcode::SEND_ONLY,
                (true, false) => Opcode::SEND_FIRST,
                (false, false) => Opcode::SEND_MIDDLE,
                (false, true) => Opcode::SEND_LAST,
            };
            let payload = &data[index * MTU..data.len().min((index + 1) * MTU)];
            let psn = Psn::new(self.next[by as usize]);
            self.next[by as usize] = psn.plus(1).get();
            let bth = Bth { opcode, destination: self.qpn(by.peer()), psn, ..Bth::default() };
            self.packet(by, Packet { bth, payload, ..Packet::default() }, true);
        }
        self.acknowledge(by.peer());
    }

    fn acknowledge(&mut self, by: Party) {
        let psn = Psn::new(self.next[by.peer() as usize].wrapping_sub(1));
        let bth = Bth {
            opcode: Opcode::ACKNOWLEDGE,
            destination: self.qpn(by.peer()),
            psn,
            ..Bth::default()
        };
        self.packet(by, Packet { bth, aeth: Some(Aeth::default()), ..Packet::default() }, false);
    }

    fn disconnect(&mut self, by: Party) {
        let (local_id, remote_id) = (self.cm_id(by), self.cm_id(by.peer()));
        let message = match self.closed[by.peer() as usize] {
            true => cm::Message::DisconnectReply(cm::DisconnectReply {
                local_id,
                remote_id,
                ..Default::default()
            }),
            false => cm::Message::DisconnectRequest(cm::DisconnectRequest {
                local_id,
                remote_id,
                remote_qpn: self.qpn(by.peer()),
                ..Default::default()
            }),
        };
        if !std::mem::replace(&mut self.closed[by as usize], true) {
            self.manage(by, message, true);
        }
    }

    fn manage(&mut self, by: Party, message: cm::Message, is_own: bool) {
        let mut mad = cm::Mad::new(message).encode();
        mad.resize(MAD_LENGTH, 0);
        let bth = Bth { opcode: Opcode::DATAGRAM, destination: Qpn::MANAGEMENT, ..Bth::default() };
        let deth = Some(Deth { source: Qpn::MANAGEMENT, ..Deth::default() });
        self.packet(by, Packet { bth, deth, payload: &mad, ..Packet::default() }, is_own);
    }

    fn packet(&mut self, by: Party, mut packet: Packet<'_>, is_own: bool) {
        let padding = packet.payload.len().next_multiple_of(4) - packet.payload.len();
        packet.bth.flags = (padding as u8) << 4;
        packet.trailer = &[0; 7][..padding + 4];
        let mut frame = Vec::new();
        let builder = self.ip(by).udp(49152, roce::UDP_PORT);
        builder.write(&mut frame, &packet.encode()).expect("a packet fits a datagram");
        self.frames.push((frame, is_own));
    }

    fn ip(&self, by: Party) -> PacketBuilderStep<etherparse::IpHeaders> {
        let [source, destination] = [by, by.peer()].map(|party| self.address(party));
        let mac = |[.., last]: [u8; 4]| [2, 0, 0, 0, 0, last];
        PacketBuilder::ethernet2(mac(source), mac(destination)).ipv4(source, destination, 64)
    }

    /// Addresses from the range for documentation: the initiator is .2, and the targets .1, .3 and so on.
    fn address(&self, party: Party) -> [u8; 4] {
        [192, 0, 2, if party == Party::Initiator { 2 } else { self.host.wrapping_mul(2) + 1 }]
    }

    /// Wireshark ties a connection to its packets by the two GIDs in the REQ's path.
    fn path(&self) -> [u8; 44] {
        let mut path = [0; 44];
        path[..4].fill(0xff);
        for (party, offset) in [(Party::Initiator, 4), (Party::Target, 20)] {
            let gid = std::net::Ipv4Addr::from(self.address(party)).to_ipv6_mapped();
            path[offset..offset + 16].copy_from_slice(&gid.octets());
        }
        path
    }

    fn cm_id(&self, party: Party) -> u32 {
        self.id.wrapping_mul(2).wrapping_add(party as u32 + 1)
    }

    fn qpn(&self, party: Party) -> Qpn {
        Qpn::new(self.cm_id(party).wrapping_add(16))
    }
}

/// A header that advertises whatever buffers the command needs.
fn iser_header(pdu: &Pdu) -> Control {
    let Body::ScsiCommand(command) = pdu.body() else { return Control::default() };
    let region = Region { stag: 1, base: 0 };
    Control::new(command.write.then_some(region), command.read.then_some(region))
}
