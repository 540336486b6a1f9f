//! Nobody is blamed for the end of a guest that the lab itself may have caused.

use fabricheck_lab::Accident;
use fabricheck_model::Rule;

use crate::engine::{Outcome, Stop};
use crate::report::{Finding, Verdict};

/// What the finding of a crash becomes if it was an accident.
pub(crate) fn excused(crash: Finding, accident: Accident) -> Finding {
    let (verdict, message) = (Verdict::Inconclusive, accident.reason().into());
    Finding { verdict, message, blame: None, expected: None, got: None, ..crash }
}

/// Drops all that a guest's end explains. What it had done wrong on the wire by then still stands.
pub(crate) fn excuse_outcome(outcome: &mut Outcome) {
    let crash = Rule::named("host-kernel-warning");
    let is_excused = |it: &&Finding| it.rule == crash && it.verdict == Verdict::Inconclusive;
    if let Some(accident) = outcome.findings.iter().find(is_excused) {
        outcome.stop = Some(Stop::Inconclusive(accident.message.clone()));
        // A guest that is gone breaks any rule on a host's health, and any on progress.
        let topics = [crash.topic, Rule::named("progress-command").topic];
        outcome.findings.retain(|it| !it.is_missed_deadline() && !topics.contains(&it.rule.topic));
    }
}

#[cfg(test)]
mod tests {
    use fabricheck_lab::Problem;
    use fabricheck_model::Party;

    use super::*;

    fn verdict(problem: impl Fn(String) -> Problem, rule: &'static str) -> Verdict {
        let problems = vec![problem("Kernel panic".into())];
        let mut findings = crate::engine::health::findings(Party::Target, problems);
        findings.push(Finding::breach(Rule::named(rule), Party::Target, "a".into(), "b".into()));
        let mut outcome = Outcome { findings, ..Outcome::default() };
        excuse_outcome(&mut outcome);
        outcome.verdict()
    }

    #[test]
    fn only_an_accident_and_what_follows_from_it_are_excused() {
        let accident = |console| Problem::Accident(Accident::OutOfMemory, console);
        assert_eq!(verdict(accident, "progress-isolation"), Verdict::Inconclusive);
        assert_eq!(verdict(accident, "host-leak"), Verdict::Inconclusive);
        assert_eq!(verdict(accident, "7143-11.4.9-a"), Verdict::Failed);
        assert_eq!(verdict(Problem::Down, "progress-isolation"), Verdict::Failed);
    }
}
