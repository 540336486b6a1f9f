//! Where the iSER and SRP monitors collect what they have to say.

use std::time::Duration;

use crate::{ConnectionId, Due, Event, Finding, Note, Obligation, Party, Rule};

/// A broken rule, before it is tied to a frame and a party.
#[derive(Debug)]
pub(crate) struct Breach {
    rule: &'static Rule,
    expected: String,
    got: String,
    lenient: bool,
}

impl Breach {
    pub(crate) fn new(rule: &'static str, expected: impl ToString, got: impl ToString) -> Self {
        let (expected, got) = (expected.to_string(), got.to_string());
        Self { rule: Rule::named(rule), expected, got, lenient: false }
    }
}

/// `require!(condition, rule, expected…; got…)` returns a [`Breach`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $rule:literal, $($expected:expr),+; $($got:expr),+) => {
        let holds: bool = $condition;
        if !holds {
            let (expected, got) = (format_args!($($expected),+).to_string(), format_args!($($got),+).to_string());
            return Err($crate::srp::verdicts::Breach::new($rule, expected, got));
        }
    };
}
pub(crate) use require;

/// Where and when something happened.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Moment {
    pub connection: ConnectionId,
    pub frame: u64,
    pub at: Duration,
}

impl Moment {
    pub(crate) fn of<M>(event: &Event<M>) -> Self {
        Self { connection: event.connection, frame: event.frame, at: event.at }
    }

    /// What `party` owes because of what happened then.
    pub(crate) fn obliges(
        self,
        party: Party,
        due: Due,
        rule: &'static Rule,
        what: String,
    ) -> Obligation {
        let Self { connection, frame, at: since } = self;
        Obligation { party, due, rule, connection, frame, since, what, lenient: false }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Verdicts {
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    pub unjudged: Vec<&'static str>,
}

impl Verdicts {
    /// Records the breach, if there is one, against `party`.
    pub(crate) fn judge<T>(
        &mut self,
        now: Moment,
        party: Party,
        outcome: Result<T, Breach>,
    ) -> Option<T> {
        let Moment { connection, frame, .. } = now;
        outcome
            .map_err(|Breach { rule, expected, got, lenient }| {
                let blame = Some(party);
                self.findings.push(Finding {
                    rule,
                    blame,
                    connection,
                    frame,
                    expected,
                    got,
                    lenient,
                });
            })
            .ok()
    }

    pub(crate) fn note(&mut self, now: Moment, session: &str, text: String) {
        let Moment { connection, frame, at } = now;
        self.notes.push(Note { session: session.to_owned(), connection, frame, at, text });
    }
}
