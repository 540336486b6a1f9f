//! Where initiators connect.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use crate::case::Transport;
use crate::net::iser::IserPortal;
use crate::net::{Pipe, StreamPipe, verbs};

/// One portal.
pub(crate) trait Listener: Send + Sync {
    fn address(&self) -> SocketAddr;

    /// A connection that has come, and the address that it came to, without blocking.
    fn accept(&self, send_timeout: Duration) -> Option<(Box<dyn Pipe>, SocketAddr)>;

    /// It is readable when a connection may have come.
    fn waker(&self) -> BorrowedFd<'_>;
}

/// A transport's way to listen.
pub(crate) struct ListenerFactory {
    pub transport: Transport,
    pub listen: Box<Listen>,
}

/// Port 0 asks for any that is free.
type Listen = dyn Fn(SocketAddr) -> io::Result<Box<dyn Listener>> + Send + Sync;

impl ListenerFactory {
    pub(crate) fn tcp() -> Self {
        Self { transport: Transport::Tcp, listen: Box::new(TcpPortal::listen) }
    }

    /// With `only`, every portal is at that address, whatever is asked for.
    pub(crate) fn iser(rdma: Arc<dyn verbs::Fabric>, only: Option<IpAddr>) -> Self {
        let listen = move |address: SocketAddr| {
            IserPortal::listen(
                &*rdma,
                SocketAddr::new(only.unwrap_or(address.ip()), address.port()),
            )
        };
        Self { transport: Transport::Iser, listen: Box::new(listen) }
    }
}

struct TcpPortal {
    socket: TcpListener,
    address: SocketAddr,
}

impl TcpPortal {
    fn listen(address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let socket = TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        Ok(Box::new(Self { address: socket.local_addr()?, socket }))
    }
}

impl Listener for TcpPortal {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&self, send_timeout: Duration) -> Option<(Box<dyn Pipe>, SocketAddr)> {
        let (socket, _) = self.socket.accept().ok()?;
        let portal = socket.local_addr().ok()?;
        let portal = SocketAddr::new(portal.ip().to_canonical(), portal.port());
        Some((Box::new(StreamPipe::over_tcp(socket, send_timeout).ok()?), portal))
    }

    fn waker(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
