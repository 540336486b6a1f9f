//! SRP: the specification of a channel's life and credits, and the monitor that runs it.
//!
//! ```
//! use fabricheck_model::srp::{Channel, Step, Violation};
//!
//! let steps = [Step::Login, Step::Accept { credits: 1 }, Step::Request];
//! let channel = steps.into_iter().try_fold(Channel::default(), Channel::step)?;
//! assert_eq!(channel.step(Step::Request), Err(Violation::NoCredit));
//! # Ok::<(), Violation>(())
//! ```

mod channel;
mod fields;
mod monitor;
mod spec;
mod tasks;
mod transition;

pub use crate::judge::rdma::Message;
pub use monitor::Monitor;
pub(crate) use spec::Situation;
pub use spec::{Channel, Step, Violation};
pub use transition::{Stage, Transition};
