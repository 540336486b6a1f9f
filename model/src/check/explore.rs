//! Breadth-first search on all processors.
//!
//! The frontier is taken a block at a time. Its pieces are expanded side by side, the shards of the table then
//! look the results up side by side, and one thread numbers the new states in the order of their moves.
//! So the graph is the same on any number of processors, and so is every trace.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::graph::{Edge, Graph, MAX_STATES};
use super::seen::{Batch, Seen};
use super::{Invariant, Limit, Search, System};

/// So many states are expanded by one thread at a time.
const PIECE: usize = 256;
/// So many pieces make a block, whose results should still fit the processors' caches.
/// It does not depend on the processors, so that a search with a limit stops at the same place on any.
const PIECES_IN_BLOCK: usize = 32;

type IsOpen<M> = fn(&M, &<M as stateright::Model>::State, usize) -> bool;

/// The `starts` must differ from each other.
pub(super) fn explore<M: System>(model: &M, starts: &[M::State], search: &mut Search) -> Graph {
    let expander = Expander::new(model);
    let mut explorer = Explorer::new(expander.invariants.len(), starts);
    let max_states = search.max_states.min(MAX_STATES);
    let mut level = VecDeque::new();
    loop {
        if level.is_empty() {
            level = std::mem::take(&mut explorer.next_level);
            explorer.graph.levels.extend(level.front().map(|_| explorer.graph.len() as u32));
        }
        let waiting = explorer.found - explorer.graph.len();
        let bytes = explorer.seen.bytes() + waiting * size_of::<M::State>();
        explorer.graph.limit = match explorer.found > max_states {
            true => Some(Limit::States),
            false => search.report(explorer.graph.status(explorer.found, bytes)),
        };
        if explorer.graph.limit.is_some() || level.is_empty() {
            explorer.graph.open.resize(explorer.found, 0);
            return explorer.graph;
        }
        // Near the limit the blocks shrink, so that it is not passed by much.
        let room = (max_states - explorer.found) / (4 * PIECE);
        let block = Vec::from_iter(level.drain(..room.clamp(1, PIECES_IN_BLOCK).min(level.len())));
        explorer.admit(block.into_par_iter().map(|piece| expander.expand(piece)).collect());
    }
}

/// What a piece of the frontier leads to.
struct Expansion<S> {
    /// For each of its states: the open obligations, and how many moves there are up to its last.
    states: Vec<(u32, u32)>,
    /// Who owes each move, and where it leads.
    moves: Vec<(Option<u8>, S)>,
    /// The fingerprints of where the moves lead.
    batch: Batch,
    /// For each invariant, the first of its states that breaks it.
    broken: Vec<Option<u32>>,
    /// For each invariant, whether one of its states puts it to the test.
    exercised: Vec<bool>,
}

impl<S: std::hash::Hash> Expansion<S> {
    fn new(invariants: usize, states: usize) -> Self {
        Self {
            states: Vec::with_capacity(states),
            moves: Vec::with_capacity(4 * states),
            batch: Batch::with_capacity(4 * states),
            broken: vec![None; invariants],
            exercised: vec![false; invariants],
        }
    }

    #[inline]
    fn add_move(&mut self, owed_by: Option<u8>, to: S) {
        self.batch.push(&to);
        self.moves.push((owed_by, to));
    }
}

/// The part of the work that asks the model.
struct Expander<'a, M: System> {
    model: &'a M,
    invariants: Vec<Invariant<M>>,
    obligations: Vec<(IsOpen<M>, usize)>,
}

impl<'a, M: System> Expander<'a, M> {
    fn new(model: &'a M) -> Self {
        let instances = |it: super::Liveness<M>| (0..it.instances).map(move |n| (it.open, n));
        let obligations = Vec::from_iter(model.liveness().into_iter().flat_map(instances));
        assert!(obligations.len() <= 32, "at most 32 obligations");
        Self { model, invariants: model.invariants(), obligations }
    }

    fn expand(&self, piece: Vec<M::State>) -> Expansion<M::State> {
        let mut expansion = Expansion::new(self.invariants.len(), piece.len());
        let mut actions = Vec::new();
        for state in &piece {
            let mut open = 0;
            // Nothing that follows a broken invariant means anything.
            if self.is_safe(state, &mut expansion) {
                for (bit, (is_open, instance)) in self.obligations.iter().enumerate() {
                    open |= u32::from(is_open(self.model, state, *instance)) << bit;
                }
                self.model.actions(state, &mut actions);
            }
            for action in actions.drain(..) {
                let owed_by = self.model.owed_by(&action);
                if let Some(next) = self.model.next_state(state, action) {
                    expansion.add_move(owed_by, next);
                }
            }
            expansion.states.push((open, expansion.moves.len() as u32));
        }
        expansion
    }

    /// Whether all invariants hold in the state that is next to be added.
    fn is_safe(&self, state: &M::State, expansion: &mut Expansion<M::State>) -> bool {
        let mut is_safe = true;
        for (n, invariant) in self.invariants.iter().enumerate() {
            expansion.exercised[n] =
                expansion.exercised[n] || (invariant.at_risk)(self.model, state);
            if !(invariant.holds)(self.model, state) {
                expansion.broken[n].get_or_insert(expansion.states.len() as u32);
                is_safe = false;
            }
        }
        is_safe
    }
}

/// The part of the work that numbers the states.
struct Explorer<S> {
    graph: Graph,
    seen: Seen,
    found: usize,
    /// In pieces.
    next_level: VecDeque<Vec<S>>,
}

impl<S: Clone + std::hash::Hash> Explorer<S> {
    fn new(invariants: usize, starts: &[S]) -> Self {
        let graph = Graph {
            edges: Vec::new(),
            offsets: vec![starts.len() as u32],
            open: Vec::new(),
            levels: Vec::new(),
            broken: vec![None; invariants],
            exercised: vec![false; invariants],
            limit: None,
        };
        let mut explorer = Self { graph, seen: Seen::new(), found: 0, next_level: VecDeque::new() };
        let mut first = Expansion::new(invariants, 0);
        starts.iter().for_each(|state| first.add_move(None, state.clone()));
        explorer.admit(vec![first]);
        explorer
    }

    fn admit(&mut self, block: Vec<Expansion<S>>) {
        let batches = Vec::from_iter(block.iter().map(|it| &it.batch));
        let mut answers = self.seen.first_edges(self.graph.edges.len(), &batches);
        for expansion in block {
            self.add_states(&expansion);
            let first_edges = answers.of(&expansion.batch);
            for ((owed_by, state), first_edge) in expansion.moves.into_iter().zip(first_edges) {
                let to = match self.graph.edges.get(first_edge as usize) {
                    Some(earlier) => earlier.to(),
                    None => self.discover(state),
                };
                self.graph.edges.push(Edge::new(to, owed_by));
            }
        }
    }

    fn add_states(&mut self, expansion: &Expansion<S>) {
        let graph = &mut self.graph;
        let (first_state, first_edge) = (graph.len() as u32, graph.edges.len() as u32);
        for (all, here) in graph.broken.iter_mut().zip(&expansion.broken) {
            *all = all.or(here.map(|it| first_state + it));
        }
        graph.exercised.iter_mut().zip(&expansion.exercised).for_each(|(all, here)| *all |= here);
        graph.open.extend(expansion.states.iter().map(|&(open, _)| open));
        graph.offsets.extend(expansion.states.iter().map(|&(_, moves)| first_edge + moves));
    }

    /// Returns its number.
    #[inline]
    fn discover(&mut self, state: S) -> u32 {
        if self.next_level.back().is_none_or(|piece| piece.len() == PIECE) {
            self.next_level.push_back(Vec::with_capacity(PIECE));
        }
        self.next_level.back_mut().expect("there is a piece").push(state);
        self.found += 1;
        self.found as u32 - 1
    }
}
