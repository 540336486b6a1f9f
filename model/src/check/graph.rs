//! The graph that a search leaves behind.
//!
//! It holds no states, but numbers, given in breadth-first order: a lower number is never further from the
//! start. A state is rebuilt by replaying its path.

use std::collections::VecDeque;

use super::{Limit, Status, System};

const ACTOR_BITS: u32 = 5;
const OPTIONAL: u32 = (1 << ACTOR_BITS) - 1;
/// What one progress pass may need for each state, on top of the graph.
pub(super) const PROGRESS_BYTES: usize = 20;

/// The most states that one search can hold.
pub const MAX_STATES: usize = (1 << (32 - ACTOR_BITS)) - (1 << 16);

/// A transition: its end, and the actor that owes it.
#[derive(Clone, Copy)]
pub(super) struct Edge(u32);

impl Edge {
    #[inline]
    pub(super) fn new(to: u32, owed_by: Option<u8>) -> Self {
        assert!(owed_by.is_none_or(|actor| u32::from(actor) < OPTIONAL), "at most 31 actors");
        Self(to << ACTOR_BITS | owed_by.map_or(OPTIONAL, u32::from))
    }

    #[inline]
    pub(super) fn to(self) -> u32 {
        self.0 >> ACTOR_BITS
    }

    /// The actor as a set of one; empty for an optional move.
    #[inline]
    pub(super) fn actor(self) -> u32 {
        (1 << (self.0 & OPTIONAL)) & !(1 << OPTIONAL)
    }
}

/// A start state, and at each step which of the state's transitions is taken.
pub(super) struct Route {
    pub(super) start: usize,
    pub(super) turns: Vec<usize>,
}

pub(super) struct Graph {
    /// The first ones come from nowhere, and lead to the starts.
    pub(super) edges: Vec<Edge>,
    /// Where each expanded state's edges begin, and where the last one's end.
    pub(super) offsets: Vec<u32>,
    /// For each state, its open obligations. None are recorded for a state that was not expanded.
    pub(super) open: Vec<u32>,
    /// The first state at each depth.
    pub(super) levels: Vec<u32>,
    /// For each invariant, the nearest state that breaks it.
    pub(super) broken: Vec<Option<u32>>,
    /// For each invariant, whether its twin was reached.
    pub(super) exercised: Vec<bool>,
    pub(super) limit: Option<Limit>,
}

impl Graph {
    pub(super) fn status(&self, states: usize, other_bytes: usize) -> Status {
        let words = self.edges.len() + self.offsets.len() + self.open.len();
        Status {
            states,
            transitions: self.edges.len() - self.offsets[0] as usize,
            depth: self.levels.len().saturating_sub(1),
            bytes: 4 * words + other_bytes + states * PROGRESS_BYTES,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub(super) fn is_open(&self, state: u32, obligation: usize) -> bool {
        self.open[state as usize] >> obligation & 1 == 1
    }

    /// The state must have been expanded.
    #[inline]
    pub(super) fn edges(&self, state: u32) -> &[Edge] {
        let state = state as usize;
        &self.edges[self.offsets[state] as usize..self.offsets[state + 1] as usize]
    }

    /// The actors that can move in a state.
    #[inline]
    pub(super) fn runnable(&self, state: u32) -> u32 {
        self.edges(state).iter().fold(0, |actors, edge| actors | edge.actor())
    }

    /// A shortest route to an expanded state. Searching each level for the parent saves storing it.
    pub(super) fn route_to(&self, mut state: u32) -> Route {
        let depth = self.levels.partition_point(|&first| first <= state) - 1;
        let mut turns = vec![0; depth];
        for level in (0..depth).rev() {
            let mut parents = self.levels[level]..self.levels[level + 1];
            (state, turns[level]) = parents
                .find_map(|parent| {
                    Some((parent, self.edges(parent).iter().position(|edge| edge.to() == state)?))
                })
                .expect("a state was found from the level before it");
        }
        Route { start: state as usize, turns }
    }

    /// Rebuilds every expanded state, in order.
    pub(super) fn revisit<M: System>(
        &self,
        model: &M,
        starts: &[M::State],
        mut visit: impl FnMut(u32, &M::State),
    ) {
        let mut frontier = VecDeque::from(starts.to_vec());
        let mut found = starts.len() as u32;
        for id in 0..self.offsets.len() as u32 - 1 {
            let state = frontier.pop_front().expect("the same order as in the search");
            visit(id, &state);
            if self.edges(id).iter().any(|edge| edge.to() == found) {
                for (edge, next) in self.edges(id).iter().zip(model.next_states(&state)) {
                    if edge.to() == found {
                        frontier.push_back(next);
                        found += 1;
                    }
                }
            }
        }
    }
}
