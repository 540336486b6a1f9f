//! `fabricheck report`.

use std::path::Path;

use anyhow::Context;

use crate::report::{BadInput, Document, Exit, Output, Part, combine};

#[derive(clap::Args)]
#[command(after_help = "\
Reports that share no case, such as shards, are merged. Others are set side by side.
Reports with the same label are merged into one column.

Examples:
  fabricheck report shard-*/report.json --out merged
  fabricheck report 6.1=old/report.json 6.12=new/report.json --markdown")]
pub(super) struct Args {
    /// A report.json, or the folder that holds it
    #[arg(required = true, value_name = "[LABEL=]REPORT")]
    reports: Vec<String>,
    /// Print the totals, broken rules and cases as Markdown tables
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) fn main(args: Args) -> anyhow::Result<Exit> {
    let parts = args.reports.iter().map(|argument| read(argument)).collect::<Result<_, _>>()?;
    args.output.publish(&combine(parts)?, args.markdown)
}

fn read(argument: &str) -> anyhow::Result<Part> {
    let (label, path) = match argument.split_once('=') {
        Some((label, path)) if !Path::new(argument).exists() => (Some(label.into()), path),
        _ => (None, argument),
    };
    let document =
        Document::read(Path::new(path)).context(BadInput(format!("cannot read {path}")))?;
    Ok(Part { label, path: path.into(), document })
}
