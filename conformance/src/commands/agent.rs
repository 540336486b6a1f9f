//! `fabricheck agent`: the lab's hands inside a guest.

use crate::report::Exit;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Make the host's verbs calls, which come on standard input
    #[arg(long)]
    verbs: bool,
}

pub(super) fn main(args: Args) -> anyhow::Result<Exit> {
    if args.verbs {
        crate::stands::lab::serve_verbs()?;
    } else {
        fabricheck_lab::serve_as_agent()?;
    }
    Ok(Exit::Clean)
}
