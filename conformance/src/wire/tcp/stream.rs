//! Cuts one direction's bytes into PDUs, and finds the next PDU after a gap.
//!
//! Disk data is counted and not copied, since no rule reads it unless it has a digest.

use std::sync::LazyLock;

use bytes::Bytes;
use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::{
    DataIn, DataOut, Digests, Framer, HEADER_LENGTH, Header, LoginRequest, LoginResponse, Pdu,
    ScsiCommand,
};
use fabricheck_codec::iwarp::StartUp;
use fabricheck_model::Party;

use crate::wire::guess;

/// The longest data segment that is kept. Of a longer one, the rules see only the start.
const MAX_KEPT: usize = 2 << 20;
const DIGEST_LENGTH: usize = 4;

/// Stands in for disk data. Nothing writes to its pages, so they take no memory.
static BLANK: LazyLock<&[u8]> = LazyLock::new(|| vec![0; Framer::MAX_DATA].leak());

pub(super) enum Item {
    Started(Header),
    /// `held` is how many bytes of memory its data takes.
    Pdu {
        pdu: Pdu,
        held: usize,
    },
    /// What was taken for a PDU was none.
    Lost,
    /// The stream is of another protocol.
    Foreign,
    /// iWARP starts, and these bytes of its request have been consumed.
    Mpa(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Stream {
    state: State,
    party: Option<Party>,
    /// From the login. Without them, each PDU's are told from its bytes.
    digests: Option<Digests>,
    /// The login is over, so that a gap cannot hide a change of digests.
    settled: bool,
    /// The last digests that were told from the bytes, once a header has been.
    guessed: Option<Digests>,
    /// Every boundary follows from the connection's start, so any bytes are a header.
    exact: bool,
    /// Search within segments, and not only at their start.
    everywhere: bool,
    /// No PDU has shown yet that it is iSCSI.
    suspect: bool,
    acknowledged: Option<SerialNumber>,
    /// Whether any bytes were read, and whether any were passed over.
    touched: bool,
    skipped: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Searching,
    Header {
        header: Header,
        filled: usize,
    },
    Body(Partial),
}

/// A PDU whose header has been read.
struct Partial {
    pdu: Pdu,
    part: Part,
    /// How many bytes of the part are still to come.
    left: usize,
    /// What there is of the part, if it is kept.
    bytes: Vec<u8>,
    keeps_data: bool,
    /// Some of this part was not captured, and some of any.
    damaged: bool,
    damaged_anywhere: bool,
    /// It was found by its looks, and what follows it must bear that out.
    found: bool,
    /// It may have a header digest, so that the data is not where it seems.
    doubtful: bool,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum Part {
    Ahs,
    HeaderDigest,
    Data,
    Padding,
    DataDigest,
}

const AT_BOUNDARY: State = State::Header { header: [0; HEADER_LENGTH], filled: 0 };

impl Stream {
    pub(super) fn search_everywhere(&mut self) {
        self.everywhere = true;
    }

    /// Makes the next header prove that the stream is iSCSI.
    pub(super) fn suspect(&mut self) {
        self.suspect = true;
    }

    /// The stream is at its first byte, but may not be iSCSI.
    pub(super) fn try_first_header(&mut self) {
        (self.state, self.digests) = (AT_BOUNDARY, Some(Digests::NONE));
    }

    /// The stream is iSCSI. `whole` says that it has been followed from its first byte.
    pub(super) fn belongs_to(&mut self, party: Party, whole: bool) {
        (self.party, self.everywhere, self.exact) = (Some(party), true, whole);
        if whole {
            self.digests = Some(Digests::NONE);
            if !self.touched {
                self.state = AT_BOUNDARY;
            }
        }
    }

    pub(super) fn use_digests(&mut self, digests: Option<Digests>) {
        // A login in full feature phase changes nothing.
        if !self.settled {
            (self.digests, self.settled) = (digests, digests.is_some());
            self.exact &= digests.is_some();
        }
    }

    pub(super) fn is_untouched(&self) -> bool {
        !self.touched
    }

    pub(super) fn is_first_pdu(&self) -> bool {
        !self.skipped
    }

    pub(super) fn buffered(&self) -> usize {
        if let State::Body(partial) = &self.state { partial.bytes.len() } else { 0 }
    }

    pub(super) fn shed(&mut self) {
        if let State::Body(partial) = &mut self.state {
            (partial.bytes, partial.damaged) = (Vec::new(), true);
        }
    }

    pub(super) fn lose(&mut self) {
        (self.state, self.exact, self.touched, self.skipped) =
            (State::Searching, false, true, true);
        // The end of the login may be among what was lost.
        self.digests = self.digests.filter(|_| self.settled);
    }

    /// Consumes `input` up to the next item. `ends_segment` says that a segment ends where it does.
    #[inline]
    pub(super) fn read(&mut self, input: &mut &[u8], ends_segment: bool) -> Option<Item> {
        let is_first = !std::mem::replace(&mut self.touched, true);
        match &mut self.state {
            State::Searching if is_first && input.starts_with(&StartUp::REQUEST) => {
                Some(Item::Mpa(Vec::new()))
            }
            State::Searching => self.search(input),
            State::Header { header, filled } => {
                let bytes = take(input, HEADER_LENGTH - *filled);
                header[*filled..][..bytes.len()].copy_from_slice(bytes);
                *filled += bytes.len();
                if header[..*filled].starts_with(&StartUp::REQUEST) {
                    return Some(Item::Mpa(header[..*filled].to_vec()));
                }
                let header = Some(*header).filter(|_| *filled == HEADER_LENGTH)?;
                let is_foreign = |by| self.suspect && self.exact && !guess::could_open(&header, by);
                Some(if self.party.is_some_and(is_foreign) {
                    Item::Foreign
                } else if self.exact || self.fits(&header) {
                    self.start(header, false)
                } else {
                    self.lost()
                })
            }
            State::Body(partial) => loop {
                let bytes = take(input, partial.left);
                partial.add(bytes);
                if partial.left > 0 {
                    return None;
                }
                let known = self.digests.map(|digests| partial.next_digest(digests));
                let has_digest = known.unwrap_or_else(|| {
                    partial.guess_digest(input, ends_segment, &mut self.guessed)
                });
                if !partial.advance(has_digest, self.digests.is_some()) {
                    return Some(self.complete(input));
                }
            },
        }
    }

    /// Passes over bytes that were not captured, as far as they belong to the PDU being read.
    pub(super) fn skip(&mut self, length: &mut usize) -> Option<Item> {
        let State::Body(partial) = &mut self.state else { return None };
        loop {
            let skipped = partial.left.min(*length);
            partial.damaged |= skipped > 0;
            partial.left -= skipped;
            *length -= skipped;
            if partial.left > 0 {
                return None;
            }
            let has_digest = partial.next_digest(self.digests.or(self.guessed).unwrap_or_default());
            partial.doubtful |=
                partial.part == Part::Ahs && self.digests.or(self.guessed).is_none();
            if !partial.advance(has_digest, self.digests.is_some()) {
                // Nothing bears out a PDU that was only found, unless a segment ends with it.
                return (!partial.found || *length == 0).then(|| self.complete(&[]));
            }
        }
    }

    fn search(&mut self, input: &mut &[u8]) -> Option<Item> {
        let starts = if self.everywhere { input.len() } else { 1 };
        let found =
            input.windows(HEADER_LENGTH).take(starts).enumerate().find_map(|(at, bytes)| {
                let header = bytes.first_chunk()?;
                let fits =
                    self.party.is_none_or(|by| guess::could_follow(header, by, self.acknowledged));
                (fits && guess::is_header(header)).then_some((at, *header))
            });
        self.skipped |= found.is_none_or(|(at, _)| at > 0);
        take(input, found.map_or(usize::MAX, |(at, _)| at + HEADER_LENGTH));
        Some(self.start(found?.1, true))
    }

    fn fits(&self, header: &Header) -> bool {
        match self.party {
            Some(by) => guess::could_follow(header, by, self.acknowledged),
            None => guess::is_header(header),
        }
    }

    #[inline]
    fn start(&mut self, header: Header, found: bool) -> Item {
        let pdu = Pdu::from_header(header);
        let is_disk_data =
            matches!(pdu.opcode(), ScsiCommand::OPCODE | DataOut::OPCODE | DataIn::OPCODE);
        let keeps_data = !is_disk_data || self.digests.is_some_and(|digests| digests.data);
        let (part, left) = (Part::Ahs, pdu.ahs_length());
        let bytes = Vec::new();
        self.state = State::Body(Partial {
            pdu,
            part,
            left,
            bytes,
            keeps_data,
            damaged: false,
            damaged_anywhere: false,
            found,
            doubtful: false,
        });
        Item::Started(header)
    }

    #[inline]
    fn complete(&mut self, following: &[u8]) -> Item {
        let State::Body(partial) = std::mem::replace(&mut self.state, AT_BOUNDARY) else {
            return self.lost();
        };
        let Partial { mut pdu, keeps_data, found, doubtful, .. } = partial;
        if doubtful {
            (pdu.data, pdu.padding) = (Bytes::new(), [0; 3]);
        }
        // A digest that the capture lacks, or lacks the input of, is taken to be right.
        if let (true, Some(digests)) = (partial.damaged_anywhere, self.digests) {
            let right = pdu.clone().with_digests(digests);
            pdu.header_digest = pdu
                .header_digest
                .filter(|_| pdu.ahs.len() == pdu.ahs_length())
                .or(right.header_digest);
            pdu.data_digest = right.data_digest;
        }
        let acknowledged = guess::acknowledged(&pdu.header);
        if let (true, Some(next), Some(by)) =
            (found, following.first_chunk(), guess::sender(pdu.header[0]))
            && !guess::could_follow(next, by, Some(acknowledged))
        {
            return self.lost();
        }
        self.suspect = false;
        // A login starts the numbers afresh.
        self.acknowledged = Some(acknowledged).filter(|_| !is_login(&pdu));
        Item::Pdu { held: if keeps_data { pdu.data.len() } else { 0 }, pdu }
    }

    fn lost(&mut self) -> Item {
        self.lose();
        Item::Lost
    }
}

impl Partial {
    #[inline]
    fn add(&mut self, bytes: &[u8]) {
        self.left -= bytes.len();
        if bytes.is_empty() || self.part == Part::Data && !self.keeps_data {
            return;
        }
        self.damaged |= self.bytes.len() + bytes.len() > MAX_KEPT;
        if !self.damaged {
            self.bytes.extend_from_slice(bytes);
        }
    }

    /// Whether a digest follows the part that has just ended.
    #[inline]
    fn next_digest(&self, digests: Digests) -> bool {
        match self.part {
            Part::Ahs => digests.header,
            Part::Padding => digests.data && self.pdu.data_length() > 0,
            _ => false,
        }
    }

    /// The same, told from the bytes that follow. Where they do not tell, the last answer stands.
    fn guess_digest(
        &mut self,
        following: &[u8],
        ends_segment: bool,
        guessed: &mut Option<Digests>,
    ) -> bool {
        let is_header = |bytes: &[u8]| bytes.first_chunk().is_some_and(guess::is_header);
        match (self.part, following.split_first_chunk(), &mut *guessed) {
            _ if is_login(&self.pdu) => return false,
            (Part::Ahs, Some((digest, _)), _) if !self.damaged => {
                let ahs = Bytes::copy_from_slice(&self.bytes);
                let header_digest = Some(u32::from_le_bytes(*digest));
                guessed.get_or_insert_default().header =
                    Pdu { ahs, header_digest, ..self.pdu.clone() }.header_digest_holds();
            }
            (Part::Ahs, _, None) => self.doubtful = true,
            (Part::Padding, Some((_, after)), Some(guessed)) if self.pdu.data_length() > 0 => {
                if is_header(following) {
                    guessed.data = false;
                } else if is_header(after) || after.is_empty() && ends_segment {
                    guessed.data = true;
                }
            }
            _ => {}
        }
        self.next_digest(guessed.unwrap_or_default())
    }

    /// Stores the part that has ended and begins the next. False if that was the last.
    /// A digest is stored only if it was `agreed`, and not guessed.
    #[inline]
    fn advance(&mut self, has_digest: bool, agreed: bool) -> bool {
        self.damaged_anywhere |= self.damaged;
        let digest_length = if has_digest { DIGEST_LENGTH } else { 0 };
        let digest =
            self.bytes.first_chunk().filter(|_| agreed).map(|bytes| u32::from_le_bytes(*bytes));
        (self.part, self.left) = match self.part {
            Part::Ahs => {
                if !self.bytes.is_empty() {
                    self.pdu.ahs = std::mem::take(&mut self.bytes).into();
                }
                (Part::HeaderDigest, digest_length)
            }
            Part::HeaderDigest => {
                self.pdu.header_digest = digest;
                self.damaged = false;
                (Part::Data, self.pdu.data_length())
            }
            Part::Data => {
                let length = self.pdu.data_length();
                self.pdu.data = match self.keeps_data {
                    true => std::mem::take(&mut self.bytes).into(),
                    false => Bytes::from_static(&BLANK[..length]),
                };
                (Part::Padding, length.next_multiple_of(4) - length)
            }
            Part::Padding => {
                self.pdu.padding[..self.bytes.len()].copy_from_slice(&self.bytes);
                (Part::DataDigest, digest_length)
            }
            Part::DataDigest => {
                self.pdu.data_digest = digest;
                return false;
            }
        };
        self.bytes.clear();
        true
    }
}

pub(super) fn is_login(pdu: &Pdu) -> bool {
    matches!(pdu.opcode(), LoginRequest::OPCODE | LoginResponse::OPCODE)
}

fn take<'a>(input: &mut &'a [u8], most: usize) -> &'a [u8] {
    let taken = if most < input.len() { &input[..most] } else { *input };
    *input = &input[taken.len()..];
    taken
}
