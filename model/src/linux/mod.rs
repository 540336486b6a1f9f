//! Models of how Linux tears things down: threads, waits, references and completion queues.
//!
//! A [`Fault`] is a small change of mechanism. No move leads to a "hung" state: the checker has to
//! find that the threads can no longer go on. [`crate::models`] builds and runs these models.

mod about;
mod budget;
pub(crate) mod credits;
mod fault;
mod fix;
pub(crate) mod initiator;
pub(crate) mod iscsi_initiator;
pub mod known;
pub(crate) mod lio;
pub mod probed;
pub(crate) mod removal;
pub(crate) mod srp_initiator;
pub(crate) mod srp_target;
pub(crate) mod target;
pub mod waits;

pub use about::{About, History, Sign, Version};
pub use fault::Fault;
pub use fix::Fix;
