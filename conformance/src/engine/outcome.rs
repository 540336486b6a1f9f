//! What a driver says of one run, and the verdict that follows.

use std::collections::BTreeMap;

use fabricheck_model::Party;

use super::Cues;
use crate::case::Case;
use crate::report::{CaseResult, Exchange, Finding, Output, Verdict};
use crate::wire::capture::Recording;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// Against the peer. A driver drops those against itself.
    pub findings: Vec<Finding>,
    /// Why the case did not reach its end.
    pub stop: Option<Stop>,
    pub exchanges: Vec<Exchange>,
    /// The traffic, which `--out` saves if there are findings.
    pub recording: Recording,
    /// What probes saw of each kernel, which `--out` saves.
    pub events: BTreeMap<Party, String>,
    pub cues: Cues,
    /// The recording has a request that the guard kept back.
    pub has_withheld: bool,
    /// The peer now serves nobody, so no further case can run until it is restored.
    pub wedged: bool,
    /// The peer was gone before this case had sent anything, so the case before it is to blame.
    pub found_peer_gone: bool,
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
    /// For traffic that a monitor had to pass over.
    pub fn unjudged(reason: &str) -> Self {
        Self::Inconclusive(format!("some of the traffic could not be judged: {reason}"))
    }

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

    /// Saves the probes' events under `--out`. If there are findings, it also saves the traffic and
    /// the case, and names the files in each.
    pub fn save_evidence(&mut self, id: &str, case: &Case, output: &Output) -> anyhow::Result<()> {
        if output.out.is_none() {
            return Ok(());
        }
        let name = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        // The id of a user's file is its path, which may be longer than a file name can be.
        let name = &name[name.len().saturating_sub(200)..];
        let mut files = Vec::new();
        if !self.findings.is_empty() {
            files.push((format!("cases/{name}.yaml"), case.to_yaml().into_bytes()));
        }
        for (&end, events) in &self.events {
            let ending = if end == Party::Target { "txt" } else { "initiator.txt" };
            files.push((format!("events/{name}.{ending}"), events.clone().into_bytes()));
        }
        if !self.findings.is_empty() && !self.recording.is_empty() {
            files.push((
                format!("captures/{name}.pcapng"),
                self.recording.pcapng(&mut self.findings)?,
            ));
        }
        for (path, content) in files {
            output.save(&path, content)?;
            for finding in &mut self.findings {
                let listed = finding.extra.entry("files".into()).or_insert(serde_json::json!([]));
                listed.as_array_mut().into_iter().for_each(|it| it.push(path.clone().into()));
            }
        }
        Ok(())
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
