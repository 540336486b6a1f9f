//! iSER and SRP over iWARP: the recordings of RoCEv2 must get the same verdicts in each form of it.

mod rewrap;

use fastrand::Rng;
use serde_json::Value;

use crate::captures::{
    ETHERNET, Packet, SEND, TRANSPORT, accusations, audit, judge, load, pcap, pcap_with,
};
use crate::carriers::{CM, roce};
use crate::{cannot_judge, disturb, messages, report, tshark, verdicts};
use rewrap::{Form, Signal, rewrap};

/// Where a segment's data starts, and the payload of a Send in it.
const DATA: usize = TRANSPORT + 20;
const PAYLOAD: usize = DATA + 20;

const PLAIN: Form = Form {
    asks_for_crcs: [false; 2],
    asks_for_markers: [false; 2],
    enhanced: None,
    streams_login: false,
    spares_tshark: false,
    first_port: 0,
};
const CRCS: Form = Form { asks_for_crcs: [true, false], ..PLAIN };
const MARKERS: Form = Form { asks_for_markers: [true; 2], asks_for_crcs: [false, true], ..PLAIN };
const STREAMED: Form = Form { streams_login: true, ..MARKERS };
const FORMS: [Form; 6] = [
    PLAIN,
    CRCS,
    MARKERS,
    Form { asks_for_markers: [true, false], enhanced: Some(Signal::Send), ..PLAIN },
    Form { asks_for_markers: [false, true], enhanced: Some(Signal::Write), ..CRCS },
    Form { enhanced: Some(Signal::Read), ..CRCS },
];

fn iwarp(name: &str, form: Form) -> Vec<Packet> {
    rewrap(&roce(name), form).packets
}

/// Joins the segments that follow each other, and cuts them anew: some into a few bytes each.
fn recut(packets: &[Packet], random: &mut Rng) -> Vec<Packet> {
    let continues = |a: &Packet, b: &Packet| {
        a.word(TRANSPORT) == b.word(TRANSPORT) && a.data.len() > DATA && b.data.len() > DATA
    };
    let mut result = Vec::new();
    for run in packets.chunk_by(continues) {
        let data = Vec::from_iter(run.iter().flat_map(|it| &it.data[DATA..]).copied());
        let mut offset = 0;
        while offset < data.len() {
            let most = if random.u8(..4) == 0 { 1400 } else { 9 };
            let length = random.usize(1..most).min(data.len() - offset);
            result.push(run[0].with_tcp_data(offset, &data[offset..][..length]));
            offset += length;
        }
        result.extend(data.is_empty().then(|| run[0].clone()));
    }
    result
}

/// An RDMA Write counts at its first packet on RoCE and at its last on iWARP, so the order may differ.
fn sorted_messages(packets: &[Packet]) -> Vec<String> {
    let mut messages = messages(&pcap(packets));
    messages.sort();
    messages
}

/// The place of the last Send of a plain form that has this byte so far into its payload.
fn last_send(packets: &[Packet], at: usize, byte: u8) -> usize {
    let is_it = |it: &Packet| it.data.get(PAYLOAD + at) == Some(&byte) && it.data[DATA + 2] == 0x41;
    packets.iter().rposition(is_it).unwrap()
}

#[test]
fn every_form_gives_the_same_messages_and_verdicts_wherever_tcp_cuts_it() {
    let mut random = Rng::with_seed(1);
    for name in ["iser-clean", "iser-reinstate", "srp-clean", "srp-reconnect"] {
        let recorded = roce(name);
        let (expected, listing) = (verdicts(&pcap(&recorded)), sorted_messages(&recorded));
        assert_eq!(expected["status"], 0);
        for form in FORMS {
            let packets = recut(&iwarp(name, form), &mut random);
            assert_eq!(sorted_messages(&packets), listing, "{name}, {form:?}");
            assert_eq!(verdicts(&pcap(&packets)), expected, "{name}, {form:?}");
        }
    }
}

#[test]
fn tshark_finds_the_same_fpdus_and_their_crcs_right() {
    let (mut packets, mut expected) = (Vec::new(), Vec::new());
    for (mut form, first_port) in FORMS.into_iter().zip((0..).step_by(10)) {
        // tshark expects markers in both directions if either end asks for them.
        form.asks_for_markers = [form.asks_for_markers != [false; 2]; 2];
        let mut rewrapped =
            rewrap(&roce("iser-clean"), Form { first_port, spares_tshark: true, ..form });
        packets.append(&mut rewrapped.packets);
        let has_crc = form.asks_for_crcs != [false; 2];
        expected
            .extend(rewrapped.fpdus.into_iter().map(|(opcode, length)| (opcode, length, has_crc)));
    }
    let options =
        ["-otcp.try_heuristic_first:TRUE", "-Yiwarp_mpa.fpdu", "-Oiwarp_mpa,iwarp_ddp_rdmap"];
    let listing = tshark(&pcap(&packets), &options);
    let found = listing.split("\n\n").filter(|frame| !frame.is_empty()).map(|frame| {
        let after = |label| frame.split_once(label).unwrap_or_else(|| panic!("{frame}")).1;
        let opcode = after("OpCode: ").split_once("(0x").unwrap().1;
        let length = after("ULPDU length: ").split_once(' ').unwrap().0;
        (opcode[..1].parse().unwrap(), length.parse().unwrap(), frame.contains("Good CRC32"))
    });
    assert_eq!(Vec::<(u8, usize, bool)>::from_iter(found), expected);
}

#[test]
fn breaches_and_hangs_are_found_as_on_roce() {
    let mut reserved_bit = roce("iser-clean");
    let responses =
        reserved_bit.iter_mut().filter(|it| it.send_type().is_some() && it.data[SEND + 28] == 0x21);
    responses.for_each(|it| it.data[SEND + 1] = 1);
    let mut stray_write = roce("srp-clean");
    stray_write.iter_mut().find(|it| it.data[SEND - 12] == 6).unwrap().data[SEND + 8] ^= 0x55;

    for recorded in [reserved_bit, stray_write, roce("iser-portal-blocked"), roce("iser-hang")] {
        let expected = verdicts(&pcap(&recorded));
        assert!(expected["findings"] != Value::Array(Vec::new()) || expected["status"] == 3);
        assert_eq!(verdicts(&pcap(&rewrap(&recorded, MARKERS).packets)), expected);
    }
}

#[test]
fn the_login_may_come_first_in_the_byte_stream() {
    for name in ["iser-clean", "iser-reinstate"] {
        let (recorded, packets) = (roce(name), iwarp(name, STREAMED));
        assert_eq!(sorted_messages(&packets), sorted_messages(&recorded), "{name}");
        assert_eq!(verdicts(&pcap(&packets)), verdicts(&pcap(&recorded)), "{name}");
    }
}

#[test]
fn only_such_a_login_is_not_judged_if_much_other_traffic_comes_before_mpa() {
    for (form, expected) in [(STREAMED, (3, 1)), (MARKERS, (0, 0))] {
        let mut packets = iwarp("iser-clean", form);
        let request = packets.iter().position(|it| it.data[DATA..].starts_with(b"MPA")).unwrap();
        let other = Packet { at: packets[request].at, data: vec![0xff; 60] };
        packets.splice(request..request, vec![other; 600]);
        let (status, report) = judge(&pcap(&packets), &[]);
        assert_eq!((status, cannot_judge(&report, "512 frames")), expected);
        assert_eq!(accusations(&report), [""; 0]);
    }
}

#[test]
fn a_capture_that_lacks_the_start_up_is_neither_passed_nor_accused() {
    let mut random = Rng::with_seed(3);
    for (name, form) in [
        ("iser-clean", PLAIN),
        ("iser-clean", MARKERS),
        ("iser-clean", STREAMED),
        ("srp-clean", CRCS),
    ] {
        let whole = iwarp(name, form);
        let request = whole.iter().position(|it| it.data[DATA..].starts_with(b"MPA")).unwrap();
        let without = |index: usize| [&whole[..index], &whole[index + 1..]].concat();
        let mut captures = vec![
            without(request),
            without(request + 1),
            whole[request + 1..].to_vec(),
            whole[30..].to_vec(),
        ];
        if name == "iser-clean" {
            // The worst start is right at an iSCSI header.
            let mut at_a_header = whole[request + 2..].to_vec();
            let first = at_a_header.iter().position(|it| it.data.len() > PAYLOAD).unwrap();
            at_a_header[first] =
                at_a_header[first].with_tcp_data(48, &at_a_header[first].data[DATA + 48..]);
            captures.extend([at_a_header, recut(&whole[20..], &mut random)]);
        }
        for (index, packets) in captures.into_iter().enumerate() {
            // A sound session beside it must not make up for it.
            let sound = load(if name == "srp-clean" { "iser-clean" } else { "srp-clean" });
            let (status, report) = judge(&pcap(&[packets, sound].concat()), &[]);
            let seen = (
                status,
                accusations(&report),
                &report["summary"]["passed"],
                cannot_judge(&report, "MPA"),
            );
            assert_eq!(seen, (3, vec![], &1.into(), 1), "{name}, {form:?}, {index}");
        }
    }
}

#[test]
fn the_stream_is_picked_up_at_the_next_send_and_lost_disk_data_costs_nothing() {
    for form in [CRCS, MARKERS] {
        let mut packets = iwarp("iser-clean", form);
        let all = messages(&pcap(&packets));
        assert_eq!(judge(&pcap_with(&packets, ETHERNET, 1000), &[]).0, 0);

        let is_command = |it: &Packet| it.data.len() == PAYLOAD + 28 + 48 + 4;
        packets.remove(packets.iter().position(is_command).unwrap());
        let (status, report) = judge(&pcap(&packets), &[]);
        assert_eq!((status, accusations(&report)), (3, vec![]));
        assert_eq!(messages(&pcap(&packets)).len(), all.len() - 1);
    }
}

fn spoilt_captures_accuse_nobody(seeds: std::ops::Range<u64>) {
    let srp = FORMS.map(|form| iwarp("srp-reconnect", form));
    let iser = FORMS.into_iter().chain([STREAMED]).map(|form| iwarp("iser-reinstate", form));
    let captures = Vec::from_iter(iser.chain(srp));
    for (seed, whole) in seeds.zip(captures.iter().cycle()) {
        let (mut packets, random) = (whole.clone(), &mut Rng::with_seed(seed));
        let loss = [0, 50, 12, 4][random.usize(..4)];
        let capture = match seed % 4 {
            0 => pcap_with(&packets, ETHERNET, random.usize(60..400)),
            1 => {
                let packets = recut(&packets, random);
                pcap(&packets[random.usize(..packets.len())..])
            }
            _ => pcap(&disturb(&packets, loss, random)),
        };
        assert_eq!(accusations(&report(&capture)), [""; 0], "seed {seed}");

        for _ in 0..20 {
            let data = &mut random.choice(&mut packets).unwrap().data;
            let at = random.usize(..data.len().min(PAYLOAD));
            data[at] = random.u8(..);
        }
        assert!(matches!(audit(&pcap(&packets), &[]).status.code(), Some(0..=3)), "seed {seed}");
    }
}

#[test]
fn cut_late_and_disturbed_captures_accuse_nobody_and_damage_causes_no_panic() {
    spoilt_captures_accuse_nobody(0..39);
}

#[test]
#[ignore = "takes a minute"]
fn nor_do_they_with_many_more_seeds() {
    spoilt_captures_accuse_nobody(39..1000);
}

#[test]
fn an_fpdu_with_a_wrong_crc_is_not_held_against_its_sender() {
    for (form, expected) in [(PLAIN, (1, 0)), (CRCS, (3, 1))] {
        let mut packets = iwarp("iser-clean", form);
        let response = last_send(&packets, 28, 0x21);
        packets[response].data[PAYLOAD + 1] = 1;
        let (status, report) = judge(&pcap(&packets), &[]);
        assert_eq!((status, cannot_judge(&report, "wrong CRC")), expected);
    }
}

#[test]
fn a_terminate_ends_the_connection_and_what_was_owed_on_it() {
    let mut packets = iwarp("srp-clean", PLAIN);
    let response = last_send(&packets, 0, 0xc1);
    packets.truncate(response + 1);
    (packets[response].data[DATA + 3], packets[response].data[DATA + 11]) = (0x47, 2);
    let report = report(&pcap(&packets));
    assert!(
        report["sessions"][0]["timeline"]
            .to_string()
            .contains("the target disconnects with 1 requests open"),
        "{report:#}"
    );
    assert_eq!(accusations(&report), [""; 0]);
}

#[test]
fn a_reject_without_private_data_is_the_adapters_and_no_breach_of_srp() {
    for (reason, expected) in [(8, &[][..]), (28, &["srp-login-b target"])] {
        let mut recorded = roce("srp-clean")[..2].to_vec();
        recorded[1].set_word(CM - 8, 0x12 << 16);
        recorded[1].set_word(CM + 8, reason);
        let report = report(&pcap(&rewrap(&recorded, FORMS[3]).packets));
        assert!(report["sessions"][0]["timeline"].to_string().contains("refused"), "{report:#}");
        assert_eq!(accusations(&report), expected);
    }
}

#[test]
fn neither_another_protocol_nor_the_short_header_of_rfc_5046_is_accused() {
    let other: fn(&mut [u8]) = |payload| payload.fill(b'x');
    let short: fn(&mut [u8]) = |payload| payload.copy_within(28.., 12);
    for (alter, reason) in [(other, "another protocol"), (short, "RFC 5046")] {
        let mut recorded = roce("iser-clean");
        recorded
            .iter_mut()
            .filter(|it| it.send_type().is_some())
            .for_each(|it| alter(&mut it.data[SEND..]));
        let (status, report) = judge(&pcap(&rewrap(&recorded, CRCS).packets), &[]);
        assert_eq!((status, accusations(&report), cannot_judge(&report, reason)), (3, vec![], 1));
    }
}

#[test]
fn iser_is_known_on_any_port_by_its_first_send_and_needs_no_tcp_handshake() {
    let mut packets = iwarp("iser-clean", PLAIN);
    let expected = verdicts(&pcap(&packets));
    packets[3].data[DATA + 20] = 0;
    for packet in &mut packets {
        let ports = packet.data[TRANSPORT..][..4].chunks_mut(2);
        ports.filter(|port| **port == 3260u16.to_be_bytes()).for_each(|port| port[0] = 0x55);
    }
    assert_eq!(verdicts(&pcap(&packets)), expected);
    assert_eq!(verdicts(&pcap(&packets[3..])), expected);
}

#[test]
fn a_real_stack_is_judged_whole_and_has_the_sends_that_tshark_finds() {
    // SRP's login and its answer are private data, and no Sends.
    for (name, other_messages) in [("iser-siw", 0), ("srp-siw", 2)] {
        let capture = pcap(&load(name));
        let (status, report) = judge(&capture, &[]);
        assert_eq!((status, &report["cannot_judge"]), (0, &Value::Array(Vec::new())), "{name}");
        let sends = tshark(&capture, &["-Y", "iwarp_rdma.opcode in {3, 4, 5, 6}"]).lines().count();
        let has_a_tag = |it: &&String| it.contains("itt=") || it.contains("tag=");
        assert_eq!(messages(&capture).iter().filter(has_a_tag).count(), sends + other_messages);
    }
}
