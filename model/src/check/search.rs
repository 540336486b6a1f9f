//! How far a search may go, and how far it has got.

use std::fmt;
use std::ops::ControlFlow;

use serde::Serialize;

use super::MAX_STATES;

/// The limits of a search. This crate reads no clock, so time is kept by the watcher.
pub struct Search<'a> {
    /// Stop after finding more states than this.
    pub max_states: usize,
    /// Stop before the search's own tables pass this size.
    pub max_bytes: usize,
    /// Whether to try a model's [`symmetric`](super::System::symmetric) form first.
    pub uses_symmetry: bool,
    /// Called every few thousand states. It breaks when time is up.
    pub watcher: Box<dyn FnMut(Status) -> ControlFlow<()> + 'a>,
}

impl Default for Search<'_> {
    fn default() -> Self {
        let watcher = Box::new(|_| ControlFlow::Continue(()));
        Self { max_states: MAX_STATES, max_bytes: usize::MAX, uses_symmetry: true, watcher }
    }
}

impl Search<'_> {
    pub(super) fn report(&mut self, status: Status) -> Option<Limit> {
        if status.bytes > self.max_bytes {
            return Some(Limit::Memory);
        }
        (self.watcher)(status).is_break().then_some(Limit::Time)
    }
}

/// The size of a search so far.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
pub struct Status {
    /// Distinct states found.
    pub states: usize,
    /// Moves between them.
    pub transitions: usize,
    /// Steps from the start to the furthest state.
    pub depth: usize,
    /// An estimate, from above, of the memory needed to finish with these states.
    #[serde(skip)]
    pub bytes: usize,
}

/// What cut a search short.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Limit {
    /// [`Search::max_states`].
    States,
    /// [`Search::max_bytes`].
    Memory,
    /// [`Search::watcher`].
    Time,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::States => "state",
            Self::Memory => "memory",
            Self::Time => "time",
        })
    }
}
