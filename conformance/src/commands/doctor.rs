//! `fabricheck doctor`.

use crate::report::{self, Exit};
use crate::stands::doctor;
use crate::stands::lab::LabOptions;

#[derive(clap::Args)]
#[command(after_help = "It changes nothing, and without --boot it downloads nothing.")]
pub(super) struct Args {
    /// Also get the lab's kernel and start its guests. The exit status is 3 if that fails
    #[arg(long)]
    boot: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    lab: LabOptions,
}

pub(super) fn main(args: Args) -> anyhow::Result<Exit> {
    let boot = args.boot.then(|| doctor::boot(&args.lab));
    let exit = if boot.iter().all(|check| check.ok) { Exit::Clean } else { Exit::Incomplete };
    let checks: Vec<_> = doctor::examine().into_iter().chain(boot).collect();
    if args.json {
        report::print(format_args!("{:#}", serde_json::json!({"schema": 1, "checks": checks})))?;
    } else {
        checks.iter().try_for_each(report::print)?;
    }
    Ok(exit)
}
