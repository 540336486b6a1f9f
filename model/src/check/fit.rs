//! Matches a kernel's events to a model, step by step. It knows no protocol.
//!
//! Probes show only some moves, so a [`Fit`] holds every state that the model may be in. A reader
//! that knows the model turns pointers and threads into the model's terms, and says of each move
//! whether it would have shown as the event at hand.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{ProbeEvent, System};

/// The most states that may be possible at once.
const MAX_POSSIBLE: usize = 200_000;
/// The most moves that a departure lists.
const MAX_ALLOWED: usize = 24;

/// A model that a kernel's events can be matched to.
pub trait Probed: System<State: Eq> {
    /// The kind of this move, for the count of what a kernel was seen to do. There may be 128.
    fn kind(&self, state: &Self::State, action: &Self::Action) -> &'static str;

    /// Whether a kernel thread makes this move as soon as it can, with no timer, peer or disk to
    /// wait for. A kernel that has gone quiet has no such move left.
    fn is_due(&self, state: &Self::State, action: &Self::Action) -> bool;
}

/// How a move looks to the probes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Sight {
    /// It fires no probe, so it may have happened at any time.
    Unseen,
    /// It shows as the event at hand.
    Shows,
    /// It would have shown as another event.
    Other,
}

/// How far a run of events fits a model.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Fitting {
    /// The number of events that fitted.
    pub fitted: usize,
    /// The kinds of move that every run of the model which fits has made.
    pub seen: BTreeSet<&'static str>,
    /// Where the kernel left the model.
    pub departure: Option<Departure>,
    /// Why the rest could not be judged.
    pub inconclusive: Option<String>,
}

impl Fitting {
    /// Joins the match of another part of the same run.
    pub fn merge(&mut self, other: Self) {
        self.fitted += other.fitted;
        self.seen.extend(other.seen);
        self.departure = self.departure.take().or(other.departure);
        self.inconclusive = self.inconclusive.take().or(other.inconclusive);
    }
}

/// The place where no run of the model does what the kernel did.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Departure {
    /// The last step that fitted, with its event.
    pub last: Option<String>,
    /// The event that did not fit. With none, the kernel fell silent while a move was due.
    pub event: Option<String>,
    /// The moves that the model allowed there, or that were due.
    pub allowed: Vec<String>,
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "last step that fitted: {}", self.last.as_deref().unwrap_or("none"))?;
        match &self.event {
            Some(event) => write!(f, "event: {event}\nthe model allowed:")?,
            None => write!(f, "event: none, the kernel fell silent\nthe model had due:")?,
        }
        if self.allowed.is_empty() {
            return write!(f, " nothing");
        }
        self.allowed.iter().try_for_each(|step| write!(f, "\n  {step}"))
    }
}

/// A set of kinds of move, as bits that index [`Fit::kinds`].
type Kinds = u128;

/// Each state, with the kinds of move that all runs to it have made.
type Possible<S> = FxHashMap<S, Kinds>;

/// The states that a model may be in after the events so far.
///
/// After a departure, or once it has given up, it ignores all further events.
pub struct Fit<'a, M: Probed> {
    model: &'a M,
    possible: Possible<M::State>,
    kinds: Vec<&'static str>,
    /// The last event that fitted, and a move that shows as it.
    last: Option<(String, Option<Move<M>>)>,
    result: Fitting,
}

type Move<M> = (<M as stateright::Model>::State, <M as stateright::Model>::Action);

impl<'a, M: Probed> Fit<'a, M> {
    /// Starts from the model's initial states.
    pub fn new(model: &'a M) -> Self {
        let possible = model.init_states().into_iter().map(|state| (state, 0)).collect();
        Self { model, possible, kinds: Vec::new(), last: None, result: Fitting::default() }
    }

    /// Whether it has departed or given up.
    pub fn has_ended(&self) -> bool {
        self.result.departure.is_some() || self.result.inconclusive.is_some()
    }

    /// The states that are possible just after the last event.
    pub fn states(&self) -> impl Iterator<Item = &M::State> {
        self.possible.keys()
    }

    /// Takes an event that is one move: after any unseen moves, one that shows as it.
    pub fn step(&mut self, event: &ProbeEvent, sight: impl Fn(&M::State, &M::Action) -> Sight) {
        let Some(before) = self.after_unseen_moves(&sight) else { return };
        let (mut after, mut example) = (Possible::default(), None);
        for (state, &made) in &before {
            for action in self.moves(state) {
                if sight(state, &action) != Sight::Shows {
                    continue;
                }
                let Some(next) = self.model.next_state(state, action.clone()) else { continue };
                merge(&mut after, next, made | self.bit(state, &action));
                example.get_or_insert_with(|| (state.clone(), action));
            }
        }
        if after.is_empty() {
            return self.depart(Some(event), &before, |s, a| sight(s, a) != Sight::Unseen);
        }
        self.accept(event, after, example);
    }

    /// Takes an event that is no move, but tells something of the state: after any unseen moves,
    /// `holds` is true.
    pub fn observe(
        &mut self,
        event: &ProbeEvent,
        sight: impl Fn(&M::State, &M::Action) -> Sight,
        holds: impl Fn(&M::State) -> bool,
    ) {
        let Some(mut possible) = self.after_unseen_moves(&sight) else { return };
        if !possible.keys().any(&holds) {
            return self.depart(Some(event), &possible, |s, a| sight(s, a) != Sight::Unseen);
        }
        possible.retain(|state, _| holds(state));
        self.accept(event, possible, None);
    }

    /// Ends the match as inconclusive, as when the kernel has outgrown the model's bounds.
    pub fn give_up(&mut self, reason: impl Into<String>) {
        if !self.has_ended() {
            self.result.inconclusive = Some(reason.into());
        }
    }

    /// Ends the match at a kernel that has gone quiet. It departs, with no event, if a move is
    /// still due in every state that unseen moves lead to. Of `sight`, only `Unseen` matters.
    pub fn finish(mut self, sight: impl Fn(&M::State, &M::Action) -> Sight) -> Fitting {
        if let Some(possible) = self.after_unseen_moves(&sight) {
            let model = self.model;
            let is_due = |state: &M::State, action: &M::Action| {
                model.is_due(state, action) && model.next_state(state, action.clone()).is_some()
            };
            if possible.keys().all(|state| self.moves(state).iter().any(|it| is_due(state, it))) {
                self.depart(None, &possible, |s, a| is_due(s, a) && sight(s, a) != Sight::Unseen);
            }
        }
        let made = self.possible.values().copied().reduce(|all, made| all & made).unwrap_or(0);
        let kinds = self.kinds.iter().enumerate().filter(|(bit, _)| made >> bit & 1 == 1);
        Fitting { seen: kinds.map(|(_, kind)| *kind).collect(), ..self.result }
    }

    fn after_unseen_moves(
        &mut self,
        sight: &impl Fn(&M::State, &M::Action) -> Sight,
    ) -> Option<Possible<M::State>> {
        if self.has_ended() {
            return None;
        }
        let mut possible = self.possible.clone();
        // A state comes up again only when it loses a kind, so this ends.
        let mut queue: VecDeque<M::State> = possible.keys().cloned().collect();
        while let Some(state) = queue.pop_front() {
            let made = possible[&state];
            for action in self.moves(&state) {
                if sight(&state, &action) != Sight::Unseen {
                    continue;
                }
                let made = made | self.bit(&state, &action);
                if let Some(next) = self.model.next_state(&state, action)
                    && merge(&mut possible, next.clone(), made)
                {
                    queue.push_back(next);
                }
            }
            if possible.len() > MAX_POSSIBLE {
                let fitted = self.result.fitted;
                self.give_up(format!("over {MAX_POSSIBLE} states fit the first {fitted} events"));
                return None;
            }
        }
        Some(possible)
    }

    fn moves(&self, state: &M::State) -> Vec<M::Action> {
        let mut actions = Vec::new();
        self.model.actions(state, &mut actions);
        actions
    }

    fn bit(&mut self, state: &M::State, action: &M::Action) -> Kinds {
        let kind = self.model.kind(state, action);
        let index = self.kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
            self.kinds.push(kind);
            self.kinds.len() - 1
        });
        assert!(index < Kinds::BITS as usize, "the model has too many kinds of move");
        1 << index
    }

    fn accept(&mut self, event: &ProbeEvent, after: Possible<M::State>, step: Option<Move<M>>) {
        self.possible = after;
        self.last = Some((event.line.clone(), step));
        self.result.fitted += 1;
    }

    fn depart(
        &mut self,
        event: Option<&ProbeEvent>,
        possible: &Possible<M::State>,
        is_listed: impl Fn(&M::State, &M::Action) -> bool,
    ) {
        let mut allowed = BTreeSet::new();
        for state in possible.keys() {
            for action in self.moves(state) {
                if is_listed(state, &action)
                    && self.model.next_state(state, action.clone()).is_some()
                {
                    // What a thread was about to do says more than what a peer might have done.
                    allowed.insert((!self.model.is_due(state, &action), self.tell(state, &action)));
                }
            }
        }
        let more = allowed.len().saturating_sub(MAX_ALLOWED);
        let mut allowed: Vec<_> = allowed.into_iter().take(MAX_ALLOWED).map(|it| it.1).collect();
        allowed.extend((more > 0).then(|| format!("and {more} more")));
        let last = self.last.as_ref().map(|(line, step)| match step {
            Some((state, action)) => format!("{} ({line})", self.tell(state, action)),
            None => line.clone(),
        });
        let event = event.map(|event| event.line.clone());
        self.result.departure = Some(Departure { last, event, allowed });
    }

    fn tell(&self, state: &M::State, action: &M::Action) -> String {
        let step = self.model.describe(state, action);
        let function = step.function.map(|name| format!(" [{name}]")).unwrap_or_default();
        format!("{} {}{function}", step.actor, step.action)
    }
}

/// Adds one more run to `state`, and says whether that changed anything.
fn merge<S: Eq + std::hash::Hash>(possible: &mut Possible<S>, state: S, made: Kinds) -> bool {
    match possible.entry(state) {
        Entry::Vacant(entry) => {
            entry.insert(made);
            true
        }
        Entry::Occupied(mut entry) => {
            let before = *entry.get();
            entry.insert(before & made);
            before & made != before
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Liveness, Step};

    /// Moves from state to state, by name. Those in capitals fire a probe, and those that end in
    /// `!` are due.
    struct Table(&'static [(u32, &'static str, u32)]);

    impl stateright::Model for Table {
        type State = u32;
        type Action = (&'static str, u32);

        fn init_states(&self) -> Vec<u32> {
            vec![0]
        }
        fn actions(&self, &state: &u32, actions: &mut Vec<Self::Action>) {
            actions.extend(self.0.iter().filter(|row| row.0 == state).map(|row| (row.1, row.2)));
            actions.extend(self.0.is_empty().then_some(("count", state + 1)));
        }
        fn next_state(&self, _: &u32, action: Self::Action) -> Option<u32> {
            Some(action.1)
        }
    }

    impl System for Table {
        fn liveness(&self) -> Vec<Liveness<Self>> {
            Vec::new()
        }
        fn owed_by(&self, _: &Self::Action) -> Option<u8> {
            None
        }
        fn describe(&self, _: &u32, action: &Self::Action) -> Step {
            Step::new("thread", action.0)
        }
    }

    impl Probed for Table {
        fn kind(&self, _: &u32, action: &Self::Action) -> &'static str {
            action.0
        }
        fn is_due(&self, _: &u32, action: &Self::Action) -> bool {
            action.0.ends_with('!')
        }
    }

    const CLOSE: Table = Table(&[
        (0, "left", 1),
        (0, "right", 1),
        (1, "arm", 2),
        (2, "WAIT", 3),
        (3, "WAKE", 4),
        (4, "run!", 5),
        (5, "FREE!", 6),
    ]);

    fn sight(name: &str, action: &str) -> Sight {
        match action {
            _ if action == name => Sight::Shows,
            _ if action.starts_with(char::is_lowercase) => Sight::Unseen,
            _ => Sight::Other,
        }
    }

    fn event(name: &'static str) -> ProbeEvent {
        let (command, caller, values) = Default::default();
        ProbeEvent { name, thread: 1, command, caller, values, line: format!("saw {name}") }
    }

    fn fit(model: &Table, names: &[&'static str]) -> Fitting {
        let mut fit = Fit::new(model);
        for name in names {
            fit.step(&event(name), |_, action| sight(name, action.0));
        }
        fit.finish(|_, action| sight("", action.0))
    }

    #[test]
    fn an_unseen_move_counts_only_if_every_run_that_fits_made_it() {
        let seen = ["arm", "WAIT", "WAKE", "run!", "FREE!"].into();
        let whole = Fitting { fitted: 3, seen, ..Fitting::default() };
        assert_eq!(fit(&CLOSE, &["WAIT", "WAKE", "FREE!"]), whole);
    }

    #[test]
    fn a_departure_names_the_last_step_the_event_and_what_was_allowed() {
        let fitting = fit(&CLOSE, &["WAIT", "FREE!", "WAKE"]);
        assert_eq!(fitting.fitted, 1);
        assert_eq!(
            fitting.departure.unwrap().to_string(),
            "last step that fitted: thread WAIT (saw WAIT)\nevent: saw FREE!\n\
             the model allowed:\n  thread WAKE"
        );
    }

    #[test]
    fn silence_departs_only_while_a_move_is_due() {
        assert_eq!(fit(&CLOSE, &["WAIT"]).departure, None);
        let departure = fit(&CLOSE, &["WAIT", "WAKE"]).departure.unwrap();
        assert_eq!((departure.event, departure.allowed), (None, vec!["thread FREE!".into()]));
    }

    #[test]
    fn an_observation_narrows_the_states_or_departs() {
        let mut fit = Fit::new(&CLOSE);
        fit.observe(&event("armed"), |_, action| sight("", action.0), |&state| state == 2);
        assert_eq!(fit.states().collect::<Vec<_>>(), [&2]);
        fit.observe(&event("unarmed"), |_, action| sight("", action.0), |&state| state < 2);
        let departure = fit.finish(|_, _| Sight::Other).departure.unwrap();
        assert_eq!(departure.event.as_deref(), Some("saw unarmed"));
    }

    #[test]
    fn too_many_states_are_inconclusive_and_no_departure() {
        let fitting = fit(&Table(&[]), &["WAIT"]);
        assert!(fitting.inconclusive.is_some() && fitting.departure.is_none(), "{fitting:?}");
    }
}
