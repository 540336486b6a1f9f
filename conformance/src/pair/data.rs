//! What is written to the disk, and what a read may therefore return.

use std::ops::Range;

pub(super) const BLOCK: usize = 512;

/// Every write of a case. Times are ticks of a counter.
pub(super) struct Ledger {
    /// Tells this case's data from whatever was on the disk.
    nonce: u64,
    writes: Vec<Write>,
    clock: u64,
}

struct Write {
    blocks: Range<u64>,
    began: u64,
    /// `None` while it is open, and for good if it failed: it may then land at any time, or never.
    ended: Option<u64>,
}

impl Ledger {
    pub fn new(nonce: u64) -> Self {
        Self { nonce, writes: Vec::new(), clock: 0 }
    }

    pub fn now(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Records a write, and returns its number and its data.
    pub fn begin(&mut self, blocks: Range<u64>) -> (usize, Vec<u8>) {
        let (number, began) = (self.writes.len(), self.now());
        self.writes.push(Write { blocks: blocks.clone(), began, ended: None });
        (number, blocks.map(|block| self.content(number, block)).collect::<Vec<_>>().concat())
    }

    pub fn succeed(&mut self, number: usize) {
        self.writes[number].ended = Some(self.now());
    }

    /// The blocks that were written, in as few ranges as hold them and no others.
    pub fn written(&self) -> Vec<Range<u64>> {
        let mut ranges: Vec<_> = self.writes.iter().map(|write| write.blocks.clone()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        ranges
    }

    /// Describes the first wrong block of a read of `blocks` that began at `began`.
    pub fn mismatch(&self, blocks: Range<u64>, began: u64, data: &[u8]) -> Option<String> {
        let wanted = (blocks.end - blocks.start) as usize * BLOCK;
        if data.len() != wanted {
            return Some(format!("a read of {wanted} bytes returned {}", data.len()));
        }
        blocks.zip(data.chunks(BLOCK)).find_map(|(block, got)| {
            let covering = || {
                self.writes
                    .iter()
                    .enumerate()
                    .filter(move |(_, write)| write.blocks.contains(&block))
            };
            let done =
                covering().filter(|(_, write)| write.ended.is_some_and(|ended| ended < began));
            let (last, newest) = done.max_by_key(|(_, write)| write.began)?;
            match covering().rfind(|&(number, _)| self.content(number, block) == got) {
                Some((_, write)) if write.ended.is_none_or(|ended| ended > newest.began) => None,
                Some((stale, _)) => {
                    Some(format!("block {block} holds write {stale}, which write {last} replaced"))
                }
                None => Some(format!(
                    "block {block} should hold write {last}, and holds the data of no write to it"
                )),
            }
        })
    }

    fn content(&self, write: usize, block: u64) -> Vec<u8> {
        let stamp = [self.nonce, write as u64, block, !block].map(u64::to_be_bytes).concat();
        stamp.repeat(BLOCK / stamp.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_must_return_the_last_finished_write_or_one_that_may_have_followed_it() {
        let mut ledger = Ledger::new(7);
        let mut write = |succeeds| {
            let (number, data) = ledger.begin(4..6);
            if succeeds {
                ledger.succeed(number);
            }
            data
        };
        let (old, new, failed) = (write(true), write(true), write(false));
        let now = ledger.now();
        let judge = |data: &[u8]| ledger.mismatch(4..6, now, data);

        assert_eq!(judge(&new), None);
        assert_eq!(judge(&[&new[..BLOCK], &failed[BLOCK..]].concat()), None);
        assert_eq!(judge(&old).unwrap(), "block 4 holds write 0, which write 1 replaced");
        assert!(judge(&[&new[BLOCK..], &new[..BLOCK]].concat()).unwrap().contains("no write"));
        assert!(judge(&new[..BLOCK]).unwrap().contains("returned 512"));
    }

    #[test]
    fn a_block_with_no_finished_write_may_hold_anything() {
        let mut ledger = Ledger::new(7);
        let (number, _) = ledger.begin(0..1);
        let during = ledger.now();
        ledger.succeed(number);
        assert_eq!(ledger.mismatch(0..2, during, &[0; 2 * BLOCK]), None);
    }

    #[test]
    fn written_ranges_are_joined_only_where_they_touch() {
        let mut ledger = Ledger::new(7);
        [8..16, 0..8, 2..4, 32..40].into_iter().for_each(|blocks| drop(ledger.begin(blocks)));
        assert_eq!(ledger.written(), [0..16, 32..40]);
    }
}
