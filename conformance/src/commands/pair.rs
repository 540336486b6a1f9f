//! `fabricheck pair`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::case::Transport;
use crate::drivers::pair::Plan;
use crate::engine::Options;
use crate::report::{BadInput, Exit};
use crate::search::edits::EditOptions;
use crate::stands::lab::{LabOptions, LabTarget};
use crate::stands::recipe::{self, Recipe};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// What carries the SCSI commands
    #[arg(long, required_unless_present_any = ["inject", "fix"])]
    transport: Option<Transport>,
    /// Repeat each selected case with each fault at each of its protocol steps [default case: a clean life]
    #[arg(long)]
    sweep: bool,
    /// Sweep every SCSI command and data message of a step, and not only the first of each kind
    #[arg(long, requires = "sweep")]
    every_message: bool,
    /// Wait out the time in which both guests of the lab are idle, and do not skip it
    #[arg(long, conflicts_with = "hosts")]
    real_time: bool,
    /// Record both kernels' calls in each case, and match them to their models
    #[arg(long, conflicts_with_all = ["hosts", "recipe"])]
    probes: bool,
    /// Put your own target in the lab, in place of Linux's
    #[arg(long, value_name = "FILE", value_parser = recipe::parse_flag, conflicts_with_all = ["hosts", "inject", "fix"])]
    recipe: Option<&'static Recipe>,
    /// Use your own hosts, over ssh, and not the lab
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inject", "fix", "sweep"])]
    hosts: Option<PathBuf>,
    /// Say what would be done on those hosts, and reach neither
    #[arg(long, requires = "hosts")]
    dry_run: bool,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    lab: LabOptions,
    #[command(flatten)]
    edits: EditOptions,
}

const EXAMPLES: &str = "\
Examples:
  fabricheck pair --transport iser
  fabricheck pair --transport srp pair/cable-pull --kernel linux-image-6.12-amd64
  fabricheck pair --transport iser --sweep --out results
  fabricheck pair --transport iser hang.yaml --patch fix.diff --repeat 20
  fabricheck pair --transport iser --hosts hosts.yaml --dry-run
  fabricheck pair --inject unsolicited-write-kept
  fabricheck pair --fix credit-with-response --repeat 10";

pub(super) fn main(mut args: Args) -> Result<Exit> {
    let transport = args.transport.or(args.edits.transport());
    let transport = transport.context(BadInput("--fix all needs --transport".into()))?;
    if args.probes {
        args.lab.guests.probes = true;
    }
    let choice = args.edits.choose(transport)?;
    choice.save_patches(&args.lab, &args.options.output)?;
    let command = args.command_line(transport);
    let plan = Plan {
        transport,
        choice,
        lab: args.lab,
        target: LabTarget::find(&format!("lab:{transport}"), args.recipe)?,
        real_time: args.real_time,
        command,
    };
    match args.hosts {
        Some(file) => plan.run_on_hosts(&file, args.dry_run, args.options),
        None if args.sweep => plan.sweep(args.every_message, args.options),
        None => plan.run_in_lab(args.options),
    }
}

impl Args {
    /// The arguments that ask for the same hosts and faults again.
    fn command_line(&self, transport: Transport) -> Vec<String> {
        let mut words = vec!["pair".into(), "--transport".into(), transport.to_string()];
        if let Some(file) = &self.hosts {
            words.extend(["--hosts".into(), file.display().to_string()]);
        }
        words.extend(self.recipe.into_iter().flat_map(Recipe::flags));
        words.extend(self.real_time.then(|| "--real-time".into()));
        words.extend(self.sweep.then(|| "--sweep".into()));
        words.extend(self.every_message.then(|| "--every-message".into()));
        words
    }
}
