//! `fabricheck agent`: the lab's hands inside a guest.

use crate::report::Exit;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn main(_args: Args) -> anyhow::Result<Exit> {
    fabricheck_lab::serve_as_agent()?;
    Ok(Exit::Clean)
}
