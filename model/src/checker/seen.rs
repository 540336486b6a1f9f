//! The set of states seen so far, kept as 64-bit fingerprints as stateright keeps it.

use std::hash::{Hash, Hasher};

const SHARD_BITS: u32 = 8;
const FIRST_SLOTS: usize = 16;

/// Numbers states in the order in which they are first offered.
///
/// Each shard grows alone and by half, so the table never needs twice its size at once.
pub(super) struct Seen {
    shards: Vec<Shard>,
    len: u32,
    bytes: usize,
}

struct Shard {
    slots: Vec<Slot>,
    len: usize,
}

/// Twelve bytes: a `u64` member would pad it to sixteen.
#[derive(Clone, Copy)]
struct Slot {
    fingerprint: [u32; 2],
    id: u32,
}

const VACANT: Slot = Slot { fingerprint: [0; 2], id: u32::MAX };

impl Seen {
    pub(super) fn new() -> Self {
        let shard = |_| Shard { slots: vec![VACANT; FIRST_SLOTS], len: 0 };
        Self { shards: (0..1 << SHARD_BITS).map(shard).collect(), len: 0, bytes: 0 }
    }

    /// The state's number, and whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, state: &impl Hash) -> (u32, bool) {
        let mut hasher = Fingerprinter::default();
        state.hash(&mut hasher);
        let hash = hasher.finish();
        let fingerprint = [hash as u32, (hash >> 32) as u32];

        let shard = &mut self.shards[(hash >> (64 - SHARD_BITS)) as usize];
        let slot = shard.slot_for(fingerprint);
        if slot.id != VACANT.id {
            return (slot.id, false);
        }
        *slot = Slot { fingerprint, id: self.len };
        shard.len += 1;
        if shard.len * 5 > shard.slots.len() * 4 {
            self.bytes += shard.grow();
        }
        self.len += 1;
        (self.len - 1, true)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Shard {
    #[inline]
    fn slot_for(&mut self, fingerprint: [u32; 2]) -> &mut Slot {
        let size = self.slots.len();
        let mut at = ((u64::from(fingerprint[0]) * size as u64) >> 32) as usize;
        while self.slots[at].id != VACANT.id && self.slots[at].fingerprint != fingerprint {
            at = if at + 1 == size { 0 } else { at + 1 };
        }
        &mut self.slots[at]
    }

    /// Returns the bytes added.
    fn grow(&mut self) -> usize {
        let size = self.slots.len();
        let old = std::mem::replace(&mut self.slots, vec![VACANT; size + size / 2]);
        for slot in old.into_iter().filter(|slot| slot.id != VACANT.id) {
            *self.slot_for(slot.fingerprint) = slot;
        }
        size / 2 * size_of::<Slot>()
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

impl Hasher for Fingerprinter {
    #[inline(always)]
    fn write_u8(&mut self, byte: u8) {
        self.word = self.word << 8 | u64::from(byte);
        self.filled += 1;
        if self.filled == 8 {
            *self = Self { hash: mix(self.hash ^ self.word), word: 0, filled: 0 };
        }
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
        mix(self.hash ^ (self.word << 8 | u64::from(self.filled)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_that_differ_in_one_field_keep_their_own_numbers_as_the_table_grows() {
        let state = |n: u32| (n as u8, [0u8; 9], (n >> 8) as usize, n.is_multiple_of(2));
        let mut seen = Seen::new();
        for is_new in [true, false] {
            for n in 0..200_000 {
                assert_eq!(seen.insert(&state(n)), (n, is_new));
            }
        }
    }
}
