//! Which of a model's kinds of move a kernel was seen to make.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::escape;

/// For each kind of move of the model, the number of cases in which the kernel was seen to make it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Moves(BTreeMap<String, usize>);

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_case(&mut self, all: Vec<&str>, seen: &BTreeSet<&str>) {
        // A kind leaves a gap for the number of its task or group.
        let name = |kind: &str| kind.replace(" {}", "");
        let counts = all.into_iter().map(|kind| (name(kind), seen.contains(kind).into()));
        self.merge(Self(counts.collect()));
    }

    pub fn merge(&mut self, other: Self) {
        for (kind, cases) in other.0 {
            let count = self.0.entry(kind).or_default();
            *count = count.saturating_add(cases);
        }
    }
}

impl fmt::Display for Moves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let (seen, unseen): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, cases)| **cases > 0);
        let (count, all) = (seen.len(), self.0.len());
        let percent = count * 100 / all;
        write!(
            f,
            "\nThe kernel was seen to make {count} of the model's {all} kinds of move ({percent}%)."
        )?;
        for (label, kinds) in [("seen", seen), ("not seen", unseen)] {
            let kinds = Vec::from_iter(kinds.into_iter().map(|(kind, _)| escape::line(kind)));
            if !kinds.is_empty() {
                write!(f, "\n  {label}: {}", kinds.join("; "))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_seen_if_any_case_of_any_shard_saw_it() {
        let [mut first, mut second] = [Moves::default(), Moves::default()];
        first.add_case(vec!["a", "b", "c"], &["a"].into());
        second.add_case(vec!["a", "b", "c"], &["a", "b"].into());
        first.merge(second);
        assert_eq!(serde_json::json!(first), serde_json::json!({"a": 2, "b": 1, "c": 0}));
        assert!(first.to_string().ends_with("3 kinds of move (66%).\n  seen: a; b\n  not seen: c"));
    }
}
