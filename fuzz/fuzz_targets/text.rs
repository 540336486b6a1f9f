//! Text keys, and the numbers and binary values in them.
#![no_main]

use fabricheck_codec::iscsi::Text;
use fabricheck_codec::iscsi::text::{binary, number, to_base64, to_hex};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = Text::parse(input);
    assert_eq!(text.as_bytes(), input);
    for value in text.pairs().filter_map(|pair| pair.value) {
        if let Some(read) = number(&value) {
            assert_eq!(number(&read.to_string()), Some(read));
        }
        if let Some(bytes) = binary(&value).filter(|bytes| !bytes.is_empty()) {
            assert_eq!(binary(&to_hex(&bytes)).as_ref(), Some(&bytes));
            assert_eq!(binary(&to_base64(&bytes)), Some(bytes));
        }
    }
});
