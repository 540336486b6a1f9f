//! The end of the relay that has the device.

use std::collections::BTreeMap;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Call, Handle, Notice, Reply, read_frame, write_frame};
use crate::net::verbs::{Answer, Channel, Fabric, Incoming, Listener, Offer};
use crate::net::wait;

struct Far<'a> {
    fabric: &'a dyn Fabric,
    channels: BTreeMap<Handle, Box<dyn Channel>>,
    /// Each with whether its last request is still unanswered.
    listeners: BTreeMap<Handle, (Box<dyn Listener>, bool)>,
}

/// Does the calls that come on `input`, which must have no buffer of its own, until they end.
pub(crate) fn serve(
    fabric: &dyn Fabric,
    input: impl Read + AsFd,
    mut output: impl Write,
) -> io::Result<()> {
    let mut far = Far { fabric, channels: BTreeMap::new(), listeners: BTreeMap::new() };
    let mut input = BufReader::with_capacity(1 << 16, input);
    loop {
        // Calls go first, so that a burst leaves as one.
        while !input.buffer().is_empty() || is_readable(input.get_ref()) {
            let (handle, call, payload) = read_frame(&mut input)?;
            let (reply, payload) = match call {
                Call::Quit => return Ok(()),
                Call::Send(_) | Call::Write(..) | Call::Disconnect | Call::Forget => {
                    let _ = far.call(handle, call, payload);
                    continue;
                }
                _ => far.call(handle, call, payload).unwrap_or_else(|error| {
                    let kind = super::TELLING_ERRORS.iter().position(|&it| it == error.kind());
                    (Reply::Error { words: error.to_string(), kind }, Bytes::new())
                }),
            };
            write_frame(&mut output, handle, &Notice::Reply(reply), &payload)?;
        }
        far.announce(&mut output)?;
        let channels = far.channels.values().flat_map(|channel| channel.wakers());
        let free = far.listeners.values().filter(|(_, asked)| !asked);
        let wakers = channels.chain(free.map(|(listener, _)| listener.waker()));
        wait(wakers.chain([input.get_ref().as_fd()]), Duration::from_secs(60));
    }
}

impl Far<'_> {
    fn call(&mut self, handle: Handle, call: Call, payload: Bytes) -> io::Result<(Reply, Bytes)> {
        let mut result = (Reply::Done, Bytes::new());
        match call {
            Call::Connect(to, offer, timeout) => {
                match self.fabric.connect(to, &Offer { private_data: payload, ..offer }, timeout)? {
                    Answer::Accepted { channel, private_data } => {
                        self.channels.insert(handle, channel);
                        result.1 = private_data;
                    }
                    Answer::Rejected { reason, private_data } => {
                        result = (Reply::Rejected(reason), private_data);
                    }
                }
            }
            Call::Listen(on) => {
                let listener = self.fabric.listen(on)?;
                result.0 = Reply::Listening(listener.address());
                self.listeners.insert(handle, (listener, false));
            }
            Call::Accept { listener, offer } => {
                let offer = Offer { private_data: payload, ..offer };
                let channel = self.answering(listener)?.accept(&offer)?;
                self.channels.insert(handle, channel);
            }
            Call::Reject => self.answering(handle)?.reject(&payload)?,
            Call::Expose(access) => {
                result.0 = Reply::Exposed(self.channel(handle)?.expose(&payload, access)?);
            }
            Call::Withdraw(key) => result.1 = self.channel(handle)?.withdraw(key)?.into(),
            Call::Read(span) => result.1 = self.channel(handle)?.read(span)?.into(),
            Call::Send(invalidate) => self.channel(handle)?.send(&payload, invalidate)?,
            Call::Write(address, key) => self.channel(handle)?.write(address, key, &payload)?,
            Call::Disconnect => self.channel(handle)?.disconnect(),
            Call::Forget | Call::Quit => {
                self.channels.remove(&handle);
                self.listeners.remove(&handle);
            }
        }
        Ok(result)
    }

    fn channel(&mut self, handle: Handle) -> io::Result<&mut Box<dyn Channel>> {
        Ok(self.channels.get_mut(&handle).ok_or(ErrorKind::NotConnected)?)
    }

    fn answering(&mut self, handle: Handle) -> io::Result<&mut Box<dyn Listener>> {
        let (listener, asked) = self.listeners.get_mut(&handle).ok_or(ErrorKind::NotConnected)?;
        *asked = false;
        Ok(listener)
    }

    fn announce(&mut self, output: &mut impl Write) -> io::Result<()> {
        for (&handle, channel) in &mut self.channels {
            while let Some(incoming) = channel.receive() {
                let (notice, payload) = match incoming {
                    Incoming::Message { bytes, invalidated } => {
                        (Notice::Message(invalidated), bytes)
                    }
                    Incoming::Disconnected => (Notice::Disconnected, Bytes::new()),
                    Incoming::Failed(words) => (Notice::Failed(words), Bytes::new()),
                };
                write_frame(output, handle, &notice, &payload)?;
            }
        }
        for (&handle, (listener, asked)) in &mut self.listeners {
            if !*asked && let Some(private_data) = listener.request()? {
                *asked = true;
                write_frame(output, handle, &Notice::Request, &private_data)?;
            }
        }
        Ok(())
    }
}

fn is_readable(input: &impl AsFd) -> bool {
    poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}
