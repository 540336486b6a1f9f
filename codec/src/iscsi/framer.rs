//! Cuts a byte stream into PDUs.

use bytes::BytesMut;

use super::{Digests, Field, Pdu};
use crate::{Error, Problem};

/// Collects the bytes of one direction of a connection, and hands out whole PDUs.
#[derive(Clone, Debug)]
pub struct Framer {
    buffer: BytesMut,
    max_data: usize,
}

impl Framer {
    /// The most data that a header can announce.
    pub const MAX_DATA: usize = 0xff_ffff;

    /// A framer that refuses to wait for a data segment of more than `max_data` bytes.
    pub fn new(max_data: usize) -> Self {
        Self { buffer: BytesMut::new(), max_data }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// The bytes that are not yet part of a PDU.
    pub fn pending(&self) -> &[u8] {
        &self.buffer
    }

    /// The next PDU, if all of it has come. Digests are an argument because login turns them on
    /// between two PDUs. After an error the stream cannot be followed further.
    pub fn next_pdu(&mut self, digests: Digests) -> Result<Option<Pdu>, Error> {
        let Some(header) = self.buffer.first_chunk() else { return Ok(None) };

        let field = Field::DATA_LENGTH;
        let (got, limit) = (field.read(header) as u64, self.max_data as u64);
        if got > limit {
            let problem = Problem::TooLarge { got, limit };
            return Err(Error { field: field.name, offset: field.range().start, problem });
        }

        let length = Pdu::wire_length(header, digests);
        if self.buffer.len() < length {
            return Ok(None);
        }
        Pdu::parse(&self.buffer.split_to(length).freeze(), digests).map(Some)
    }
}
