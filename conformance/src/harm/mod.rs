//! What a request can do to the target's other users, read from its bytes.
//!
//! Only what is known to be harmless counts as harmless.

pub(crate) mod cdb;
mod iscsi;
mod srp;

pub(crate) use iscsi::{IscsiReader, effect_of_header};
pub(crate) use srp::effect_of_iu;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Effect {
    Harmless,
    Write(Extent),
    /// It leaves the data alone, but other sessions may see errors, or lose the target.
    Disruption,
    /// It may write anywhere, and disrupt too.
    Unknown,
}

/// Where a write goes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Extent {
    /// The request's LUN field.
    pub lun: u64,
    pub first_block: u64,
    pub blocks: u64,
    /// The length according to the transport. Some targets go by this one.
    pub bytes: u64,
}

impl Effect {
    pub fn may_write(self) -> bool {
        matches!(self, Self::Write(_) | Self::Unknown)
    }

    pub fn may_disrupt(self) -> bool {
        matches!(self, Self::Disruption | Self::Unknown)
    }

    /// An ORDERED command holds up those of all other sessions, and on Linux it can do so until reboot.
    /// iSCSI and SRP give it the same number.
    fn with_attribute(self, attribute: u8) -> Self {
        const ORDERED: u8 = 2;
        if attribute == ORDERED { self.with_disruption() } else { self }
    }

    /// The same request, in a form or at a time that is known to take a target down.
    pub fn with_disruption(self) -> Self {
        if self.may_write() { Self::Unknown } else { Self::Disruption }
    }
}

impl Extent {
    /// The block after the last one that the write may change.
    pub fn end(&self, block_size: u32) -> u64 {
        let blocks = self.blocks.max(self.bytes.div_ceil(block_size.into()));
        self.first_block.saturating_add(blocks)
    }
}
