//! The traffic of a live run, kept so that it can be saved for Wireshark and for `audit`.

use std::collections::VecDeque;
use std::ops::RangeBounds;
use std::time::{Duration, SystemTime};

use fabricheck_codec::iscsi::Pdu;
use fabricheck_model::iser::enclosed_pdu;
use fabricheck_model::srp::Message;
use fabricheck_model::{Event, EventKind};
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::blocks::section_header::{SectionHeaderBlock, SectionHeaderOption};

use super::remark::Remark;
use super::synthesis::Synthesis;
use super::{WHOLE_RUN, secrets};
use crate::report::Finding;
use crate::wire::Observed;

/// How much is kept of the start, where the logins are, and again of the end.
const KEPT_BYTES: usize = 8 << 20;
const RECONSTRUCTED: &str =
    "fabricheck saw messages, not packets: all headers below them are made up";

/// Frames from a cable, or the events of a scripted peer. Past 16 MiB, the middle is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recording {
    start: Vec<Entry>,
    end: VecDeque<Entry>,
    /// The sizes of `start` and of `end`.
    bytes: [usize; 2],
    has_hole: bool,
    /// The time of day at which the entries' clock stood at zero.
    origin: Option<Duration>,
}

#[derive(Clone, Debug)]
pub(super) enum Entry {
    Frame { number: u64, at: Duration, data: Vec<u8>, dropped: bool },
    Iscsi(Event<Pdu>),
    Srp(Event<Message>),
}

impl Recording {
    /// Keeps an Ethernet frame. `number` is the one by which findings name it.
    pub(crate) fn frame(&mut self, number: u64, at: Duration, data: &[u8], dropped: bool) {
        self.keep(Entry::Frame { number, at, data: data.to_vec(), dropped });
    }

    /// Keeps an event, whose message counts as delivered. Of iSER only the enclosed PDUs are kept.
    pub(crate) fn event(&mut self, event: Observed) {
        match event {
            Observed::Tcp(event) => self.keep(Entry::Iscsi(event)),
            Observed::Srp(event) => self.keep(Entry::Srp(event)),
            Observed::Iser(Event { connection, frame, at, kind }) => {
                if let Some(kind) = without_iser(kind) {
                    self.keep(Entry::Iscsi(Event { connection, frame, at, kind }));
                }
            }
        }
    }

    /// The events with these numbers that are still kept.
    pub(crate) fn events(
        &self,
        numbers: impl RangeBounds<u64>,
    ) -> impl DoubleEndedIterator<Item = Observed> {
        let entries = self.start.iter().chain(&self.end);
        entries.filter(move |it| numbers.contains(&it.number())).filter_map(|entry| match entry {
            Entry::Frame { .. } => None,
            Entry::Iscsi(event) => Some(Observed::Tcp(event.clone())),
            Entry::Srp(event) => Some(Observed::Srp(event.clone())),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    /// The file. Each finding is a comment on its frame, or else on the last one, and learns that frame's
    /// number. CHAP responses are replaced.
    pub(crate) fn pcapng(&self, findings: &mut [Finding]) -> anyhow::Result<Vec<u8>> {
        let mut entries: Vec<Entry> = self.start.iter().chain(&self.end).cloned().collect();
        secrets::hide(&mut entries);

        let mut packets: Vec<Packet> = Vec::new();
        let mut synthesis = Synthesis::default();
        for (index, entry) in entries.into_iter().enumerate() {
            let (number, at, first) = (entry.number(), entry.at(), packets.len());
            let resumes = self.has_hole && index == self.start.len();
            if resumes {
                synthesis.skip();
            }
            let (frames, remark) = match entry {
                Entry::Frame { data, dropped, .. } => {
                    (vec![(data, true)], dropped.then_some("dropped by the cable"))
                }
                Entry::Iscsi(event) => {
                    (synthesis.iscsi(&event), (first == 0).then_some(RECONSTRUCTED))
                }
                Entry::Srp(event) => (synthesis.srp(&event), (first == 0).then_some(RECONSTRUCTED)),
            };
            packets.extend(frames.into_iter().map(|(data, is_own)| Packet {
                number: is_own.then_some(number),
                at,
                data,
                comments: Vec::new(),
            }));
            if let Some(packet) = packets.get_mut(first) {
                let hole = resumes.then_some("earlier frames were left out to keep the file small");
                packet.comments.extend(remark.into_iter().chain(hole).map(String::from));
            }
        }

        for finding in findings {
            let shows_it = |packet: &Packet| {
                packet
                    .number
                    .is_some_and(|number| finding.frame.is_none_or(|frame| number <= frame))
            };
            if let Some(place) = packets.iter().rposition(shows_it) {
                packets[place].comments.push(Remark::comment(finding));
                finding
                    .extra
                    .extend(finding.frame.map(|_| ("capture_frame".into(), (place + 1).into())));
            }
        }
        write(
            packets,
            self.origin.unwrap_or_default(),
            if self.has_hole { "fabricheck" } else { WHOLE_RUN },
        )
    }

    fn keep(&mut self, entry: Entry) {
        self.origin.get_or_insert_with(|| {
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(entry.at())
        });
        if self.bytes[0] < KEPT_BYTES {
            self.bytes[0] += entry.size();
            return self.start.push(entry);
        }
        self.bytes[1] += entry.size();
        self.end.push_back(entry);
        while self.bytes[1] > KEPT_BYTES && self.end.len() > 1 {
            self.bytes[1] -= self.end.pop_front().map_or(0, |old| old.size());
            self.has_hole = true;
        }
    }
}

struct Packet {
    /// The event or frame that it shows; `None` for an acknowledgement that was made up.
    number: Option<u64>,
    at: Duration,
    data: Vec<u8>,
    comments: Vec<String>,
}

impl Entry {
    fn number(&self) -> u64 {
        match self {
            Self::Frame { number, .. } => *number,
            Self::Iscsi(Event { frame, .. }) | Self::Srp(Event { frame, .. }) => *frame,
        }
    }

    fn at(&self) -> Duration {
        match self {
            Self::Frame { at, .. }
            | Self::Iscsi(Event { at, .. })
            | Self::Srp(Event { at, .. }) => *at,
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Frame { data, .. } => data.len(),
                Self::Iscsi(Event { kind: EventKind::Sent { message, .. }, .. }) => {
                    message.data.len()
                }
                Self::Srp(Event {
                    kind: EventKind::Sent { message: Message::Send { data, .. }, .. },
                    ..
                }) => data.len(),
                _ => 0,
            }
    }
}

fn without_iser(kind: EventKind<Message>) -> Option<EventKind<Pdu>> {
    Some(match kind {
        EventKind::Opened { transport, portal } => EventKind::Opened { transport, portal },
        EventKind::Closed { by, reset } => EventKind::Closed { by, reset },
        EventKind::Gap { by } => EventKind::Gap { by },
        EventKind::Sent { by, message: Message::Send { data, .. } } => {
            EventKind::Sent { by, message: enclosed_pdu(&data)? }
        }
        _ => return None,
    })
}

fn write(packets: Vec<Packet>, origin: Duration, application: &str) -> anyhow::Result<Vec<u8>> {
    let options = vec![SectionHeaderOption::UserApplication(application.into())];
    let section = SectionHeaderBlock { options, ..SectionHeaderBlock::default() };
    let mut writer = PcapNgWriter::with_section_header(Vec::new(), section)?;
    writer.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0))?;
    for Packet { at, data, comments, .. } in packets {
        let option =
            |text: String| EnhancedPacketOption::Common(CommonOption::Comment(text.into()));
        writer.write_pcapng_block(EnhancedPacketBlock {
            interface_id: 0,
            timestamp: origin + at,
            original_len: data.len() as u32,
            data: data.into(),
            options: comments.into_iter().map(option).collect(),
        })?;
    }
    Ok(writer.into_inner())
}
