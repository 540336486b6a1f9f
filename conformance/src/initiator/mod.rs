//! The scripted initiator: it does a case's steps against a target, and tells the monitor all that it sees.
//!
//! It holds no expectations of its own. What the target owes, and what it did wrong, comes from the monitor.

mod chap;
mod driver;
mod ending;
mod endpoint;
mod expect;
mod journal;
mod login;
mod negotiation;
mod player;
mod rdma;
mod receive;
mod requests;
mod scsi;
mod state;
mod survey;
mod text;
mod url;
mod view;
mod waiting;

pub(crate) use driver::Tester;
pub(crate) use endpoint::{Endpoint, TargetArgs};
pub(crate) use player::{Halt, Player};
pub(crate) use view::{Hazard, Standing, TaskStanding};
