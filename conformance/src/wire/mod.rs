//! The [`Observer`] turns link-layer frames into events, for the lab's cable and for captures alike.
//! The [`Recorder`] has the monitors judge events, wherever they come from.
//!
//! Only an acknowledgement proves delivery, so a frame that the cable drops is observed like any other.

pub(crate) mod capture;
mod erspan;
mod guess;
mod iwarp;
mod monitors;
mod observed;
mod packet;
mod path;
mod queue;
mod recorder;
mod roce;
mod tcp;
mod turns;

use std::collections::BTreeMap;
use std::time::Duration;

use fabricheck_codec::iscsi::Header;
use fabricheck_model::{ConnectionId, Due, Obligation};

use crate::case::fault;
pub(crate) use monitors::Monitors;
pub(crate) use observed::Observed;
use packet::Packet;
pub(crate) use packet::{Frame, Start};
use queue::Queue;
pub(crate) use recorder::{COUNT, Recorder, Traffic, add_once};

/// The size of the tables of TCP and of RoCE connections. Ended ones and other traffic make way first.
const MAX_CONNECTIONS: usize = 8192;
/// How many frames a packet may come late in a capture, and still be put in its place.
const REORDERING: u64 = 256;

/// What one frame carries, for a cable that must decide whether to pass it.
#[derive(Clone, Debug)]
pub(crate) struct Cargo {
    pub connection: ConnectionId,
    /// Resent data starts and completes nothing.
    pub starts: Vec<Unit>,
    pub completes: Vec<Unit>,
}

/// One step of a protocol, at which a cable can be cut.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Unit {
    /// An iSCSI PDU, over TCP or iSER. It starts in the frame that completes its header.
    Pdu(Header),
    /// An SRP IU of this type.
    Iu(u8),
    /// A message of the RDMA connection manager, as a case's triggers name it.
    Cm(fault::Message),
    RdmaWrite,
    RdmaRead,
    Syn,
    Fin,
    Reset,
}

impl Unit {
    /// What a Send that starts with these bytes holds.
    fn of_send(transport: Option<fabricheck_model::Transport>, start: &[u8]) -> Option<Self> {
        if transport == Some(fabricheck_model::Transport::Srp) {
            return start.first().copied().map(Self::Iu);
        }
        let enclosed = start.get(fabricheck_codec::iser::Header::LENGTH..)?;
        enclosed.first_chunk().copied().map(Self::Pdu)
    }
}

/// A reason why part of the traffic cannot be judged.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Blindness {
    Gap,
    MissedStart,
    CutShort,
    Disorder,
    Unrecognised,
    MissedMpa,
    WrongCrc,
    TooManyConnections,
    TooManyBytes,
}

pub(crate) struct Observer {
    tcp: tcp::Flows,
    roce: roce::Connections,
    queue: Queue,
}

impl Observer {
    /// For a cable, which shows every frame in order. Events are ready at once.
    pub(crate) fn for_cable() -> Self {
        Self::new(Queue::new(false))
    }

    /// For a capture, which may lack frames or hold them out of order. Events lag until that is known.
    pub(crate) fn for_capture() -> Self {
        Self::new(Queue::new(true))
    }

    /// For a capture in which a port of iSCSI may carry anything. A connection that proves to carry
    /// another protocol ends in a `Garbled` event, which is not for the monitors.
    pub(crate) fn among_strangers() -> Self {
        let mut observer = Self::for_capture();
        observer.queue.has_strangers = true;
        observer
    }

    fn new(queue: Queue) -> Self {
        Self { tcp: tcp::Flows::default(), roce: roce::Connections::default(), queue }
    }

    /// Takes the next frame. Only an observer for a cable says what it carries.
    pub(crate) fn see(&mut self, frame: &Frame<'_>) -> Option<Cargo> {
        let stamp = self.queue.begin(frame.number, frame.at);
        match frame.packet() {
            Packet::Tcp(segment) => self.tcp.see(&segment, stamp, &mut self.queue),
            Packet::Roce(datagram) => self.roce.see(&datagram, stamp, &mut self.queue),
            Packet::CutShort => self.queue.blind(Blindness::CutShort),
            Packet::Other => {}
        }
        if frame.number.is_multiple_of(REORDERING / 2) {
            self.give_up(frame.number.saturating_sub(REORDERING));
        }
        self.queue.take_cargo()
    }

    /// Says that the cable passed the last frame. That is the only proof that a CM message arrived.
    pub(crate) fn passed(&mut self) {
        self.roce.passed(&mut self.queue);
    }

    /// Says that no frame follows, so that nothing is waited for any more.
    pub(crate) fn finish(&mut self) {
        self.give_up(u64::MAX);
        self.tcp.finish(&mut self.queue);
        self.queue.finish();
    }

    pub(crate) fn next_event(&mut self) -> Option<Observed> {
        self.queue.pop()
    }

    /// How often each kind of blindness struck.
    pub(crate) fn blindness(&self) -> &BTreeMap<Blindness, u64> {
        self.queue.blindness()
    }

    /// For how long, up to `until`, the capture shows that nothing kept a move from being seen.
    /// Other connections bear witness if they began `within` this time of its cause, or earlier.
    pub(crate) fn free_time(
        &self,
        owed: &Obligation,
        until: Duration,
        within: Duration,
    ) -> Duration {
        let routes = || self.tcp.routes().chain(self.roce.routes());
        let Some(route) = routes().find(|route| route.connection == owed.connection) else {
            return Duration::ZERO;
        };
        // A DREQ can be lost for good, and a much later connection may be of a file that was appended.
        let witnesses =
            routes().filter(|other| owed.due != Due::Close && other.opened() < owed.since + within);
        route.free_time(owed.party, owed.since..until, witnesses)
    }

    /// The time of the last frame, on the clock of the events.
    pub(crate) fn now(&self) -> Duration {
        self.queue.now().at
    }

    /// Stops waiting for the packets that have been missed since `frame` or before.
    fn give_up(&mut self, frame: u64) {
        self.tcp.give_up(frame, &mut self.queue);
        self.roce.give_up(frame, &mut self.queue);
    }
}

impl Blindness {
    /// Whether it may have struck storage traffic of which no event tells.
    pub(crate) fn hides_traffic(self) -> bool {
        !matches!(self, Self::Gap | Self::MissedStart | Self::Disorder | Self::WrongCrc)
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Gap => "packets are missing from the capture",
            Self::MissedStart => "a connection began before the capture, or its start is missing",
            Self::CutShort => "the snap length cut off something that the rules need",
            Self::Disorder => "a request and its answer seem to have changed places in the capture",
            Self::Unrecognised => {
                "a connection on a port of iSCSI had data, but no PDU that is seen"
            }
            Self::MissedMpa => {
                "an iWARP connection is not judged, as its MPA start-up was not seen whole"
            }
            Self::WrongCrc => "an FPDU of iWARP has a wrong CRC, so its receiver had to drop it",
            Self::TooManyConnections => {
                "more than 8000 connections were open at once, so an idle one was dropped"
            }
            Self::TooManyBytes => {
                "more than 16 MiB waited for missing packets or the rest of a PDU, so some were skipped"
            }
        }
    }
}

/// What to drop from a full table, by `(in use, last frame)`: half of the unused, or else the idlest.
fn stalest<K>(entries: impl Iterator<Item = (K, (bool, u64))>) -> Vec<K> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|&(_, age)| age);
    let unused = entries.partition_point(|(_, (in_use, _))| !in_use);
    entries.truncate((unused / 2).max(MAX_CONNECTIONS / 64));
    entries.into_iter().map(|(key, _)| key).collect()
}

#[cfg(test)]
mod tests;
