//! What exploration needs of a protocol: a way to talk to the target, and a way to choose what to say.

use std::time::{Duration, Instant};

use super::trial::Trial;
use crate::case::Step;
use crate::engine::record::Record;
use crate::engine::{Deadlines, Driver, Halt};
use crate::players::initiator::Hazard;

/// A target that we can talk to.
pub(super) trait Subject: Driver {
    type Player<'a>: Conversation
    where
        Self: 'a;

    fn converse(&self, deadlines: &Deadlines) -> Self::Player<'_>;
}

/// A scripted initiator that is led one step at a time.
pub(super) trait Conversation {
    fn perform(&mut self, step: &Step) -> Result<(), Halt>;

    /// Waits until the target owes nothing.
    fn settle(&mut self) -> Result<(), Halt>;

    /// A fresh, unrelated login. `Refused` if it has not worked within `limit`.
    fn probe(&mut self, limit: Duration) -> Result<(), Halt>;

    /// The cause, if the target turned the last login down within its rights.
    fn turned_away(&self) -> Option<String>;

    fn record(&self) -> &Record;

    fn hazards(&self) -> Vec<Hazard>;

    /// Ends every connection in a way that the target sees.
    fn reset_all(&mut self);
}

/// Chooses the steps of walks.
pub(super) trait Walker<S: Subject> {
    /// Makes one walk, which it cuts short at `end`.
    fn walk(&mut self, subject: &S, trial: &mut Trial<S::Player<'_>>, end: Instant);

    /// What all walks so far have covered, as a phrase.
    fn coverage(&self) -> String;

    fn coverage_json(&self) -> serde_json::Value;
}
