use bytes::Bytes;
use fabricheck_codec::iscsi::*;
use fabricheck_codec::{Problem, SerialNumber};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn digests() -> impl Strategy<Value = Digests> {
    any::<(bool, bool)>().prop_map(|(header, data)| Digests { header, data })
}

fn any_pdu() -> impl Strategy<Value = Pdu> {
    let ahs = (any::<u8>(), vec(any::<u8>(), 0..20))
        .prop_map(|(kind, content)| Ahs { kind, content: content.into() });
    (any::<Header>(), vec(ahs, 0..3), vec(any::<u8>(), 0..70))
        .prop_map(|(header, ahs, data)| Pdu::from_header(header).with_ahs(&ahs).with_data(data))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7143), cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_pdu_survives_a_round_trip(pdu in any_pdu(), digests in digests()) {
        let pdu = pdu.with_digests(digests);
        let bytes = pdu.to_bytes();
        prop_assert_eq!(bytes.len(), Pdu::wire_length(&pdu.header, digests));
        let back = Pdu::parse(&bytes, digests).unwrap();
        prop_assert!(back.header_digest_holds() && back.data_digest_holds());
        prop_assert_eq!(&back.clone().with_ahs(&Ahs::parse_all(&back.ahs).unwrap()), &back);
        prop_assert_eq!(back, pdu);
    }

    #[test]
    fn a_body_keeps_every_bit_that_is_not_reserved(header in any::<Header>()) {
        let mut pdu = Pdu::from_header(header).with_data(Bytes::new()).with_ahs(&[]);
        pdu.header[1] |= 0x80;
        if !matches!(pdu.body(), Body::Unknown(_)) {
            let kept: Vec<u8> = pdu.header.iter().zip(pdu.reserved_mask()).map(|(byte, mask)| byte & !mask).collect();
            prop_assert_eq!(Pdu::new(pdu.body()).header.to_vec(), kept);
        }
    }

    #[test]
    fn arbitrary_bytes_are_refused_or_written_back_unchanged(mut bytes in vec(any::<u8>(), 0..400), digests in digests()) {
        if let Some(lengths) = bytes.get_mut(4..7) {
            lengths.copy_from_slice(&[lengths[0] % 8, 0, 0]);
        }
        let bytes = Bytes::from(bytes);
        match Pdu::parse(&bytes, digests) {
            Ok(pdu) => {
                prop_assert!(bytes.starts_with(&pdu.to_bytes()));
                prop_assert!(pdu.to_string().starts_with(pdu.name()));
                prop_assert_eq!(Bytes::from(pdu.text()), &pdu.data);
                prop_assert!(Ahs::parse_all(&pdu.ahs).err().is_none_or(|error| error.offset <= pdu.ahs.len()));
            }
            Err(error) => prop_assert!(error.offset <= bytes.len()),
        }
    }

    #[test]
    fn the_framer_finds_the_same_pdus_however_the_stream_is_cut(pdus in vec(any_pdu(), 1..5), digests in digests(), cut in 1..100usize) {
        let pdus: Vec<Pdu> = pdus.into_iter().map(|pdu| pdu.with_digests(digests)).collect();
        let stream: Vec<u8> = pdus.iter().flat_map(Pdu::to_bytes).collect();
        let (mut framer, mut found) = (Framer::new(100), Vec::new());
        for piece in stream.chunks(cut) {
            framer.push(piece);
            found.extend(std::iter::from_fn(|| framer.next_pdu(digests).unwrap()));
        }
        prop_assert_eq!(found, pdus);
    }
}

#[test]
fn an_r2t_has_its_fields_where_the_rfc_puts_them() {
    let [stat_sn, exp_cmd_sn, max_cmd_sn] = [4, 5, 6].map(SerialNumber);
    let r2t = R2t {
        lun: 1 << 48,
        itt: 2,
        ttt: 3,
        stat_sn,
        exp_cmd_sn,
        max_cmd_sn,
        r2t_sn: 7,
        offset: 8,
        length: 9,
    };
    let words = [0x3180_0000, 0, 0x0001_0000, 0, 2, 3, 4, 5, 6, 7, 8, 9u32];
    assert_eq!(Pdu::new(r2t).to_bytes(), words.map(u32::to_be_bytes).concat());
}

#[test]
fn digests_go_out_low_byte_first() {
    let pdu = Pdu::new(DataOut::default()).with_data(vec![0; 32]).with_digests(Digests::BOTH);
    assert!(pdu.to_bytes().ends_with(&[0xaa, 0x36, 0x91, 0x8a]));
    assert!(!Pdu { data: vec![1; 32].into(), ..pdu }.data_digest_holds());
}

#[test]
fn errors_name_the_field_and_its_offset() {
    let bytes = Pdu::new(NopOut::default()).with_data(vec![0; 600]).to_bytes();
    let error = Pdu::parse(&bytes.slice(..60), Digests::NONE).unwrap_err();
    assert_eq!(error.to_string(), "data segment at byte 48: the input ends too soon");

    let mut framer = Framer::new(512);
    framer.push(&bytes[..48]);
    let error = framer.next_pdu(Digests::NONE).unwrap_err();
    assert_eq!((error.offset, error.problem), (5, Problem::TooLarge { got: 600, limit: 512 }));
}
