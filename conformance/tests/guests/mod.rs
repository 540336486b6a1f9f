//! For tests that boot guests.

use std::fs::File;

use rustix::fs::{FlockOperation, flock};

/// Waits until no other test has guests, in any process. The turn lasts while the file is held.
#[must_use]
pub fn turn() -> File {
    let file = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/guests.lock")).unwrap();
    flock(&file, FlockOperation::LockExclusive).unwrap();
    file
}
