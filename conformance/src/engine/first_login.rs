//! What is wrong with every login, or with every session, is reported once, and costs the cases their verdicts only if they are about it.

use std::sync::Mutex;

use super::{Deadlines, Driver, Outcome};
use crate::case::{Case, Instance};
use crate::report::{Clue, FIRST_LOGIN, Finding, without_numbers};

/// The plainest conversation with the peer. It is held only when a case meets a fault in a message.
#[derive(Default)]
pub(super) struct FirstLogin(Mutex<Option<(Case, Outcome)>>);

impl FirstLogin {
    /// Takes out of a case's `outcome` the faults that the plain conversation shows too, unless the case names their rules.
    pub fn set_aside(
        &self,
        outcome: &mut Outcome,
        case: &Case,
        driver: &dyn Driver,
        worker: usize,
        deadlines: &Deadlines,
    ) {
        let is_aside =
            |it: &Finding| is_in_a_message(it) && case.rules.iter().all(|rule| rule.0 != it.rule);
        if !outcome.findings.iter().any(is_aside) {
            return;
        }
        let mut known = self.0.lock().expect("a worker's panic ends the run");
        if known.is_none()
            && !outcome.wedged
            && let Some(case) = driver.plain_case()
        {
            let run = Instance { id: FIRST_LOGIN.into(), path: None, case };
            let mut plain = driver.run(&run, worker, deadlines);
            plain.findings.retain(is_in_a_message);
            *known = Some((run.case, Outcome { stop: None, ..plain }));
        }
        let Some((_, plain)) = &*known else { return };
        let is_known = |it: &Finding| {
            plain.findings.iter().any(|own| own.verdict >= it.verdict && is_the_same(own, it))
        };
        outcome.findings.retain(|it| !(is_aside(it) && is_known(it)));
    }

    /// The plain case and its outcome, if that has findings.
    pub fn take_faults(&self) -> Option<(Case, Outcome)> {
        let known = self.0.lock().expect("a worker's panic ends the run").take();
        known.filter(|(_, outcome)| !outcome.findings.is_empty())
    }
}

fn is_in_a_message(finding: &Finding) -> bool {
    matches!(finding.clue, Clue::Login | Clue::Event)
}

/// Logins differ in their keys, so for them the rule is enough.
fn is_the_same(plain: &Finding, other: &Finding) -> bool {
    let lack = |it: &Finding| it.expected.as_deref().map(without_numbers);
    let are_of_logins = matches!((&plain.clue, &other.clue), (Clue::Login, Clue::Login));
    plain.rule == other.rule && (are_of_logins || lack(plain) == lack(other))
}
