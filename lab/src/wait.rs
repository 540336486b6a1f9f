//! Bounded waits for what cannot wake the waiter.

use std::thread;
use std::time::{Duration, Instant};

/// Asks every few milliseconds until there is an answer. `None` if there was none within `limit`.
pub fn wait_for<T>(limit: Duration, mut ask: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let answer = ask();
        if answer.is_some() || start.elapsed() >= limit {
            return answer;
        }
        let nap = start.elapsed() / 8;
        thread::sleep(nap.clamp(Duration::from_millis(2), Duration::from_millis(10)));
    }
}

/// Waits until `busy` is false, or `limit` has passed.
pub fn wait_while(limit: Duration, mut busy: impl FnMut() -> bool) {
    wait_for(limit, || (!busy()).then_some(()));
}
