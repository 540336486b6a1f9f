//! The three monitors as one.

use fabricheck_model::{Finding, Monitor, Note, Obligation, iser, srp};

use super::Observed;

#[derive(Debug, Default)]
pub(crate) struct Monitors {
    pub iscsi: Monitor,
    pub iser: iser::Monitor,
    pub srp: srp::Monitor,
    pub skips_enclosed_pdus: bool,
}

impl Monitors {
    /// For traffic before which, or beside which, there may be sessions that are never seen.
    pub(crate) fn partial_view() -> Self {
        Self { iscsi: Monitor::partial_view(), ..Self::default() }
    }

    /// For iSER messages whose enclosed PDUs are judged elsewhere.
    pub(crate) fn iser_alone() -> Self {
        Self { skips_enclosed_pdus: true, ..Self::default() }
    }

    /// Returns why the event could not be judged, which is usually nothing.
    pub(crate) fn observe(&mut self, observed: &Observed) -> Vec<&'static str> {
        match observed {
            Observed::Tcp(event) => {
                self.iscsi.observe(event);
                self.iscsi.take_unjudged()
            }
            Observed::Srp(event) => {
                self.srp.observe(event);
                self.srp.take_unjudged()
            }
            Observed::Iser(event) => {
                if let Some(enclosed) = self.iser.observe(event)
                    && !self.skips_enclosed_pdus
                {
                    self.iscsi.observe(&enclosed);
                }
                joined(self.iscsi.take_unjudged(), self.iser.take_unjudged(), Vec::new())
            }
        }
    }

    pub(crate) fn take_findings(&mut self) -> Vec<Finding> {
        joined(self.iscsi.take_findings(), self.iser.take_findings(), self.srp.take_findings())
    }

    pub(crate) fn take_notes(&mut self) -> Vec<Note> {
        joined(self.iscsi.take_notes(), Vec::new(), self.srp.take_notes())
    }

    /// Who owes what now, oldest first.
    pub(crate) fn owed(&self) -> Vec<Obligation> {
        let mut owed = joined(self.iscsi.owed(), self.iser.owed(), self.srp.owed());
        owed.sort_by_key(|obligation| obligation.frame);
        owed
    }

    /// The moves that are owed, and those that are waited for but cannot be demanded yet.
    pub(crate) fn awaited(&self) -> Vec<Obligation> {
        joined(self.iscsi.awaited(), self.iser.awaited(), self.srp.awaited())
    }
}

/// Cheap in the usual case, in which only iSCSI has anything to say.
#[inline]
fn joined<T>(mut all: Vec<T>, second: Vec<T>, third: Vec<T>) -> Vec<T> {
    if !second.is_empty() || !third.is_empty() {
        all.extend(second.into_iter().chain(third));
    }
    all
}
