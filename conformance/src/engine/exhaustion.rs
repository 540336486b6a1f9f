//! A guest that runs out of memory may have a leak, or may just be too small, so nobody is blamed.

use crate::engine::{Outcome, Stop};
use crate::report::{Finding, Verdict};

/// The setting that the kernel names when it panics for lack of memory.
const MARK: &str = "panic_on_oom is enabled";
const REASON: &str = "a guest ran out of memory, which may be a leak or a guest that is too small";

/// Makes a report of the kernel inconclusive, if it is of this kind.
pub(crate) fn excuse_finding(finding: &mut Finding) {
    if is_exhaustion(finding) {
        (finding.verdict, finding.blame) = (Verdict::Inconclusive, None);
        (finding.message, finding.expected, finding.got) = (REASON.into(), None, None);
    }
}

/// Drops all that a guest's end explains. What it had done wrong on the wire by then still stands.
pub(crate) fn excuse_outcome(outcome: &mut Outcome) {
    if outcome.findings.iter().any(is_exhaustion) {
        let follows = |it: &Finding| {
            it.is_missed_deadline()
                || ["host-", "progress-"].iter().any(|kind| it.rule.id.starts_with(kind))
        };
        outcome.findings.retain(|it| !follows(it));
        outcome.stop = Some(Stop::Inconclusive(REASON.into()));
    }
}

fn is_exhaustion(finding: &Finding) -> bool {
    finding.extra.get("details").and_then(|it| it.as_str()).is_some_and(|it| it.contains(MARK))
}

#[cfg(test)]
mod tests {
    use fabricheck_lab::Problem;
    use fabricheck_model::{Party, Rule};

    use super::*;

    const EXHAUSTED: &str =
        "Kernel panic - not syncing: Out of memory: system-wide panic_on_oom is enabled";

    fn outcome(console: &str, rules: &[&'static str]) -> Outcome {
        let mut findings =
            crate::engine::health::findings(Party::Target, vec![Problem::Down(console.into())]);
        let breach = |&id| Finding::breach(Rule::named(id), Party::Target, "a".into(), "b".into());
        findings.extend(rules.iter().map(breach));
        let mut outcome = Outcome { findings, ..Outcome::default() };
        excuse_outcome(&mut outcome);
        outcome
    }

    #[test]
    fn only_a_lack_of_memory_and_what_follows_from_it_are_excused() {
        assert_eq!(outcome(EXHAUSTED, &["progress-isolation"]).verdict(), Verdict::Inconclusive);
        assert_eq!(outcome(EXHAUSTED, &["7143-11.4.9-a"]).verdict(), Verdict::Failed);
        let mut crash = outcome("Kernel panic - not syncing: Fatal exception", &[]);
        excuse_finding(&mut crash.findings[0]);
        assert_eq!(crash.verdict(), Verdict::Failed);

        crash.findings[0].extra.insert("details".into(), EXHAUSTED.into());
        excuse_finding(&mut crash.findings[0]);
        assert_eq!((crash.verdict(), crash.findings[0].blame), (Verdict::Inconclusive, None));
    }
}
