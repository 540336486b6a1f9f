//! What a SCSI command can do.

use super::{Effect, Extent};

/// TEST UNIT READY, REQUEST SENSE, INQUIRY, the MODE SENSEs, READ CAPACITY (10), LOG SENSE,
/// PERSISTENT RESERVE IN and REPORT LUNS.
const QUERIES: [u8; 9] = [0x00, 0x03, 0x12, 0x1a, 0x5a, 0x25, 0x4d, 0x5e, 0xa0];
pub(crate) const READS: [u8; 4] = [0x08, 0x28, 0xa8, 0x88];
pub(crate) const WRITES: [u8; 4] = [0x0a, 0x2a, 0xaa, 0x8a];
/// RESERVE and RELEASE in both lengths, and PERSISTENT RESERVE OUT.
const RESERVATIONS: [u8; 5] = [0x16, 0x17, 0x56, 0x57, 0x5f];
/// An opcode and its service action.
const READ_CAPACITY_16: [u8; 2] = [0x9e, 0x10];
const READ_32: (u8, u64) = (0x7f, 0x0009);
/// With this bit of the control byte, a command that fails blocks the LUN until CLEAR ACA.
const NACA: u8 = 0x04;

/// `outgoing` is the length of the data that the transport says we will send, if it says so.
pub(super) fn effect_of_cdb(cdb: &[u8; 16], lun: u64, outgoing: Option<u64>) -> Effect {
    let opcode = cdb[0];
    let is_read_32 = (opcode, number(&cdb[8..10])) == READ_32;
    let control = match opcode >> 5 {
        0 => cdb[5],
        1 | 2 => cdb[9],
        4 => cdb[15],
        5 => cdb[11],
        _ if is_read_32 && outgoing.is_none() && cdb[1] & NACA == 0 => return Effect::Harmless,
        _ => return Effect::Unknown,
    };

    let is_read = READS.contains(&opcode);
    let is_query = QUERIES.contains(&opcode) || cdb.starts_with(&READ_CAPACITY_16);
    // A target may take the direction from the transport, and so carry out a READ as a write.
    let written = blocks_of(cdb).filter(|_| !is_read || outgoing.is_some());
    let effect = if let Some((first_block, blocks)) = written {
        Effect::Write(Extent { lun, first_block, blocks, bytes: outgoing.unwrap_or(0) })
    } else if RESERVATIONS.contains(&opcode) {
        Effect::Disruption
    } else if (is_read || is_query) && outgoing.is_none() {
        Effect::Harmless
    } else {
        Effect::Unknown
    };
    if control & NACA == 0 { effect } else { effect.with_disruption() }
}

/// The first block of a READ or a WRITE of any usual length, and how many it moves.
pub(crate) fn blocks_of(cdb: &[u8; 16]) -> Option<(u64, u64)> {
    let is_transfer = READS.contains(&cdb[0]) || WRITES.contains(&cdb[0]);
    is_transfer.then(|| match cdb[0] >> 5 {
        0 => (number(&cdb[1..4]) & 0x1f_ffff, if cdb[4] == 0 { 256 } else { cdb[4].into() }),
        1 => (number(&cdb[2..6]), number(&cdb[7..9])),
        5 => (number(&cdb[2..6]), number(&cdb[6..10])),
        _ => (number(&cdb[2..10]), number(&cdb[10..14])),
    })
}

/// A field of a CDB.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}
