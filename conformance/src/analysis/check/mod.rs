//! Runs the model checker, and hands over what it finds.

mod case;
mod narrative;
mod prediction;
mod saved;

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use fabricheck_model::check::{Counterexample, Search, Verification};
use fabricheck_model::linux::Fault;
use fabricheck_model::models::Setup;
use fabricheck_model::{Rule, check};
use serde_json::{Value, json};

pub(crate) use self::prediction::{Prediction, predict};
pub(crate) use self::saved::Saved;
use crate::report::{CaseResult, Finding, Output, Progress, Verdict};

/// How often a long search says where it is, when there is no terminal for a spinner.
const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Where each search must stop.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits (a search that hits one is inconclusive)")]
pub(crate) struct Limits {
    /// Stop a search after this many states
    #[arg(long, value_name = "N", default_value_t = check::MAX_STATES)]
    max_states: usize,
    /// Stop a search before its tables pass this size
    #[arg(long, value_name = "MIB", default_value_t = 4096)]
    max_memory: usize,
    /// Stop a search after this long
    #[arg(long, value_name = "SECONDS")]
    time: Option<u64>,
}

/// One search to make.
pub(crate) struct Job {
    /// Its name in the report.
    pub id: String,
    pub setup: Setup,
    /// The rows that were taken out of the specification.
    pub without: Vec<String>,
    /// For each step of a saved trace, the moves that it stands for. They are followed first.
    pub replay: Option<Vec<Vec<String>>>,
    /// The same without the cure. Unless that breaks, a pass says nothing of the cure.
    pub control: Option<Setup>,
}

/// A search that has verified its model.
#[derive(Clone)]
pub(crate) struct Made {
    id: String,
    setup: Setup,
    verification: Verification,
}

/// What the search of a job gave.
struct Searched {
    verification: Verification,
    /// For a version of Linux, one counterexample for each of its faults.
    causes: Vec<Counterexample>,
    /// For a saved trace, how many of its steps were followed, and of how many.
    followed: Option<(usize, usize)>,
}

impl From<Verification> for Searched {
    fn from(verification: Verification) -> Self {
        Self { verification, causes: Vec::new(), followed: None }
    }
}

impl Limits {
    fn search(self, label: &str) -> Search<'_> {
        let (started, spinner) = (Instant::now(), Progress::new(label));
        let mut next_line = LOG_INTERVAL;
        let watcher = Box::new(move |status: check::Status| {
            let (elapsed, mebibytes) = (started.elapsed(), status.bytes >> 20);
            let text = format!("{} states, depth {}, {mebibytes} MiB", status.states, status.depth);
            if elapsed >= next_line && !std::io::stderr().is_terminal() {
                next_line = elapsed + LOG_INTERVAL;
                let _ = writeln!(std::io::stderr(), "{label}: {text}");
            }
            spinner.set(text);
            match self.time {
                _ if crate::interrupt::interrupted() => ControlFlow::Break(()),
                Some(seconds) if elapsed.as_secs() >= seconds => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        });
        let max_bytes = self.max_memory.saturating_mul(1 << 20);
        Search { max_states: self.max_states, max_bytes, watcher, ..Search::default() }
    }
}

impl Job {
    /// Makes the search, and tells and saves what it finds. The JSON has its figures and properties.
    ///
    /// A search that is among those already `made` is not made again.
    pub(crate) fn run(
        &self,
        limits: Limits,
        output: &Output,
        made: &mut Vec<Made>,
    ) -> anyhow::Result<(CaseResult, Value)> {
        let started = Instant::now();
        let same = made.iter().find(|it| it.setup.is_same_search(&self.setup)).cloned();
        let Searched { verification, causes, followed } = match &same {
            Some(same) if self.replay.is_none() => same.verification.clone().into(),
            _ => self.search(limits),
        };
        if verification.is_verified() {
            let (id, setup) = (self.id.clone(), self.setup.clone());
            made.push(Made { id, setup, verification: verification.clone() });
        }

        let mut findings = match causes.is_empty() {
            true => self.findings(&verification),
            false => causes.iter().map(|found| self.finding(found, &[])).collect(),
        };
        let doubt = || self.doubt(&verification).or_else(|| self.idle_fault(limits));
        let reason = findings.is_empty().then(doubt).flatten();
        let mut result = CaseResult {
            id: self.id.clone(),
            title: match same {
                Some(same) => format!("the same search as {}", same.id),
                None => self.title(&verification),
            },
            verdict: match (findings.is_empty(), &reason) {
                (false, _) => Verdict::Failed,
                (true, Some(_)) => Verdict::Inconclusive,
                (true, None) => Verdict::Passed,
            },
            reason,
            seconds: started.elapsed().as_secs_f64(),
            findings: Vec::new(),
            rerun: Some(self.command()),
            exchanges: Vec::new(),
        };
        output.progress(&result);
        if let Some((followed, all)) = followed {
            output.say(narrative::replay(followed, all, result.verdict));
        }
        // Without causes, the first counterexample stands for all.
        let first = verification.counterexamples().next().filter(|_| causes.is_empty());
        for (found, finding) in causes.iter().chain(first).zip(&mut findings) {
            self.tell(found, output);
            if output.out.is_some() {
                finding.extra.insert("files".into(), self.save(found, limits, output)?.into());
            }
        }
        result.findings = findings;
        Ok((result, self.figures(&verification)))
    }

    fn search(&self, limits: Limits) -> Searched {
        let search = &mut limits.search(&self.id);
        if let Some(moves) = &self.replay {
            let replay = self.setup.replay(&moves.concat(), search);
            let is_followed = |steps: &usize| moves[..*steps].concat().len() <= replay.followed;
            let followed = (0..=moves.len()).rfind(is_followed).zip(Some(moves.len()));
            return Searched { followed, ..replay.verification.into() };
        }
        if self.setup.linux().is_some() {
            let (verification, causes) = self.setup.diagnose(search);
            return Searched { causes, ..verification.into() };
        }
        self.setup.check(search).into()
    }

    fn tell(&self, found: &Counterexample, output: &Output) {
        match found.cause.and_then(Fault::find) {
            Some(fault) => output.say(narrative::Cause(found, fault)),
            None => output.say(narrative::Narrative(found, &self.setup)),
        }
    }

    fn title(&self, verification: &Verification) -> String {
        let (states, kernel) = (verification.status.states, self.setup.kernel());
        let ((major, minor), fixes) = (kernel.version, kernel.fixes);
        let linux = match fixes.iter().filter(|fix| fix.is_proven()).count() {
            count @ 2.. => format!("Linux {major}.{minor} with {count} fixes of ours; "),
            _ => String::new(),
        };
        let cut = verification
            .limit
            .map(|it| format!(", cut short by the {it} limit, so more may be broken"));
        format!("{states} states{}; {linux}{}", cut.unwrap_or_default(), self.conditions())
    }

    /// Why nothing is verified, although nothing may be broken.
    fn doubt(&self, verification: &Verification) -> Option<String> {
        let conditions = self.conditions();
        if let Some(limit) = verification.limit {
            if crate::interrupt::interrupted() {
                return Some(crate::engine::Stop::interrupted().to_string());
            }
            let states = verification.status.states;
            return Some(format!("hit its {limit} limit after {states} states; {conditions}"));
        }
        // What can follow one trace need not put every property to the test.
        let properties = verification.properties.iter().filter(|_| self.replay.is_none());
        properties.into_iter().find_map(|it| match it.verdict {
            check::Verdict::Vacuous(situation) => Some(format!(
                "\"{}\" is not put to the test, as in no state {situation}; {conditions}",
                it.claim
            )),
            _ => None,
        })
    }

    /// Why a search that broke nothing has not met the fault that it is about.
    fn idle_fault(&self, limits: Limits) -> Option<String> {
        let reason = match &self.control {
            Some(control) => {
                let search = &mut limits.search(&self.id);
                let verification = match &self.replay {
                    Some(moves) => control.replay(&moves.concat(), search).verification,
                    None => control.check(search),
                };
                if verification.counterexamples().next().is_some() {
                    return None;
                }
                "nothing was seen to break without the change either"
            }
            None if self.setup.fault().is_some() && self.setup.fix().is_none() => {
                "the fault breaks nothing within these bounds"
            }
            None => return None,
        };
        Some(format!("{reason}; {}", self.conditions()))
    }

    fn options(&self) -> Vec<(String, String)> {
        let fault = self.setup.fault().map(|fault| ("fault".to_owned(), fault.name().to_owned()));
        let fix = self.setup.fix().map(|fix| ("fix".to_owned(), fix.name().to_owned()));
        let rows = self.without.iter().map(|row| ("without".to_owned(), row.clone()));
        let bounds = self.setup.bounds().iter().map(|(it, n)| (it.to_string(), n.to_string()));
        let linux =
            self.setup.linux().map(|(major, minor)| ("linux".into(), format!("{major}.{minor}")));
        linux.into_iter().chain(fault).chain(fix).chain(rows).chain(bounds).collect()
    }

    fn conditions(&self) -> String {
        let options = self.options().into_iter().map(|(name, value)| format!("{name} {value}"));
        options.collect::<Vec<_>>().join(", ")
    }

    fn command(&self) -> String {
        let flags = self.options().into_iter().map(|(name, value)| format!(" --{name} {value}"));
        format!("fabricheck check {}{}", self.setup.entry().name, flags.collect::<String>())
    }

    /// One for each trace. A hang often breaks several properties at once.
    fn findings(&self, verification: &Verification) -> Vec<Finding> {
        let mut groups: Vec<Vec<&Counterexample>> = Vec::new();
        for found in verification.counterexamples() {
            match groups.iter_mut().find(|group| group[0].steps == found.steps) {
                Some(group) => group.push(found),
                None => groups.push(vec![found]),
            }
        }
        groups.iter().map(|group| self.finding(group[0], &group[1..])).collect()
    }

    fn finding(&self, found: &Counterexample, alike: &[&Counterexample]) -> Finding {
        let Value::Object(mut members) = json!(found) else { unreachable!("it is a struct") };
        members.remove("rule");
        if !alike.is_empty() {
            let lines: Vec<_> =
                alike.iter().map(|it| format!("also breaks: {}", it.property)).collect();
            members.insert("details".into(), lines.join("\n").into());
        }
        let steps = found.lead_up().len();
        let kind = if found.is_hang { "progress" } else { "safety" };
        let cause = found.cause.map(|name| format!(" by {name}")).unwrap_or_default();
        let message =
            format!("\"{}\" ({kind}) is broken{cause} after {steps} steps", found.property);
        Finding {
            extra: BTreeMap::from_iter(members),
            ..Finding::failure(Rule::named(found.rule), self.setup.entry().subject, message)
        }
    }

    /// Returns the names of the files. One of several faults is saved as if the others were mended, so
    /// that its own fix closes its trace.
    fn save(
        &self,
        found: &Counterexample,
        limits: Limits,
        output: &Output,
    ) -> anyhow::Result<Vec<String>> {
        let cause = found.cause.and_then(Fault::find);
        let alone = cause.map(|fault| Setup::of_fault(fault).with_bounds(self.setup.bounds()));
        let setup = &alone.transpose()?.unwrap_or_else(|| self.setup.clone());
        let own = cause.map(|_| setup.check(&mut limits.search(&self.id)));
        let found = own.iter().flat_map(Verification::counterexamples).next().unwrap_or(found);
        let stem = setup.fault().map(Fault::name).or(found.cause).unwrap_or(setup.entry().name);
        let mut files = vec![
            (format!("{stem}.trace.json"), Saved::text(setup, &self.without, found)?),
            (format!("{stem}.mmd"), check::Diagram(found).to_string()),
        ];
        match case::derive(found, setup) {
            Ok(case) => files.push((format!("{stem}.yaml"), case)),
            Err(reason) => output.say(format!("\nNo case is written, since {reason}.")),
        }
        files.into_iter().map(|(name, text)| output.save(&name, text).map(|()| name)).collect()
    }

    fn figures(&self, verification: &Verification) -> Value {
        let properties = verification.properties.iter().map(|it| {
            let verdict = match it.verdict {
                check::Verdict::Verified => "verified",
                check::Verdict::Broken(_) => "broken",
                check::Verdict::Vacuous(_) => "vacuous",
                check::Verdict::Undecided => "undecided",
            };
            json!({"property": it.claim, "verdict": verdict})
        });
        json!({
            "case": self.id,
            "bounds": self.setup.bounds(),
            "fault": self.setup.fault().map(|fault| fault.name()),
            "fix": self.setup.fix().map(|fix| fix.name()),
            "linux": self.setup.linux().map(|(major, minor)| format!("{major}.{minor}")),
            "is_complete": verification.limit.is_none(),
            "states": verification.status.states,
            "transitions": verification.status.transitions,
            "depth": verification.status.depth,
            "properties": properties.collect::<Vec<_>>(),
        })
    }
}
