//! The set of states seen so far.

use std::hash::Hash;

use rayon::prelude::*;

use super::fingerprint::Fingerprint;

const SHARD_BITS: u32 = 5;
const SHARDS: usize = 1 << SHARD_BITS;
const FIRST_SLOTS: usize = 16;
/// Fewer look-ups than this are not worth another thread.
const WORTH_SHARING: usize = 2048;

/// For each state, the number of the first edge that led to it. Unlike the state's own number, a shard knows
/// that without asking the others.
///
/// Each shard grows alone and by half, so the table never needs twice its size at once.
pub(super) struct Seen {
    shards: Vec<Shard>,
}

struct Shard {
    slots: Vec<Slot>,
    len: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    fingerprint: Fingerprint,
    edge: u32,
}

const VACANT: Slot = Slot { fingerprint: Fingerprint([0; 2]), edge: u32::MAX };

/// The ends of some edges in a row, sorted for the shards. The edges are numbered from 0.
pub(super) struct Batch {
    by_shard: [Vec<Slot>; SHARDS],
    shard_of_each: Vec<u8>,
}

/// What each shard has found, in the order in which it was asked.
pub(super) struct Answers(Vec<std::vec::IntoIter<u32>>);

impl Batch {
    pub(super) fn with_capacity(edges: usize) -> Self {
        let by_shard = std::array::from_fn(|_| Vec::with_capacity(edges / SHARDS));
        Self { by_shard, shard_of_each: Vec::with_capacity(edges) }
    }

    #[inline]
    pub(super) fn push(&mut self, state: &impl Hash) {
        let fingerprint = Fingerprint::of(state);
        let shard = fingerprint.0[1] >> (32 - SHARD_BITS);
        self.by_shard[shard as usize].push(Slot { fingerprint, edge: self.len() as u32 });
        self.shard_of_each.push(shard as u8);
    }

    #[inline]
    fn len(&self) -> usize {
        self.shard_of_each.len()
    }
}

impl Answers {
    /// For each edge of the batch, the first edge with the same end. Take the batches in their order.
    pub(super) fn of(&mut self, batch: &Batch) -> impl Iterator<Item = u32> {
        batch.shard_of_each.iter().map_while(|&shard| self.0[usize::from(shard)].next())
    }
}

impl Seen {
    pub(super) fn new() -> Self {
        let shard = |_| Shard { slots: vec![VACANT; FIRST_SLOTS], len: 0 };
        Self { shards: (0..SHARDS).map(shard).collect() }
    }

    /// Adds the ends of these edges, which come after so many `earlier` ones.
    pub(super) fn first_edges(&mut self, earlier: usize, batches: &[&Batch]) -> Answers {
        let count: usize = batches.iter().map(|it| it.len()).sum();
        assert!(earlier + count < VACANT.edge as usize, "under 32 edges a state");
        let shards = self.shards.par_iter_mut().enumerate();
        let shards = shards.with_min_len(if count < WORTH_SHARING { SHARDS } else { 1 });
        let answers = shards.map(|(number, shard)| {
            let (mut answers, mut first) = (Vec::with_capacity(2 * count / SHARDS), earlier as u32);
            for batch in batches {
                let ends = &batch.by_shard[number];
                shard.warm(ends);
                answers.extend(ends.iter().map(|it| shard.insert(it.fingerprint, first + it.edge)));
                first += batch.len() as u32;
            }
            answers.into_iter()
        });
        Answers(answers.collect())
    }

    pub(super) fn bytes(&self) -> usize {
        self.shards.iter().map(|shard| size_of_val(&*shard.slots)).sum()
    }
}

impl Shard {
    /// Reads where these would be. In one tight loop the cache misses overlap.
    fn warm(&self, ends: &[Slot]) {
        let edges = ends.iter().map(|it| self.slots[self.home(it.fingerprint)].edge);
        std::hint::black_box(edges.fold(0, u32::wrapping_add));
    }

    /// Returns the first edge that has led there.
    #[inline]
    fn insert(&mut self, fingerprint: Fingerprint, edge: u32) -> u32 {
        let slot = self.slot_for(fingerprint);
        if slot.edge != VACANT.edge {
            return slot.edge;
        }
        *slot = Slot { fingerprint, edge };
        self.len += 1;
        if self.len * 5 > self.slots.len() * 4 {
            self.grow();
        }
        edge
    }

    #[inline]
    fn home(&self, fingerprint: Fingerprint) -> usize {
        ((u64::from(fingerprint.0[0]) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn slot_for(&mut self, fingerprint: Fingerprint) -> &mut Slot {
        let mut at = self.home(fingerprint);
        while self.slots[at].edge != VACANT.edge && self.slots[at].fingerprint != fingerprint {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        &mut self.slots[at]
    }

    fn grow(&mut self) {
        let size = self.slots.len();
        let old = std::mem::replace(&mut self.slots, vec![VACANT; size + size / 2]);
        for slot in old.into_iter().filter(|slot| slot.edge != VACANT.edge) {
            *self.slot_for(slot.fingerprint) = slot;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_that_differ_in_one_field_keep_their_own_edges_as_the_table_grows() {
        const COUNT: u32 = 200_000;
        let state = |n: u32| (n as u8, [0u8; 9], (n >> 8) as usize, n.is_multiple_of(2));
        let mut batch = Batch::with_capacity(0);
        (0..COUNT).for_each(|n| batch.push(&state(n)));
        let mut answers = Seen::new().first_edges(7, &[&batch, &batch]);
        for _ in 0..2 {
            assert!(answers.of(&batch).eq(7..7 + COUNT));
        }
    }
}
