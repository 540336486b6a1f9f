//! The three monitors as one.

use fabricheck_model::{Finding, Monitor, Note, Obligation, iser, srp};

use super::Observed;

#[derive(Debug, Default)]
pub(crate) struct Monitors {
    pub iscsi: Monitor,
    pub iser: iser::Monitor,
    pub srp: srp::Monitor,
}

impl Monitors {
    /// For traffic before which, or beside which, there may be sessions that are never seen.
    pub(crate) fn partial_view() -> Self {
        Self { iscsi: Monitor::partial_view(), ..Self::default() }
    }

    pub(crate) fn observe(&mut self, observed: &Observed) {
        match observed {
            Observed::Tcp(event) => self.iscsi.observe(event),
            Observed::Srp(event) => self.srp.observe(event),
            Observed::Iser(event) => {
                if let Some(enclosed) = self.iser.observe(event) {
                    self.iscsi.observe(&enclosed);
                }
            }
        }
    }

    pub(crate) fn take_findings(&mut self) -> Vec<Finding> {
        joined(self.iscsi.take_findings(), self.iser.take_findings(), self.srp.take_findings())
    }

    /// Takes the findings, and keeps those that repeat none of `kept`.
    pub(crate) fn move_new_findings(&mut self, kept: &mut Vec<Finding>) {
        for finding in self.take_findings() {
            if !kept.iter().any(|known| is_repeat(known, &finding)) {
                kept.push(finding);
            }
        }
    }

    pub(crate) fn take_notes(&mut self) -> Vec<Note> {
        joined(self.iscsi.take_notes(), Vec::new(), self.srp.take_notes())
    }

    pub(crate) fn take_unjudged(&mut self) -> Vec<&'static str> {
        joined(self.iscsi.take_unjudged(), self.iser.take_unjudged(), self.srp.take_unjudged())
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

/// A failure repeats no warning under the same rule, or the warning would hide it.
pub(crate) fn is_repeat(known: &Finding, finding: &Finding) -> bool {
    (known.rule, known.blame, known.fails()) == (finding.rule, finding.blame, finding.fails())
}

#[inline]
fn joined<T>(mut all: Vec<T>, second: Vec<T>, third: Vec<T>) -> Vec<T> {
    if !second.is_empty() || !third.is_empty() {
        all.extend(second.into_iter().chain(third));
    }
    all
}
