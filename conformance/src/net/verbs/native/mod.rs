//! libibverbs and librdmacm. All of the project's `unsafe` is in `cm`, `objects` and `ffi`.

mod cm;
mod connection;
mod family;
mod ffi;
mod objects;

use std::ffi::c_int;
use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::cm::{Id, Reads};
use self::connection::Connection;
use self::family::{Role, rejection};
use super::{Answer, Channel, Fabric, Listener, Offer};

/// Proof that this machine has a device, and a connection manager to use it through.
pub struct Devices(());

impl Devices {
    pub fn find() -> io::Result<Self> {
        let missing = |what: &str| {
            let advice = "`fabricheck doctor` says more; `lab:iser` and `lab:srp` need no device";
            io::Error::new(io::ErrorKind::Unsupported, format!("{what} ({advice})"))
        };
        if !ibverbs::devices().is_ok_and(|devices| !devices.is_empty()) {
            return Err(missing("this machine has no RDMA device that libibverbs can use"));
        }
        Id::new().map_err(|_| missing("RDMA CM cannot be opened; try `modprobe rdma_ucm`"))?;
        Ok(Self(()))
    }
}

impl Fabric for Devices {
    fn connect(&self, to: SocketAddr, offer: &Offer, timeout: Duration) -> io::Result<Answer> {
        let deadline = Instant::now() + timeout;
        let id = Id::new()?;
        id.resolve(to, deadline)?;
        let connection = Connection::new(id, offer, Role::Connects)?;
        connection.id().connect(&offer.private_data)?;
        let silent = || io::Error::new(io::ErrorKind::TimedOut, "no answer to the connect request");
        let event = connection.id().event(deadline)?.ok_or_else(silent)?;
        let private_data = event.private_data;
        match event.kind {
            ffi::ESTABLISHED => {
                Ok(Answer::Accepted { channel: Box::new(connection), private_data })
            }
            ffi::REJECTED => rejection(event.status, private_data),
            ffi::UNREACHABLE => Err(silent()),
            _ => {
                let cause = io::Error::from_raw_os_error(-event.status);
                Err(io::Error::other(format!("our RDMA device gave the connection up: {cause}")))
            }
        }
    }

    fn listen(&self, mut address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let id = Id::new()?;
        address.set_port(id.listen(address)?);
        Ok(Box::new(Port { waiting: None, id, address }))
    }
}

struct Port {
    waiting: Option<(Id, Reads)>,
    id: Id,
    address: SocketAddr,
}

impl Listener for Port {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn waker(&self) -> BorrowedFd<'_> {
        self.id.fd()
    }

    fn request(&mut self) -> io::Result<Option<Bytes>> {
        while let Some(event) = self.id.event(Instant::now())? {
            if let Some(requester) = event.requester {
                self.waiting = Some((requester, event.reads));
                return Ok(Some(event.private_data));
            }
        }
        Ok(None)
    }

    fn accept(&mut self, offer: &Offer) -> io::Result<Box<dyn Channel>> {
        let (id, asked) = self.waiting.take().ok_or(io::ErrorKind::NotConnected)?;
        let connection = Connection::new(id, offer, Role::Accepts)?;
        // We wait for each of our reads, and any device can serve one at a time.
        let reads = Reads { by_peer: asked.by_peer.min(1), by_us: asked.by_us.min(1) };
        connection.id().accept(&offer.private_data, reads)?;
        Ok(Box::new(connection))
    }

    fn reject(&mut self, private_data: &[u8]) -> io::Result<()> {
        let (id, _) = self.waiting.take().ok_or(io::ErrorKind::NotConnected)?;
        id.reject(private_data)
    }
}

/// Waits until `fd` can be read. False at the deadline.
fn readable(fd: BorrowedFd, deadline: Instant) -> io::Result<bool> {
    let mut fds = [PollFd::new(&fd, PollFlags::IN)];
    let ready = rustix::io::retry_on_intr(|| {
        let left = deadline.saturating_duration_since(Instant::now());
        poll(&mut fds, Timespec::try_from(left).ok().as_ref())
    });
    Ok(ready? > 0)
}

/// For calls that give -1 and set `errno`.
fn status(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// For calls that give the error number itself.
fn errno(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(result.abs())) }
}

/// For calls that give null and set `errno`.
fn created<T>(object: *mut T) -> io::Result<NonNull<T>> {
    NonNull::new(object).ok_or_else(io::Error::last_os_error)
}
