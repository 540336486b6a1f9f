//! The wait loop: keeps a conversation going until something is so, or until time is up.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use super::record::Record;
use super::{Deadlines, Halt, Played, Stop};
use crate::interrupt::interrupted;
use crate::net;

/// Not everything has a waker, and a signal may go to another thread, so no sleep is longer than this.
const NAP: Duration = Duration::from_millis(20);

/// What the loop needs of whoever waits. One that only polls other threads needs none of it.
pub(crate) trait Waiter: Sized {
    /// Handles what has come, without blocking. True if there may be more to do at once.
    fn take_in(&mut self) -> Played<bool> {
        Ok(false)
    }

    /// One of these is readable when there is something to take in.
    fn wakers(&self) -> Vec<BorrowedFd<'_>> {
        Vec::new()
    }

    /// Ends any wait early if the peer gives cause, as by a flood or an overdue move.
    fn keep_watch(&mut self) -> Played {
        Ok(())
    }

    /// False while it cleans up, which an interrupt must not cut short.
    fn heeds_interrupts(&self) -> bool {
        true
    }

    /// Takes in what comes until `look` finds something. `None` if `limit` passes first.
    fn wait_for<T>(
        &mut self,
        limit: Duration,
        mut look: impl FnMut(&mut Self) -> Played<Option<T>>,
    ) -> Played<Option<T>> {
        let start = Instant::now();
        loop {
            // The last round begins past the limit, so a pause of this process never counts against the peer.
            let is_last_round = start.elapsed() >= limit;
            let is_busy = self.take_in()?;
            if let Some(found) = look(self)? {
                return Ok(Some(found));
            }
            if interrupted() && self.heeds_interrupts() {
                return Err(Halt::Stop(Stop::interrupted()));
            }
            self.keep_watch()?;
            if is_last_round {
                return Ok(None);
            }
            if !is_busy {
                net::wait(self.wakers(), limit.saturating_sub(start.elapsed()).min(NAP));
            }
        }
    }

    /// Takes in what comes until `done`. False if `limit` passes first.
    fn wait_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Played<bool> {
        Ok(self.wait_for(limit, |it| Ok(done(it).then_some(())))?.is_some())
    }

    fn pause(&mut self, length: Duration) -> Played {
        self.wait_until(length, |_| false).map(drop)
    }
}

/// Halts with a finding if the peer has owed a move for too long.
pub(crate) fn give_up_if_overdue(record: &mut Record, deadlines: &Deadlines) -> Played {
    let Some((owed, waited)) = record.overdue(deadlines) else { return Ok(()) };
    record.give_up(&owed, waited);
    Err(Halt::Hang)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Finds nothing at first, is then stopped for longer than any limit, and finds the answer after that.
    struct Stopped {
        looks: u32,
    }

    impl Waiter for Stopped {
        fn take_in(&mut self) -> Played<bool> {
            self.looks += 1;
            std::thread::sleep(Duration::from_millis(if self.looks == 1 { 60 } else { 0 }));
            Ok(false)
        }
    }

    #[test]
    fn a_pause_of_our_own_is_followed_by_one_more_look_and_no_further() {
        let limit = Duration::from_millis(50);
        assert!(Stopped { looks: 0 }.wait_until(limit, |it| it.looks == 2).unwrap());
        assert!(!Stopped { looks: 0 }.wait_until(limit, |it| it.looks == 3).unwrap());
    }
}
