//! `fabricheck explain`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, bail};
use fabricheck_model::explain::Conclusion;

use crate::analysis::explain::explain;
use crate::report::{BadInput, CaseResult, Exit, Output, Progress, Report, Verdict};

const MAX_LOG_MIB: usize = 256;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Kernel output or a mail that quotes it; `-` reads standard input
    log: PathBuf,
    #[command(flatten)]
    pub output: Output,
}

const EXAMPLES: &str = "\
Examples:
  fabricheck explain hung.txt
  journalctl -k | fabricheck explain -";

pub(super) fn main(Args { log, output }: Args) -> anyhow::Result<Exit> {
    let name = log.display().to_string();
    let text = read(&log).context(BadInput(format!("cannot read {name}")))?;
    output.retire_old_reports()?;
    let started = Instant::now();
    let spinner = Progress::new("asking the models");
    let explanation = explain(&text);
    drop(spinner);

    let verdict = match explanation.conclusion() {
        Conclusion::Fits => Verdict::Failed,
        Conclusion::NotStorageTransport => Verdict::Passed,
        Conclusion::NoStacks => bail!(BadInput(format!(
            "{name} has no kernel stack: no frame of the form function+0x1a/0x2b was found"
        ))),
        _ => Verdict::Inconclusive,
    };
    output.say(explanation.to_string().trim());
    let result = CaseResult {
        id: name,
        title: "kernel stacks".into(),
        verdict,
        reason: (verdict != Verdict::Failed).then(|| explanation.headline()),
        seconds: started.elapsed().as_secs_f64(),
        findings: explanation.finding().into_iter().collect(),
        rerun: None,
        exchanges: Vec::new(),
    };
    let (command, extra) = ("explain".into(), explanation.members());
    output.finish(&Report { command, cases: vec![result], extra, ..Report::default() })
}

fn read(path: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    Ok(String::from_utf8_lossy(&crate::input::bytes(source, MAX_LOG_MIB << 20)?).into_owned())
}
