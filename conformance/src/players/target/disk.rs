//! A SCSI disk in memory. It knows no transport.

use bytes::{BufMut, Bytes};

use crate::case::serving::Direction;
use crate::harm::cdb::{READS, WRITES, blocks_of, number};
use crate::scsi::Area;

const BLOCK: usize = 512;
const MAX_TRANSFER_BLOCKS: u64 = 8192;

const TEST_UNIT_READY: u8 = 0x00;
const REQUEST_SENSE: u8 = 0x03;
const INQUIRY: u8 = 0x12;
const MODE_SENSE_6: u8 = 0x1a;
const START_STOP_UNIT: u8 = 0x1b;
const READ_CAPACITY_10: u8 = 0x25;
const SYNCHRONIZE_CACHE_10: u8 = 0x35;
const MODE_SENSE_10: u8 = 0x5a;
const SYNCHRONIZE_CACHE_16: u8 = 0x91;
const SERVICE_ACTION_IN: u8 = 0x9e;
const REPORT_LUNS: u8 = 0xa0;

pub(crate) type Cdb = [u8; 16];

/// One logical unit of 512-byte blocks, at first all zero.
pub(crate) struct Disk {
    lun: u8,
    content: Vec<u8>,
}

/// Why a command ends in CHECK CONDITION: the sense key, ASC and ASCQ.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Sense(pub u8, pub u8, pub u8);

impl Sense {
    const NONE: Self = Self(0, 0, 0);
    const UNKNOWN_COMMAND: Self = Self(0x05, 0x20, 0x00);
    pub(super) const OUT_OF_RANGE: Self = Self(0x05, 0x21, 0x00);
    pub(crate) const BAD_FIELD: Self = Self(0x05, 0x24, 0x00);
    const NO_SUCH_LUN: Self = Self(0x05, 0x25, 0x00);

    /// As the data of an iSCSI PDU, behind its length.
    pub(super) fn to_segment(self) -> Vec<u8> {
        let sense = self.to_bytes();
        [&(sense.len() as u16).to_be_bytes()[..], &sense].concat()
    }

    /// Sense data in fixed format.
    pub(crate) fn to_bytes(self) -> [u8; 18] {
        let mut data = [0; 18];
        (data[0], data[2], data[7], data[12], data[13]) = (0x70, self.0, 10, self.1, self.2);
        data
    }
}

impl Disk {
    const SIZE: usize = 64 << 20;

    pub(crate) fn new(lun: u8) -> Self {
        Self { lun, content: vec![0; Self::SIZE] }
    }

    /// All of its blocks.
    pub(crate) fn area() -> Area {
        Area { first: 0, blocks: (Self::SIZE / BLOCK) as u32, block_size: BLOCK as u32 }
    }

    /// The disk's address, as the eight bytes of a LUN field.
    pub(crate) fn lun(&self) -> u64 {
        u64::from(self.lun) << 48
    }

    /// How many bytes a command takes from the initiator.
    pub(crate) fn data_out_length(&self, lun: u64, cdb: &Cdb) -> Result<usize, Sense> {
        match cdb[0] {
            opcode if !WRITES.contains(&opcode) => Ok(0),
            _ if lun != self.lun() => Err(Sense::NO_SUCH_LUN),
            _ => Ok(extent(cdb)?.len()),
        }
    }

    /// Runs a command, and returns its data for the initiator. A write that is short of data
    /// stores the whole blocks that it has.
    pub(crate) fn execute(&mut self, lun: u64, cdb: &Cdb, data_out: &[u8]) -> Result<Bytes, Sense> {
        let present = lun == self.lun();
        let last_block = (Self::SIZE / BLOCK - 1) as u64;
        let (mut data, allocation) = match cdb[0] {
            INQUIRY => (inquiry(cdb, present)?, number(&cdb[3..5])),
            REPORT_LUNS => {
                ([8 << 32, self.lun()].map(u64::to_be_bytes).concat(), number(&cdb[6..10]))
            }
            REQUEST_SENSE => {
                let sense = if present { Sense::NONE } else { Sense::NO_SUCH_LUN };
                (sense.to_bytes().to_vec(), cdb[4].into())
            }
            _ if !present => return Err(Sense::NO_SUCH_LUN),
            TEST_UNIT_READY | START_STOP_UNIT | SYNCHRONIZE_CACHE_10 | SYNCHRONIZE_CACHE_16 => {
                (Vec::new(), 0)
            }
            READ_CAPACITY_10 => ((last_block << 32 | BLOCK as u64).to_be_bytes().to_vec(), 8),
            SERVICE_ACTION_IN if cdb[1] & 0x1f == 0x10 => {
                let capacity = [last_block, (BLOCK as u64) << 32, 0, 0];
                (capacity.map(u64::to_be_bytes).concat(), number(&cdb[10..14]))
            }
            MODE_SENSE_6 => {
                let pages = mode_pages(cdb)?;
                ([&[3 + pages.len() as u8, 0, 0x10, 0], &pages[..]].concat(), cdb[4].into())
            }
            MODE_SENSE_10 => {
                let pages = mode_pages(cdb)?;
                let header = [0, 6 + pages.len() as u8, 0, 0x10, 0, 0, 0, 0];
                ([&header, &pages[..]].concat(), number(&cdb[7..9]))
            }
            opcode if READS.contains(&opcode) => (self.content[extent(cdb)?].to_vec(), u64::MAX),
            opcode if WRITES.contains(&opcode) => {
                let blocks = &mut self.content[extent(cdb)?];
                let length = blocks.len().min(data_out.len() / BLOCK * BLOCK);
                blocks[..length].copy_from_slice(&data_out[..length]);
                (Vec::new(), 0)
            }
            _ => return Err(Sense::UNKNOWN_COMMAND),
        };
        data.truncate(allocation as usize);
        Ok(data.into())
    }
}

/// Which way a command moves blocks, if it does.
pub(crate) fn direction(cdb: &Cdb) -> Option<Direction> {
    let write = WRITES.contains(&cdb[0]).then_some(Direction::Write);
    READS.contains(&cdb[0]).then_some(Direction::Read).or(write)
}

/// Whether a pending unit attention ends this command.
pub(crate) fn reports_attention(cdb: &Cdb) -> bool {
    ![INQUIRY, REPORT_LUNS, REQUEST_SENSE].contains(&cdb[0])
}

/// The bytes of the disk that a read or write names.
fn extent(cdb: &Cdb) -> Result<std::ops::Range<usize>, Sense> {
    let (first, count) = blocks_of(cdb).ok_or(Sense::UNKNOWN_COMMAND)?;
    if first.saturating_add(count) > (Disk::SIZE / BLOCK) as u64 {
        return Err(Sense::OUT_OF_RANGE);
    }
    let asks_for_protection = cdb[1] >> 5 != 0;
    if count > MAX_TRANSFER_BLOCKS || asks_for_protection {
        return Err(Sense::BAD_FIELD);
    }
    Ok(first as usize * BLOCK..(first + count) as usize * BLOCK)
}

fn inquiry(cdb: &Cdb, present: bool) -> Result<Vec<u8>, Sense> {
    let device_type = if present { 0x00 } else { 0x7f };
    let page = match (cdb[1] & 1 == 1, cdb[2]) {
        (false, 0) => {
            // SPC-3, with hierarchical LUNs and command queuing.
            let header = [device_type, 0, 5, 0x12, 31, 0, 0, 0x02];
            return Ok([&header[..], b"FABRICHK", b"RAM disk        ", b"0001"].concat());
        }
        (true, 0x00) => vec![0x00, 0x80, 0x83, 0xb0],
        (true, 0x80) => b"fabricheck0".to_vec(),
        (true, 0x83) => [&[0x02, 0x01, 0, 16][..], b"FABRICHKramdisk0"].concat(),
        (true, 0xb0) => {
            let mut limits = vec![0; 4];
            limits.put_u32(MAX_TRANSFER_BLOCKS as u32);
            limits.put_u32(0);
            limits
        }
        _ => return Err(Sense::BAD_FIELD),
    };
    Ok([&[device_type, cdb[2], 0, page.len() as u8], &page[..]].concat())
}

/// The caching and control pages, with every option off.
fn mode_pages(cdb: &Cdb) -> Result<Vec<u8>, Sense> {
    let mut pages = Vec::new();
    for (code, length) in [(0x08, 18), (0x0a, 10)] {
        if [code, 0x3f].contains(&(cdb[2] & 0x3f)) {
            pages.put_slice(&[code, length]);
            pages.put_bytes(0, length.into());
        }
    }
    if pages.is_empty() { Err(Sense::BAD_FIELD) } else { Ok(pages) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cdb(start: &[u8]) -> Cdb {
        std::array::from_fn(|index| start.get(index).copied().unwrap_or(0))
    }

    #[test]
    fn each_size_of_read_finds_what_was_written() {
        let mut disk = Disk::new(1);
        let (lun, write) = (disk.lun(), cdb(&[0x2a, 0, 0, 0, 1, 2, 0, 0, 1]));
        assert_eq!(disk.data_out_length(lun, &write), Ok(512));
        disk.execute(lun, &write, &[7; 512]).unwrap();

        let reads: [&[u8]; 4] = [
            &[0x08, 0, 1, 2, 1],
            &[0x28, 0, 0, 0, 1, 2, 0, 0, 1],
            &[0xa8, 0, 0, 0, 1, 2, 0, 0, 0, 1],
            &[0x88, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1],
        ];
        for read in reads {
            assert_eq!(disk.execute(lun, &cdb(read), &[]).unwrap(), [7; 512][..]);
        }
    }

    #[test]
    fn the_last_block_can_be_read_but_none_beyond() {
        let mut disk = Disk::new(0);
        let mut read = |count| disk.execute(0, &cdb(&[0x28, 0, 0, 1, 255, 255, 0, 0, count]), &[]);
        assert_eq!(read(1).unwrap().len(), 512);
        assert_eq!(read(2), Err(Sense::OUT_OF_RANGE));
    }

    #[test]
    fn an_absent_lun_answers_only_what_leads_to_the_real_one() {
        let mut disk = Disk::new(1);
        let mut ask = |start: &[u8]| disk.execute(0, &cdb(start), &[]);
        assert_eq!(ask(&[INQUIRY, 0, 0, 0, 36]).unwrap()[0], 0x7f);
        assert_eq!(ask(&[REPORT_LUNS, 0, 0, 0, 0, 0, 0, 0, 0, 16]).unwrap()[8..10], [0, 1]);
        assert_eq!(ask(&[TEST_UNIT_READY]), Err(Sense::NO_SUCH_LUN));
    }

    #[test]
    fn no_cdb_panics() {
        let (mut disk, mut random) = (Disk::new(0), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            let cdb: Cdb = std::array::from_fn(|_| random.u8(..) * u8::from(random.bool()));
            if let Ok(data) = disk.execute(0, &cdb, &[1; 700]) {
                assert!(data.len() <= MAX_TRANSFER_BLOCKS as usize * BLOCK);
            }
        }
    }
}
