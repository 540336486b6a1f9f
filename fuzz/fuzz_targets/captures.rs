//! A capture file, through the reader, the reassembly and all three monitors.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| fabricheck::audit_bytes(input));
