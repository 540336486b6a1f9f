//! Verbs over a byte stream, so that a driver on the host can use the device of a lab guest.
//!
//! The far end does one call at a time, as a driver with a device of its own would. A frame is a
//! message in JSON and then its payload, each behind its length.

mod far;
mod near;

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use far::serve;
pub(crate) use near::{GRACE, Relay};

use super::{Access, Offer, Span};

/// The near end's name for a channel or a listener.
type Handle = u64;

/// Those down to `Read` get a reply. The failure of any other shows as the end of its connection.
#[derive(Deserialize, Serialize)]
enum Call {
    Connect(SocketAddr, Offer, Duration),
    Listen(SocketAddr),
    Accept { listener: Handle, offer: Offer },
    Reject,
    Expose(Access),
    Withdraw(u32),
    Read(Span),
    Send(Option<u32>),
    Write(u64, u32),
    Disconnect,
    Forget,
    Quit,
}

#[derive(Deserialize, Serialize)]
enum Notice {
    Reply(Reply),
    /// A listener announces its next request only when this one has been answered.
    Request,
    Message(Option<u32>),
    Disconnected,
    Failed(String),
}

#[derive(Deserialize, Serialize)]
enum Reply {
    Done,
    Rejected(u16),
    Listening(SocketAddr),
    Exposed(Span),
    /// With its place in `TELLING_ERRORS`, if it has one.
    Error {
        words: String,
        kind: Option<usize>,
    },
}

/// The kinds of error that callers tell apart.
const TELLING_ERRORS: [io::ErrorKind; 3] =
    [io::ErrorKind::TimedOut, io::ErrorKind::Unsupported, io::ErrorKind::OutOfMemory];

fn write_frame(
    to: &mut impl Write,
    handle: Handle,
    message: &impl Serialize,
    payload: &[u8],
) -> io::Result<()> {
    let json = serde_json::to_vec(&(handle, message))?;
    let [first, second] = [json.len(), payload.len()].map(|length| (length as u32).to_be_bytes());
    to.write_all(&[&first, &second, &json[..], payload].concat())?;
    to.flush()
}

fn read_frame<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<(Handle, T, Bytes)> {
    let mut lengths = [0; 8];
    from.read_exact(&mut lengths)?;
    let lengths = u64::from_be_bytes(lengths);
    let (first, second) = ((lengths >> 32) as usize, lengths as u32 as usize);
    let mut body = vec![0; first + second];
    from.read_exact(&mut body)?;
    let (handle, message) = serde_json::from_slice(&body[..first])?;
    Ok((handle, message, Bytes::from(body).slice(first..)))
}
