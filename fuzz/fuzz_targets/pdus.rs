//! A byte stream is cut into PDUs that write back as the same bytes.
#![no_main]

use fabricheck_codec::iscsi::{Ahs, Digests, Framer};
use fabricheck_codec::iser;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, mut stream)) = input.split_first() else { return };
    if let Ok(header) = iser::Header::parse(stream) {
        assert!(stream.starts_with(&header.encode()));
    }

    let digests = Digests { header: choice & 1 != 0, data: choice & 2 != 0 };
    let mut framer = Framer::new(4096);
    framer.push(stream);
    while let Ok(Some(pdu)) = framer.next_pdu(digests) {
        stream = stream.strip_prefix(&pdu.to_bytes()[..]).expect("the PDU is written as it came");
        assert!(pdu.to_string().starts_with(pdu.name()));
        let _ = (pdu.body(), pdu.data_digest_holds(), Ahs::parse_all(&pdu.ahs));
    }
});
