//! The guard on a TCP connection.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fabricheck_codec::iscsi::{Digests, Pdu};

use super::Guard;
use crate::case::{Closing, Transport};
use crate::harm::IscsiReader;
use crate::net::{Arrival, Connector, Link, TcpConnector};

pub(crate) struct GuardedConnector {
    pub connector: TcpConnector,
    pub guard: Arc<Guard>,
}

struct GuardedLink {
    link: Box<dyn Link>,
    guard: Arc<Guard>,
    reader: IscsiReader,
}

impl Connector for GuardedConnector {
    fn transport(&self) -> Transport {
        self.connector.transport()
    }

    fn portal(&self) -> String {
        self.connector.portal()
    }

    fn connect(&self, timeout: Duration) -> io::Result<Box<dyn Link>> {
        let (link, guard) = (self.connector.connect(timeout)?, Arc::clone(&self.guard));
        Ok(Box::new(GuardedLink { link, guard, reader: IscsiReader::default() }))
    }
}

impl GuardedLink {
    fn send_if_admitted(&mut self, bytes: &Bytes) -> io::Result<()> {
        let mut effects = self.reader.read_stream(bytes).into_iter();
        // The reader has now seen bytes that the target never will, so the stream cannot go on.
        effects
            .try_for_each(|effect| self.guard.admit(effect))
            .inspect_err(|_| self.link.close(Closing::Rst))?;
        self.link.send_bytes(bytes)
    }
}

impl Link for GuardedLink {
    fn send(&mut self, pdu: &Pdu) -> io::Result<()> {
        self.send_if_admitted(&pdu.to_bytes())
    }

    fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.send_if_admitted(&Bytes::copy_from_slice(bytes))
    }

    fn receive(&mut self, digests: Digests) -> Option<Arrival> {
        let arrival = self.link.receive(digests)?;
        if let Arrival::Pdu(pdu) = &arrival {
            self.reader.hear(pdu);
        }
        Some(arrival)
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        self.link.wakers()
    }

    fn close(&mut self, how: Closing) {
        self.link.close(how);
    }
}
