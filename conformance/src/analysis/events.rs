//! Holds a recording of a kernel's events to the model of that kernel.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use fabricheck_model::Rule;
use fabricheck_model::linux::probed::Recording;

use crate::engine::{Outcome, Stop};
use crate::input;
use crate::report::{BadInput, Exit, Finding, Moves, Output, Report, Verdict};

const LARGEST_FILE: usize = 256 << 20;

/// Adds to `outcome` what the model makes of `recording`, and to `moves` what the kernel was seen to do.
pub(crate) fn judge(recording: &Recording, outcome: &mut Outcome, moves: &mut Moves) {
    let (fitting, subject) = (recording.fit(), recording.head.subject);
    moves.add_case((subject.moves)(&recording.head.kernel), &fitting.seen);
    if let Some(departure) = fitting.departure {
        let (fitted, all) = (fitting.fitted, recording.events.len());
        let message = match departure.event {
            Some(_) => format!("the kernel did what {} cannot do there", subject.model),
            None => format!("the kernel fell silent where {} must go on", subject.model),
        };
        // The fault may as well be the model's, so nobody is blamed.
        let mut finding = Finding::failure(Rule::named("model-departure"), None, message);
        let details = format!("{fitted} steps fitted, of {all} events\n{departure}");
        finding.extra.insert("details".into(), details.into());
        finding.extra.insert("departure".into(), serde_json::json!(departure));
        outcome.findings.push(finding);
    }
    fitting.inconclusive.into_iter().for_each(|reason| leave_unjudged(outcome, reason));
}

/// A case whose events could not be matched has not passed. One that failed or was skipped stays so.
pub(crate) fn leave_unjudged(outcome: &mut Outcome, reason: String) {
    if outcome.verdict() != Verdict::Failed {
        outcome.stop.get_or_insert(Stop::Inconclusive(reason));
    }
}

/// `check --events`.
pub(crate) fn check_files(files: &[PathBuf], output: &Output) -> Result<Exit> {
    output.retire_old_reports()?;
    let mut report = Report { command: "check".into(), ..Report::default() };
    for file in files {
        let id = file.display().to_string();
        let recording = read(file).context(BadInput(format!("cannot read {id}")))?;
        let mut outcome = Outcome::default();
        judge(&recording, &mut outcome, &mut report.moves);
        let Recording { head, events } = recording;
        let title =
            format!("{} events of Linux {} fit {}", events.len(), head.release, head.subject.model);
        let result = outcome.into_result(&id, &title);
        output.progress(&result);
        report.cases.push(result);
    }
    output.finish(&report)
}

fn read(file: &Path) -> Result<Recording> {
    Recording::parse(&input::text(file, LARGEST_FILE)?).map_err(|why| anyhow!(why))
}
