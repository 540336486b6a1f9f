//! The recordings in this folder, and the means to alter them.
//!
//! Four are of hangs. In `stuck-write` and `stuck-write-then-rst` a target's backend holds a write.
//! `iser-hang` and `iser-portal-blocked` are of Linux's target in the lab, after send completions
//! that came late and after the case `exit/during-login@request-fin`.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use pcap_file::pcap::PcapReader;
use serde_json::Value;

pub const RECORDINGS: [&str; 6] =
    ["tgt", "istgt", "iser-clean", "iser-reinstate", "srp-clean", "srp-reconnect"];

pub const ETHERNET: u32 = 1;
/// Where the IPv4 header and the TCP or UDP header start in the recordings' frames.
pub const IP: usize = 14;
pub const TRANSPORT: usize = 34;
/// Where the payload of a RoCE Send starts.
pub const SEND: usize = TRANSPORT + 8 + 12;

#[derive(Clone, Debug)]
pub struct Packet {
    pub at: Duration,
    pub data: Vec<u8>,
}

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/captures/{name}.pcap.gz"))
}

pub fn load(name: &str) -> Vec<Packet> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path(name)).unwrap();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    let mut reader = PcapReader::new(&bytes[..]).unwrap();
    let mut packets = Vec::new();
    while let Some(packet) = reader.next_raw_packet() {
        let packet = packet.unwrap();
        let at = Duration::new(packet.ts_sec.into(), packet.ts_frac * 1000);
        packets.push(Packet { at, data: packet.data.into_owned() });
    }
    packets
}

/// A pcap file that keeps `snap_length` bytes of each packet.
pub fn pcap_with(packets: &[Packet], link_type: u32, snap_length: usize) -> Vec<u8> {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut file = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, snap_length as u32, link_type]);
    for Packet { at, data } in packets {
        let kept = &data[..data.len().min(snap_length)];
        file.extend(words(&[
            at.as_secs() as u32,
            at.subsec_micros(),
            kept.len() as u32,
            data.len() as u32,
        ]));
        file.extend_from_slice(kept);
    }
    file
}

pub fn pcap(packets: &[Packet]) -> Vec<u8> {
    pcap_with(packets, ETHERNET, 1 << 20)
}

/// Audits bytes that come on standard input.
pub fn audit(capture: &[u8], flags: &[&str]) -> Output {
    let mut child = Command::new(env!("CARGO_BIN_EXE_fabricheck"))
        .args(["audit", "-"])
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The audit may refuse its input before it has all of it.
        scope.spawn(move || input.write_all(capture));
        child.wait_with_output().unwrap()
    })
}

/// The exit status and the report.
pub fn judge(capture: &[u8], flags: &[&str]) -> (i32, Value) {
    let output = audit(capture, &[flags, &["--json"]].concat());
    let report = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&output.stderr)));
    (output.status.code().unwrap(), report)
}

pub fn report(capture: &[u8]) -> Value {
    judge(capture, &[]).1
}

/// Each finding's rule and blame, sorted.
pub fn accusations(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let name = |finding: &Value| {
        format!("{} {}", finding["rule"].as_str().unwrap(), finding["blame"].as_str().unwrap())
    };
    let mut names: Vec<_> = findings.map(name).collect();
    names.sort();
    names.dedup();
    names
}

impl Packet {
    /// Where the data starts, if this is a TCP segment.
    pub fn tcp_data(&self) -> Option<usize> {
        let is_tcp = self.data[12..14] == [8, 0] && self.data[IP + 9] == 6;
        is_tcp.then(|| TRANSPORT + usize::from(self.data[TRANSPORT + 12] >> 4) * 4)
    }

    /// The first byte of a RoCE Send that is one packet long.
    pub fn send_type(&self) -> Option<u8> {
        let is_roce = self.data.get(TRANSPORT + 2..TRANSPORT + 4)? == 4791u16.to_be_bytes();
        (is_roce && self.data[TRANSPORT + 8] == 4).then(|| self.data[SEND])
    }

    pub fn word(&self, at: usize) -> u32 {
        u32::from_be_bytes(*self.data[at..].first_chunk().unwrap())
    }

    pub fn set_word(&mut self, at: usize, word: u32) {
        self.data[at..at + 4].copy_from_slice(&word.to_be_bytes());
    }

    /// The same segment with other data, which starts `offset` bytes further into the stream.
    pub fn with_tcp_data(&self, offset: usize, data: &[u8]) -> Self {
        let mut packet =
            Self { at: self.at, data: [&self.data[..self.tcp_data().unwrap()], data].concat() };
        let length = u16::try_from(packet.data.len() - IP).unwrap_or(0);
        packet.data[IP + 2..IP + 4].copy_from_slice(&length.to_be_bytes());
        packet.set_word(TRANSPORT + 4, self.word(TRANSPORT + 4).wrapping_add(offset as u32));
        packet
    }
}
