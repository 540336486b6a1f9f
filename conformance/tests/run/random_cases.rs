//! Cases that say they need nothing, and send whatever they can.

use std::path::Path;

use fabricheck_codec::iscsi::{NO_TAG, NopOut, Pdu, ScsiCommand, TmfRequest};
use fastrand::Rng;

/// Writes `count` case files into `folder`, for the LUN with this number.
pub fn write(folder: &Path, seed: u64, count: usize, lun: u64) {
    let mut dealer = Dealer { rng: Rng::with_seed(seed), lun: lun << 48 };
    for number in 0..count {
        let digests = dealer.one_of(&["none", "none", "none", "header", "data", "both"]);
        // The read takes the unit attention that would turn a new session's first write down.
        let opening =
            if dealer.rng.u8(..5) == 0 { "connect: {}" } else { "login: {}\n  - read: {}" };
        let steps: String = (0..dealer.one_of(&[1, 1, 1, 2, 3]))
            .map(|_| format!("  - {}\n", dealer.step()))
            .collect();
        let case = format!(
            "title: Random bytes\nneeds: []\nkeep_going: true\nwith: {{digests: {digests}}}\n\
             steps:\n  - {opening}\n{steps}  - pause: {{milliseconds: 5}}\n"
        );
        std::fs::write(folder.join(format!("{number}.yaml")), case).unwrap();
    }
}

struct Dealer {
    rng: Rng,
    lun: u64,
}

impl Dealer {
    fn step(&mut self) -> String {
        let (bytes, number) = (hex::encode(self.bytes()), self.rng.u8(..));
        let kind = self.one_of(&["nop-out", "text-request", "data-out", "snack", "scsi-command"]);
        let cdb = hex::encode(self.cdb());
        match self.rng.u8(..12) {
            0..=2 | 9.. => format!("send: {{bytes: '{bytes}'}}"),
            3 => format!("send: {{pdu: {kind}, bytes: '{bytes}'}}"),
            4 => {
                format!("send: {{pdu: {kind}, bytes: '{bytes}', set: {{data_segment_length: 0}}}}")
            }
            5 => format!("send: {{pdu: nop-out, bytes: '{bytes}', damage: header-digest}}"),
            6 => format!(
                "command: {{cdb: '{cdb}', {}: 512}}",
                self.one_of(&["read", "read", "write"])
            ),
            7 => format!(
                "read: {{set: {{{}}}}}",
                self.one_of(&["write: 1", "read: 0", "cdb: usual+1", "cdb: usual+0x4000000000000"])
            ),
            _ => format!("tmf: {{set: {{function: {}}}}}", number % 14),
        }
    }

    /// Some PDUs, with a bit flipped or an end cut off, or else noise.
    fn bytes(&mut self) -> Vec<u8> {
        let mut bytes: Vec<_> =
            (0..self.rng.usize(1..6)).flat_map(|_| self.pdu().to_bytes()).collect();
        let position = self.rng.usize(1..bytes.len());
        match self.rng.u8(..10) {
            0 => self.rng.fill(&mut bytes),
            1 => bytes.truncate(position),
            2 => bytes = bytes.split_off(position),
            3 => bytes[position] ^= 1 << self.rng.u8(..8),
            _ => {}
        }
        bytes
    }

    fn pdu(&mut self) -> Pdu {
        let (immediate, lun, itt) = (true, self.lun, self.rng.u32(1000..1 << 20));
        match self.rng.u8(..4) {
            0 => Pdu::new(TmfRequest {
                immediate,
                lun,
                itt,
                function: self.rng.u8(1..8),
                referenced_tag: NO_TAG,
                ..Default::default()
            }),
            1 => {
                let (cdb, write) = (self.cdb(), self.rng.bool());
                let command = ScsiCommand {
                    immediate,
                    is_final: true,
                    read: !write,
                    write,
                    attribute: 1,
                    lun,
                    itt,
                    expected_length: 512,
                    cdb,
                    ..Default::default()
                };
                Pdu::new(command).with_data(vec![0xee; 512 * usize::from(write)])
            }
            _ => Pdu::new(NopOut { immediate, itt, ttt: NO_TAG, ..Default::default() }),
        }
    }

    /// READ, WRITE, WRITE SAME, RESERVE, FORMAT UNIT, START STOP UNIT or anything, on one block.
    fn cdb(&mut self) -> [u8; 16] {
        let any = self.rng.u8(..);
        let mut cdb = [0; 16];
        (cdb[0], cdb[5], cdb[8]) =
            (self.one_of(&[0x28, 0x28, 0x2a, 0x41, 0x16, 0x04, 0x1b, any]), self.rng.u8(..4), 1);
        cdb
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.rng.choice(choices).unwrap()
    }
}
