//! Somebody else's session on the target. It retries nothing, so it sees every error and unit attention.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::codes::stage;
use fabricheck_codec::iscsi::{
    Body, Digests, Framer, LoginRequest, NO_TAG, NopOut, Pdu, ScsiCommand, Text,
};

const BLOCK: usize = 512;

pub struct Bystander<S> {
    stream: S,
    framer: Framer,
    lun: u64,
    cmd_sn: SerialNumber,
    exp_stat_sn: SerialNumber,
}

impl<S: Read + Write + Send> Bystander<S> {
    /// Logs in to the LUN that `url` names, and clears the unit attentions of a new session.
    pub fn log_in(stream: S, url: &str) -> Self {
        let (name, lun) = (url.split('/').nth(3).unwrap(), url.rsplit('/').next().unwrap());
        let (lun, framer) = (lun.parse::<u64>().unwrap() << 48, Framer::new(Framer::MAX_DATA));
        let mut it =
            Self { stream, framer, lun, cmd_sn: SerialNumber(1), exp_stat_sn: SerialNumber(0) };
        let (isid, csg, nsg) =
            (0x80 << 40 | fastrand::u64(..1 << 32), stage::OPERATIONAL, stage::FULL_FEATURE);
        let keys = Text::from_iter([
            ("InitiatorName", "iqn.2026-12.invalid.example:bystander"),
            ("TargetName", name),
            ("SessionType", "Normal"),
            ("HeaderDigest", "None"),
            ("DataDigest", "None"),
            ("InitialR2T", "Yes"),
            ("MaxRecvDataSegmentLength", "65536"),
        ]);
        let login =
            LoginRequest { immediate: true, transit: true, csg, nsg, isid, ..Default::default() };
        it.send(Pdu::new(login).with_data(keys.clone()));
        let mut response = it.receive();
        if response.get("transit") == Some(0) {
            // The target has offers of its own, and we take them all.
            let (offers, mut answers) = (response.text(), Text::default());
            for offer in offers
                .pairs()
                .filter(|it| !it.key.starts_with("Target") && keys.get(&it.key).is_none())
            {
                answers.push(&offer.key, &offer.value.unwrap());
            }
            it.send(Pdu::new(login).with_data(answers));
            response = it.receive();
        }
        assert_eq!(
            (response.get("status"), response.get("transit")),
            (Some(0), Some(1)),
            "{response}"
        );
        assert!((0..8).any(|_| it.command(&[0], 0).is_ok()), "the LUN is not ready");
        it
    }

    /// Reads the disk again and again while `work` runs. Panics if any read fails.
    pub fn watch<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Finished<'a>(&'a AtomicBool);
        impl Drop for Finished<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }

        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    self.read(0, 1);
                    std::thread::sleep(Duration::from_millis(50));
                }
                self.read(0, 1);
            });
            let _finished = Finished(&is_over);
            work()
        })
    }

    /// Writes the first blocks, so that a write of zeros there shows too.
    #[cfg(feature = "rdma")]
    pub fn mark_start_of_disk(&mut self) -> Vec<u8> {
        let data = vec![0xa5; 16 * BLOCK];
        self.transfer(&[0x2a, 0, 0, 0, 0, 0, 0, 0, 16], 0, data.clone()).unwrap();
        data
    }

    #[cfg(feature = "rdma")]
    pub fn read_disk(&mut self) -> Vec<u8> {
        const BLOCKS_AT_ONCE: u16 = 256;
        let capacity = self.command(&[0x25], 8).unwrap();
        let last_block = u32::from_be_bytes(capacity[..4].try_into().unwrap());
        let starts = (0..=last_block).step_by(BLOCKS_AT_ONCE.into());
        starts.flat_map(|block| self.read(block, BLOCKS_AT_ONCE)).collect()
    }

    fn read(&mut self, block: u32, blocks: u16) -> Vec<u8> {
        let cdb = [&[0x28, 0][..], &block.to_be_bytes(), &[0], &blocks.to_be_bytes()].concat();
        let data = self.command(&cdb, usize::from(blocks) * BLOCK);
        data.unwrap_or_else(|answer| panic!("the bystander's read got {answer}"))
    }

    fn command(&mut self, start_of_cdb: &[u8], length: usize) -> Result<Vec<u8>, String> {
        self.transfer(start_of_cdb, length, Vec::new())
    }

    fn transfer(
        &mut self,
        start_of_cdb: &[u8],
        to_read: usize,
        to_write: Vec<u8>,
    ) -> Result<Vec<u8>, String> {
        let command = ScsiCommand {
            is_final: true,
            read: to_read > 0,
            write: !to_write.is_empty(),
            attribute: 1,
            lun: self.lun,
            itt: self.cmd_sn.0,
            expected_length: (to_read + to_write.len()) as u32,
            cdb: std::array::from_fn(|index| start_of_cdb.get(index).copied().unwrap_or(0)),
            ..Default::default()
        };
        self.send(Pdu::new(command).with_data(to_write));
        self.cmd_sn += 1;

        let mut data = Vec::new();
        loop {
            let pdu = self.receive();
            match pdu.body() {
                Body::NopIn(ping) if ping.ttt == NO_TAG => {}
                Body::NopIn(ping) => self.send(Pdu::new(NopOut {
                    immediate: true,
                    lun: ping.lun,
                    itt: NO_TAG,
                    ttt: ping.ttt,
                    ..Default::default()
                })),
                Body::DataIn(it) if !it.has_status => data.extend(&pdu.data),
                Body::DataIn(it) if it.status == 0 => return Ok([&data, &pdu.data[..]].concat()),
                Body::ScsiResponse(it) if (it.response, it.status) == (0, 0) => return Ok(data),
                _ => return Err(format!("{pdu} {:02x?}", &pdu.data[..])),
            }
        }
    }

    fn send(&mut self, mut pdu: Pdu) {
        pdu.set("cmd_sn", self.cmd_sn.0);
        pdu.set("exp_stat_sn", self.exp_stat_sn.0);
        self.stream.write_all(&pdu.to_bytes()).unwrap();
    }

    fn receive(&mut self) -> Pdu {
        let mut buffer = vec![0; 1 << 16];
        loop {
            if let Some(pdu) = self.framer.next_pdu(Digests::NONE).unwrap() {
                if pdu.itt() != NO_TAG && pdu.get("has_status") != Some(0) {
                    self.exp_stat_sn = pdu.serial("stat_sn").unwrap() + 1;
                }
                return pdu;
            }
            let length = self.stream.read(&mut buffer).expect("the bystander got no answer");
            assert!(length > 0, "the bystander's connection was closed");
            self.framer.push(&buffer[..length]);
        }
    }
}
