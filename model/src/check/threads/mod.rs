//! A kit for a model of threads, each a list of steps and waits over one shared state.
//!
//! The state is any plain struct. A reference count is a number in it, a lock a flag or its holder, a queue a
//! `VecDeque`, and a wake-up a [`Completion`]. `examples/adapter_removal.rs` in this crate is a whole model.

mod cues;
mod thread;

use std::fmt::Debug;
use std::hash::Hash;

use stateright::{Model, Property};

pub use self::cues::Cue;
pub use self::thread::{Changes, Reads, Thread};
use self::thread::{Line, Look};
use super::{Invariant, Liveness, Step, System, Wait};

/// What the threads of a model can share.
pub trait Shared: Clone + Debug + Eq + Hash + Send + Sync + 'static {}
impl<S: Clone + Debug + Eq + Hash + Send + Sync + 'static> Shared for S {}

/// Threads that may run in any order. It claims that each [`Thread::needs`] is met, and, unless it is given
/// claims of progress of its own, that each thread ends once it has begun.
///
/// Threads of one name count as one actor for fairness. At most 31 names can be checked.
pub struct Threads<S: Shared> {
    start: S,
    threads: Vec<Thread<S>>,
    /// For each thread, the number of its name.
    actors: Vec<u8>,
    invariants: Vec<Invariant<Self>>,
    liveness: Vec<Liveness<Self>>,
    causes: Look<S, Vec<&'static str>>,
    bystanders: Look<S, Vec<Wait>>,
    is_prompt: bool,
    is_reduced: bool,
    simpler: Box<dyn Fn() -> Vec<Self> + Send + Sync>,
}

/// The shared state, and how far each thread has got.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Progress<S> {
    pub shared: S,
    next_lines: Vec<u8>,
    has_misused: bool,
}

/// A thread runs one of its lines.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Turn {
    thread: usize,
    line: usize,
}

/// Counts wake-ups, as the kernel's `struct completion` does.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Completion(u8);

impl Completion {
    const FOR_ALL: u8 = u8::MAX;

    /// Lets one more waiter go on.
    pub fn wake_one(&mut self) {
        self.0 = self.0.saturating_add(1);
    }

    /// Lets every waiter go on, now and later.
    pub fn wake_all(&mut self) {
        self.0 = Self::FOR_ALL;
    }

    pub fn is_done(self) -> bool {
        self.0 > 0
    }

    /// What a waiter does as it goes on.
    pub fn take(&mut self) {
        self.0 -= u8::from(self.0 != Self::FOR_ALL);
    }
}

impl<S: Shared> Threads<S> {
    pub fn new(start: S, threads: Vec<Thread<S>>) -> Self {
        let mut names = Vec::new();
        let mut number = |thread: &Thread<S>| {
            names.extend((!names.contains(&thread.name)).then_some(thread.name));
            names.iter().take_while(|&&name| name != thread.name).count() as u8
        };
        Self {
            start,
            actors: threads.iter().map(&mut number).collect(),
            threads,
            invariants: Vec::new(),
            liveness: Vec::new(),
            causes: Box::new(|_| Vec::new()),
            bystanders: Box::new(|_| Vec::new()),
            is_prompt: false,
            is_reduced: false,
            simpler: Box::new(Vec::new),
        }
    }

    /// Adds a claim of safety.
    pub fn always(mut self, invariant: Invariant<Self>) -> Self {
        self.invariants.push(invariant);
        self
    }

    /// Adds a claim of progress.
    pub fn eventually(mut self, liveness: Liveness<Self>) -> Self {
        self.liveness.push(liveness);
        self
    }

    /// See [`System::causes`].
    pub fn with_causes(self, causes: impl Reads<S, Vec<&'static str>>) -> Self {
        Self { causes: Box::new(causes), ..self }
    }

    /// Adds to a trace the waits that are no line of a thread.
    pub fn with_bystanders(self, waits: impl Reads<S, Vec<Wait>>) -> Self {
        Self { bystanders: Box::new(waits), ..self }
    }

    /// Searches fewer orders: see [`Thread::at_once`]. A model that a kernel is held to needs them all.
    pub fn reduced(self) -> Self {
        Self { is_reduced: true, ..self }
    }

    /// Lets nothing optional or slow happen until the threads have come to rest, so that a trace needs no luck.
    /// It is for a simpler form of a model whose runs all end: a loop could keep a slow move out for ever.
    pub fn prompt(self) -> Self {
        Self { is_prompt: true, ..self }
    }

    /// See [`System::simpler`].
    pub fn with_simpler(self, forms: impl Fn() -> Vec<Self> + Send + Sync + 'static) -> Self {
        Self { simpler: Box::new(forms), ..self }
    }

    /// Whether a thread of this name has begun, or is sure to, and has not ended.
    pub fn is_running(&self, state: &Progress<S>, name: &str) -> bool {
        let mut named = (0..self.threads.len()).filter(|&it| self.threads[it].name == name);
        named.any(|thread| self.is_under_way(state, thread))
    }

    fn line(&self, turn: Turn) -> &Line<S> {
        &self.threads[turn.thread].lines[turn.line]
    }

    /// The line that a thread would run next, asleep or not.
    fn turn_of(&self, state: &Progress<S>, thread: usize) -> Option<Turn> {
        let (own, line) = (&self.threads[thread], usize::from(state.next_lines[thread]));
        let is_there =
            if line == 0 { (own.may_begin)(&state.shared) } else { line < own.lines.len() };
        is_there.then_some(Turn { thread, line })
    }

    fn turns<'a>(&'a self, state: &'a Progress<S>) -> impl Iterator<Item = Turn> + 'a {
        (0..self.threads.len()).filter_map(|thread| self.turn_of(state, thread))
    }

    fn runnable<'a>(&'a self, state: &'a Progress<S>) -> impl Iterator<Item = Turn> + 'a {
        self.turns(state).filter(|&turn| !self.is_asleep(&state.shared, turn))
    }

    fn is_owed(&self, turn: Turn) -> bool {
        turn.line > 0 || !self.threads[turn.thread].is_optional
    }

    fn is_urgent(&self, turn: Turn) -> bool {
        self.is_owed(turn) && !self.line(turn).is_slow
    }

    fn is_under_way(&self, state: &Progress<S>, thread: usize) -> bool {
        self.turn_of(state, thread).is_some_and(|turn| self.is_owed(turn))
    }

    fn is_asleep(&self, shared: &S, turn: Turn) -> bool {
        self.line(turn).sleep.as_ref().is_some_and(|sleep| !(sleep.is_over)(shared))
    }

    fn actor(&self, shared: &S, turn: Turn) -> String {
        let thread = &self.threads[turn.thread];
        thread.actor.as_ref().map_or_else(|| thread.name.to_owned(), |actor| actor(shared))
    }

    fn text(&self, turn: Turn) -> String {
        self.line(turn).text.replace("{}", &(self.threads[turn.thread].object + 1).to_string())
    }
}

impl<S: Shared> Model for Threads<S> {
    type State = Progress<S>;
    type Action = Turn;

    fn init_states(&self) -> Vec<Progress<S>> {
        let next_lines = vec![0; self.threads.len()];
        vec![Progress { shared: self.start.clone(), next_lines, has_misused: false }]
    }

    fn actions(&self, state: &Progress<S>, actions: &mut Vec<Turn>) {
        actions.extend(self.runnable(state));
        let independent =
            actions.iter().copied().find(|&turn| self.is_reduced && self.line(turn).is_independent);
        if let Some(only) = independent {
            actions.retain(|&turn| turn == only);
        } else if self.is_prompt && actions.iter().any(|&turn| self.is_urgent(turn)) {
            actions.retain(|&turn| self.is_urgent(turn));
        }
    }

    fn next_state(&self, state: &Progress<S>, turn: Turn) -> Option<Progress<S>> {
        let (thread, line, mut next) = (&self.threads[turn.thread], self.line(turn), state.clone());
        next.has_misused = line.needs.as_ref().is_some_and(|is_alive| !is_alive(&state.shared));
        (line.effect)(&mut next.shared);

        let holds = |test: &Look<S, bool>| test(&next.shared);
        let mut rest = turn.line + 1..thread.lines.len();
        let following = rest.find(|&it| thread.lines[it].condition.as_ref().is_none_or(holds));
        let following = following.filter(|_| !line.ends_thread.as_ref().is_some_and(holds));
        let end = if thread.repeats { 0 } else { thread.lines.len() };
        next.next_lines[turn.thread] = following.unwrap_or(end) as u8;
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        super::properties(self)
    }

    /// Stored traces name their moves so.
    fn format_action(&self, &turn: &Turn) -> String {
        let Thread { name, object, .. } = self.threads[turn.thread];
        format!("{name}({object}): {}", self.text(turn))
    }
}

impl<S: Shared> System for Threads<S> {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        let mut lines = self.threads.iter().flat_map(|thread| &thread.lines);
        let of_uses = lines.any(|line| line.needs.is_some()).then_some(Invariant::<Self> {
            rule: "model-use-after-free",
            claim: "no use after free",
            holds: |_, state| !state.has_misused,
            twin: "a thread comes to a use",
            at_risk: |model, state| model.turns(state).any(|it| model.line(it).needs.is_some()),
        });
        of_uses.into_iter().chain(self.invariants.iter().map(|it| Invariant { ..*it })).collect()
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        if self.liveness.is_empty() {
            let (claim, threads) = ("every thread that has begun ends", self.threads.len());
            return vec![Liveness::new("progress-close", claim, threads, Self::is_under_way)];
        }
        self.liveness.iter().map(|it| Liveness { ..*it }).collect()
    }

    fn owed_by(&self, &turn: &Turn) -> Option<u8> {
        self.is_owed(turn).then(|| self.actors[turn.thread])
    }

    fn describe(&self, Progress { shared, .. }: &Progress<S>, &turn: &Turn) -> Step {
        let line = self.line(turn);
        let verb = if line.sleep.as_ref().is_some_and(|it| !it.is_join) { "gets " } else { "" };
        Step {
            function: line.function,
            faulty: line.is_faulty.as_ref().is_some_and(|is_faulty| is_faulty(shared)),
            outside: line.outside.as_ref().map(|outside| outside(shared)),
            ..Step::new(self.actor(shared, turn), format!("{verb}{}", self.text(turn)))
        }
    }

    fn waits(&self, state: &Progress<S>) -> Vec<Wait> {
        let shared = &state.shared;
        let asleep = self.turns(state).filter(|&it| self.is_owed(it) && self.is_asleep(shared, it));
        let wait = |turn: Turn| {
            let sleep = self.line(turn).sleep.as_ref().filter(|sleep| !sleep.is_join)?;
            let wait = Wait::new(self.actor(shared, turn), self.text(turn));
            Some(Wait { at: sleep.place, held_by: (sleep.holder)(shared), ..wait })
        };
        asleep.filter_map(wait).chain((self.bystanders)(shared)).collect()
    }

    fn unreduced_actions(&self, state: &Progress<S>) -> Vec<Turn> {
        self.runnable(state).collect()
    }

    fn simpler(&self) -> Vec<Self> {
        (self.simpler)()
    }

    fn causes(&self, state: &Progress<S>) -> Vec<&'static str> {
        (self.causes)(&state.shared)
    }
}
