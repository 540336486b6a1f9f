//! Finds the TCP segment or the RoCE packet in a frame.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use etherparse::err::Layer;
use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use fabricheck_codec::roce;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    /// Counted from 1, as Wireshark does.
    pub number: u64,
    pub at: Duration,
    pub start: Start,
    pub data: &'a [u8],
    /// How many more bytes the frame had on the wire.
    pub cut: usize,
}

/// The first header in a frame's data.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Ethernet,
    EtherType(u16),
    Ip,
}

pub(super) enum Packet<'a> {
    Tcp(Segment<'a>),
    Roce(Datagram<'a>),
    /// The capture ends within the headers.
    CutShort,
    Other,
}

pub(super) struct Segment<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub sequence: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub reset: bool,
    pub window: u16,
    pub data: &'a [u8],
    /// How many more bytes of data it had on the wire.
    pub cut: usize,
}

pub(super) struct Datagram<'a> {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub packet: roce::Packet<'a>,
}

impl<'a> Frame<'a> {
    pub(crate) fn ethernet(number: u64, at: Duration, data: &'a [u8]) -> Self {
        Self { number, at, start: Start::Ethernet, data, cut: 0 }
    }

    pub(super) fn packet(&self) -> Packet<'a> {
        let sliced = match self.start {
            Start::Ethernet => LaxSlicedPacket::from_ethernet(self.data).ok(),
            Start::EtherType(kind) => {
                Some(LaxSlicedPacket::from_ether_type(EtherType(kind), self.data))
            }
            Start::Ip => LaxSlicedPacket::from_ip(self.data).ok(),
        };
        let Some(sliced) = &sliced else { return Packet::Other };
        let (source, destination, cut): (IpAddr, IpAddr, _) = match &sliced.net {
            Some(LaxNetSlice::Ipv4(ip)) => {
                let header = ip.header();
                let cut = self.cut_from(header.slice(), 0, header.total_len());
                (header.source_addr().into(), header.destination_addr().into(), cut)
            }
            Some(LaxNetSlice::Ipv6(ip)) => {
                let header = ip.header();
                let cut =
                    self.cut_from(header.slice(), header.slice().len(), header.payload_length());
                (header.source_addr().into(), header.destination_addr().into(), cut)
            }
            _ => return Packet::Other,
        };

        match &sliced.transport {
            Some(TransportSlice::Tcp(tcp)) => Packet::Tcp(Segment {
                source: SocketAddr::new(source, tcp.source_port()),
                destination: SocketAddr::new(destination, tcp.destination_port()),
                sequence: tcp.sequence_number(),
                ack: tcp.ack().then(|| tcp.acknowledgment_number()),
                syn: tcp.syn(),
                fin: tcp.fin(),
                reset: tcp.rst(),
                window: tcp.window_size(),
                data: tcp.payload(),
                cut,
            }),
            Some(TransportSlice::Udp(udp)) if udp.destination_port() == roce::UDP_PORT => {
                match roce::Packet::parse(udp.payload(), udp.payload().len() + cut) {
                    Ok(packet) => Packet::Roce(Datagram { source, destination, packet }),
                    Err(_) if cut > 0 => Packet::CutShort,
                    Err(_) => Packet::Other,
                }
            }
            None if cut > 0 && matches!(sliced.stop_err, Some((_, Layer::TcpHeader))) => {
                Packet::CutShort
            }
            _ => Packet::Other,
        }
    }

    /// How much of the IP packet that starts at `header` is missing. Segmentation offload leaves
    /// its length at zero, and then only the frame's length tells.
    fn cut_from(&self, header: &[u8], uncounted: usize, length: u16) -> usize {
        let captured = self.data.as_ptr_range().end.addr() - header.as_ptr().addr();
        match length {
            0 => self.cut,
            _ => (uncounted + usize::from(length)).saturating_sub(captured),
        }
    }
}
