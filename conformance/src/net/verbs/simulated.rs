//! A fabric inside the process, for tests of the protocols that need no device.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use bytes::Bytes;

use super::inbox::Inbox;
use super::{Access, Answer, Channel, Fabric, Incoming, Listener, Offer, Span, lock};

/// What the listening side does, for a test to spoil on its way.
pub(crate) enum Traffic<'a> {
    /// The private data of an accept or a reject.
    Answer(&'a mut Vec<u8>),
    /// One that is left empty is not sent.
    Send(&'a mut Vec<u8>),
    Write(&'a mut u64, &'a mut Vec<u8>),
}

type Tamper = Arc<dyn Fn(Traffic) + Send + Sync>;
type Request = (Bytes, mpsc::Sender<Answer>);

/// It has one port, whatever the address.
pub(crate) struct Simulated {
    requests: Arc<Inbox<Request>>,
    tamper: Tamper,
}

struct Port {
    fabric: Simulated,
    address: SocketAddr,
    waiting: Option<mpsc::Sender<Answer>>,
}

struct End {
    own: Arc<Side>,
    peer: Arc<Side>,
    up: Arc<Mutex<bool>>,
    tamper: Tamper,
    keys: u32,
}

struct Side {
    inbox: Arc<Inbox<Incoming>>,
    /// By key. Each region starts at `BASE`.
    memory: Mutex<HashMap<u32, (Access, Vec<u8>)>>,
}

const BASE: u64 = 0x7000_0000;

impl Simulated {
    pub fn new(tamper: impl Fn(Traffic) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { requests: Inbox::new().unwrap(), tamper: Arc::new(tamper) })
    }
}

impl Fabric for Simulated {
    fn connect(&self, _: SocketAddr, offer: &Offer, timeout: Duration) -> io::Result<Answer> {
        let (reply_to, answer) = mpsc::channel();
        let mut padded = offer.private_data.to_vec();
        padded.resize(56, 0);
        self.requests.push((padded.into(), reply_to));
        Ok(answer.recv_timeout(timeout).map_err(|_| ErrorKind::TimedOut)?)
    }

    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let fabric = Self { requests: self.requests.clone(), tamper: self.tamper.clone() };
        Ok(Box::new(Port { fabric, address, waiting: None }))
    }
}

impl Port {
    fn answer(&mut self, data: &[u8], with: impl FnOnce(Bytes) -> Answer) -> io::Result<()> {
        let mut data = data.to_vec();
        (self.fabric.tamper)(Traffic::Answer(&mut data));
        let _ = self.waiting.take().ok_or(ErrorKind::NotConnected)?.send(with(data.into()));
        Ok(())
    }
}

impl Listener for Port {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn request(&mut self) -> io::Result<Option<Bytes>> {
        let (private_data, waiting) = self.fabric.requests.pop().unzip();
        self.waiting = waiting;
        Ok(private_data)
    }

    fn waker(&self) -> BorrowedFd<'_> {
        self.fabric.requests.waker()
    }

    fn accept(&mut self, offer: &Offer) -> io::Result<Box<dyn Channel>> {
        let side = || Arc::new(Side { inbox: Inbox::new().unwrap(), memory: Mutex::default() });
        let (near, far, up) = (side(), side(), Arc::new(Mutex::new(true)));
        let end = |own: &Arc<Side>, peer: &Arc<Side>, tamper| {
            Box::new(End { own: own.clone(), peer: peer.clone(), up: up.clone(), tamper, keys: 0 })
        };
        let channel = end(&far, &near, Arc::new(|_: Traffic| {}) as Tamper);
        self.answer(&offer.private_data, |private_data| Answer::Accepted {
            channel,
            private_data,
        })?;
        Ok(end(&near, &far, self.fabric.tamper.clone()))
    }

    fn reject(&mut self, private_data: &[u8]) -> io::Result<()> {
        let reason = super::REJECTED_BY_CONSUMER;
        self.answer(private_data, |private_data| Answer::Rejected { reason, private_data })
    }
}

impl End {
    fn end(&self, how: Incoming) {
        if std::mem::take(&mut *lock(&self.up)) {
            self.own.inbox.push(how.clone());
            self.peer.inbox.push(how);
        }
    }

    /// As on an adapter, an access outside what was exposed for it ends the connection.
    fn reach(&self, span: Span, wanted: Access, work: impl FnOnce(&mut [u8])) -> io::Result<()> {
        let mut memory = lock(&self.peer.memory);
        let start = span.address.wrapping_sub(BASE) as usize;
        let region = memory.get_mut(&span.key).filter(|(access, _)| *access == wanted);
        let part =
            region.and_then(|(_, bytes)| bytes.get_mut(start..)?.get_mut(..span.length as usize));
        part.map(work).ok_or_else(|| {
            self.end(Incoming::Failed("remote access error".into()));
            ErrorKind::BrokenPipe.into()
        })
    }
}

impl Channel for End {
    fn send(&mut self, message: &[u8], invalidated: Option<u32>) -> io::Result<()> {
        let mut message = message.to_vec();
        (self.tamper)(Traffic::Send(&mut message));
        let up = lock(&self.up);
        if *up && !message.is_empty() {
            self.peer.inbox.push(Incoming::Message { bytes: message.into(), invalidated });
        }
        Ok(())
    }

    fn receive(&mut self) -> Option<Incoming> {
        self.own.inbox.pop()
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.own.inbox.waker()]
    }

    fn expose(&mut self, content: &[u8], access: Access) -> io::Result<Span> {
        self.keys += 1;
        lock(&self.own.memory).insert(self.keys, (access, content.to_vec()));
        Ok(Span { address: BASE, key: self.keys, length: content.len() as u32 })
    }

    fn withdraw(&mut self, key: u32) -> io::Result<Vec<u8>> {
        Ok(lock(&self.own.memory).remove(&key).ok_or(ErrorKind::NotFound)?.1)
    }

    fn read(&mut self, from: Span) -> io::Result<Vec<u8>> {
        let mut data = Vec::new();
        self.reach(from, Access::Read, |part| data = part.to_vec())?;
        Ok(data)
    }

    fn write(&mut self, mut address: u64, key: u32, data: &[u8]) -> io::Result<()> {
        let mut data = data.to_vec();
        (self.tamper)(Traffic::Write(&mut address, &mut data));
        let span = Span { address, key, length: data.len() as u32 };
        self.reach(span, Access::Write, |part| part.copy_from_slice(&data))
    }

    fn disconnect(&mut self) {
        self.end(Incoming::Disconnected);
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.disconnect();
    }
}
