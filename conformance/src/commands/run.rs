//! `fabricheck run`.

use std::sync::Arc;

use crate::case::{Against, Transport};
use crate::engine::{Options, Suite};
use crate::net::guard::Guard;
use crate::players::initiator::Tester;
use crate::players::srp;
use crate::report::Exit;
use crate::stands::address::TargetArgs;
use crate::stands::lab::Watched;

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
    let transport = target.transport()?;
    let suite = Suite::select(&options, Against::Target, transport)?;
    let (guard, shares) =
        (Arc::new(Guard::new(options.permissions, &options.output)), suite.shares());
    if transport == Transport::Srp {
        return suite.run(|deadlines| {
            let mut tester = srp::Tester::open(&target, &guard, deadlines)?;
            tester.share_out(shares, &guard);
            let lab = tester.lab.clone();
            Watched::new(tester, lab)
        });
    }
    suite.run(|deadlines| {
        let endpoint = target.open(&guard)?;
        let lab = endpoint.lab.clone();
        let mut tester = Tester::new(endpoint, deadlines)?;
        tester.command = [vec!["run".into()], target.words()].concat();
        tester.share_out(shares, &guard);
        Watched::new(tester, lab)
    })
}

fn list_needs_no_url(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "url" { arg.required(false).required_unless_present("list") } else { arg }
}
