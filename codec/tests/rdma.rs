//! iSER, SRP and RoCEv2: literal bytes, round trips of arbitrary bytes, and reassembly.

use fabricheck_codec::roce::cm::{self, Mad};
use fabricheck_codec::roce::{Arrival, Bth, Opcode, Packet, Psn, Reassembler, Reth, Transfer};
use fabricheck_codec::srp::{self, Buffer, Command, Descriptor, Iu, Response};
use fabricheck_codec::{Span, iser};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn offset(fields: &[Span], name: &str) -> usize {
    fields.iter().find(|span| span.name == name).expect("a field of that name").offset
}

#[test]
fn layouts_have_the_lengths_and_offsets_of_the_wire() {
    assert_eq!([iser::Control::LENGTH, iser::Hello::LENGTH, iser::HelloReply::LENGTH], [28; 3]);
    assert_eq!((srp::LoginRequest::LENGTH, srp::RdmaLoginRequest::LENGTH), (64, 56));
    assert_eq!((srp::LoginResponse::LENGTH, srp::LoginReject::LENGTH), (52, 32));
    assert_eq!((Command::LENGTH, srp::TaskManagement::LENGTH), (48, 48));
    assert_eq!((Response::LENGTH, srp::AsyncRequest::LENGTH), (36, 36));
    assert_eq!((cm::Request::LENGTH, cm::Reply::LENGTH, cm::Reject::LENGTH), (140, 36, 84));
    assert_eq!(offset(iser::Control::FIELDS, "read_base"), 20);
    assert_eq!(offset(srp::RdmaLoginRequest::FIELDS, "kind"), 11);
    assert_eq!(offset(srp::TaskManagement::FIELDS, "function"), 30);
    assert_eq!(offset(Response::FIELDS, "sense_length"), 28);
    assert_eq!(offset(cm::Request::FIELDS, "starting_psn"), 44);
}

#[test]
fn a_reserved_field_is_named_after_its_offset() {
    for kind in 0..=u8::MAX {
        for span in Iu::parse(&[kind; 64]).unwrap().fields() {
            if let Some(offset) = span.name.strip_prefix("reserved_") {
                assert_eq!(offset, span.offset.to_string(), "type {kind:#x}");
            }
        }
    }
}

#[test]
fn a_short_message_names_the_field_and_offset() {
    let error = Iu::parse(&[Response::KIND; 30]).unwrap_err().to_string();
    assert!(error.contains("sense_length") && error.contains("28"), "{error}");
    let error = iser::Header::parse(&[0x10; 18]).unwrap_err().to_string();
    assert!(error.contains("read_stag") && error.contains("16"), "{error}");
    let command = Command { formats: 0x01, ..Command::default() };
    let error = command.buffers(0).unwrap_err().to_string();
    assert!(error.contains("address") && error.contains("48"), "{error}");
}

fn packet(opcode: Opcode, psn: Psn, payload: &[u8]) -> Packet<'_> {
    let bth = Bth { opcode, psn, ..Bth::default() };
    Packet { bth, payload, payload_length: payload.len(), ..Packet::default() }
}

fn drain(reassembler: &mut Reassembler<u64>) -> Vec<Transfer> {
    std::iter::from_fn(|| reassembler.pop()).map(|message| message.transfer).collect()
}

fn send(data: &[u8]) -> Transfer {
    Transfer::Send { data: data.to_vec().into(), length: data.len(), invalidated_key: None }
}

#[test]
fn a_read_takes_one_psn_for_each_packet_of_its_response() {
    let reth = Reth { length: 4096, ..Reth::default() };
    for mtu in [Some(1024), None] {
        let mut reassembler = Reassembler::new(Psn::new(5), mtu);
        let read = Packet { reth: Some(reth), ..packet(Opcode::READ_REQUEST, Psn::new(5), &[]) };
        reassembler.push(&read, 0);
        let next = packet(Opcode::SEND_ONLY, Psn::new(9), b"next");
        assert_eq!(reassembler.push(&next, 0), Arrival::InOrder);
        assert_eq!(drain(&mut reassembler), [Transfer::Read(reth), send(b"next")]);
    }
}

#[test]
fn a_send_that_lost_a_packet_is_a_gap_and_the_next_one_is_whole() {
    let mut reassembler = Reassembler::default();
    reassembler.push(&packet(Opcode::SEND_FIRST, Psn::new(1), b"one"), 0);
    reassembler.push(&packet(Opcode::SEND_LAST, Psn::new(3), b"three"), 0);
    reassembler.push(&packet(Opcode::SEND_ONLY, Psn::new(4), b"four"), 0);
    assert!(reassembler.has_gap() && reassembler.pop().is_none());
    reassembler.skip_gap();
    assert_eq!(drain(&mut reassembler), [Transfer::Gap, send(b"four")]);
}

fn buffer() -> impl Strategy<Value = Buffer> {
    let descriptor = || {
        any::<(u64, u32, u32)>().prop_map(|(address, key, length)| Descriptor {
            address,
            key,
            length,
        })
    };
    prop_oneof![
        Just(Buffer::None),
        descriptor().prop_map(Buffer::Direct),
        (descriptor(), any::<u32>(), vec(descriptor(), 0..4)).prop_map(
            |(table, total_length, entries)| Buffer::Indirect { table, total_length, entries }
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7145),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn any_iser_header_survives(bytes in vec(any::<u8>(), 0..40)) {
        match iser::Header::parse(&bytes) {
            Ok(header) => prop_assert_eq!(header.encode(), &bytes[..28]),
            Err(_) => prop_assert!(bytes.len() < 28),
        }
    }

    #[test]
    fn any_srp_iu_survives(
        kind in select(&[0u8, 1, 2, 3, 0x41, 0x42, 0x80, 0x81, 0x82, 0xc0, 0xc1, 0xc2, 0x77][..]),
        mut bytes in vec(any::<u8>(), 0..128),
    ) {
        if let Ok(login) = srp::RdmaLoginRequest::parse(&bytes) {
            prop_assert_eq!(login.encode(), &bytes[..56]);
        }
        bytes.insert(0, kind);
        match Iu::parse(&bytes) {
            Ok(iu) => {
                prop_assert!(iu.encode().len() >= 16 && bytes.starts_with(&iu.encode()));
                match iu {
                    Iu::Command(command) => drop(command.buffers(80)),
                    Iu::Response(response) => drop(response.data()),
                    _ => {}
                }
            }
            Err(_) => prop_assert!(bytes.len() < 64),
        }
    }

    #[test]
    fn buffers_survive(
        out in prop_oneof![
            buffer(),
            vec(any::<u8>(), 0..64).prop_map(|data| Buffer::Immediate(data.into())),
        ],
        into in buffer(),
    ) {
        let bytes = Command::default().with_buffers(&out, &into, 160).encode();
        prop_assert_eq!(Command::parse(&bytes)?.buffers(160)?, (out, into));
    }

    #[test]
    fn response_data_survives(response in vec(any::<u8>(), 0..8), sense in vec(any::<u8>(), 0..32)) {
        let parsed = Response::parse(&Response::default().with_data(&response, &sense).encode())?;
        prop_assert_eq!(parsed.data()?, (&response[..], &sense[..]));
    }

    #[test]
    fn any_roce_packet_survives(opcode in 0u8..0x68, mut bytes in vec(any::<u8>(), 0..80)) {
        bytes.insert(0, opcode);
        match Packet::parse(&bytes, bytes.len()) {
            Ok(packet) => prop_assert_eq!(packet.encode(), &bytes[..]),
            Err(_) => prop_assert!(bytes.len() < 39),
        }
    }

    #[test]
    fn any_cm_message_survives(attribute in 0x0fu8..0x18, mut bytes in vec(any::<u8>(), 256)) {
        (bytes[1], bytes[16], bytes[17]) = (7, 0, attribute);
        prop_assert_eq!(Mad::parse(&bytes)?.encode(), bytes);
    }

    #[test]
    fn resent_and_reordered_packets_count_once_across_the_wrap(
        sends in vec(vec(any::<u8>(), 1..40), 1..6),
        order in vec(any::<usize>(), 0..60),
    ) {
        let first = Psn::new(0xff_fffc);
        let mut packets = Vec::new();
        for data in &sends {
            let last = (data.len() - 1) / 8;
            for (index, chunk) in data.chunks(8).enumerate() {
                let opcode = match (index == 0, index == last) {
                    (true, true) => Opcode::SEND_ONLY,
                    (true, false) => Opcode::SEND_FIRST,
                    (false, false) => Opcode::SEND_MIDDLE,
                    (false, true) => Opcode::SEND_LAST,
                };
                packets.push(packet(opcode, first.plus(packets.len() as u32), chunk));
            }
        }
        let mut reassembler = Reassembler::new(first, None);
        for packet in order.iter().map(|index| &packets[index % packets.len()]).chain(&packets) {
            reassembler.push(packet, 0);
        }
        let expected: Vec<_> = sends.iter().map(|data| send(data)).collect();
        prop_assert_eq!(drain(&mut reassembler), expected);
    }
}
