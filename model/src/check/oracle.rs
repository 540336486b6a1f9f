//! The checker against brute force, on random graphs.

use std::ops::ControlFlow;

use stateright::Model;

use super::*;

const ACTORS: u8 = 3;

#[derive(Clone, Copy, Debug)]
struct Arc {
    from: usize,
    to: usize,
    owed_by: Option<u8>,
}

/// A model given as its graph. It starts at node 0; sets of nodes are bit masks.
#[derive(Debug)]
struct Drawn {
    nodes: usize,
    arcs: Vec<Arc>,
    open: [u32; 2],
    bad: u32,
}

fn has(set: u32, node: usize) -> bool {
    set >> node & 1 == 1
}

impl Model for Drawn {
    type State = usize;
    type Action = usize;

    fn init_states(&self) -> Vec<usize> {
        vec![0]
    }

    fn actions(&self, &node: &usize, actions: &mut Vec<usize>) {
        actions.extend((0..self.arcs.len()).filter(|&arc| self.arcs[arc].from == node));
    }

    fn next_state(&self, _: &usize, arc: usize) -> Option<usize> {
        Some(self.arcs[arc].to)
    }
}

impl System for Drawn {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![Invariant {
            rule: "safe",
            claim: "no bad node",
            holds: |graph, &node| !has(graph.bad, node),
            twin: "node 1 is reached",
            at_risk: |_, &node| node == 1,
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![Liveness::<Self>::new("live", "it ends", 2, |it, &node, n| has(it.open[n], node))]
    }

    fn owed_by(&self, &arc: &usize) -> Option<u8> {
        self.arcs[arc].owed_by
    }

    fn describe(&self, _: &usize, _: &usize) -> Step {
        Step::new("someone", "moves")
    }
}

impl Drawn {
    fn new(nodes: usize, arcs: &[(usize, usize, Option<u8>)], open: u32) -> Self {
        let arcs = arcs.iter().map(|&(from, to, owed_by)| Arc { from, to, owed_by }).collect();
        Self { nodes, arcs, open: [open, 0], bad: 0 }
    }

    fn random(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nodes = rng.usize(1..=8);
        let mut arcs = Vec::new();
        for from in 0..nodes {
            for _ in 0..rng.usize(1..=3) - usize::from(rng.u8(..12) == 0) {
                let owed_by = (rng.u8(..6) > 0).then(|| rng.u8(..ACTORS));
                arcs.push(Arc { from, to: rng.usize(..nodes), owed_by });
            }
        }
        let bad = if rng.u8(..4) == 0 { 1 << rng.usize(..nodes) } else { 0 };
        Self { nodes, arcs, open: [rng.u32(..), rng.u32(..)], bad }
    }

    /// Steps from `from` to each node, along the arcs allowed.
    fn distances(&self, from: usize, allowed: impl Fn(&Arc) -> bool) -> Vec<Option<usize>> {
        let mut distances = vec![None; self.nodes];
        distances[from] = Some(0);
        for step in 0..self.nodes {
            for arc in self.arcs.iter().filter(|arc| allowed(arc)) {
                if distances[arc.from] == Some(step) {
                    distances[arc.to].get_or_insert(step + 1);
                }
            }
        }
        distances
    }

    /// Whether a run that passes these nodes and arcs for ever, and no others, is weakly fair.
    fn is_fair(&self, nodes: &[usize], arcs: &[Arc]) -> bool {
        (0..ACTORS).map(Some).all(|actor| {
            let can_move = |node| self.arcs.iter().any(|it| it.from == node && it.owed_by == actor);
            arcs.iter().any(|arc| arc.owed_by == actor) || !nodes.iter().copied().all(can_move)
        })
    }

    /// Tries every set of nodes as the set that a run visits for ever.
    fn steps_to_nearest_hang(&self, distances: &[Option<usize>]) -> Option<usize> {
        let hangs = (1..1u32 << self.nodes).filter_map(|set| {
            let inside = |arc: &Arc| has(set, arc.from) && has(set, arc.to);
            let nodes: Vec<_> = (0..self.nodes).filter(|&node| has(set, node)).collect();
            let arcs: Vec<_> = self.arcs.iter().copied().filter(inside).collect();
            let reaches_all = |&from: &usize| {
                self.distances(from, inside).iter().flatten().count() == nodes.len()
            };
            let hangs = set & self.bad == 0
                && self.open.iter().any(|open| set & open == set)
                && self.is_fair(&nodes, &arcs)
                && nodes.iter().all(reaches_all);
            nodes.iter().filter_map(|&node| distances[node]).min().filter(|_| hangs)
        });
        hangs.min()
    }

    /// Checks that the steps form a path, and returns its nodes and arcs.
    fn follow(&self, steps: &[Step]) -> (Vec<usize>, Vec<Arc>) {
        let arcs: Vec<_> =
            steps.iter().map(|step| self.arcs[step.name.parse::<usize>().unwrap()]).collect();
        let nodes: Vec<_> = [0].into_iter().chain(arcs.iter().map(|arc| arc.to)).collect();
        assert!(arcs.iter().zip(&nodes).all(|(arc, &node)| arc.from == node));
        (nodes, arcs)
    }
}

fn verdicts(graph: &Drawn, mut search: Search) -> [Verdict; 2] {
    let outcome = check(graph, &mut search);
    [0, 1].map(|n| outcome.properties[n].verdict.clone())
}

fn broken(verdict: &Verdict) -> Option<&Counterexample> {
    if let Verdict::Broken(counterexample) = verdict { Some(counterexample) } else { None }
}

#[test]
fn verdicts_and_trace_lengths_agree_with_brute_force() {
    let (mut verified, mut dead_ends, mut loops) = (0, 0, 0);
    for seed in 0..10_000 {
        let graph = Drawn::random(seed);
        let [safety, progress] = verdicts(&graph, Search::default());
        let distances = graph.distances(0, |arc| !has(graph.bad, arc.from));

        let to_bad = (0..graph.nodes).find(|&node| has(graph.bad, node)).and_then(|n| distances[n]);
        assert_eq!(broken(&safety).map(|it| it.steps.len()), to_bad, "{graph:?}");
        if let Some(breach) = broken(&safety) {
            assert!(has(graph.bad, *graph.follow(&breach.steps).0.last().unwrap()));
        }

        let lead_up = broken(&progress).map(|it| it.lead_up().len());
        assert_eq!(lead_up, graph.steps_to_nearest_hang(&distances), "{graph:?}");
        let (Some(hang), Some(lead_up)) = (broken(&progress), lead_up) else {
            verified += usize::from(progress == Verdict::Verified);
            continue;
        };
        let (nodes, arcs) = graph.follow(&hang.steps);
        let (nodes, arcs) = (&nodes[lead_up..], &arcs[lead_up..]);
        assert_eq!(nodes.first(), nodes.last(), "{graph:?}");
        assert!(graph.is_fair(nodes, arcs), "{graph:?}");
        assert!(graph.open.iter().any(|&open| nodes.iter().all(|&node| has(open, node))));
        *(if arcs.is_empty() { &mut dead_ends } else { &mut loops }) += 1;
    }
    assert!(verified.min(dead_ends).min(loops) > 1000, "{verified} {dead_ends} {loops}");
}

#[test]
fn an_optional_move_rescues_nothing() {
    let ends = |by| verdicts(&Drawn::new(2, &[(0, 1, by)], 0b01), Search::default())[1].clone();
    assert_eq!(ends(Some(0)), Verdict::Verified);
    assert!(broken(&ends(None)).is_some());
}

#[test]
fn a_busy_actor_does_not_starve_one_that_stays_runnable() {
    let mut arcs = vec![(0, 1, Some(0)), (1, 0, Some(0)), (0, 2, Some(1))];
    assert!(broken(&verdicts(&Drawn::new(3, &arcs, 0b011), Search::default())[1]).is_some());
    arcs.push((1, 2, Some(1)));
    assert_eq!(verdicts(&Drawn::new(3, &arcs, 0b011), Search::default())[1], Verdict::Verified);
}

#[test]
fn a_property_that_is_never_put_to_the_test_is_vacuous() {
    let found = verdicts(&Drawn::new(1, &[], 0), Search::default());
    assert_eq!(found, ["node 1 is reached", "the obligation begins"].map(Verdict::Vacuous));
}

#[test]
fn a_search_that_hits_a_limit_verifies_nothing_and_invents_no_hang() {
    let line = Drawn::new(4, &[(0, 1, Some(0)), (1, 2, Some(0)), (2, 3, Some(0))], 0b0111);
    let out_of_time = Box::new(|_| ControlFlow::Break(()));
    for (mut search, limit) in [
        (Search { max_states: 3, ..Search::default() }, Limit::States),
        (Search { max_bytes: 1, ..Search::default() }, Limit::Memory),
        (Search { watcher: out_of_time, ..Search::default() }, Limit::Time),
    ] {
        let outcome = check(&line, &mut search);
        assert_eq!(outcome.limit, Some(limit));
        assert!(outcome.properties.iter().all(|it| it.verdict == Verdict::Undecided));
    }
    assert!(check(&line, &mut Search { max_states: 4, ..Search::default() }).is_verified());
}
