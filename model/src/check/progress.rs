//! Progress under weak fairness, decided on the explored graph.
//!
//! An obligation is broken if some fair run keeps it open for ever. Such a run ends up inside one
//! strongly connected component of the states where it is open. A component holds a fair run exactly
//! when each actor either moves within it or is blocked somewhere in it. That covers a dead end too:
//! a single state in which every actor is blocked, whatever optional moves lead out of it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Edge, Graph};

const UNVISITED: u32 = 0;
const DONE: u32 = u32::MAX;

struct Frame {
    state: u32,
    next_edge: u32,
    index: u32,
}

/// Calls `found` with each set of states in which a fair run can keep the obligation open.
///
/// This is Tarjan's algorithm with an explicit stack, since paths are millions of states long.
pub(super) fn traps(graph: &Graph, obligation: usize, mut found: impl FnMut(&[u32])) {
    let states = 0..graph.len() as u32;
    let mut low: Vec<u32> = states
        .clone()
        .map(|state| if graph.is_open(state, obligation) { UNVISITED } else { DONE })
        .collect();
    let mut frames = Vec::new();
    let mut pending = Vec::new();

    for root in states {
        let mut entering = (low[root as usize] == UNVISITED).then_some(root);
        loop {
            if let Some(state) = entering.take() {
                // The place on the stack orders the states on it as well as a counter would.
                pending.push(state);
                low[state as usize] = pending.len() as u32;
                frames.push(Frame { state, next_edge: 0, index: pending.len() as u32 });
            }
            let Some(frame) = frames.last_mut() else { break };
            let here = frame.state as usize;
            for edge in &graph.edges(frame.state)[frame.next_edge as usize..] {
                let there = low[edge.to() as usize];
                if there == UNVISITED {
                    entering = Some(edge.to());
                    break;
                }
                low[here] = low[here].min(there);
                frame.next_edge += 1;
            }
            if entering.is_some() {
                continue;
            }
            if low[here] == frame.index {
                let first = frame.index as usize - 1;
                let component = &pending[first..];
                if is_fair(graph, component, &low) {
                    found(component);
                }
                pending.drain(first..).for_each(|state| low[state as usize] = DONE);
            }
            frames.pop();
        }
    }
}

/// The trap with the state that is nearest to the start, and that state.
pub(super) fn nearest_trap(graph: &Graph, obligation: usize) -> Option<(u32, Vec<u32>)> {
    let mut nearest: Option<(u32, Vec<u32>)> = None;
    traps(graph, obligation, |trap| {
        let entry = *trap.iter().min().expect("a trap has a state");
        if nearest.as_ref().is_none_or(|(best, _)| entry < *best) {
            nearest = Some((entry, trap.to_vec()));
        }
    });
    nearest
}

/// Every edge that leaves a finished component ends in a state that is done.
fn is_fair(graph: &Graph, component: &[u32], low: &[u32]) -> bool {
    let (mut never_blocked, mut moved) = (u32::MAX, 0);
    for &state in component {
        let mut runnable = 0;
        for edge in graph.edges(state) {
            runnable |= edge.actor();
            moved |= edge.actor() * u32::from(low[edge.to() as usize] != DONE);
        }
        never_blocked &= runnable;
    }
    never_blocked & !moved == 0
}

/// A fair cycle from `entry` through its trap and back; empty if every actor is blocked at `entry`.
pub(super) fn fair_cycle(graph: &Graph, trap: &[u32], entry: u32) -> Vec<usize> {
    let trap: FxHashSet<u32> = trap.iter().copied().collect();
    let mut turns = Vec::new();
    let mut here = entry;
    let mut unserved = graph.runnable(entry);
    let serves = |edge: Edge| edge.actor() | !graph.runnable(edge.to());

    while unserved != 0 || here != entry {
        let leg = nearest(graph, &trap, here, |edge| match unserved {
            0 => edge.to() == entry,
            _ => serves(edge) & unserved != 0,
        });
        for turn in leg {
            let edge = graph.edges(here)[turn];
            unserved &= !serves(edge);
            here = edge.to();
            turns.push(turn);
        }
    }
    turns
}

/// The shortest way within the trap that ends with a wanted edge.
fn nearest(
    graph: &Graph,
    trap: &FxHashSet<u32>,
    from: u32,
    wanted: impl Fn(Edge) -> bool,
) -> Vec<usize> {
    let mut came_from = FxHashMap::default();
    let mut queue = VecDeque::from([from]);
    loop {
        let mut state = queue.pop_front().expect("a trap is strongly connected and fair");
        for (turn, &edge) in graph.edges(state).iter().enumerate() {
            if !trap.contains(&edge.to()) {
                continue;
            }
            if wanted(edge) {
                let mut turns = vec![turn];
                while state != from {
                    let (parent, turn) = came_from[&state];
                    turns.push(turn);
                    state = parent;
                }
                turns.reverse();
                return turns;
            }
            came_from.entry(edge.to()).or_insert_with(|| {
                queue.push_back(edge.to());
                (state, turn)
            });
        }
    }
}
