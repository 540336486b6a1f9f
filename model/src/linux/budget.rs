//! How many more times something may happen in a run. With no number, as in a recording, there is no limit.

pub(super) fn has_left(budget: Option<u8>) -> bool {
    budget != Some(0)
}

pub(super) fn spend(budget: &mut Option<u8>) {
    *budget = budget.map(|left| left - 1);
}
