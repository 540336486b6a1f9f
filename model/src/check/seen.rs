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

/// Stands for a state. It is in halves so that a slot has twelve bytes, not sixteen.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) struct Fingerprint([u32; 2]);

impl Fingerprint {
    #[inline]
    pub(super) fn of(state: &impl Hash) -> Self {
        let mut hasher = Fingerprinter::default();
        state.hash(&mut hasher);
        let hash = hasher.finish();
        Self([hash as u32, (hash >> 32) as u32])
    }

    #[inline]
    fn shard(self) -> usize {
        (self.0[1] >> (32 - SHARD_BITS)) as usize
    }

    #[inline]
    fn home(self, slots: usize) -> usize {
        ((u64::from(self.0[0]) * slots as u64) >> 32) as usize
    }
}

#[derive(Clone, Copy)]
struct Slot {
    fingerprint: Fingerprint,
    id: u32,
}

const VACANT: Slot = Slot { fingerprint: Fingerprint([0; 2]), id: u32::MAX };

impl Seen {
    pub(super) fn new() -> Self {
        let shard = |_| Shard { slots: vec![VACANT; FIRST_SLOTS], len: 0 };
        Self { shards: (0..1 << SHARD_BITS).map(shard).collect(), len: 0, bytes: 0 }
    }

    /// Reads where these would be. In one tight loop the cache misses overlap.
    pub(super) fn warm(&self, fingerprints: impl Iterator<Item = Fingerprint>) {
        let home = |fingerprint: Fingerprint| {
            let shard = &self.shards[fingerprint.shard()];
            shard.slots[fingerprint.home(shard.slots.len())].id
        };
        std::hint::black_box(fingerprints.map(home).fold(0, u32::wrapping_add));
    }

    /// The state's number, and whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, fingerprint: Fingerprint) -> (u32, bool) {
        let shard = &mut self.shards[fingerprint.shard()];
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
    fn slot_for(&mut self, fingerprint: Fingerprint) -> &mut Slot {
        let size = self.slots.len();
        let mut at = fingerprint.home(size);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_that_differ_in_one_field_keep_their_own_numbers_as_the_table_grows() {
        let state = |n: u32| (n as u8, [0u8; 9], (n >> 8) as usize, n.is_multiple_of(2));
        let mut seen = Seen::new();
        for is_new in [true, false] {
            for n in 0..200_000 {
                assert_eq!(seen.insert(Fingerprint::of(&state(n))), (n, is_new));
            }
        }
    }
}
