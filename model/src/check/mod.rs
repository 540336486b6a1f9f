//! Checks a stateright model for safety and for progress.
//!
//! stateright's `eventually` says nothing about a run that ends in a loop, and a kernel hang is such a
//! run: one thread is stuck while the initiator retries for ever. So a [`System`] adds to
//! [`stateright::Model`] its obligations and who owes each move, and [`check`] searches the explored
//! graph for a fair run that leaves an obligation open.
//!
//! A search uses all threads of the `rayon` pool that it is called in, and gives the same answer on any number.
//!
//! For threads that are lists of steps and waits, [`Threads`] is a ready-made system.
//!
//! **Fairness.** An actor that stays able to make a move that it owes makes one in the end. Nobody owes
//! an optional move, such as a link failure or a new command: it may never come, so it rescues nothing.
//!
//! ```
//! use fabricheck_model::check::{Liveness, Search, Step, System, check};
//!
//! /// A login that is retried for ever, and never answered.
//! struct Retry;
//!
//! impl stateright::Model for Retry {
//!     type State = bool;
//!     type Action = &'static str;
//!
//!     fn init_states(&self) -> Vec<bool> {
//!         vec![false]
//!     }
//!     fn actions(&self, &sent: &bool, actions: &mut Vec<&'static str>) {
//!         actions.push(if sent { "gives up" } else { "sends a login" });
//!     }
//!     fn next_state(&self, sent: &bool, _: &'static str) -> Option<bool> {
//!         Some(!sent)
//!     }
//! }
//!
//! impl System for Retry {
//!     fn liveness(&self) -> Vec<Liveness<Self>> {
//!         vec![Liveness::<Self>::new("progress-login", "the initiator logs in", 1, |_, _, _| true)]
//!     }
//!     fn owed_by(&self, _: &&'static str) -> Option<u8> {
//!         Some(0)
//!     }
//!     fn describe(&self, _: &bool, action: &&'static str) -> Step {
//!         Step::new("initiator", *action)
//!     }
//! }
//!
//! let outcome = check(&Retry, &mut Search::default());
//! let hang = outcome.counterexamples().next().unwrap();
//! assert_eq!((hang.steps.len(), hang.repeats_from), (2, Some(0)));
//! ```

mod causes;
#[cfg(test)]
pub(crate) mod changed;
mod diagram;
mod explore;
mod fifo;
mod fingerprint;
mod fit;
mod graph;
#[cfg(test)]
mod oracle;
mod outside;
mod probe;
mod progress;
mod property;
mod search;
mod seen;
mod story;
mod threads;
mod trace;
mod verdict;

use std::fmt::Debug;
use std::hash::Hash;

pub use causes::diagnose;
pub use diagram::Diagram;
pub(crate) use fifo::Fifo;
pub use fit::{Departure, Fit, Fitting, Probed, Sight};
pub use graph::MAX_STATES;
pub use outside::{Deed, Outside, Peer};
pub use probe::{Probe, ProbeEvent};
pub use property::{Invariant, Liveness, properties};
pub use search::{Limit, Search, Status};
pub use story::{Steps, Story};
pub use threads::{Changes, Completion, Cue, Progress, Reads, Shared, Thread, Threads};
pub use trace::{Counterexample, Place, Stay, Step, Wait};
pub use verdict::{Checked, Replay, Verdict, Verification, check, endings, replay, retrace};

/// A stateright model that also says what must happen, and how to tell its story.
pub trait System:
    stateright::Model<State: Clone + Hash + Send, Action: Clone + Debug> + Sync
{
    /// What must hold in every state. [`properties`] turns these into stateright's.
    fn invariants(&self) -> Vec<Invariant<Self>> {
        Vec::new()
    }

    /// What must end once it has begun, the most telling first. At most 32 instances in all.
    fn liveness(&self) -> Vec<Liveness<Self>>;

    /// The actor, numbered below 31, that owes this move; `None` if the move is optional.
    fn owed_by(&self, action: &Self::Action) -> Option<u8>;

    /// The move as a line of a counterexample.
    fn describe(&self, state: &Self::State, action: &Self::Action) -> Step;

    /// Who is blocked in this state, and on what.
    fn waits(&self, _state: &Self::State) -> Vec<Wait> {
        Vec::new()
    }

    /// Where the kernel crashes in this state, which breaks an invariant, if a stack would show it.
    fn crash(&self, _state: &Self::State) -> Option<&'static Place> {
        None
    }

    /// Forms of the model with fewer moves, the simplest first, whose every run is one of its own.
    /// A counterexample from one of them is quicker to find, and easier to bring about.
    fn simpler(&self) -> Vec<Self> {
        Vec::new()
    }

    /// A form of the model that does not tell interchangeable things apart. Each fair run of the model must be a
    /// fair run of it, so that its being verified verifies the model. If it is not, the model itself is searched.
    fn symmetric(&self) -> Option<Self> {
        None
    }

    /// The known faults whose mark this state bears. At most 32 in all. See [`diagnose`].
    fn causes(&self, _state: &Self::State) -> Vec<&'static str> {
        Vec::new()
    }

    /// The moves that a stored trace may make here. They are more than `actions` gives if that
    /// leaves out orders which change nothing.
    fn unreduced_actions(&self, state: &Self::State) -> Vec<Self::Action> {
        let mut actions = Vec::new();
        self.actions(state, &mut actions);
        actions
    }
}
