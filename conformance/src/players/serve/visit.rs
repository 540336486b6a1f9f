//! One case's visit of an initiator to a scripted target, whatever the protocol.

use std::os::fd::BorrowedFd;

use fabricheck_model::Party;

use super::job::Job;
use super::{Grounds, Served};
use crate::case::Case;
use crate::engine::record::Record;
use crate::engine::{Halt, Played, Player, Stop, play_steps};
use crate::report::Finding;

/// A target that follows the steps of a case.
pub(crate) trait ScriptedTarget: Player + Sized {
    fn parts(&mut self) -> (&mut Visitor, &mut Record);

    /// Whether any login has succeeded.
    fn has_admitted(&self) -> bool;

    /// Whether the initiator has closed a session with no logout.
    fn was_dropped(&self) -> bool {
        false
    }

    /// After the last step, lets the initiator finish. Halts if it did not do what the case is about.
    fn finish(&mut self) -> Played;

    /// Serves as a plain target until the job has ended, or for the timeout.
    fn see_off(&mut self) -> Played;

    fn play(mut self, case: &Case) -> Served {
        let played = play_steps(case, &mut self).and_then(|()| self.finish());
        let (admitted, dropped) = (self.has_admitted(), self.was_dropped());
        let (visitor, record) = self.parts();
        let stop = match played.err().and_then(Halt::into_stop) {
            // An initiator that comes by itself has no control to show that it can log in.
            Some(Stop::Skipped(reason)) if !visitor.has_job() && !admitted => {
                Some(Stop::Inconclusive(format!("no initiator logged in: {reason}")))
            }
            stop => stop,
        };
        let fell_short = visitor.has_job() && !visitor.has_worked(admitted);

        record.judging = false;
        if visitor.succeeded.is_none() && visitor.job.as_ref().is_some_and(|job| job.stop()) {
            // The job may need us to clean up. Nothing that happens now changes the outcome.
            let _ = self.see_off();
        }
        let (visitor, record) = self.parts();
        let mut outcome =
            std::mem::replace(record, Record::new(Party::Initiator)).into_outcome(stop);
        outcome.findings.splice(..0, visitor.job.iter().flat_map(|job| job.host_findings()));
        Served { outcome, fell_short, dropped, grounds: visitor.grounds }
    }
}

/// The initiator of one case: a job of ours, or one that comes by itself.
pub(crate) struct Visitor {
    job: Option<Box<dyn Job>>,
    /// What the job has reported, once it has ended.
    pub succeeded: Option<bool>,
    /// What the last finding rests on, if that is no breach by itself.
    pub grounds: Option<Grounds>,
}

impl Visitor {
    pub fn new(job: Option<Box<dyn Job>>) -> Self {
        Self { job, succeeded: None, grounds: None }
    }

    pub fn has_job(&self) -> bool {
        self.job.is_some()
    }

    /// Looks whether the job has ended.
    pub fn poll(&mut self) {
        self.succeeded = self.job.as_mut().and_then(|job| job.succeeded());
    }

    pub fn waker(&self) -> Option<BorrowedFd<'_>> {
        self.job.as_ref().and_then(|job| job.waker())
    }

    /// Whether it logged in, and did all that it meant to.
    pub fn has_worked(&self, was_admitted: bool) -> bool {
        was_admitted && (self.job.is_none() || self.succeeded == Some(true))
    }

    /// What a job that has not succeeded said last, to be added to a phrase.
    pub fn last_words(&self) -> String {
        let job = self.job.as_ref().filter(|_| self.succeeded != Some(true));
        let words = job.map(|job| job.last_words()).filter(|words| !words.is_empty());
        words.map(|words| format!(" ({words})")).unwrap_or_default()
    }

    /// Records a missed expectation. If the job has not succeeded, a control must show that it can.
    pub fn blame(&mut self, record: &mut Record, finding: Finding) -> Halt {
        let rests_on_job = record.add(finding) && self.has_job() && self.succeeded != Some(true);
        self.grounds = rests_on_job.then_some(Grounds::FailedCommand);
        Halt::Broken
    }
}
