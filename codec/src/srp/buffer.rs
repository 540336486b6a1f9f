//! How a command describes its data buffers.

use bytes::Bytes;

use crate::error::Cursor;
use crate::layout::layout;
use crate::{Error, Problem};

/// Where the `formats` field lies in a command.
const FORMATS_OFFSET: usize = 5;

layout! {
    /// One registered region of the initiator's memory.
    #[derive(Copy)]
    pub struct Descriptor {
        address: u64,
        key: u32,
        length: u32,
    }
}

/// The data-out or the data-in buffer of a command.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Buffer {
    None,
    Direct(Descriptor),
    Indirect {
        /// Where the whole table lies in the initiator's memory.
        table: Descriptor,
        total_length: u32,
        /// The leading entries of the table, copied into the IU. At most 255 can be counted.
        entries: Vec<Descriptor>,
    },
    /// Data inside the IU (SRP-2).
    Immediate(Bytes),
}

impl Buffer {
    /// How many bytes the buffer claims to hold.
    pub fn length(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::Direct(descriptor) => descriptor.length,
            Self::Indirect { total_length, .. } => *total_length,
            Self::Immediate(data) => data.len() as u32,
        }
    }

    pub(super) fn format(&self) -> u8 {
        match self {
            Self::None => 0,
            Self::Direct(_) => 1,
            Self::Indirect { .. } => 2,
            Self::Immediate(_) => 3,
        }
    }

    pub(super) fn count(&self) -> u8 {
        match self {
            Self::Indirect { entries, .. } => entries.len() as u8,
            _ => 0,
        }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        match self {
            Self::None => Vec::new(),
            Self::Direct(descriptor) => descriptor.encode(),
            Self::Indirect { table, total_length, entries } => {
                let mut out = table.encode();
                out.extend(total_length.to_be_bytes());
                out.extend(entries.iter().flat_map(Descriptor::encode));
                out
            }
            Self::Immediate(_) => self.length().to_be_bytes().into(),
        }
    }

    pub(super) fn read(
        cursor: &mut Cursor<'_>,
        format: u8,
        count: u8,
        immediate_offset: u16,
    ) -> Result<Self, Error> {
        Ok(match format {
            0 => Self::None,
            1 => Self::Direct(Descriptor::read(cursor)?),
            2 => Self::Indirect {
                table: Descriptor::read(cursor)?,
                total_length: cursor.value("total_length")?,
                entries: (0..count).map(|_| Descriptor::read(cursor)).collect::<Result<_, _>>()?,
            },
            3 => {
                let length: u32 = cursor.value("immediate length")?;
                // The data lies beyond the data-in descriptor, which is still to be read.
                let mut ahead = Cursor::at(cursor.offset(), cursor.rest());
                let padding = usize::from(immediate_offset).saturating_sub(cursor.offset());
                ahead.bytes("padding before immediate data", padding)?;
                let data = ahead.bytes("immediate data", length as usize)?;
                Self::Immediate(Bytes::copy_from_slice(data))
            }
            _ => {
                let problem = Problem::Unknown(format.into());
                return Err(Error { field: "formats", offset: FORMATS_OFFSET, problem });
            }
        })
    }
}
