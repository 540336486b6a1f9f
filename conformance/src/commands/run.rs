//! `fabricheck run`.

use std::num::NonZeroU8;

use anyhow::bail;
use fabricheck_lab::processors;

use crate::case::{Against, Transport};
use crate::drivers::{self, pair::Plan};
use crate::engine::{Options, Suite};
use crate::report::{BadInput, Exit};
use crate::search::edits::EditOptions;
use crate::stands::address::TargetArgs;
use crate::stands::lab::LabTarget;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_args(list_needs_no_url))]
pub(super) struct Args {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    edits: EditOptions,
    /// Record the target kernel's calls in each case, and match them to its model
    #[arg(long, conflicts_with = "recipe")]
    probes: bool,
    #[command(flatten, next_help_heading = "Cases")]
    pub options: Options,
}

/// The cases of a run share one pair of guests, and mostly wait.
const MOST_LAB_JOBS: usize = 8;

const EXAMPLES: &str = "\
Examples:
  fabricheck run iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1
  fabricheck run iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1 logout/ 7143-6.3.5-a --allow-writes
  fabricheck run lab:tcp --out results
  fabricheck run lab:tcp admin/ --recipe my-target.yaml
  fabricheck run lab:iser --inject unsolicited-write-kept
  fabricheck run --list";

pub(super) fn main(Args { mut target, edits, probes, mut options }: Args) -> anyhow::Result<Exit> {
    // A list needs no target, so its first argument may be a selector.
    let is_selector = |word: &mut String| !word.contains("://") && !word.starts_with("lab:");
    if options.list {
        options.selectors.splice(..0, target.url.take_if(is_selector));
    }
    let (transport, lab_target) = (target.transport()?, target.lab_target()?);
    let usual = LabTarget::usual(transport);
    let is_usual = lab_target.is_some_and(|it| std::ptr::eq(it.url, usual.url));
    if probes {
        if !is_usual {
            bail!(BadInput(format!("--probes is for Linux's target in the lab: lab:{transport}")));
        }
        target.lab.guests.probes = true;
    }
    let (choice, lab) = (edits.choose(transport)?, target.lab.clone());
    target.lab = choice.put_into(&lab);
    if lab_target.is_none() && target.url.is_some() {
        target.lab.guests.refuse()?;
    }
    choice.save_patches(&lab, &options.output)?;
    let faults = choice.derived(&options.selectors, transport)?;
    let plan = Plan {
        transport,
        choice,
        lab,
        target: lab_target.unwrap_or(usual),
        real_time: false,
        command: ["pair", "--transport", &transport.to_string()].map(String::from).into(),
    };
    if !faults.is_empty() {
        if !is_usual {
            bail!(BadInput(format!("the models' own cases are for lab:{transport}")));
        }
        return drivers::derived::run(plan, &faults, &options);
    }

    if lab_target.is_some() && transport == Transport::Tcp && !target.lab.has_kasan() {
        options.jobs = options.jobs.or(NonZeroU8::new((2 * processors()).min(MOST_LAB_JOBS) as u8));
    }
    let suite = Suite::select(&options, Against::Target, transport)?;
    let shares = suite.shares();
    let start = |plan: &Plan| {
        let mut target = target.clone();
        target.lab = plan.lab();
        drivers::run::start(&target, &options, shares.clone(), plan.prediction()?)
    };
    let control = || plan.control()?.map(|(what, plan)| Ok((what, start(&plan)?))).transpose();
    suite.first_without(control)?.run(|| start(&plan))
}

fn list_needs_no_url(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "url" { arg.required(false).required_unless_present("list") } else { arg }
}
