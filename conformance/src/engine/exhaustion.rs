//! A guest that runs out of memory may have a leak, or may just be too small, so nobody is blamed.

use fabricheck_model::Rule;

use crate::engine::{Outcome, Stop};
use crate::report::{Finding, Verdict};

const REASON: &str = "a guest ran out of memory, which may be a leak or a guest that is too small";

/// What the finding of a crash becomes if the kernel ran out of memory.
pub(crate) fn excused(crash: Finding) -> Finding {
    let (verdict, message) = (Verdict::Inconclusive, REASON.into());
    Finding { verdict, message, blame: None, expected: None, got: None, ..crash }
}

/// Drops all that a guest's end explains. What it had done wrong on the wire by then still stands.
pub(crate) fn excuse_outcome(outcome: &mut Outcome) {
    let crash = Rule::named("host-kernel-warning");
    if outcome.findings.iter().any(|it| it.rule == crash && it.verdict == Verdict::Inconclusive) {
        // A guest that is gone breaks any rule on a host's health, and any on progress.
        let topics = [crash.topic, Rule::named("progress-command").topic];
        outcome.findings.retain(|it| !it.is_missed_deadline() && !topics.contains(&it.rule.topic));
        outcome.stop = Some(Stop::Inconclusive(REASON.into()));
    }
}

#[cfg(test)]
mod tests {
    use fabricheck_lab::Problem;
    use fabricheck_model::Party;

    use super::*;

    fn verdict(problem: fn(String) -> Problem, rule: &'static str) -> Verdict {
        let problems = vec![problem("Kernel panic".into())];
        let mut findings = crate::engine::health::findings(Party::Target, problems);
        findings.push(Finding::breach(Rule::named(rule), Party::Target, "a".into(), "b".into()));
        let mut outcome = Outcome { findings, ..Outcome::default() };
        excuse_outcome(&mut outcome);
        outcome.verdict()
    }

    #[test]
    fn only_a_lack_of_memory_and_what_follows_from_it_are_excused() {
        assert_eq!(verdict(Problem::OutOfMemory, "progress-isolation"), Verdict::Inconclusive);
        assert_eq!(verdict(Problem::OutOfMemory, "host-leak"), Verdict::Inconclusive);
        assert_eq!(verdict(Problem::OutOfMemory, "7143-11.4.9-a"), Verdict::Failed);
        assert_eq!(verdict(Problem::Down, "progress-isolation"), Verdict::Failed);
    }
}
