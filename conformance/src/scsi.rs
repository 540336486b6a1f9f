//! The few SCSI commands that the scripted initiators send, and the blocks that a case may use.

use crate::suite::Stop;

pub(crate) const INQUIRY: [u8; 5] = [0x12, 0, 0, 0, 36];
pub(crate) const READ_CAPACITY_10: [u8; 1] = [0x25];
const READ_10: u8 = 0x28;
const WRITE_10: u8 = 0x2a;
const MAX_TRANSFER: u64 = 32 << 20;

/// A run of blocks on the LUN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Area {
    pub first: u32,
    pub blocks: u32,
    pub block_size: u32,
}

impl Area {
    /// As much of the LUN as ten-byte commands reach, from the answer to READ CAPACITY.
    pub fn whole(capacity: &[u8]) -> Option<Self> {
        let ([last, size], _) = capacity.as_chunks() else { return None };
        let (blocks, block_size) =
            (u32::from_be_bytes(*last).saturating_add(1), u32::from_be_bytes(*size));
        let is_sane = block_size % 16 == 0 && (16..=1 << 16).contains(&block_size);
        is_sane.then_some(Self { first: 0, blocks, block_size })
    }

    /// The CDB that reads or writes some of its blocks, and their bytes on the LUN.
    pub fn command(
        self,
        block: u32,
        blocks: u16,
        is_write: bool,
    ) -> Result<(Vec<u8>, std::ops::Range<u64>), Stop> {
        let length = u64::from(blocks) * u64::from(self.block_size);
        if u64::from(block) + u64::from(blocks) > self.blocks.into() {
            let reason =
                format!("it reaches past the {} blocks that this job has of the LUN", self.blocks);
            return Err(Stop::Skipped(reason));
        }
        if length > MAX_TRANSFER {
            return Err(Stop::Skipped("one command moves at most 32 MiB".into()));
        }
        let lba = self.first + block;
        let offset = u64::from(lba) * u64::from(self.block_size);
        let opcode = if is_write { WRITE_10 } else { READ_10 };
        let cdb = [&[opcode, 0][..], &lba.to_be_bytes(), &[0], &blocks.to_be_bytes()].concat();
        Ok((cdb, offset..offset + length))
    }

    /// The `index`th of `count` equal parts.
    pub fn share(self, index: usize, count: usize) -> Self {
        let blocks = self.blocks / count as u32;
        Self { first: self.first + blocks * index as u32, blocks, ..self }
    }
}

/// The vendor, product and revision in the answer to INQUIRY.
pub(crate) fn identity(inquiry: &[u8]) -> Option<String> {
    let names = inquiry.get(8..)?;
    let fields = [
        &names[..names.len().min(8)],
        names.get(8..24).unwrap_or_default(),
        names.get(24..).unwrap_or_default(),
    ];
    Some(
        fields.map(|it| String::from_utf8_lossy(it).trim_matches([' ', '\0']).to_owned()).join(" "),
    )
}

/// The sense key, ASC and ASCQ in sense data, as 0xKKAAQQ.
pub(crate) fn sense_code(sense: &[u8]) -> Option<u32> {
    let is_descriptor_format = sense.first()? & 0x7e == 0x72;
    let [key, asc, ascq] = if is_descriptor_format { [1, 2, 3] } else { [2, 12, 13] };
    Some(u32::from_be_bytes([0, sense.get(key)? & 0x0f, *sense.get(asc)?, *sense.get(ascq)?]))
}
