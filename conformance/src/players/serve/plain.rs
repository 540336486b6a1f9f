//! Serving with no case: any number of initiators, until a signal comes.

use std::time::{Duration, Instant};

use super::Server;
use crate::case::Closing;
use crate::engine::{Deadlines, Outcome, Stop};
use crate::interrupt::interrupted;

/// How long a connection may take to log in.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(200);

impl Server<'_> {
    pub(super) fn serve_until_interrupted(mut self, deadlines: &Deadlines) -> Outcome {
        let mut next_tick = Instant::now();
        while !interrupted() {
            self.gather(|_, _| {});
            let mut idle = true;
            while let Some(next) = self.take_move() {
                self.make(next);
                idle = false;
            }
            if Instant::now() >= next_tick {
                self.drop_laggards(deadlines);
                next_tick = Instant::now() + TICK;
            } else if idle {
                self.sleep(None, TICK);
            }
        }
        self.gather(|_, _| {});
        let lack = if self.accepted == 0 { "connected" } else { "logged in" };
        let stop = (!self.admitted).then(|| Stop::Inconclusive(format!("no initiator {lack}")));
        self.record.into_outcome(stop)
    }

    /// Ends the connections that do not log in, do not close, or owe a move for too long.
    fn drop_laggards(&mut self, deadlines: &Deadlines) {
        if let Some((owed, waited)) = self.record.overdue(deadlines) {
            self.record.give_up(&owed, waited);
            self.close(owed.connection, Closing::Rst);
        }
        let lagging = self.peers.iter().filter_map(|(&id, peer)| match peer.since.elapsed() {
            age if peer.closed => (age > 2 * deadlines.longest()).then_some((id, Closing::Rst)),
            age => (age > LOGIN_TIMEOUT && self.target.agreed(id).is_none())
                .then_some((id, Closing::Fin)),
        });
        for (id, how) in lagging.collect::<Vec<_>>() {
            self.close(id, how);
        }
    }
}
