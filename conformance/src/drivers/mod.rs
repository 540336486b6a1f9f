//! Puts a stand and a player together, as the driver that a command's flags ask for.

pub(crate) mod derived;
mod fleet;
pub(crate) mod pair;
pub(crate) mod run;
pub(crate) mod serve;
