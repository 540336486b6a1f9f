//! For tests: a model with a changed mechanism, to show that each of its properties can fail.

use std::collections::BTreeSet;

use stateright::Model;

use crate::check::{Invariant, Liveness, Search, Step, System, check};

/// A counterexample that so short a search finds is as real as any.
pub(crate) fn short_search() -> Search<'static> {
    Search { max_states: 20_000, ..Search::default() }
}

/// Takes the state before a move, and alters the one after it. It returns whether the move is still made.
pub(crate) type Effect<M> =
    fn(&<M as Model>::State, &<M as Model>::Action, &mut <M as Model>::State) -> bool;

/// Each effect must break the claim beside it, and each claim of the model must have an effect.
pub(crate) fn assert_each_property_can_fail<M: System>(model: &M, effects: &[(&str, Effect<M>)]) {
    let whole = check(model, &mut Search::default());
    assert!(whole.is_verified(), "{whole:?}");
    let claims = Vec::from_iter(whole.properties.iter().map(|it| it.claim));
    let tried = BTreeSet::from_iter(effects.iter().map(|&(claim, _)| claim));
    assert_eq!(tried, BTreeSet::from_iter(claims.iter().copied()));

    for (number, &(claim, effect)) in effects.iter().enumerate() {
        let property = claims.iter().position(|&it| it == claim).unwrap();
        let changed_move = |state: &M::State, action: M::Action| {
            let mut next = model.next_state(state, action.clone())?;
            effect(state, &action, &mut next).then_some(next)
        };
        assert!(breaks(model, property, &changed_move), "change {number} leaves: {claim}");
    }
}

/// Stands in for the model's `next_state`. A move that leads nowhere is not made.
type ChangedMove<'a, M> =
    &'a (dyn Fn(&<M as Model>::State, <M as Model>::Action) -> Option<<M as Model>::State> + Sync);

/// Whether the model with such moves breaks the property of this number. The invariants count first.
pub(crate) fn breaks<M: System>(model: &M, property: usize, changed_move: ChangedMove<M>) -> bool {
    let outcome = check(&Changed { model, changed_move, property }, &mut short_search());
    outcome.counterexamples().next().is_some()
}

/// It claims only one of the model's properties, so that no other can hide it.
struct Changed<'a, M: System> {
    model: &'a M,
    changed_move: ChangedMove<'a, M>,
    property: usize,
}

impl<M: System> Changed<'_, M> {
    fn invariant(&self) -> Option<Invariant<M>> {
        self.model.invariants().into_iter().nth(self.property)
    }

    fn progress(&self) -> Option<Liveness<M>> {
        let number = self.property.checked_sub(self.model.invariants().len())?;
        self.model.liveness().into_iter().nth(number)
    }
}

impl<M: System> Model for Changed<'_, M> {
    type State = M::State;
    type Action = M::Action;

    fn init_states(&self) -> Vec<M::State> {
        self.model.init_states()
    }

    fn actions(&self, state: &M::State, actions: &mut Vec<M::Action>) {
        self.model.actions(state, actions);
        actions.retain(|action| self.next_state(state, action.clone()).is_some());
    }

    fn next_state(&self, state: &M::State, action: M::Action) -> Option<M::State> {
        (self.changed_move)(state, action)
    }
}

impl<M: System> System for Changed<'_, M> {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        let forward = |Invariant { rule, claim, twin, .. }: Invariant<M>| Invariant::<Self> {
            rule,
            claim,
            holds: |it, state| (it.invariant().unwrap().holds)(it.model, state),
            twin,
            at_risk: |it, state| (it.invariant().unwrap().at_risk)(it.model, state),
        };
        Vec::from_iter(self.invariant().map(forward))
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        Vec::from_iter(self.progress().map(|Liveness { rule, claim, instances, .. }| {
            Liveness::<Self>::new(rule, claim, instances, |it, state, index| {
                (it.progress().unwrap().open)(it.model, state, index)
            })
        }))
    }

    fn owed_by(&self, action: &M::Action) -> Option<u8> {
        self.model.owed_by(action)
    }

    fn describe(&self, _: &M::State, action: &M::Action) -> Step {
        Step::new("model", format!("{action:?}"))
    }
}
