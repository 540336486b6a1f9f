//! What a model claims.

use stateright::Property;

use super::System;

/// A safety property, with the reachability twin that shows that it is not vacuous.
pub struct Invariant<M: System> {
    /// The id of the rule that a breach is reported under.
    pub rule: &'static str,
    /// The property in words.
    pub claim: &'static str,
    /// Must be true in every state.
    pub holds: fn(&M, &M::State) -> bool,
    /// In words, the situation that puts the property to the test.
    pub twin: &'static str,
    /// Must be true in some state, or the check is inconclusive.
    pub at_risk: fn(&M, &M::State) -> bool,
}

/// A progress property: no fair run keeps any instance of an obligation open for ever.
pub struct Liveness<M: System> {
    pub(crate) rule: &'static str,
    pub(crate) claim: &'static str,
    pub(crate) instances: usize,
    pub(crate) open: fn(&M, &M::State, usize) -> bool,
}

impl<M: System> Liveness<M> {
    /// `open` says whether an instance, such as one connection's close, has begun and not ended.
    pub fn new(
        rule: &'static str,
        claim: &'static str,
        instances: usize,
        open: fn(&M, &M::State, usize) -> bool,
    ) -> Self {
        Self { rule, claim, instances, open }
    }

    /// For what a run has only one of at a time.
    pub fn single(
        rule: &'static str,
        claim: &'static str,
        open: fn(&M, &M::State, usize) -> bool,
    ) -> Self {
        Self::new(rule, claim, 1, open)
    }
}

/// The invariants and their twins, for stateright's own checkers and its Explorer.
pub fn properties<M: System>(model: &M) -> Vec<Property<M>> {
    let pair = |it: Invariant<M>| {
        [Property::always(it.claim, it.holds), Property::sometimes(it.twin, it.at_risk)]
    };
    model.invariants().into_iter().flat_map(pair).collect()
}
