//! An SRP information unit reads the same once it has been written back.
#![no_main]

use fabricheck_codec::srp::Iu;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(iu) = Iu::parse(input) {
        assert!(iu.to_string().starts_with(iu.name()));
        assert_eq!(Iu::parse(&iu.encode()), Ok(iu));
    }
});
