//! Which transitions of the specification, and which pairs of them, the monitor has seen the target take.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::Hash;

use fabricheck_model::iscsi::spec::{ConnectionState, Row, SessionState, TaskState};
use fabricheck_model::srp;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

/// A transition of some protocol's specification.
pub(super) trait Transition: Copy + fmt::Display + Hash + Ord {
    /// Which of the specification's state machines it is of. Each numbers its subjects apart.
    fn machine(self) -> u8;

    /// Whether one subject can take both in a row. Nothing follows the end of a life.
    fn can_precede(self, next: Self) -> bool;
}

/// A transition, after the number of its subject: a connection, session, task or channel.
pub(super) type Taken<T> = (u64, T);

/// A transition, after the one that the same subject took before it.
pub(super) type Pair<T> = (Option<T>, T);

/// The last transition of each subject of one walk.
pub(super) struct Trail<T>(FxHashMap<(u8, u64), T>);

impl<T> Default for Trail<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Transition> Trail<T> {
    pub fn extend(&mut self, (subject, row): Taken<T>) -> Pair<T> {
        (self.0.insert((row.machine(), subject), row), row)
    }

    /// The pairs that `taken` would make, leaving the trail as it is.
    pub fn preview<'a>(&'a self, taken: &'a [Taken<T>]) -> impl Iterator<Item = Pair<T>> + 'a {
        let key = |&(subject, row): &Taken<T>| (row.machine(), subject);
        taken.iter().enumerate().map(move |(index, step)| {
            let just_before = taken[..index].iter().rfind(|earlier| key(earlier) == key(step));
            (just_before.map(|&(_, row)| row).or_else(|| self.0.get(&key(step)).copied()), step.1)
        })
    }
}

pub(super) struct Coverage<T> {
    rows: BTreeSet<T>,
    pairs: usize,
    unseen_rows: FxHashSet<T>,
    unseen_pairs: FxHashSet<(T, T)>,
}

impl<T: Transition> Coverage<T> {
    pub fn new(rows: BTreeSet<T>) -> Self {
        let all_pairs = rows.iter().flat_map(|&first| rows.iter().map(move |&next| (first, next)));
        let unseen_pairs: FxHashSet<_> =
            all_pairs.filter(|&(first, next)| first.can_precede(next)).collect();
        let unseen_rows = rows.iter().copied().collect();
        Self { pairs: unseen_pairs.len(), rows, unseen_rows, unseen_pairs }
    }

    pub fn record(&mut self, (before, row): Pair<T>) {
        self.unseen_rows.remove(&row);
        before.map(|before| self.unseen_pairs.remove(&(before, row)));
    }

    pub fn lacks(&self, (before, row): Pair<T>) -> bool {
        self.unseen_rows.contains(&row)
            || before.is_some_and(|before| self.unseen_pairs.contains(&(before, row)))
    }

    pub fn to_json(&self) -> Value {
        let missed = self.rows.iter().filter(|row| self.unseen_rows.contains(row));
        json!({
            "transitions": {
                "covered": self.rows.len() - self.unseen_rows.len(),
                "total": self.rows.len(),
                "missed": missed.map(T::to_string).collect::<Vec<_>>(),
            },
            "pairs": {"covered": self.pairs - self.unseen_pairs.len(), "total": self.pairs},
        })
    }
}

impl Transition for Row {
    fn machine(self) -> u8 {
        match self {
            Self::Connection(_) => 0,
            Self::Session(_) => 1,
            Self::Task(_) => 2,
        }
    }

    fn can_precede(self, next: Self) -> bool {
        match (self, next) {
            (Row::Connection(a), Row::Connection(b)) => {
                a.to == b.from && a.to != ConnectionState::Free
            }
            (Row::Session(a), Row::Session(b)) => a.to == b.from && a.to != SessionState::Free,
            (Row::Task(a), Row::Task(b)) => a.to == b.from && a.to != TaskState::Ended,
            _ => false,
        }
    }
}

impl Transition for srp::Transition {
    fn machine(self) -> u8 {
        0
    }

    fn can_precede(self, next: Self) -> bool {
        self.to == next.from
    }
}

impl<T> fmt::Display for Coverage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, pairs) = (self.rows.len(), self.pairs);
        let (seen_rows, seen_pairs) =
            (rows - self.unseen_rows.len(), pairs - self.unseen_pairs.len());
        write!(f, "{seen_rows} of {rows} transitions and {seen_pairs} of {pairs} pairs")
    }
}

#[cfg(test)]
mod tests {
    use fabricheck_model::iscsi::spec::Spec;

    use super::*;

    #[test]
    fn a_pair_counts_only_within_one_subject() {
        let spec = Spec::rfc7143();
        let row = |name| spec.rows().find(|row| row.to_string().starts_with(name)).unwrap();
        let (connects, starts) = (row("T3:"), row("T4:"));
        let (mut coverage, mut trail) = (Coverage::new(spec.rows().collect()), Trail::default());

        [(1, connects), (2, starts)]
            .into_iter()
            .for_each(|taken| coverage.record(trail.extend(taken)));
        assert!(!coverage.lacks((None, starts)) && coverage.lacks((Some(connects), starts)));
        assert!(trail.preview(&[(1, starts)]).eq([(Some(connects), starts)]));

        coverage.record(trail.extend((1, starts)));
        let json = coverage.to_json();
        assert_eq!([&json["transitions"]["covered"], &json["pairs"]["covered"]], [2, 1]);
    }
}
