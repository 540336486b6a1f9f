//! A finding as a comment on a frame.

use fabricheck_model::Rule;

use crate::report::Finding;

/// A pcapng option has room for 64 KiB.
const LONGEST: usize = 4000;

/// What a file says that its writer found. Anyone can write a comment, so it is never a finding itself.
#[derive(Debug)]
pub(crate) struct Remark {
    pub frame: u64,
    pub rule: &'static Rule,
    pub text: String,
}

impl Remark {
    pub(super) fn comment(finding: &Finding) -> String {
        let blame = finding.blame.map_or("unknown".into(), |party| party.to_string());
        let text = format!(
            "{} {} (blame: {blame}): {}",
            finding.rule.id, finding.verdict, finding.message
        );
        text.chars().take(LONGEST).collect()
    }

    pub(super) fn read(frame: u64, comment: &str) -> Option<Self> {
        let rule = Rule::find(comment.split_once(' ')?.0)?;
        Some(Self { frame, rule, text: comment.lines().next()?.chars().take(LONGEST).collect() })
    }
}
