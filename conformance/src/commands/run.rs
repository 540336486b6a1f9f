//! `fabricheck run`.

use crate::case::Against;
use crate::drivers;
use crate::engine::{Options, Suite};
use crate::report::Exit;
use crate::stands::address::TargetArgs;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_args(list_needs_no_url))]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten, next_help_heading = "Cases")]
    pub options: Options,
}

const EXAMPLES: &str = "\
Examples:
  fabricheck run iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1
  fabricheck run iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1 logout/ 7143-6.3.5-a --allow-writes
  fabricheck run lab:tcp --out results
  fabricheck run --list";

pub(super) fn main(Args { mut target, mut options }: Args) -> anyhow::Result<Exit> {
    // A list needs no target, so its first argument may be a selector.
    let is_selector = |word: &mut String| !word.contains("://") && !word.starts_with("lab:");
    if options.list {
        options.selectors.splice(..0, target.url.take_if(is_selector));
    }
    let suite = Suite::select(&options, Against::Target, target.transport()?)?;
    let shares = suite.shares();
    suite.run(|| drivers::run::start(&target, &options, shares))
}

fn list_needs_no_url(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "url" { arg.required(false).required_unless_present("list") } else { arg }
}
