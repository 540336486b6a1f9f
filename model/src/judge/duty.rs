//! How a specification says who owes what.
//!
//! The checker proves that no fair run leaves a duty open for ever. A monitor makes an
//! [`Obligation`](super::Obligation) of the same duty, by adding since when it has been open and
//! whether anything holds it back.

use super::{Due, Party};

/// What a rule asks of an end in a given situation.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Demand {
    pub rule: &'static str,
    pub expected: &'static str,
    /// The RFC can be read to allow otherwise, so a breach is only a warning.
    pub lenient: bool,
}

impl Demand {
    pub(crate) const fn of(rule: &'static str, expected: &'static str) -> Self {
        Self { rule, expected, lenient: false }
    }

    pub(crate) const fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }
}

/// A move that one end owes for as long as a situation lasts.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Duty<Situation> {
    pub situation: Situation,
    pub party: Party,
    pub due: Due,
    /// What is broken if the move never comes.
    pub demand: Demand,
}

/// All the duties of one specification.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Duties<Situation>(pub Vec<Duty<Situation>>);

impl<Situation: Copy + Eq> Duties<Situation> {
    pub fn new(rows: impl IntoIterator<Item = (Situation, Party, Due, Demand)>) -> Self {
        let duty = |(situation, party, due, demand)| Duty { situation, party, due, demand };
        Self(rows.into_iter().map(duty).collect())
    }

    pub fn of(&self, situation: Situation) -> impl Iterator<Item = &Duty<Situation>> {
        self.0.iter().filter(move |duty| duty.situation == situation)
    }

    /// Whether a move of this kind is owed in any of these situations.
    pub fn include(&self, due: Due, situations: impl IntoIterator<Item = Situation>) -> bool {
        situations.into_iter().any(|situation| self.of(situation).any(|duty| duty.due == due))
    }
}
