//! What a driver says of one run, and the verdict that follows.

use crate::report::{CaseResult, Exchange, Finding, Verdict};

#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// Against the peer. A driver drops those against itself.
    pub findings: Vec<Finding>,
    /// Why the case did not reach its end.
    pub stop: Option<Stop>,
    pub exchanges: Vec<Exchange>,
    /// The peer now serves nobody, so no further case can run until it is restored.
    pub wedged: bool,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Stop {
    /// The peer lacks something optional that the case is about.
    Skipped(String),
    Inconclusive(String),
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }
}

impl Stop {
    pub fn interrupted() -> Self {
        Self::Inconclusive("the run was interrupted".into())
    }
}

impl std::fmt::Display for Stop {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Skipped(reason) | Self::Inconclusive(reason)) = self;
        f.write_str(reason)
    }
}

impl Outcome {
    /// The worst of the findings and of the way that the case ended.
    pub fn verdict(&self) -> Verdict {
        let ending = match self.stop {
            None => Verdict::Passed,
            Some(Stop::Skipped(_)) => Verdict::Skipped,
            Some(Stop::Inconclusive(_)) => Verdict::Inconclusive,
        };
        self.findings.iter().map(|finding| finding.verdict).fold(ending, Verdict::max)
    }

    pub fn into_result(self, id: &str, title: &str) -> CaseResult {
        CaseResult {
            id: id.to_owned(),
            title: title.to_owned(),
            verdict: self.verdict(),
            reason: self.stop.map(|stop| stop.to_string()),
            seconds: 0.0,
            exchanges: self.exchanges,
            findings: self.findings,
            rerun: None,
        }
    }
}
