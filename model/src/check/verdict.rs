//! From a model to a verdict on each of its properties.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::explore::explore;
use super::graph::{Graph, PROGRESS_BYTES, Route};
use super::{Counterexample, Invariant, Limit, Search, Status, Step, System, Wait, progress};

/// So many states take no time worth saving.
const SMALL_SEARCH: usize = 60_000;

/// What a search found.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Verification {
    /// How large it was.
    pub status: Status,
    /// What cut it short. A counterexample is real even so; nothing is verified.
    pub limit: Option<Limit>,
    /// The invariants, then the progress properties.
    pub properties: Vec<Checked>,
}

/// One property and its verdict.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Checked {
    /// The property in words.
    pub claim: &'static str,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a property.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// It holds within the bounds, and was put to the test.
    Verified,
    /// It does not hold.
    Broken(Counterexample),
    /// It holds only because this situation never arises.
    Vacuous(&'static str),
    /// The search hit a limit first.
    Undecided,
}

impl Verification {
    /// One for each broken property.
    pub fn counterexamples(&self) -> impl Iterator<Item = &Counterexample> {
        self.properties.iter().filter_map(|checked| match &checked.verdict {
            Verdict::Broken(counterexample) => Some(counterexample),
            _ => None,
        })
    }

    /// Whether every property is verified.
    pub fn is_verified(&self) -> bool {
        self.limit.is_none() && self.properties.iter().all(|it| it.verdict == Verdict::Verified)
    }
}

/// What came of following a saved trace.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Replay {
    /// How many of its steps were possible.
    pub followed: usize,
    /// The check of everything that can happen from there. Its traces include the steps followed.
    pub verification: Verification,
}

/// Explores the model and decides each property. The same model gives the same verification every time.
///
/// If one of its [`System::simpler`] forms breaks, that is the answer, and what holds there is undecided.
pub fn check<M: System>(model: &M, search: &mut Search) -> Verification {
    let whole = |form: &M, search: &mut Search| {
        Explored::new(form, form.init_states(), Vec::new(), search).verification(search)
    };
    for simpler in model.simpler() {
        let mut verification = whole(&simpler, search);
        if verification.counterexamples().next().is_some() || verification.limit.is_some() {
            let others = verification.properties.iter_mut().map(|it| &mut it.verdict);
            let others = others.filter(|it| !matches!(it, Verdict::Broken(_)));
            others.for_each(|verdict| *verdict = Verdict::Undecided);
            return verification;
        }
    }
    let symmetric = model.symmetric().filter(|_| search.uses_symmetry);
    let verified = symmetric.map(|form| whole(&form, search)).filter(Verification::is_verified);
    verified.unwrap_or_else(|| whole(model, search))
}

/// Follows moves, named as in [`Step::name`], for as long as the model allows, and checks from there.
pub fn replay<M: System>(model: &M, moves: &[String], search: &mut Search) -> Replay {
    let (state, steps) = follow(model, moves);
    let followed = steps.len();
    Replay {
        followed,
        verification: Explored::new(model, vec![state], steps, search).verification(search),
    }
}

/// One of the [`endings`] again, from the claim that it breaks and its moves, with no search.
/// Nothing, if the model does not allow those moves or has no such claim.
pub fn retrace<M: System>(model: &M, claim: &str, moves: &[String]) -> Option<Counterexample> {
    let (last, steps) =
        Some(follow(model, moves)).filter(|(_, steps)| steps.len() == moves.len())?;
    if let Some(invariant) = model.invariants().iter().find(|it| it.claim == claim) {
        return (!(invariant.holds)(model, &last)).then(|| breach(model, invariant, steps, &last));
    }
    let obligation = model.liveness().into_iter().find(|it| it.claim == claim)?;
    let (rule, property, waits) =
        (obligation.rule, obligation.claim, Wait::ranked(model.waits(&last)));
    Some(Counterexample {
        rule,
        property,
        is_hang: true,
        steps,
        repeats_from: None,
        waits,
        crash: None,
        cause: None,
    })
}

/// Makes moves for as long as the model allows them and no invariant is broken.
fn follow<M: System>(model: &M, moves: &[String]) -> (M::State, Vec<Step>) {
    let invariants = model.invariants();
    let run_from = |mut state: M::State| {
        let mut steps = Vec::new();
        for name in moves {
            if !invariants.iter().all(|it| (it.holds)(model, &state)) {
                break;
            }
            let mut choices = model.unreduced_actions(&state).into_iter();
            let action = choices.find(|it| model.format_action(it) == *name);
            let step = action.and_then(|it| Some((it.clone(), model.next_state(&state, it)?)));
            let Some((action, next)) = step else {
                break;
            };
            steps.push(tell(model, &state, &action));
            state = next;
        }
        (state, steps)
    };
    let runs = model.init_states().into_iter().map(run_from);
    runs.max_by_key(|(_, steps)| steps.len()).expect("a model has a start")
}

pub(super) fn breach<M: System>(
    model: &M,
    invariant: &Invariant<M>,
    steps: Vec<Step>,
    last: &M::State,
) -> Counterexample {
    Counterexample {
        rule: invariant.rule,
        property: invariant.claim,
        is_hang: false,
        steps,
        repeats_from: None,
        waits: Vec::new(),
        crash: model.crash(last),
        cause: None,
    }
}

/// Each distinct way in which the model can leave its threads, crashed or hung, with the shortest
/// run that ends so. Two ways are the same if the same places are occupied. The loops are left out.
/// Its simpler forms come first, and are all that is searched once a large one has had endings.
pub fn endings<M: System>(model: &M, search: &mut Search) -> Vec<Counterexample> {
    let (mut endings, mut known) = (Vec::new(), FxHashSet::default());
    for form in model.simpler().iter().chain([model]) {
        let explored = Explored::new(form, form.init_states(), Vec::new(), search);
        endings.extend(new_endings(&explored, &mut known));
        if !endings.is_empty() && explored.graph.len() > SMALL_SEARCH {
            break;
        }
    }
    endings
}

/// The places that are occupied, each by its functions and their callers.
type Picture = Vec<(&'static [&'static str], &'static [&'static str])>;

fn new_endings<M: System>(
    explored: &Explored<M>,
    known: &mut FxHashSet<Picture>,
) -> Vec<Counterexample> {
    let model = explored.model;
    let graph = &explored.graph;
    let is_first = known.is_empty();
    let mut endings =
        Vec::from_iter(explored.breaches().into_iter().flatten().filter(|_| is_first));
    known.extend(endings.iter().map(|_| Picture::new()));

    let obligations = model.liveness();
    let instances = obligations.iter().flat_map(|it| std::iter::repeat_n(it, it.instances));
    let mut trapped_by = vec![None; graph.len()];
    for (bit, obligation) in instances.enumerate() {
        progress::traps(graph, bit, |trap| {
            trap.iter().for_each(|&id| _ = trapped_by[id as usize].get_or_insert(obligation));
        });
    }
    graph.revisit(model, &explored.starts, |id, state| {
        let Some(obligation) = trapped_by[id as usize] else { return };
        let places: Vec<_> = model.waits(state).iter().filter_map(|wait| wait.at).collect();
        let mut places = Vec::from_iter(places.iter().map(|it| (it.functions, it.called_from)));
        places.sort_unstable();
        if known.insert(places) {
            endings.push(explored.hang(obligation.rule, obligation.claim, id, &[]));
        }
    });
    endings
}

pub(super) struct Explored<'a, M: System> {
    model: &'a M,
    pub(super) starts: Vec<M::State>,
    /// The steps that led to the start.
    prologue: Vec<Step>,
    pub(super) graph: Graph,
}

impl<'a, M: System> Explored<'a, M> {
    pub(super) fn new(
        model: &'a M,
        starts: Vec<M::State>,
        prologue: Vec<Step>,
        search: &mut Search,
    ) -> Self {
        let graph = explore(model, &starts, search);
        Self { model, starts, prologue, graph }
    }

    pub(super) fn verification(&self, search: &mut Search) -> Verification {
        let graph = &self.graph;
        let status = graph.status(graph.len(), 0);
        let mut limit = graph.limit;
        let mut properties = Vec::new();
        let judge =
            |found: Option<_>, limit: Option<_>, untested: Option<_>| match (found, untested) {
                (Some(counterexample), _) => Verdict::Broken(counterexample),
                _ if limit.is_some() => Verdict::Undecided,
                (_, Some(situation)) => Verdict::Vacuous(situation),
                _ => Verdict::Verified,
            };

        let invariants = self.model.invariants().into_iter().zip(&graph.exercised);
        for ((invariant, exercised), found) in invariants.zip(self.breaches()) {
            let verdict = judge(found, limit, (!exercised).then_some(invariant.twin));
            properties.push(Checked { claim: invariant.claim, verdict });
        }

        let obligations = self.model.liveness();
        let instances = obligations.iter().map(|it| it.instances).sum();
        let mut traps = self.nearest_traps(instances, search, &mut limit).into_iter();
        let mut begun = graph.open.iter().fold(0, |all, &open| all | u64::from(open));
        for obligation in obligations {
            let nearest = traps.by_ref().take(obligation.instances).flatten().min_by_key(|it| it.0);
            let found = nearest.map(|(entry, trap)| {
                let cycle = progress::fair_cycle(graph, &trap, entry);
                self.hang(obligation.rule, obligation.claim, entry, &cycle)
            });
            let begins = begun.trailing_zeros() < obligation.instances as u32;
            begun >>= obligation.instances;
            let verdict = judge(found, limit, (!begins).then_some("the obligation begins"));
            properties.push(Checked { claim: obligation.claim, verdict });
        }
        Verification { status, limit, properties }
    }

    /// For each instance of an obligation, its nearest trap. As many are searched at once as memory allows.
    fn nearest_traps(
        &self,
        instances: usize,
        search: &mut Search,
        limit: &mut Option<Limit>,
    ) -> Vec<Option<(u32, Vec<u32>)>> {
        let graph = &self.graph;
        let status = graph.status(graph.len(), 0);
        let further =
            search.max_bytes.saturating_sub(status.bytes) / (graph.len() * PROGRESS_BYTES).max(1);
        // Several for each thread even out their lengths, and still let the watcher look at its clock.
        let threads = rayon::current_num_threads();
        let at_once = if further + 1 >= threads { 4 * threads } else { further + 1 };
        let mut traps = Vec::new();
        for first in (0..instances).step_by(at_once) {
            *limit = limit.or_else(|| search.report(status));
            if *limit == Some(Limit::Time) {
                break;
            }
            let bits = (first..instances.min(first + at_once)).into_par_iter().with_max_len(1);
            traps.par_extend(bits.map(|bit| progress::nearest_trap(graph, bit)));
        }
        traps
    }

    /// For each invariant, its shortest counterexample.
    fn breaches(&self) -> Vec<Option<Counterexample>> {
        let invariants = self.model.invariants().into_iter().zip(&self.graph.broken);
        invariants
            .map(|(invariant, broken)| {
                let (steps, last) = self.run_to((*broken)?);
                Some(breach(self.model, &invariant, steps, &last))
            })
            .collect()
    }

    pub(super) fn hang(
        &self,
        rule: &'static str,
        property: &'static str,
        entry: u32,
        cycle: &[usize],
    ) -> Counterexample {
        let (mut steps, last) = self.run_to(entry);
        let repeats_from = (!cycle.is_empty()).then_some(steps.len());
        // Victims come and go as the loop turns. Show the moment at which most are caught.
        let mut waits = self.model.waits(&last);
        cycle.iter().fold(last, |state, &turn| {
            let next = self.walk(state, &[turn], &mut steps);
            let now = self.model.waits(&next);
            if now.len() > waits.len() {
                waits = now;
            }
            next
        });
        let waits = Wait::ranked(waits);
        let (is_hang, crash, cause) = (true, None, None);
        Counterexample { rule, property, is_hang, steps, repeats_from, waits, crash, cause }
    }

    pub(super) fn run_to(&self, id: u32) -> (Vec<Step>, M::State) {
        let Route { start, turns } = self.graph.route_to(id);
        let mut steps = self.prologue.clone();
        let last = self.walk(self.starts[start].clone(), &turns, &mut steps);
        (steps, last)
    }

    fn walk(&self, from: M::State, turns: &[usize], steps: &mut Vec<Step>) -> M::State {
        turns.iter().fold(from, |state, &turn| {
            let (action, next) = self.model.next_steps(&state).swap_remove(turn);
            steps.push(tell(self.model, &state, &action));
            next
        })
    }
}

fn tell<M: System>(model: &M, state: &M::State, action: &M::Action) -> Step {
    Step { name: model.format_action(action), ..model.describe(state, action) }
}
