//! A state as 64 bits, which is how stateright keeps one too.

use std::hash::{Hash, Hasher};

/// Stands for a state. It is in halves so that a slot of the table has twelve bytes, not sixteen.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
pub(super) struct Fingerprint(pub(super) [u32; 2]);

impl Fingerprint {
    #[inline]
    pub(super) fn of(state: &impl Hash) -> Self {
        let mut hasher = Fingerprinter::default();
        state.hash(&mut hasher);
        let hash = hasher.finish();
        Self([hash as u32, (hash >> 32) as u32])
    }
}

/// States are dozens of one-byte fields. This packs them into words and mixes each word fully,
/// which a hash made for tables does not: here two equal hashes lose a state.
#[derive(Default)]
struct Fingerprinter {
    hash: u64,
    word: u64,
    filled: u32,
}

/// The finaliser of SplitMix64, a bijection.
#[inline]
fn mix(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

impl Fingerprinter {
    #[inline(always)]
    fn push(&mut self, value: u32, bits: u32) {
        if self.filled + bits > u64::BITS {
            *self = Self { hash: mix(self.hash ^ self.word), word: 0, filled: 0 };
        }
        self.word = self.word << bits | u64::from(value);
        self.filled += bits;
    }
}

impl Hasher for Fingerprinter {
    #[inline(always)]
    fn write_u8(&mut self, value: u8) {
        self.push(value.into(), u8::BITS);
    }

    #[inline(always)]
    fn write_u32(&mut self, value: u32) {
        self.push(value, u32::BITS);
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_u8(byte);
        }
    }

    /// Lengths and discriminants arrive here, and nearly all fit a byte.
    #[inline(always)]
    fn write_usize(&mut self, value: usize) {
        if value < 0xff {
            self.write_u8(value as u8);
        } else {
            self.write_u8(0xff);
            self.write(&value.to_le_bytes());
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        mix(mix(self.hash ^ self.word) ^ u64::from(self.filled))
    }
}
