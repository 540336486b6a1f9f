//! The cable's view of one case: each frame is decoded, judged and recorded, and then meets the faults.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use etherparse::{NetSlice, SlicedPacket, TransportSlice};
use fabricheck_codec::iscsi::Pdu;
use fabricheck_codec::{roce, srp};
use fabricheck_lab::{Clock, Fate, Side};
use fabricheck_model::{Obligation, Party};

use super::faults::{Faults, Passing, Treatment};
use crate::case::fault::Message;
use crate::case::{PduKind, Transport};
use crate::stands::lab::{Destination, Portal};
use crate::stands::rig::Status;
use crate::wire::{Frame, Monitors, Observer, Recorder, Traffic, Unit};

/// How many of the latest events are kept for a report.
const EVENTS: usize = 20_000;

/// The RDMA CM sends an unanswered request again about every 6 s.
const LONGEST_RESEND: Duration = Duration::from_secs(15);

pub(super) struct Wiretap {
    clock: Clock,
    start: Instant,
    portals: Vec<Destination>,
    observer: Observer,
    recorder: Recorder,
    sent: BTreeMap<Message, u32>,
    last_connect: Option<Duration>,
    /// The logins that the target has accepted, each as its portal and ISID.
    logins: Vec<(Option<u8>, u64)>,
    /// Frames on their way, each with its time of arrival.
    delayed: Vec<(Duration, Side, Vec<u8>)>,
    pub faults: Faults,
}

impl Wiretap {
    pub fn new(clock: Clock, portals: Vec<Destination>) -> Self {
        Self {
            start: clock.now(),
            clock,
            portals,
            logins: Vec::new(),
            observer: Observer::for_cable(),
            recorder: Recorder::new(Monitors::default(), EVENTS),
            sent: BTreeMap::new(),
            last_connect: None,
            delayed: Vec::new(),
            faults: Faults::default(),
        }
    }

    pub fn now(&self) -> Duration {
        self.clock.since(self.start)
    }

    pub fn carry(&mut self, side: Side, frame: &[u8]) -> Fate {
        let (number, at) = (self.recorder.next_frame(), self.now());
        let cargo = self.observer.see(&Frame::ethernet(number, at, frame));
        let named = |units: &[Unit]| units.iter().filter_map(message).collect::<Vec<_>>();
        let (starts, completes) = cargo
            .as_ref()
            .map(|seen| (named(&seen.starts), named(&seen.completes)))
            .unwrap_or_default();
        starts.iter().for_each(|&message| *self.sent.entry(message).or_default() += 1);
        if starts.contains(&Message::CmReq) {
            self.last_connect = Some(at);
        }
        let packet = SlicedPacket::from_ethernet(frame).ok();
        let portal = packet.as_ref().and_then(|packet| self.portal(packet));
        let is_srp = self.portals.iter().any(|it| it.transport == Transport::Srp);
        let accepted =
            cargo.iter().flat_map(|seen| &seen.starts).filter_map(|it| acceptance(it, is_srp));
        self.logins.extend(accepted.map(|isid| (portal, isid)));

        let treatment = self.faults.treat(&Passing {
            at,
            from: party(side),
            portal,
            connection: cargo.map(|seen| seen.connection),
            starts: &starts,
            completes: &completes,
            is_rdma_ack: packet.is_some_and(is_rdma_ack),
        });
        match treatment {
            Treatment::Pass => self.observer.passed(),
            Treatment::Delay(delay) => {
                self.clock.set_alarm(delay);
                self.delayed.push((at + delay, side, frame.to_vec()));
            }
            Treatment::Drop => {}
        }
        let dropped = treatment == Treatment::Drop;
        self.recorder.recording.frame(number, at, frame, dropped);
        while let Some(event) = self.observer.next_event() {
            self.recorder.judge(&event);
            self.recorder.remember(event, dropped);
        }
        self.recorder.collect();
        if treatment == Treatment::Pass { Fate::Pass } else { Fate::Drop }
    }

    /// Which portal the packet comes from or goes to.
    fn portal(&self, packet: &SlicedPacket) -> Option<u8> {
        let Some(NetSlice::Ipv4(ip)) = &packet.net else { return None };
        let ends = [ip.header().source_addr(), ip.header().destination_addr()].map(IpAddr::from);
        let is_an_end =
            |it: &Destination| matches!(it.portal, Portal::Ip(at) if ends.contains(&at.ip()));
        (0..).zip(&self.portals).find(|(_, it)| is_an_end(it)).map(|found| found.0)
    }

    /// The delayed frames whose time has come.
    pub fn take_due(&mut self) -> Vec<(Side, Vec<u8>)> {
        let now = self.now();
        self.delayed
            .extract_if(.., |(due, ..)| *due <= now)
            .map(|(_, side, frame)| (side, frame))
            .collect()
    }

    pub fn status(&self) -> Status {
        let now = self.now();
        let aged = |obligation: Obligation| {
            let age = now.saturating_sub(obligation.since);
            (obligation, age)
        };
        let of_one = self.logins.windows(2).take_while(|pair| pair[0] == pair[1]);
        Status {
            reinstatements: of_one.count(),
            cut_portals: self.faults.cut_portals(now),
            struck: self.faults.struck,
            apart: self.faults.keeps_apart(now),
            sent: Some(self.sent.clone()),
            is_connecting: self.last_connect.is_some_and(|at| now - at < LONGEST_RESEND),
            owed: self.recorder.monitors.owed().into_iter().map(aged).collect(),
            ..Status::default()
        }
    }

    pub fn finish(&mut self) -> Traffic {
        self.observer.blindness().keys().for_each(|why| self.recorder.cannot_judge(why.reason()));
        self.recorder.take_traffic()
    }
}

fn party(side: Side) -> Party {
    match side {
        Side::Initiator => Party::Initiator,
        Side::Target => Party::Target,
    }
}

fn message(unit: &Unit) -> Option<Message> {
    const PDUS: [(PduKind, Message); 15] = [
        (PduKind::LoginRequest, Message::LoginRequest),
        (PduKind::LoginResponse, Message::LoginResponse),
        (PduKind::TextRequest, Message::TextRequest),
        (PduKind::TextResponse, Message::TextResponse),
        (PduKind::NopOut, Message::NopOut),
        (PduKind::NopIn, Message::NopIn),
        (PduKind::ScsiCommand, Message::ScsiCommand),
        (PduKind::R2t, Message::R2t),
        (PduKind::DataOut, Message::DataOut),
        (PduKind::DataIn, Message::DataIn),
        (PduKind::ScsiResponse, Message::ScsiResponse),
        (PduKind::TmfRequest, Message::TmfRequest),
        (PduKind::TmfResponse, Message::TmfResponse),
        (PduKind::LogoutRequest, Message::LogoutRequest),
        (PduKind::LogoutResponse, Message::LogoutResponse),
    ];
    Some(match *unit {
        Unit::Pdu(header) => {
            let opcode = Pdu::from_header(header).opcode();
            PDUS.iter().find(|(kind, _)| *kind as u8 == opcode)?.1
        }
        Unit::Iu(srp::Command::KIND) => Message::ScsiCommand,
        Unit::Iu(srp::Response::KIND) => Message::ScsiResponse,
        Unit::Iu(srp::TaskManagement::KIND) => Message::TmfRequest,
        Unit::Cm(message) => message,
        Unit::RdmaRead => Message::RdmaRead,
        Unit::RdmaWrite => Message::RdmaWrite,
        Unit::Syn => Message::Syn,
        Unit::Fin => Message::Fin,
        Unit::Reset => Message::Rst,
        Unit::Iu(_) => return None,
    })
}

/// The ISID, if the unit ends a login with success. SRP has none.
fn acceptance(unit: &Unit, is_srp: bool) -> Option<u64> {
    match *unit {
        Unit::Cm(Message::CmRep) if is_srp => Some(0),
        Unit::Pdu(header) if message(unit) == Some(Message::LoginResponse) => {
            let pdu = Pdu::from_header(header);
            let is_final =
                ["transit", "nsg", "status"].map(|name| pdu.get(name)) == [1, 3, 0].map(Some);
            pdu.get("isid").filter(|_| is_final)?.try_into().ok()
        }
        _ => None,
    }
}

fn is_rdma_ack(packet: SlicedPacket) -> bool {
    let Some(TransportSlice::Udp(udp)) = packet.transport else { return false };
    udp.destination_port() == roce::UDP_PORT
        && udp.payload().first() == Some(&roce::Opcode::ACKNOWLEDGE.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_whose_start_was_missed_is_reported_as_unjudged() {
        let mut ping = [0; 48];
        (ping[0], ping[1]) = (0x40, 0x80);
        ping[20..24].fill(0xff);
        let mut frame = Vec::new();
        etherparse::PacketBuilder::ethernet2([2; 6], [4; 6])
            .ipv4([192, 0, 2, 2], [192, 0, 2, 1], 64)
            .tcp(40_000, 3260, 7, 1000)
            .ack(9)
            .write(&mut frame, &ping.repeat(3))
            .unwrap();

        let mut tap = Wiretap::new(Clock::default(), Vec::new());
        assert!(tap.finish().unjudged.is_empty());
        tap.carry(Side::Initiator, &frame);
        assert!(tap.finish().unjudged.contains(crate::wire::Blindness::MissedStart.reason()));
    }
}
