//! The initiator's end: it advertises a buffer with each command.

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use fabricheck_codec::iscsi::{Ahs, Body, Digests, Pdu, ScsiCommand};
use fabricheck_codec::iser::{Control, Header, HelloReply, PrivateData, Region};
use fabricheck_model::{Party, Rule};

use super::messages::{Messages, Received, SEGMENT_LENGTH, offer};
use crate::case::rdma::{IserConnect, patch};
use crate::case::{Closing, Overrides, Transport};
use crate::net::guard::Withheld;
use crate::net::verbs::{Answer, Channel, ExposedBuffer, Fabric, Returned};
use crate::net::{Arrival, Connector, Pipe};
use crate::report::Finding;

const SOLICITED_ONLY: &str = "TaggedBufferForSolicitedDataOnly";
/// A command that claims more than this is given a shorter buffer.
const LONGEST_BUFFER: u32 = 32 << 20;
const DECOY: &[u8] = b"fetched again, though it was sent";

pub(crate) struct IserConnector {
    fabric: Arc<dyn Fabric>,
    address: SocketAddr,
    /// Linux takes a write's base offset for that of its first solicited byte. We declare that we
    /// mean the same, except to a target that has said that it does not know the key.
    knows_key: Arc<AtomicBool>,
}

pub(crate) struct InitiatorPipe {
    messages: Messages,
    knows_key: Arc<AtomicBool>,
    /// The case has said that a write's base offset is that of its first byte.
    whole_buffer: bool,
    /// That buffer has `DECOY` in place of the data that goes in PDUs.
    has_decoy: bool,
    /// Oldest first.
    tasks: Vec<Task>,
    notes: Notes,
    /// Fields to set in the next header.
    pub next_header: Overrides,
    /// The write data and the read length that the next TASK REASSIGN advertises.
    pub next_reassigned: Option<(Bytes, usize)>,
}

struct Task {
    itt: u32,
    source: Option<ExposedBuffer>,
    sink: Option<ExposedBuffer>,
}

/// What a pipe has seen that no PDU shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Notes {
    pub accept_flags: u8,
    pub lacks_keys: bool,
    pub hello_reply: Option<HelloReply>,
    /// Whether the last SCSI Response came in a Send with Invalidate.
    pub invalidated: bool,
}

impl IserConnector {
    pub fn new(fabric: Arc<dyn Fabric>, address: SocketAddr) -> Self {
        Self { fabric, address, knows_key: Arc::new(true.into()) }
    }
}

impl Connector for IserConnector {
    fn transport(&self) -> Transport {
        Transport::Iser
    }

    fn portal(&self) -> String {
        self.address.to_string()
    }

    fn keys(&self) -> Vec<(&'static str, String)> {
        let mut keys = vec![
            ("RDMAExtensions", "Yes".to_owned()),
            ("TargetRecvDataSegmentLength", SEGMENT_LENGTH.to_string()),
            ("InitiatorRecvDataSegmentLength", SEGMENT_LENGTH.to_string()),
        ];
        keys.extend(
            self.knows_key.load(Ordering::Relaxed).then(|| (SOLICITED_ONLY, "Yes".to_owned())),
        );
        keys
    }

    fn connect(&self, timeout: Duration) -> io::Result<Box<dyn Pipe>> {
        self.connect_iser(&IserConnect::default(), timeout)
    }

    fn connect_iser(&self, how: &IserConnect, timeout: Duration) -> io::Result<Box<dyn Pipe>> {
        let declined = if how.invalidate { 0 } else { PrivateData::NO_SEND_WITH_INVALIDATE };
        let flags = PrivateData::NO_ZERO_BASED_ADDRESSES | declined;
        let usual = || PrivateData { flags, ..PrivateData::default() }.encode();
        let request = Bytes::from(how.private_data.clone().map_or_else(usual, |given| given.0));
        match self.fabric.connect(self.address, &offer(request, how.invalidate), timeout)? {
            Answer::Accepted { channel, private_data } => {
                let mut pipe = InitiatorPipe {
                    messages: Messages::new(channel, Party::Target),
                    knows_key: Arc::clone(&self.knows_key),
                    whole_buffer: how.whole_buffer,
                    has_decoy: how.decoy,
                    next_reassigned: None,
                    tasks: Vec::new(),
                    notes: Notes::default(),
                    next_header: Overrides::default(),
                };
                pipe.note(|notes| {
                    notes.accept_flags = private_data.first().copied().unwrap_or(0);
                    notes.lacks_keys = !self.knows_key.load(Ordering::Relaxed);
                });
                Ok(Box::new(pipe))
            }
            Answer::Rejected { reason, .. } => {
                let words = format!("the RDMA connection was refused (CM reason {reason})");
                Err(io::Error::new(io::ErrorKind::ConnectionRefused, words))
            }
        }
    }
}

impl InitiatorPipe {
    /// One Send of exactly these bytes.
    pub fn send_message(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.messages.send(message, None)
    }

    fn advertise(
        &mut self,
        command: &ScsiCommand,
        pdu: &Pdu,
        data: &[u8],
        unasked: usize,
    ) -> io::Result<Control> {
        let length = command.expected_length.min(LONGEST_BUFFER) as usize;
        let first = if self.whole_buffer { 0 } else { unasked };
        let mut source = Vec::new();
        if command.write && unasked < length {
            source.extend(data);
            source.resize(length, 0);
            let decoyed = if self.has_decoy { unasked } else { 0 };
            source[..decoyed]
                .iter_mut()
                .zip(DECOY.iter().cycle())
                .for_each(|(it, decoy)| *it = *decoy);
            source.drain(..first);
        }
        let read_length = if command.write { bidirectional_length(pdu) } else { length };
        self.expose(command.itt, &source, if command.read { read_length } else { 0 })
    }

    /// Returns the header that advertises the buffers. An empty one is left out.
    fn expose(&mut self, itt: u32, source: &[u8], read_length: usize) -> io::Result<Control> {
        let channel = self.messages.channel()?;
        let source =
            (!source.is_empty()).then(|| ExposedBuffer::source(channel, source)).transpose()?;
        let sink = (read_length > 0).then(|| ExposedBuffer::sink(channel, read_length));
        let task = Task { itt, source, sink: sink.transpose()? };

        let region = |buffer: &ExposedBuffer| Region {
            stag: buffer.span().key,
            base: buffer.span().address,
        };
        let header = Control::new(task.source.as_ref().map(region), task.sink.as_ref().map(region));
        self.tasks.push(task);
        Ok(header)
    }

    fn take(&mut self, Received { header, pdu, invalidated }: Received) {
        if let Header::HelloReply(reply) = header {
            self.note(|notes| notes.hello_reply = Some(reply));
        }
        let Some(pdu) = pdu else { return };
        match pdu.body() {
            Body::LoginResponse(_)
                if pdu.text().get(SOLICITED_ONLY).is_some_and(|it| it == "NotUnderstood") =>
            {
                self.knows_key.store(false, Ordering::Relaxed);
            }
            Body::ScsiResponse(response) => {
                self.note(|notes| notes.invalidated = invalidated.is_some());
                if self.end_task(response.itt).is_err() {
                    // The pipe is gone, and a status without its data must not be taken for the target's fault.
                    self.messages.close(Closing::Rst);
                    return self.messages.arrivals.push_back(Arrival::Closed { reset: true });
                }
            }
            _ => {}
        }
        self.messages.arrivals.push_back(Arrival::Pdu(pdu));
    }

    /// Takes back the buffers of a task that gets no status on this connection.
    pub fn release(&mut self, itt: u32) {
        // It fails only if the connection is gone, and the buffers with it.
        let _ = self.withdraw(itt);
    }

    /// Returns the task's read buffer, if it has one.
    fn withdraw(&mut self, itt: u32) -> io::Result<Option<Returned>> {
        let Some(index) = self.tasks.iter().position(|task| task.itt == itt) else {
            return Ok(None);
        };
        let Task { source, sink, .. } = self.tasks.remove(index);
        let channel: &mut dyn Channel = self.messages.channel()?;
        source.map(|source| source.withdraw(channel)).transpose()?;
        sink.map(|sink| sink.withdraw(channel)).transpose()
    }

    fn end_task(&mut self, itt: u32) -> io::Result<()> {
        let Some(returned) = self.withdraw(itt)? else { return Ok(()) };
        if let Some(offset) = returned.stray_write {
            let expected = format!("RDMA Writes within the buffer's {} bytes", returned.data.len());
            self.blame("7145-7.3.5-a", &expected, &format!("one at offset {offset}"));
        }
        if self.has_decoy && returned.data.starts_with(DECOY) {
            let got = "a read that returns what only an RDMA Read of it could have fetched";
            self.blame("7145-10.2.2-c", "write data to be taken from the PDU that had it", got);
        }
        self.messages.arrivals.push_back(Arrival::Placed { itt, data: returned.data });
        Ok(())
    }

    fn blame(&mut self, rule: &'static str, expected: &str, got: &str) {
        let finding =
            Finding::breach(Rule::named(rule), Party::Target, expected.into(), got.into());
        self.messages.arrivals.push_back(Arrival::Breach(Box::new(finding)));
    }

    fn note(&mut self, change: impl FnOnce(&mut Notes)) {
        let before = self.notes.clone();
        change(&mut self.notes);
        if self.notes != before {
            self.messages.arrivals.push_back(Arrival::Iser(self.notes.clone()));
        }
    }
}

impl Pipe for InitiatorPipe {
    fn send(&mut self, pdu: &Pdu) -> io::Result<()> {
        self.send_command(pdu, &pdu.data, pdu.data.len())
    }

    fn send_command(&mut self, pdu: &Pdu, write_data: &Bytes, unasked: usize) -> io::Result<()> {
        let header = match pdu.body() {
            Body::ScsiCommand(command) => self.advertise(&command, pdu, write_data, unasked),
            Body::TmfRequest(request) => match self.next_reassigned.take() {
                Some((data, length)) => self.expose(request.referenced_tag, &data, length),
                None => Ok(Control::default()),
            },
            Body::LoginRequest(_) => {
                self.whole_buffer |= pdu.text().get(SOLICITED_ONLY).is_some_and(|it| it == "No");
                Ok(Control::default())
            }
            _ => Ok(Control::default()),
        };
        let mut message = header.map_err(Withheld::if_for_want_of_a_buffer)?.encode();
        patch(&mut message, Control::FIELDS, &std::mem::take(&mut self.next_header));
        message.extend_from_slice(&pdu.to_bytes());
        self.send_message(message)
    }

    fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.send_message([&Control::default().encode(), bytes].concat())
    }

    fn receive(&mut self, _: Digests) -> Option<Arrival> {
        while self.messages.arrivals.is_empty()
            && let Some(received) = self.messages.next()
        {
            self.take(received);
        }
        self.messages.arrivals.pop_front()
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.messages.wakers()
    }

    fn close(&mut self, how: Closing) {
        self.messages.close(how);
    }

    fn as_iser(&mut self) -> Option<&mut InitiatorPipe> {
        Some(self)
    }
}

fn bidirectional_length(pdu: &Pdu) -> usize {
    let segments = Ahs::parse_all(&pdu.ahs).unwrap_or_default();
    let segment = segments.iter().find(|segment| segment.kind == Ahs::READ_LENGTH);
    let length = segment.and_then(|segment| segment.content.last_chunk().copied());
    length.map_or(0, u32::from_be_bytes).min(LONGEST_BUFFER) as usize
}
