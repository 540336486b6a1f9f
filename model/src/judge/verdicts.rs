//! Where the iSER and SRP monitors collect what they have to say.

use std::time::Duration;

use crate::judge::{
    ConnectionId, Demand, Due, Duty, Event, Finding, Note, Obligation, Party, Rule, Standing,
};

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

    pub(crate) fn lenient_if(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    fn into_finding(self, now: Moment, blame: Option<Party>) -> Finding {
        let Self { rule, expected, got, lenient } = self;
        Finding {
            rule,
            blame,
            connection: now.connection,
            frame: now.frame,
            expected,
            got,
            lenient,
        }
    }
}

/// `require!(condition, rule, expected…; got…)` returns a [`Breach`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $rule:expr, $($expected:expr),+; $($got:expr),+) => {
        let holds: bool = $condition;
        if !holds {
            let (expected, got) = (format_args!($($expected),+).to_string(), format_args!($($got),+).to_string());
            return Err($crate::judge::verdicts::Breach::new($rule, expected, got));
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
    pub(crate) fn obliges(self, party: Party, due: Due, demand: Demand) -> Obligation {
        let Self { connection, frame, at: since } = self;
        let (rule, what) = (Rule::named(demand.rule), demand.expected.to_owned());
        let (lenient, standing) = (demand.lenient, Standing::Owed);
        Obligation { party, due, rule, connection, frame, since, what, lenient, standing }
    }

    pub(crate) fn opens<Situation>(self, duty: &Duty<Situation>) -> Obligation {
        self.obliges(duty.party, duty.due, duty.demand)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Verdicts {
    pub findings: Vec<Finding>,
    pub notes: Vec<Note>,
    pub unjudged: Vec<&'static str>,
    pub departures: Vec<Finding>,
    departed: Vec<(&'static str, Option<Party>)>,
}

impl Verdicts {
    /// Records the breach, if there is one, against `party`.
    pub(crate) fn judge<T>(
        &mut self,
        now: Moment,
        party: Party,
        outcome: Result<T, Breach>,
    ) -> Option<T> {
        outcome.map_err(|breach| self.findings.push(breach.into_finding(now, Some(party)))).ok()
    }

    /// Records a breach that is common practice, the first time that it is seen.
    pub(crate) fn depart(&mut self, now: Moment, blame: Option<Party>, breach: Breach) {
        if !self.departed.contains(&(breach.rule.id, blame)) {
            self.departed.push((breach.rule.id, blame));
            self.departures.push(breach.lenient_if(true).into_finding(now, blame));
        }
    }

    pub(crate) fn note(&mut self, now: Moment, session: &str, text: String) {
        let Moment { connection, frame, at } = now;
        self.notes.push(Note { session: session.to_owned(), connection, frame, at, text });
    }
}
