//! `fabricheck rules`.

use anyhow::ensure;

use crate::report::{BadInput, Exit, Ledger, print};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fabricheck rules 7143-6.3.5
  fabricheck rules --unchecked")]
pub(super) struct Args {
    /// List only the rules whose id starts so
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// List only the rules that nothing checks, each with the reason
    #[arg(long)]
    unchecked: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print Markdown tables
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub(super) fn main(args: Args) -> anyhow::Result<Exit> {
    for prefix in &args.prefixes {
        let exists = fabricheck_model::Rule::all().iter().any(|rule| rule.id.starts_with(prefix));
        ensure!(exists, BadInput(format!("no rule's id starts with {prefix:?}")));
    }
    let is_named = |id: &str| args.prefixes.iter().any(|prefix| id.starts_with(prefix));
    let ledger = Ledger::new(|entry| {
        (args.prefixes.is_empty() || is_named(entry.id)) && !(args.unchecked && entry.checked)
    })?;

    print(if args.json {
        serde_json::to_string_pretty(&ledger)?
    } else if args.markdown {
        ledger.markdown()
    } else {
        ledger.to_string()
    })?;
    Ok(Exit::Clean)
}
