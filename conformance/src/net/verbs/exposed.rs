//! Exposed buffers that show whether the peer kept inside them.

use std::io;

use bytes::Bytes;

use super::{Access, Channel, Span};

/// Registered along with the buffer on each side, so that a stray access is seen by us and can be
/// reported, where the adapter would only end the connection.
const MARGIN: [u8; 256] = [0xa5; 256];

/// What a buffer for incoming data holds until the peer writes to it.
const UNWRITTEN: u8 = 0x5a;

/// A buffer that the peer may use, between two margins.
#[derive(Debug)]
pub(crate) struct ExposedBuffer {
    span: Span,
}

/// A buffer after use.
pub(crate) struct Returned {
    pub data: Bytes,
    /// The offset of the first byte of a margin that changed, counted from the start of the buffer.
    pub stray_write: Option<isize>,
}

impl ExposedBuffer {
    /// Data for the peer to fetch.
    pub fn source(channel: &mut dyn Channel, data: &[u8]) -> io::Result<Self> {
        Self::expose(channel, data, Access::Read)
    }

    /// Room for the peer to fill.
    pub fn sink(channel: &mut dyn Channel, length: usize) -> io::Result<Self> {
        Self::expose(channel, &vec![UNWRITTEN; length], Access::Write)
    }

    fn expose(channel: &mut dyn Channel, data: &[u8], access: Access) -> io::Result<Self> {
        let whole = channel.expose(&[&MARGIN, data, &MARGIN].concat(), access)?;
        let address = whole.address + MARGIN.len() as u64;
        Ok(Self { span: Span { address, key: whole.key, length: data.len() as u32 } })
    }

    pub fn span(&self) -> Span {
        self.span
    }

    pub fn withdraw(self, channel: &mut dyn Channel) -> io::Result<Returned> {
        let whole = Bytes::from(channel.withdraw(self.span.key)?);
        let inside = MARGIN.len()..whole.len() - MARGIN.len();
        let stray_write = (0..inside.start)
            .chain(inside.end..whole.len())
            .find(|&at| whole[at] != MARGIN[0])
            .map(|at| at as isize - inside.start as isize);
        Ok(Returned { data: whole.slice(inside), stray_write })
    }
}
