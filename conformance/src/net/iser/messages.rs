//! What both ends of an iSER pipe do alike: messages to and from a channel, with the iSER rules watching.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;

use bytes::Bytes;
use fabricheck_codec::iscsi::Pdu;
use fabricheck_codec::iser::Header;
use fabricheck_model::iser::{Message, enclosed_pdu};
use fabricheck_model::{ConnectionId, EventKind, Party, Transport};

use crate::case::Closing;
use crate::net::Arrival;
use crate::net::verbs::{Channel, Incoming, Offer};
use crate::report::Finding;
use crate::wire::{Monitors, Observed, Recorder};

/// The data in a control PDU that each of our ends asks for, at most.
pub(super) const SEGMENT_LENGTH: u32 = 8192;

pub(super) struct Messages {
    /// `None` once we have torn it down, or it has ended.
    channel: Option<Box<dyn Channel>>,
    silent: bool,
    peer: Party,
    /// Judges iSER alone. The PDUs inside go to the player, whose record judges them.
    recorder: Recorder,
    /// For the player, oldest first.
    pub arrivals: VecDeque<Arrival>,
}

/// A Send of the peer's.
pub(super) struct Received {
    pub header: Header,
    /// `None` in a Hello and its reply.
    pub pdu: Option<Pdu>,
    pub invalidated: Option<u32>,
}

/// Room for a full window of the longest messages, with additional headers.
pub(super) fn offer(private_data: Bytes, windows: bool) -> Offer {
    Offer { private_data, receives: 96, longest_message: SEGMENT_LENGTH + 1280, windows }
}

impl Messages {
    pub fn new(channel: Box<dyn Channel>, peer: Party) -> Self {
        let recorder = Recorder::new(Monitors::iser_alone(), 0);
        let mut messages = Self {
            channel: Some(channel),
            silent: false,
            peer,
            recorder,
            arrivals: VecDeque::new(),
        };
        messages.see(EventKind::Opened { transport: Transport::Iser, portal: String::new() });
        messages
    }

    pub fn channel(&mut self) -> io::Result<&mut dyn Channel> {
        Ok(self.channel.as_deref_mut().ok_or(io::ErrorKind::NotConnected)?)
    }

    pub fn send(&mut self, message: Vec<u8>, invalidate: Option<u32>) -> io::Result<()> {
        self.channel()?.send(&message, invalidate)?;
        self.saw_send(self.peer.peer(), message.into(), invalidate);
        Ok(())
    }

    fn saw_send(&mut self, by: Party, data: Bytes, invalidated_key: Option<u32>) {
        self.see(EventKind::Sent {
            by,
            message: Message::Send { length: data.len(), data, invalidated_key },
        });
    }

    /// Passes on no departure from RFC 7145 that Linux always makes: each has a case of its own.
    fn see(&mut self, kind: EventKind<Message>) {
        self.recorder.judge_live(ConnectionId(0), kind, Observed::Iser);
        let unjudged = self.recorder.unjudged.drain(..);
        self.arrivals.extend(unjudged.map(|(reason, _)| Arrival::Unjudged(reason)));
        for finding in self.recorder.take_breaches() {
            if finding.blame == Some(self.peer) {
                // The player numbers the frames in its own way.
                let finding = Finding { frame: None, ..finding.into() };
                self.arrivals.push_back(Arrival::Breach(Box::new(finding)));
            }
        }
    }

    /// The peer's next message. If there is none, `arrivals` may have grown.
    pub fn next(&mut self) -> Option<Received> {
        let reset = match self.channel.as_mut().filter(|_| !self.silent)?.receive()? {
            Incoming::Message { bytes, invalidated } => {
                self.saw_send(self.peer, bytes.clone(), invalidated);
                return match decode(&bytes) {
                    Some((header, pdu)) => Some(Received { header, pdu, invalidated }),
                    None => {
                        let reason =
                            format!("a Send of {} bytes that holds no whole PDU", bytes.len());
                        self.arrivals.push_back(Arrival::Garbled(reason));
                        self.silent = true;
                        None
                    }
                };
            }
            Incoming::Disconnected => false,
            Incoming::Failed(_) => true,
        };
        self.channel = None;
        self.arrivals.push_back(Arrival::Closed { reset });
        None
    }

    pub fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.channel.iter().filter(|_| !self.silent).flat_map(|channel| channel.wakers()).collect()
    }

    /// RDMA has no half-close, so nothing but the peer's answer to the disconnect follows `Fin`.
    pub fn close(&mut self, how: Closing) {
        match (how, &mut self.channel) {
            (Closing::Fin, Some(channel)) => channel.disconnect(),
            (Closing::Silence, _) => self.silent = true,
            _ => self.channel = None,
        }
    }
}

fn decode(message: &Bytes) -> Option<(Header, Option<Pdu>)> {
    match Header::parse(message).ok()? {
        header @ (Header::Hello(_) | Header::HelloReply(_)) => Some((header, None)),
        header => {
            let pdu = enclosed_pdu(message).filter(|pdu| pdu.data.len() == pdu.data_length())?;
            Some((header, Some(pdu)))
        }
    }
}
