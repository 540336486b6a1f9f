//! What the threads of Linux's storage transports wait for, and who provides it.
//!
//! This was read from the sources of 6.1 and 6.12, and the names of older kernels were added to it.
//! It has three parts, and no answers:
//!
//! - a [`Need`] is a kind of thing that can be waited for;
//! - a [`Site`] is a place where a thread sleeps for one;
//! - a [`Role`] is what a thread is doing, by the frames above its wait, and so which needs it has
//!   still to meet for others.
//!
//! `explain` joins them into a graph. A model names the same waits through `Site::place`.
//! In every list of functions, a name that ends in `*` stands for all that begin so.

mod area;
pub(crate) mod initiator;
mod kernel;
pub(crate) mod rdma;
mod sleep;
pub(crate) mod target;

pub mod need;

pub use area::Area;
pub use need::Need;
pub(crate) use sleep::Layer;
pub use sleep::Sleep;

use crate::check::{Place, Stay};

pub type Functions = &'static [&'static str];

pub(crate) fn is_among(function: &str, functions: &[&str]) -> bool {
    functions.iter().any(|name| match name.strip_suffix('*') {
        Some(start) => function.starts_with(start),
        None => function == *name,
    })
}

/// A place where a thread sleeps.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// The function, under its present name first.
    pub functions: Functions,
    /// One of these is on the stack too, unless the list is empty.
    pub called_from: Functions,
    /// The ways of sleeping that mean this wait. One function can have several waits.
    pub sleeps: &'static [Sleep],
    /// The thread may be asleep further in, in code that differs from driver to driver.
    pub is_deep: bool,
    /// Nothing, if the thread only waits for work.
    pub need: Option<&'static Need>,
    /// What is waited for here, in words.
    pub meaning: &'static str,
}

impl Site {
    /// Every site. Of two that fit a stack at the same frame, the earlier counts.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [target::SITES, initiator::SITES, rdma::SITES, kernel::SITES].into_iter().flatten()
    }

    /// This site as a model's place, for the callers and the role that the model covers.
    pub(crate) const fn place(self, called_from: Functions, role: Functions, stay: Stay) -> Place {
        Place { functions: self.functions, called_from, role, meaning: self.meaning, stay }
    }

    const fn under(self, called_from: Functions) -> Self {
        Self { called_from, ..self }
    }

    const fn sleeping(self, sleeps: &'static [Sleep]) -> Self {
        Self { sleeps, ..self }
    }

    const fn or_deeper(self) -> Self {
        Self { is_deep: true, ..self }
    }

    const fn meaning(self, meaning: &'static str) -> Self {
        Self { meaning, ..self }
    }
}

/// Where a thread waits for work.
const fn idle(meaning: &'static str, functions: Functions) -> Site {
    let sleeps = &[Sleep::Event, Sleep::Io, Sleep::Hidden];
    Site { functions, called_from: &[], sleeps, is_deep: false, need: None, meaning }
}

/// Where a thread waits for something to happen.
const fn event(need: &'static Need, functions: Functions) -> Site {
    Site { need: Some(need), ..idle(need.what, functions) }
}

/// Where a thread waits for a lock.
const fn lock(need: &'static Need, functions: Functions) -> Site {
    event(need, functions).sleeping(&[Sleep::Lock, Sleep::Hidden])
}

/// Where a thread waits for a work item.
const fn flush(need: &'static Need, functions: Functions) -> Site {
    event(need, functions).sleeping(&[Sleep::Flush])
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    /// As the start of a sentence. Empty, if it only says what is held.
    pub doing: &'static str,
    /// The thread has one of these on its stack, as its work item or as its name.
    pub functions: Functions,
    /// And none of these.
    pub unless: Functions,
    /// What others cannot have until this thread goes on.
    pub owes: &'static [&'static Need],
}

impl Role {
    /// Every role. A thread can have several, and is described by the first.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [target::ROLES, initiator::ROLES, rdma::ROLES, kernel::ROLES].into_iter().flatten()
    }

    const fn unless(self, unless: Functions) -> Self {
        Self { unless, ..self }
    }
}

const fn role(doing: &'static str, owes: &'static [&'static Need], functions: Functions) -> Role {
    Role { doing, functions, unless: &[], owes }
}

const fn holds(owes: &'static [&'static Need], functions: Functions) -> Role {
    role("", owes, functions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_a_role_owes_is_waited_for_somewhere() {
        for &need in Role::all().flat_map(|role| role.owes) {
            assert!(Site::all().any(|site| site.need == Some(need)), "{}", need.what);
        }
    }
}
