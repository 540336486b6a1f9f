//! The end of the relay that a driver uses.

use std::collections::HashMap;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use bytes::Bytes;

use super::{Call, Handle, Notice, Reply, read_frame, write_frame};
use crate::net::verbs::inbox::Inbox;
use crate::net::verbs::{Access, Answer, Channel, Fabric, Incoming, Listener, Offer, Span, lock};

/// How much longer than its own timeout a call may take before the far end counts as dead.
pub(crate) const GRACE: Duration = Duration::from_secs(60);
const GONE: &str = "the guest that holds our end of the connection stopped answering";

type Pipes = (Box<dyn Read + Send>, Box<dyn Write + Send>);
type Mail = (Notice, Bytes);
/// `None` once the far end is gone.
type Inboxes = Arc<Mutex<Option<HashMap<Handle, Arc<Inbox<Mail>>>>>>;

/// A fabric whose calls are made by [`serve`](super::serve) at the other end of a stream.
pub(crate) struct Relay {
    start: Box<dyn Fn() -> io::Result<Pipes> + Send + Sync>,
    current: Mutex<Option<Arc<Session>>>,
}

/// One life of the far end.
struct Session {
    line: Mutex<Line>,
    inboxes: Inboxes,
    handles: AtomicU64,
}

struct Line {
    output: Box<dyn Write + Send>,
    replies: mpsc::Receiver<(Reply, Bytes)>,
}

/// A channel or a listener at the far end.
struct Proxy {
    session: Arc<Session>,
    handle: Handle,
    inbox: Arc<Inbox<Mail>>,
    ended: bool,
}

struct Port(Proxy, SocketAddr);

impl Relay {
    /// `start` starts the far end. It is called again when that has gone, as with a restored guest.
    pub fn new(start: impl Fn() -> io::Result<Pipes> + Send + Sync + 'static) -> Self {
        Self { start: Box::new(start), current: Mutex::default() }
    }

    fn proxy(&self) -> io::Result<Proxy> {
        let mut current = lock(&self.current);
        current.take_if(|session| lock(&session.inboxes).is_none());
        match &*current {
            Some(session) => session.proxy(),
            None => current.insert(Session::new((self.start)()?)).proxy(),
        }
    }
}

impl Fabric for Relay {
    fn connect(&self, to: SocketAddr, offer: &Offer, timeout: Duration) -> io::Result<Answer> {
        let proxy = self.proxy()?;
        let call = Call::Connect(to, offer.clone(), timeout);
        Ok(match proxy.ask(&call, &offer.private_data)? {
            (Reply::Rejected(reason), private_data) => Answer::Rejected { reason, private_data },
            (_, private_data) => Answer::Accepted { channel: Box::new(proxy), private_data },
        })
    }

    fn listen(&self, on: SocketAddr) -> io::Result<Box<dyn Listener>> {
        let proxy = self.proxy()?;
        match proxy.ask(&Call::Listen(on), &[])? {
            (Reply::Listening(address), _) => Ok(Box::new(Port(proxy, address))),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }
}

impl Session {
    fn new((input, output): Pipes) -> Arc<Self> {
        let inboxes: Inboxes = Arc::new(Mutex::new(Some(HashMap::new())));
        let (reply_to, replies) = mpsc::channel();
        let addressees = Arc::clone(&inboxes);
        thread::spawn(move || {
            let mut input = BufReader::new(input);
            while let Ok((handle, notice, payload)) = read_frame(&mut input) {
                if let Notice::Reply(reply) = notice {
                    let _ = reply_to.send((reply, payload));
                } else if let Some(inbox) =
                    lock(&addressees).as_ref().and_then(|all| all.get(&handle))
                {
                    inbox.push((notice, payload));
                }
            }
            give_up(&addressees);
        });
        let line = Mutex::new(Line { output, replies });
        Arc::new(Self { line, inboxes, handles: AtomicU64::new(0) })
    }

    fn proxy(self: &Arc<Self>) -> io::Result<Proxy> {
        let (handle, inbox) = (self.handles.fetch_add(1, Ordering::Relaxed), Inbox::new()?);
        let mut inboxes = lock(&self.inboxes);
        inboxes.as_mut().ok_or_else(|| io::Error::other(GONE))?.insert(handle, Arc::clone(&inbox));
        Ok(Proxy { session: Arc::clone(self), handle, inbox, ended: false })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = write_frame(&mut lock(&self.line).output, 0, &Call::Quit, &[]);
    }
}

fn give_up(inboxes: &Inboxes) {
    for inbox in lock(inboxes).take().unwrap_or_default().values() {
        inbox.push((Notice::Failed(GONE.to_owned()), Bytes::new()));
    }
}

impl Proxy {
    fn tell(&self, call: &Call, payload: &[u8]) -> io::Result<()> {
        write_frame(&mut lock(&self.session.line).output, self.handle, call, payload)
    }

    fn ask(&self, call: &Call, payload: &[u8]) -> io::Result<(Reply, Bytes)> {
        let limit = if let Call::Connect(.., timeout) = call { *timeout + GRACE } else { GRACE };
        let mut line = lock(&self.session.line);
        // A reply that came too late must not be taken for this call's.
        let alive = lock(&self.session.inboxes).is_some();
        let sent = alive && write_frame(&mut line.output, self.handle, call, payload).is_ok();
        match sent.then(|| line.replies.recv_timeout(limit).ok()).flatten() {
            Some((Reply::Error { words, kind }, _)) => Err(io::Error::new(
                kind.and_then(|it| super::TELLING_ERRORS.get(it).copied())
                    .unwrap_or(ErrorKind::Other),
                words,
            )),
            Some(reply) => Ok(reply),
            None => {
                give_up(&self.session.inboxes);
                Err(io::Error::other(GONE))
            }
        }
    }
}

impl Channel for Proxy {
    fn send(&mut self, message: &[u8], invalidate: Option<u32>) -> io::Result<()> {
        self.tell(&Call::Send(invalidate), message)
    }

    fn receive(&mut self) -> Option<Incoming> {
        let incoming = match self.inbox.pop().filter(|_| !self.ended)? {
            (Notice::Message(invalidated), bytes) => {
                return Some(Incoming::Message { bytes, invalidated });
            }
            (Notice::Failed(words), _) => Incoming::Failed(words),
            _ => Incoming::Disconnected,
        };
        self.ended = true;
        Some(incoming)
    }

    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.inbox.waker()]
    }

    fn expose(&mut self, content: &[u8], access: Access) -> io::Result<Span> {
        match self.ask(&Call::Expose(access), content)? {
            (Reply::Exposed(span), _) => Ok(span),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }

    fn withdraw(&mut self, key: u32) -> io::Result<Vec<u8>> {
        Ok(self.ask(&Call::Withdraw(key), &[])?.1.into())
    }

    fn read(&mut self, from: Span) -> io::Result<Vec<u8>> {
        Ok(self.ask(&Call::Read(from), &[])?.1.into())
    }

    fn write(&mut self, address: u64, key: u32, data: &[u8]) -> io::Result<()> {
        self.tell(&Call::Write(address, key), data)
    }

    fn disconnect(&mut self) {
        let _ = self.tell(&Call::Disconnect, &[]);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.tell(&Call::Forget, &[]);
        if let Some(inboxes) = lock(&self.session.inboxes).as_mut() {
            inboxes.remove(&self.handle);
        }
    }
}

impl Listener for Port {
    fn address(&self) -> SocketAddr {
        self.1
    }

    fn request(&mut self) -> io::Result<Option<Bytes>> {
        match self.0.inbox.pop() {
            Some((Notice::Failed(words), _)) => Err(io::Error::other(words)),
            request => Ok(request.map(|(_, private_data)| private_data)),
        }
    }

    fn waker(&self) -> BorrowedFd<'_> {
        self.0.inbox.waker()
    }

    fn accept(&mut self, offer: &Offer) -> io::Result<Box<dyn Channel>> {
        let channel = self.0.session.proxy()?;
        let call = Call::Accept { listener: self.0.handle, offer: offer.clone() };
        channel.ask(&call, &offer.private_data)?;
        Ok(Box::new(channel))
    }

    fn reject(&mut self, private_data: &[u8]) -> io::Result<()> {
        self.0.ask(&Call::Reject, private_data).map(drop)
    }
}
