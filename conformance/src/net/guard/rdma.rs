//! The guard on an RDMA connection, where each Send is one request.

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use fabricheck_codec::iscsi::{Digests, Pdu};
use fabricheck_codec::iser;

use super::Guard;
use crate::harm::{IscsiReader, effect_of_iu};
use crate::net::verbs::{Access, Answer, Channel, Fabric, Incoming, Listener, Offer, Span};

#[derive(Clone, Copy)]
pub(crate) enum Protocol {
    Iser,
    Srp,
}

pub(crate) struct GuardedFabric {
    pub fabric: Arc<dyn Fabric>,
    pub protocol: Protocol,
    pub guard: Arc<Guard>,
}

struct GuardedChannel {
    channel: Box<dyn Channel>,
    protocol: Protocol,
    guard: Arc<Guard>,
    /// For iSER.
    reader: IscsiReader,
}

impl Fabric for GuardedFabric {
    fn connect(&self, to: SocketAddr, offer: &Offer, timeout: Duration) -> io::Result<Answer> {
        Ok(match self.fabric.connect(to, offer, timeout)? {
            Answer::Accepted { channel, private_data } => {
                let (protocol, guard, reader) =
                    (self.protocol, Arc::clone(&self.guard), IscsiReader::default());
                let channel = Box::new(GuardedChannel { channel, protocol, guard, reader });
                Answer::Accepted { channel, private_data }
            }
            rejected => rejected,
        })
    }

    fn listen(&self, on: SocketAddr) -> io::Result<Box<dyn Listener>> {
        self.fabric.listen(on)
    }
}

impl Channel for GuardedChannel {
    fn send(&mut self, message: &[u8], invalidate: Option<u32>) -> io::Result<()> {
        self.guard.admit(match self.protocol {
            Protocol::Iser => self.reader.read_send(message),
            Protocol::Srp => effect_of_iu(message),
        })?;
        self.channel.send(message, invalidate)
    }

    fn receive(&mut self) -> Option<Incoming> {
        let incoming = self.channel.receive()?;
        if let (Protocol::Iser, Incoming::Message { bytes, .. }) = (self.protocol, &incoming)
            && bytes.len() > iser::Header::LENGTH
            && let Ok(pdu) = Pdu::parse(&bytes.slice(iser::Header::LENGTH..), Digests::NONE)
        {
            self.reader.hear(&pdu);
        }
        Some(incoming)
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.channel.wakers()
    }

    fn expose(&mut self, content: &[u8], access: Access) -> io::Result<Span> {
        self.channel.expose(content, access)
    }

    fn withdraw(&mut self, key: u32) -> io::Result<Vec<u8>> {
        self.channel.withdraw(key)
    }

    fn read(&mut self, from: Span) -> io::Result<Vec<u8>> {
        self.channel.read(from)
    }

    fn write(&mut self, address: u64, key: u32, data: &[u8]) -> io::Result<()> {
        self.channel.write(address, key, data)
    }

    fn disconnect(&mut self) {
        self.channel.disconnect();
    }
}
