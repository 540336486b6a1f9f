//! Whether a run judged what it was asked to judge.

use std::collections::HashSet;

use super::Options;
use crate::case::Instance;
use crate::report::{CaseResult, Report};

/// A selector of the command line, and the cases that it stands for in all shards.
pub(super) struct Request {
    selector: String,
    ids: HashSet<String>,
    /// Each of them needs some flag that was not given, unless the peer is ours.
    lacks_flags: bool,
}

impl Request {
    pub fn new(selector: &str, runs: &[Instance], options: &Options) -> Self {
        Self {
            selector: selector.to_owned(),
            ids: runs.iter().map(|run| run.id.clone()).collect(),
            lacks_flags: runs.iter().all(|run| !options.missing_flags(&run.case, false).is_empty()),
        }
    }

    /// Says so, with the commonest reason, if all its cases were skipped. A shard knows that of the others only by the flags.
    pub fn shortfall(&self, report: &Report) -> Option<String> {
        let here = Vec::from_iter(report.cases.iter().filter(|case| self.ids.contains(&case.id)));
        let sharing =
            |case: &&&CaseResult| here.iter().filter(|it| it.reason == case.reason).count();
        let CaseResult { id, reason, .. } = here.iter().rev().max_by_key(sharing)?;
        let stands_for_all = here.len() >= self.ids.len()
            || (self.lacks_flags && report.missing_flags.contains_key(id));
        let is_unjudged =
            stands_for_all && here.iter().all(|case| case.verdict.is_skip(&case.reason));
        let reason = reason.as_ref().filter(|_| is_unjudged)?;
        Some(format!("no case of {} was judged ({reason})", self.selector))
    }
}
