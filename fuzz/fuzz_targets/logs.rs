//! The reader of kernel logs. Fitting stacks to models explores them, which is too slow to fuzz.
#![no_main]

use fabricheck_model::explain::stacks;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for stack in stacks(&String::from_utf8_lossy(input)) {
        let _ = (stack.function(), stack.label());
    }
});
