//! Whether a run judged what it was asked to judge.

use std::collections::HashSet;

use crate::case::Instance;
use crate::report::{CaseResult, Report, Verdict};

/// A selector of the command line, and the cases that it stands for in all shards.
pub(super) struct Request {
    selector: String,
    ids: HashSet<String>,
}

impl Request {
    pub fn new(selector: &str, runs: &[Instance]) -> Self {
        Self { selector: selector.to_owned(), ids: runs.iter().map(|run| run.id.clone()).collect() }
    }

    /// Says so if all its cases were skipped. A shard that has only some of them cannot tell.
    pub fn shortfall(&self, report: &Report) -> Option<String> {
        let is_skipped =
            |case: &&CaseResult| case.verdict == Verdict::Skipped && self.ids.contains(&case.id);
        let skipped = Vec::from_iter(report.cases.iter().filter(is_skipped));
        let reason = skipped.first()?.reason.as_deref()?;
        (skipped.len() >= self.ids.len())
            .then(|| format!("no case of {} was judged ({reason})", self.selector))
    }
}
