//! `fabricheck pair`.

use crate::report::Exit;

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn main(_args: Args) -> anyhow::Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
