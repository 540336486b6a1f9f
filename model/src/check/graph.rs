//! Breadth-first exploration, and the graph that it leaves behind.
//!
//! Only the frontier holds whole states. The graph holds numbers, given in the order of discovery,
//! so a lower number is never further from the start. A state is rebuilt by replaying its path.

use std::collections::VecDeque;
use std::hash::Hash;

use super::seen::{Fingerprint, Seen};
use super::{Invariant, Limit, Search, Status, System};

const ACTOR_BITS: u32 = 5;
const OPTIONAL: u32 = (1 << ACTOR_BITS) - 1;
/// What the progress pass may need for each state, on top of the graph.
const PROGRESS_BYTES: usize = 20;
const BATCH: usize = 64;
const STATES_BETWEEN_REPORTS: usize = 1 << 12;

/// The most states that one search can hold.
pub const MAX_STATES: usize = (1 << (32 - ACTOR_BITS)) - (1 << 16);

/// A transition: its end, and the actor that owes it.
#[derive(Clone, Copy)]
pub(super) struct Edge(u32);

impl Edge {
    fn new(to: u32, owed_by: Option<u8>) -> Self {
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

/// The states that are still to be expanded.
struct Frontier<S> {
    seen: Seen,
    queue: VecDeque<S>,
    /// The ends of the latest moves, not yet looked up.
    batch: Vec<(Fingerprint, Option<u8>, S)>,
}

impl<S: Hash> Frontier<S> {
    #[inline]
    fn offer(&mut self, state: S, owed_by: Option<u8>) {
        self.batch.push((Fingerprint::of(&state), owed_by, state));
    }

    fn admit(&mut self, edges: &mut Vec<Edge>) {
        self.seen.warm(self.batch.iter().map(|(fingerprint, ..)| *fingerprint));
        for (fingerprint, owed_by, state) in self.batch.drain(..) {
            let (to, is_new) = self.seen.insert(fingerprint);
            edges.push(Edge::new(to, owed_by));
            if is_new {
                self.queue.push_back(state);
            }
        }
    }

    fn bytes(&self) -> usize {
        self.seen.bytes() + self.queue.capacity() * size_of::<S>()
    }
}

pub(super) struct Graph {
    edges: Vec<Edge>,
    /// Where each expanded state's edges begin, and where the last one's end.
    offsets: Vec<u32>,
    /// For each state, its open obligations. None are recorded for a state that was not expanded.
    open: Vec<u32>,
    /// The first state at each depth.
    levels: Vec<u32>,
    /// For each invariant, the nearest state that breaks it.
    pub(super) broken: Vec<Option<u32>>,
    /// For each invariant, whether its twin was reached.
    pub(super) exercised: Vec<bool>,
    pub(super) limit: Option<Limit>,
}

impl Graph {
    /// The `starts` must differ from each other.
    pub(super) fn explore<M: System>(model: &M, starts: &[M::State], search: &mut Search) -> Self {
        let invariants = model.invariants();
        let obligations = model.liveness();
        let instances: Vec<_> =
            obligations.iter().flat_map(|it| (0..it.instances).map(|n| (it.open, n))).collect();
        assert!(instances.len() <= 32, "at most 32 obligations");

        let mut graph = Self {
            edges: Vec::new(),
            offsets: vec![0],
            open: Vec::new(),
            levels: vec![0],
            broken: vec![None; invariants.len()],
            exercised: vec![false; invariants.len()],
            limit: None,
        };
        let mut frontier =
            Frontier { seen: Seen::new(), queue: VecDeque::new(), batch: Vec::new() };
        starts.iter().for_each(|state| frontier.offer(state.clone(), None));
        frontier.admit(&mut Vec::new());
        let mut level_end = frontier.queue.len();
        let mut actions = Vec::new();

        for id in 0_usize.. {
            if id == level_end || frontier.batch.len() >= BATCH {
                frontier.admit(&mut graph.edges);
            }
            let found = id + frontier.queue.len();
            if found > search.max_states.min(MAX_STATES) {
                graph.limit = Some(Limit::States);
            } else if id.is_multiple_of(STATES_BETWEEN_REPORTS) {
                graph.limit = search.report(graph.status(found, frontier.bytes()));
            }
            if graph.limit.is_some() {
                frontier.admit(&mut graph.edges);
                graph.open.resize(id + frontier.queue.len(), 0);
                break;
            }
            let Some(state) = frontier.queue.pop_front() else { break };
            if id == level_end {
                graph.levels.push(id as u32);
                level_end = found;
            }

            let mut open = 0;
            // Nothing that follows a broken invariant means anything.
            if graph.judge(model, &invariants, &state) {
                for (bit, (is_open, instance)) in instances.iter().enumerate() {
                    open |= u32::from(is_open(model, &state, *instance)) << bit;
                }
                model.actions(&state, &mut actions);
            }
            for action in actions.drain(..) {
                let owed_by = model.owed_by(&action);
                if let Some(next) = model.next_state(&state, action) {
                    frontier.offer(next, owed_by);
                }
            }
            let edges = graph.edges.len() + frontier.batch.len();
            graph.offsets.push(u32::try_from(edges).expect("under 32 edges a state"));
            graph.open.push(open);
        }
        graph
    }

    /// Whether all invariants hold in the state that is being expanded.
    fn judge<M: System>(&mut self, model: &M, all: &[Invariant<M>], state: &M::State) -> bool {
        let mut safe = true;
        for (n, invariant) in all.iter().enumerate() {
            self.exercised[n] = self.exercised[n] || (invariant.at_risk)(model, state);
            if !(invariant.holds)(model, state) {
                self.broken[n].get_or_insert(self.open.len() as u32);
                safe = false;
            }
        }
        safe
    }

    pub(super) fn status(&self, states: usize, other_bytes: usize) -> Status {
        let words = self.edges.len() + self.offsets.len() + self.open.len();
        Status {
            states,
            transitions: self.edges.len(),
            depth: self.levels.len() - 1,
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
