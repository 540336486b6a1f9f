//! RoCE packets, each after a byte that gives its length in words, with their CM messages and reassembly.
#![no_main]

use fabricheck_codec::roce::cm::Mad;
use fabricheck_codec::roce::{Packet, Reassembler};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut reassembler, mut rest) = (Reassembler::<()>::default(), input);
    while let Some((&words, tail)) = rest.split_first()
        && let Some((bytes, tail)) = tail.split_at_checked(4 * usize::from(words & 0x7f))
    {
        rest = tail;
        let Ok(packet) = Packet::parse(bytes, bytes.len()) else { continue };
        assert_eq!(packet.encode(), bytes);
        if let Ok(mad) = Mad::parse(packet.payload) {
            assert!(packet.payload.starts_with(&mad.encode()));
        }
        reassembler.push(&packet, ());
        if words & 0x80 != 0 {
            reassembler.skip_gap();
        }
        while reassembler.pop().is_some() {}
    }
});
