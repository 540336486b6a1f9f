//! Which transitions of the specification, and which pairs of them, the monitor has seen the target take.

use std::collections::BTreeSet;
use std::fmt;
use std::mem::{Discriminant, discriminant};

use fabricheck_model::iscsi::spec::{ConnectionState, Row, SessionState, Spec, Taken, TaskState};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

/// A transition, after the one that the same connection, session or task took before it.
pub(super) type Pair = (Option<Row>, Row);

/// The last transition of each connection, session and task of one walk.
#[derive(Default)]
pub(super) struct Trail(FxHashMap<(Discriminant<Row>, u64), Row>);

impl Trail {
    pub fn extend(&mut self, (subject, row): Taken) -> Pair {
        (self.0.insert((discriminant(&row), subject), row), row)
    }

    /// The pairs that `taken` would make, leaving the trail as it is.
    pub fn preview<'a>(&'a self, taken: &'a [Taken]) -> impl Iterator<Item = Pair> + 'a {
        let key = |&(subject, row): &Taken| (discriminant(&row), subject);
        taken.iter().enumerate().map(move |(index, step)| {
            let just_before = taken[..index].iter().rfind(|earlier| key(earlier) == key(step));
            (just_before.map(|&(_, row)| row).or_else(|| self.0.get(&key(step)).copied()), step.1)
        })
    }
}

pub(super) struct Coverage {
    rows: BTreeSet<Row>,
    pairs: usize,
    unseen_rows: FxHashSet<Row>,
    unseen_pairs: FxHashSet<(Row, Row)>,
}

impl Coverage {
    pub fn new(spec: &Spec) -> Self {
        let rows: BTreeSet<_> = spec.rows().collect();
        let all_pairs = rows.iter().flat_map(|&first| rows.iter().map(move |&next| (first, next)));
        let unseen_pairs: FxHashSet<_> =
            all_pairs.filter(|&(first, next)| can_follow(first, next)).collect();
        Self {
            unseen_rows: rows.iter().copied().collect(),
            pairs: unseen_pairs.len(),
            rows,
            unseen_pairs,
        }
    }

    pub fn record(&mut self, (before, row): Pair) {
        self.unseen_rows.remove(&row);
        before.map(|before| self.unseen_pairs.remove(&(before, row)));
    }

    pub fn lacks(&self, (before, row): Pair) -> bool {
        self.unseen_rows.contains(&row)
            || before.is_some_and(|before| self.unseen_pairs.contains(&(before, row)))
    }

    pub fn to_json(&self) -> Value {
        let missed = self.rows.iter().filter(|row| self.unseen_rows.contains(row));
        json!({
            "transitions": {
                "covered": self.rows.len() - self.unseen_rows.len(),
                "total": self.rows.len(),
                "missed": missed.map(Row::to_string).collect::<Vec<_>>(),
            },
            "pairs": {"covered": self.pairs - self.unseen_pairs.len(), "total": self.pairs},
        })
    }
}

/// Whether one connection, session or task can take both in a row. Nothing follows the end of a life.
fn can_follow(first: Row, next: Row) -> bool {
    match (first, next) {
        (Row::Connection(a), Row::Connection(b)) => a.to == b.from && a.to != ConnectionState::Free,
        (Row::Session(a), Row::Session(b)) => a.to == b.from && a.to != SessionState::Free,
        (Row::Task(a), Row::Task(b)) => a.to == b.from && a.to != TaskState::Ended,
        _ => false,
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, pairs) = (self.rows.len(), self.pairs);
        let (seen_rows, seen_pairs) =
            (rows - self.unseen_rows.len(), pairs - self.unseen_pairs.len());
        write!(f, "{seen_rows} of {rows} transitions and {seen_pairs} of {pairs} pairs")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_counts_only_within_one_subject() {
        let spec = Spec::rfc7143();
        let row = |name| spec.rows().find(|row| row.to_string().starts_with(name)).unwrap();
        let (connects, starts) = (row("T3:"), row("T4:"));
        let (mut coverage, mut trail) = (Coverage::new(&spec), Trail::default());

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
