//! iSER (RFC 7145 §9): the 28 bytes that open every Send, and the private data of its RDMA CM exchange.
//!
//! ```
//! use fabricheck_codec::iser::{Control, Header, Region};
//!
//! let buffer = Region { stag: 0x1234, base: 0x7000 };
//! let bytes = Control::new(None, Some(buffer)).encode();
//! let Ok(Header::Control(control)) = Header::parse(&bytes) else { panic!() };
//! assert_eq!(control.read_region(), Some(buffer));
//! ```

use crate::error::Cursor;
use crate::layout::layout;
use crate::{Error, Span};

/// The header of a Send. In a control message an iSCSI PDU follows it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Header {
    Control(Control),
    Hello(Hello),
    HelloReply(HelloReply),
    /// An unassigned opcode, in the layout of a control message, which is how Linux reads it.
    Unknown(Control),
}

impl Header {
    pub const LENGTH: usize = 28;

    /// Reads the first 28 bytes of a Send.
    pub fn parse(input: &[u8]) -> Result<Self, Error> {
        Ok(match Cursor::new(input).value::<u8>("flags")? & OPCODE_MASK {
            Control::OPCODE => Self::Control(Control::parse(input)?),
            Hello::OPCODE => Self::Hello(Hello::parse(input)?),
            HelloReply::OPCODE => Self::HelloReply(HelloReply::parse(input)?),
            _ => Self::Unknown(Control::parse(input)?),
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Control(control) | Self::Unknown(control) => control.encode(),
            Self::Hello(hello) => hello.encode(),
            Self::HelloReply(reply) => reply.encode(),
        }
    }

    pub fn fields(&self) -> &'static [Span] {
        match self {
            Self::Control(_) | Self::Unknown(_) => Control::FIELDS,
            Self::Hello(_) => Hello::FIELDS,
            Self::HelloReply(_) => HelloReply::FIELDS,
        }
    }
}

/// The bits of byte 0 that hold the opcode.
pub const OPCODE_MASK: u8 = 0xf0;

/// A buffer that the initiator advertises for RDMA.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Region {
    pub stag: u32,
    pub base: u64,
}

layout! {
    /// The header of an iSCSI control-type PDU (§9.2).
    pub struct Control {
        /// The opcode, and which STags are valid.
        flags: u8 = Control::OPCODE,
        reserved: [u8; 3],
        write_stag: u32,
        write_base: u64,
        read_stag: u32,
        read_base: u64,
    }

    /// The initiator's first message, where the two ends agreed to exchange one (§9.3).
    pub struct Hello {
        flags: u8 = Hello::OPCODE,
        /// MaxVer in the high nibble, MinVer in the low.
        versions: u8 = 0xaa,
        /// How many RDMA Reads the initiator can serve at once.
        ird: u16,
        reserved: [u8; 24],
    }

    /// The target's answer to a Hello (§9.4).
    pub struct HelloReply {
        flags: u8 = HelloReply::OPCODE,
        /// MaxVer in the high nibble, CurVer in the low.
        versions: u8 = 0xaa,
        /// How many RDMA Reads the target will have open at once.
        ord: u16,
        reserved: [u8; 24],
    }

    /// The private data of the connect request and of its reply. RFC 7145 leaves it to InfiniBand.
    pub struct PrivateData {
        flags: u8,
        reserved: [u8; 3],
    }
}

impl Control {
    pub const OPCODE: u8 = 0x10;
    pub const WRITE_STAG_VALID: u8 = 0x08;
    pub const READ_STAG_VALID: u8 = 0x04;

    /// A legal header that advertises these buffers.
    pub fn new(write: Option<Region>, read: Option<Region>) -> Self {
        let flags = Self::OPCODE
            | write.map_or(0, |_| Self::WRITE_STAG_VALID)
            | read.map_or(0, |_| Self::READ_STAG_VALID);
        let Region { stag: write_stag, base: write_base } = write.unwrap_or_default();
        let Region { stag: read_stag, base: read_base } = read.unwrap_or_default();
        Self { flags, reserved: [0; 3], write_stag, write_base, read_stag, read_base }
    }

    /// The buffer of a SCSI write, which the target fetches by RDMA Read.
    pub fn write_region(&self) -> Option<Region> {
        (self.flags & Self::WRITE_STAG_VALID != 0)
            .then_some(Region { stag: self.write_stag, base: self.write_base })
    }

    /// The buffer of a SCSI read, which the target fills by RDMA Write.
    pub fn read_region(&self) -> Option<Region> {
        (self.flags & Self::READ_STAG_VALID != 0)
            .then_some(Region { stag: self.read_stag, base: self.read_base })
    }
}

impl Hello {
    pub const OPCODE: u8 = 0x20;
}

impl HelloReply {
    pub const OPCODE: u8 = 0x30;
    pub const REJECT: u8 = 0x01;
}

impl PrivateData {
    pub const NO_ZERO_BASED_ADDRESSES: u8 = 0x80;
    pub const NO_SEND_WITH_INVALIDATE: u8 = 0x40;
}
