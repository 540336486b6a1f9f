//! Moves that never come: which are hangs, which are slow, and which the capture cannot prove.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use crate::captures::{IP, Packet, RECORDINGS, TRANSPORT, accusations, judge, load, pcap, report};

const MINUTE: Duration = Duration::from_secs(60);
/// Places in `stuck-write-then-rst`: the write, its acknowledgement, and the first ping.
const WRITE: usize = 15;
const ACK: usize = 16;
const PING: usize = 17;

fn later(packet: &Packet, by: Duration) -> Packet {
    Packet { at: packet.at + by, ..packet.clone() }
}

/// A segment of the initiator without data, at the place in its stream where `next` starts.
fn bare(next: &Packet, flags: u8, after: Duration) -> Packet {
    let mut packet = later(&next.with_tcp_data(0, &[]), after);
    packet.data[TRANSPORT + 13] = flags;
    packet
}

fn reset(packets: &[Packet]) -> Packet {
    bare(&packets[PING], 0x14, MINUTE)
}

/// Whether it is RoCE, and for queue pair 1.
fn is_cm(packet: &Packet) -> bool {
    packet.data.len() > 300 && packet.tcp_data().is_none() && packet.word(TRANSPORT + 12) == 1
}

fn failures(report: &Value) -> BTreeSet<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let failed = findings.filter(|finding| finding["verdict"] == "failed");
    failed.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

/// The exit status, and that nobody is accused of a delay.
fn status_without_blame(packets: &[Packet]) -> i32 {
    let (status, report) = judge(&pcap(packets), &[]);
    assert!(accusations(&report).iter().all(|it| !it.starts_with("progress")), "{report:#}");
    status
}

#[test]
fn a_stuck_write_fails_though_aborts_and_resets_follow_it() {
    let (status, report) = judge(&pcap(&load("stuck-write")), &[]);
    assert_eq!(status, 1);
    // The reset may have ended the abort, and may itself be waiting for the write.
    assert_eq!(Vec::from_iter(failures(&report)), ["progress-close", "progress-command"]);
    let debts = report["sessions"][1]["unanswered"].as_array().unwrap().iter();
    let debts =
        debts.map(|it| (it["frame"].as_u64().unwrap(), it["seconds"].as_f64().unwrap() as u64));
    assert_eq!(Vec::from_iter(debts), [(36, 46), (38, 45), (40, 30), (56, 55), (92, 45)]);
    // The second write counts too, although an earlier reset was never answered.
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.iter().find(|it| it["rule"] == "progress-command").unwrap()["count"], 2);
}

#[test]
fn the_initiators_reset_does_not_erase_what_was_owed() {
    let capture = pcap(&load("stuck-write-then-rst"));
    let (status, report) = judge(&capture, &[]);
    let reason = report["cases"][0]["reason"].as_str().unwrap();
    assert!(
        status == 3
            && reason.contains("the target owed the status of the command (ITT 0x4) for 6 s"),
        "{reason}"
    );

    let (status, report) = judge(&capture, &["--patience", "5"]);
    assert_eq!((status, accusations(&report)), (1, vec!["progress-command target".to_owned()]));
}

#[test]
fn a_silent_target_fails_once_the_capture_is_known_to_go_on() {
    let packets = load("stuck-write-then-rst");
    let with = |more: &[Packet]| [&packets[..=ACK], more].concat();
    assert_eq!(status_without_blame(&with(&[])), 0);
    assert_eq!(accusations(&report(&pcap(&with(&[reset(&packets)])))), ["progress-command target"]);

    let unrelated = Packet { at: packets[ACK].at + MINUTE, data: vec![0xff; 60] };
    assert_eq!(status_without_blame(&with(&[unrelated])), 3);

    // Another connection shows the path to work, unless it may be of a file that was appended.
    let shift = packets[ACK].at;
    let other = |start: Duration| {
        let (mut other, origin) = (load("tgt"), load("tgt")[0].at);
        other.iter_mut().for_each(|packet| packet.at = packet.at - origin + shift + start);
        other[20..].iter_mut().for_each(|packet| packet.at += MINUTE);
        failures(&report(&pcap(&with(&other)))).contains("progress-command")
    };
    assert_eq!([Duration::ZERO, MINUTE].map(other), [true, false]);
}

#[test]
fn a_cut_cable_is_nobodys_hang() {
    let packets = load("stuck-write-then-rst");
    for lost in [WRITE, PING] {
        let resent = [0, 1, 3, 7, 15, 31].map(|it| later(&packets[lost], Duration::from_secs(it)));
        let mut end = reset(&packets);
        end.set_word(
            TRANSPORT + 4,
            packets[lost + 2].word(TRANSPORT + if lost == WRITE { 4 } else { 8 }),
        );
        let capture = [&packets[..lost], &resent, &[end]].concat();
        assert_eq!(status_without_blame(&capture), 3, "frame {}", lost + 1);
    }
}

#[test]
fn an_initiator_that_shuts_its_window_cannot_complain() {
    let packets = load("stuck-write-then-rst");
    let mut shut = bare(&packets[PING], 0x10, Duration::ZERO);
    shut.data[TRANSPORT + 14..TRANSPORT + 16].fill(0);
    let capture =
        [&packets[..=ACK], &[shut, later(&packets[ACK], MINUTE), reset(&packets)]].concat();
    assert_eq!(status_without_blame(&capture), 3);
}

#[test]
fn an_abort_that_works_excuses_a_write_only_within_the_patience() {
    let packets = load("stuck-write-then-rst");
    let (ping, pong) = (&packets[PING], &packets[PING + 2]);
    // The first ping and its answer become an ABORT TASK for the write, and "function complete".
    let (mut abort, mut done) = (ping.clone(), pong.clone());
    let (start, write) = (ping.tcp_data().unwrap(), &packets[WRITE]);
    abort.set_word(start, 0x4281_0000);
    abort.data[start + 8..start + 16].copy_from_slice(&write.data[start + 8..start + 16]);
    abort.set_word(start + 20, write.word(start + 16));
    abort.set_word(start + 32, write.word(start + 24));
    done.set_word(start, 0x2280_0000);
    done.data[start + 8..start + 16].fill(0);
    done.set_word(start + 20, 0);

    for (seconds, expected) in [(30, &[][..]), (60, &["progress-command"])] {
        let end = [&abort, &done].map(|packet| later(packet, Duration::from_secs(seconds)));
        let report = report(&pcap(&[&packets[..=ACK], &end].concat()));
        assert_eq!(Vec::from_iter(failures(&report)), expected);
        assert_eq!(report["sessions"][0]["unanswered"][0]["until"], "a later request ended it");
    }
}

#[test]
fn a_command_that_may_take_minutes_is_only_a_warning() {
    let mut packets = load("stuck-write-then-rst");
    let opcode = packets[WRITE].tcp_data().unwrap() + 32;
    packets[WRITE].data[opcode] = 0x04;
    let (status, report) = judge(&pcap(&packets), &["--patience", "5"]);
    assert_eq!((status, &report["summary"]["warned"]), (0, &1.into()));
}

#[test]
fn a_hang_that_outlives_its_connections_counts_across_them() {
    let packets = load("iser-hang");
    let (status, report) = judge(&pcap(&packets), &[]);
    assert_eq!((status, accusations(&report)), (1, vec!["progress-login target".to_owned()]));
    assert!(report["findings"][0]["got"].as_str().unwrap().contains("47 s of frame 305"));

    // Had the target not been heard since the first disconnect, the cable might have been cut then.
    let is_targets = |packet: &Packet| packet.data[IP + 15] == 1;
    let rest = packets[346..].iter().filter(|it| !is_targets(it) && is_cm(it));
    assert_eq!(
        status_without_blame(&Vec::from_iter(packets[..346].iter().chain(rest).cloned())),
        3
    );
}

#[test]
fn logins_that_wait_for_the_targets_own_timer_do_not_pass() {
    let (status, report) = judge(&pcap(&load("iser-portal-blocked")), &[]);
    assert_eq!(status, 3);
    assert!(
        report["sessions"].to_string().contains("it gave up with a target error"),
        "{report:#}"
    );
}

#[test]
fn each_kind_of_request_fails_if_the_target_stops_after_it() {
    for (name, expected) in [
        ("istgt", &["progress-login", "progress-command", "progress-logout", "7143-11.8-a"][..]),
        ("iser-clean", &["progress-login", "progress-command", "progress-logout"]),
        ("srp-clean", &["progress-command"]),
    ] {
        let (packets, mut found) = (load(name), BTreeSet::new());
        for (cut, next) in packets.iter().enumerate().skip(1) {
            // Of the next packet only the acknowledgement is left, and that comes again.
            let last = next.tcp_data().map_or(next.clone(), |_| bare(next, 0x10, Duration::ZERO));
            let again = later(&last, MINUTE);
            found.extend(failures(&report(&pcap(&[&packets[..cut], &[last, again]].concat()))));
        }
        assert!(expected.iter().all(|&rule| found.contains(rule)), "{name}: {found:?}");
    }
}

#[test]
#[ignore = "takes half a minute"]
fn an_answer_that_the_capture_lost_is_no_hang() {
    let mut wrong = Vec::new();
    for name in RECORDINGS {
        let packets = load(name);
        let known = failures(&report(&pcap(&packets)));
        // The CM would have sent its message again long before a minute was over.
        for pause in (1..packets.len()).filter(|&lost| !is_cm(&packets[lost])) {
            let rest = packets[pause + 1..].iter().map(|packet| later(packet, MINUTE));
            let capture = Vec::from_iter(packets[..pause].iter().cloned().chain(rest));
            let found = &failures(&report(&pcap(&capture))) - &known;
            wrong.extend((!found.is_empty()).then_some((name, pause + 1, found)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn an_answer_that_comes_late_is_at_most_a_warning() {
    let mut warnings = 0;
    for name in &RECORDINGS[..3] {
        let packets = load(name);
        let known = report(&pcap(&packets));
        for pause in 1..packets.len() {
            let rest = packets[pause..].iter().map(|packet| later(packet, MINUTE));
            let slow = report(&pcap(&Vec::from_iter(packets[..pause].iter().cloned().chain(rest))));
            assert_eq!(failures(&slow), failures(&known), "{name}, after frame {pause}");
            warnings += usize::from(slow["findings"].to_string().contains("only after 60 s"));
        }
    }
    assert!(warnings >= 10, "{warnings}");
}
