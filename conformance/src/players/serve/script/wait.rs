//! Serving while a step waits, and telling a slow initiator from a stuck one.

use std::time::{Duration, Instant};

use fabricheck_codec::iscsi::Body;
use fabricheck_model::Party;

use super::{Ending, Script};
use crate::case::serving::Change;
use crate::engine::Stop;
use crate::interrupt::interrupted;
use crate::players::serve::Move;
use crate::report::nothing_within;

const TICK: Duration = Duration::from_millis(20);
/// Work that loses more connections than this in one wait is going round in a circle.
const MAX_DROPS: usize = 3;
/// How many times the limit a wait lasts while the initiator goes on working.
const BUSY_FACTOR: u32 = 10;

/// What ended a wait.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Woken {
    Met,
    /// The initiator has finished.
    Over,
    /// It has done no work for this long.
    Silent(Duration),
    /// It has dropped one connection after another for this long.
    Looping(Duration),
    /// It is still at work.
    Busy,
}

impl Script<'_> {
    /// Makes move after move until `is_met`, which is asked once before each and whenever there is none.
    pub(super) fn serve(
        &mut self,
        limit: Duration,
        mut is_met: impl FnMut(&mut Self) -> bool,
    ) -> Result<Woken, Ending> {
        let (start, drops) = (Instant::now(), self.heard.drops());
        loop {
            let ended = self.succeeded.is_some();
            self.look()?;
            if is_met(self) {
                return Ok(Woken::Met);
            }
            if start.elapsed() > limit {
                if self.heard.drops() > drops + MAX_DROPS {
                    return Ok(Woken::Looping(limit));
                } else if self.last_work.elapsed() > limit {
                    return Ok(Woken::Silent(limit));
                } else if start.elapsed() > limit * BUSY_FACTOR {
                    return Ok(Woken::Busy);
                }
            }
            if self.advance()? {
                continue;
            }

            let quiet = self.last_work.elapsed() > self.deadlines.timeout;
            let gone = self.server.peers.is_empty();
            // A command may leave its session behind, as iscsiadm does.
            let left = ended && (gone || (quiet && self.server.record.owed().is_empty()));
            if left || (self.job.is_none() && self.server.accepted > 0 && gone && quiet) {
                return Ok(Woken::Over);
            }
            if ended == self.succeeded.is_some() {
                self.server.sleep(self.job.as_ref().and_then(|job| job.waker()), TICK);
            }
        }
    }

    /// Makes no move, and listens. It ends early if the initiator closes the connection.
    pub(super) fn pause(&mut self, length: Duration) -> Result<(), Ending> {
        let deadline = Instant::now() + length;
        while Instant::now() < deadline && !self.heard.closed.contains(&self.connection()) {
            self.server.sleep(None, TICK);
            self.last_look = None;
            self.look()?;
        }
        Ok(())
    }

    /// What a wait ended with, as a phrase.
    pub(super) fn what_happened(&self, woken: Woken) -> String {
        let event = match (woken, self.succeeded) {
            (_, Some(true)) => "a report of success".to_owned(),
            (_, Some(false)) => "a report of failure".to_owned(),
            (Woken::Silent(waited), _) => nothing_within(waited),
            (Woken::Looping(waited), _) => {
                format!("one dropped connection after another for {:.0} s", waited.as_secs_f64())
            }
            (Woken::Busy, _) => "work with no end".to_owned(),
            (Woken::Met | Woken::Over, _) => "the end of its connections".to_owned(),
        };
        let unconnected = match (self.server.accepted, self.server.admitted) {
            (0, _) => ", with no connection",
            (_, false) => ", with no login",
            _ => "",
        };
        let words =
            self.job.as_ref().filter(|_| self.succeeded != Some(true)).map(|job| job.last_words());
        let words = words.filter(|words| !words.is_empty()).map(|words| format!(" ({words})"));
        event + unconnected + &words.unwrap_or_default()
    }

    /// Makes the next move. False if there is none.
    pub(super) fn advance(&mut self) -> Result<bool, Ending> {
        self.held = None;
        let Some(next) = self.server.take_move() else { return Ok(false) };
        let id = next.connection;
        if let Move { by: Party::Target, pdu: Some(pdu), .. } = next {
            self.transmit(id, pdu, &Change::default())?;
            return Ok(true);
        }
        if !next.pdu.as_ref().is_some_and(|pdu| matches!(pdu.body(), Body::NopOut(_))) {
            self.last_work = Instant::now();
        }
        self.check_variation(id)?;
        self.server.make(next);
        Ok(true)
    }

    /// Takes in what has come, and keeps an eye on the command and on what is owed.
    fn look(&mut self) -> Result<(), Ending> {
        let due = self.last_look.is_none_or(|last| last.elapsed() >= TICK);
        if due || self.server.next_move().is_none() {
            self.succeeded = self.job.as_mut().and_then(|job| job.succeeded());
            self.server.gather(|id, pdu| self.heard.note(id, pdu));
        }
        if !due {
            return Ok(());
        }
        self.last_look = Some(Instant::now());
        let record = &mut self.server.record;
        if interrupted() && record.judging {
            return Err(Some(Stop::interrupted()));
        }
        match record.overdue(self.deadlines) {
            Some((owed, waited)) => {
                record.give_up(&owed, waited);
                Err(None)
            }
            None => Ok(()),
        }
    }
}
