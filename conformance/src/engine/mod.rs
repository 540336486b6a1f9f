//! What all commands that run cases share.
//!
//! A [`Suite`] hands each selected case to a [`Driver`], and turns the outcomes into a report. The driver sets a
//! [`Player`] up and gives it to the step loop. A player waits as a [`Waiter`], and does `expect` as a [`Witness`].

pub(crate) mod accidents;
mod baseline;
mod controls;
mod deadlines;
mod expect;
mod first_login;
mod halt;
pub(crate) mod health;
mod operator;
mod options;
mod outcome;
pub(crate) mod record;
mod repeats;
mod reproduce;
mod schedule;
mod shortfall;
pub(crate) mod shrink;
mod specimen;
mod steps;
mod wait;
pub(crate) mod writes;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde_json::json;

pub(crate) use controls::{Acted, Administrator, Controls};
pub(crate) use deadlines::Deadlines;
pub(crate) use expect::{Got, Stakes, Unmet, View, Witness};
pub(crate) use halt::{Halt, Played};
pub(crate) use operator::{Operating, Operator, unless_left_open};
pub(crate) use options::Options;
pub(crate) use outcome::{Outcome, Stop};
pub(crate) use repeats::{AS_PREDICTED, Contrast};
pub(crate) use reproduce::{Scribe, Written};
pub(crate) use specimen::{Cue, Cues, Specimen};
pub(crate) use steps::{Player, Turn, play_and_observe, play_steps};
pub(crate) use wait::{NAP, Waiter, give_up_if_overdue};

use crate::case::{self, Against, Case, Instance, Need, Transport};
use crate::interrupt::catch_interrupts;
use crate::report::{BadInput, Exit, Moves, print};
use crate::scsi::Shares;
use baseline::Baseline;
use shortfall::Request;

/// Runs whole cases against one peer.
pub(crate) trait Driver: Send + Sync {
    /// The command, and the arguments that it needs to reach the same peer again. No secrets.
    fn command(&self) -> Vec<String>;

    /// What the report says of the peer. It is asked for after the last case.
    fn about(&self) -> BTreeMap<String, String>;

    /// What probes saw the peer's kernel do. It is asked for after the last case.
    fn moves(&self) -> Moves {
        Moves::default()
    }

    /// Whether the peer is ours to spoil, as in the lab, so that no `--allow-…` flag is needed.
    fn owns_peer(&self) -> bool {
        false
    }

    /// Whether each case gets a fresh peer of its own, so that none need run alone.
    fn has_a_peer_for_each_case(&self) -> bool {
        false
    }

    /// How many cases it can run at once.
    fn max_jobs(&self) -> usize {
        1
    }

    /// How many it runs at once if the user does not say.
    fn usual_jobs(&self) -> usize {
        1
    }

    /// Why this driver must skip the case: a step that it cannot do, or a need that it cannot meet.
    fn cannot(&self, case: &Case) -> Option<String>;

    /// What the peer did wrong when it was first met, if that leaves no case able to run.
    fn breakdown(&self) -> Option<Outcome> {
        None
    }

    /// A case with a login and nothing unusual, if the peer can be made to play one.
    fn plain_case(&self) -> Option<Case> {
        None
    }

    /// Who writes reproducers for this peer.
    fn scribe(&self) -> Option<&dyn Scribe> {
        None
    }

    /// Runs one case. Cases that run at once have different `worker` numbers, from 0.
    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome;

    /// What is wrong with the peer, by its recipe's health check.
    fn ailment(&self) -> Option<crate::report::Finding> {
        None
    }

    /// Whether `restore` can bring the peer back.
    fn can_restore(&self) -> bool {
        self.owns_peer()
    }

    /// Brings back a wedged peer. False if that is out of its hands.
    fn restore(&self) -> Result<bool> {
        Ok(false)
    }
}

/// The cases that a command line asks for.
pub(crate) struct Suite<'a> {
    options: &'a Options,
    runs: Vec<Instance>,
    baseline: Option<Baseline>,
    /// Stands for the cases of all shards together, so that shards of another selection are told apart.
    selection: String,
    shares: Shares,
    requests: Vec<Request>,
    /// Kept only for `--out`.
    specimens: Mutex<specimen::Specimens>,
    /// How the cases fared without a change to the kernel.
    before: Option<(Contrast, repeats::Tallies)>,
}

impl<'a> Suite<'a> {
    /// Reads all the user's files, so that a mistake shows before a peer is started or touched.
    pub fn select(options: &'a Options, against: Against, transport: Transport) -> Result<Self> {
        let lists =
            case::select_apart(&options.selectors, against, transport).map_err(BadInput::wrap)?;
        Ok(Self::empty(options)?.with_runs(lists))
    }

    /// The same for a command that makes its own runs.
    pub fn empty(options: &'a Options) -> Result<Self> {
        let baseline = options.baseline.as_deref().map(Baseline::read).transpose();
        Ok(Self {
            options,
            runs: Vec::new(),
            selection: String::new(),
            shares: share_out(&[], options),
            requests: Vec::new(),
            specimens: Mutex::default(),
            before: None,
            baseline: baseline.map_err(BadInput::wrap)?,
        })
    }

    /// Takes a list of runs for each selector, and keeps this shard's share of them.
    pub fn with_runs(self, lists: Vec<Vec<Instance>>) -> Self {
        let options = self.options;
        let asked = options.selectors.iter().zip(&lists);
        let requests =
            asked.map(|(selector, runs)| Request::new(selector, runs, options)).collect();
        let mut runs = case::each_once(lists);
        let (selection, shares) = (describe_selection(&runs), share_out(&runs, options));
        if let Some(shard) = options.shard {
            runs = runs.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        }
        Self { runs, selection, shares, requests, ..self }
    }

    /// Which blocks of the disk each worker gets.
    pub fn shares(&self) -> Shares {
        self.shares.clone()
    }

    /// The runs, for a command that multiplies them.
    pub fn runs_mut(&mut self) -> &mut Vec<Instance> {
        &mut self.runs
    }

    /// Lists the cases if that was asked for. Otherwise starts the driver, runs them, and reports.
    pub fn run(mut self, start: impl FnOnce() -> Result<Box<dyn Driver>>) -> Result<Exit> {
        let options = self.options;
        options.from.iter().try_for_each(|first| self.leave_out_before(first))?;
        if options.list {
            return self.list();
        }
        catch_interrupts()?;
        options.output.retire_old_reports()?;
        let driver = start()?;
        let (mut report, tallies) = self.run_repeatedly(&*driver);
        report.about = driver.about();
        report.moves = driver.moves();
        if options.output.out.is_some() {
            let specimens = self.specimens.get_mut().expect("a worker's panic ends the run");
            reproduce::add_to(&mut report, specimens, &*driver, options);
        }
        drop(driver);

        report.about.extend(options.deadlines.about());
        if let Some(shard) = options.shard {
            let selection =
                Vec::from_iter([&*self.selection].into_iter().chain(options.scope_flags()));
            report.about.insert("shard".into(), shard.to_string());
            report.about.insert("selection".into(), selection.join(" "));
        }
        let mut shortfalls =
            Vec::from_iter(self.requests.iter().filter_map(|it| it.shortfall(&report)));
        if let Some(baseline) = &self.baseline {
            baseline.note_gone(&mut report, &options.output);
            shortfalls.extend(baseline.shortfall(&report));
        }
        report.shortfalls.extend(shortfalls);
        let table = repeats::account(&mut report, &tallies, self.before.as_ref());
        let exit = options.output.finish(&report);
        table.into_iter().for_each(|table| options.output.say(table));
        exit
    }

    fn leave_out_before(&mut self, first: &str) -> Result<()> {
        self.runs.sort_by_key(schedule::runs_last);
        let position = self.runs.iter().position(|run| run.id == first);
        let unknown = || BadInput(format!("--from {first:?} is not among the selected cases"));
        self.runs.drain(..position.with_context(unknown)?);
        Ok(())
    }

    fn list(&self) -> Result<Exit> {
        if self.options.output.json {
            let entry = |Instance { id, case, .. }: &Instance| {
                let needs: Vec<_> =
                    Need::ALL.into_iter().filter(|&need| case.has_need(need)).collect();
                let rules = Vec::from_iter(case.rules.iter().map(|rule| rule.0.id));
                json!({"id": id, "title": case.title, "rules": rules, "needs": needs})
            };
            let cases: Vec<_> = self.runs.iter().map(entry).collect();
            print(format!("{:#}", json!({"schema": 1, "cases": cases})))?;
        } else {
            for run in &self.runs {
                print(format!("{:<64} {}", run.id, run.case.title.replace('\n', " ")))?;
            }
        }
        Ok(Exit::Clean)
    }
}

/// Such as `505 cases (1a2b3c4d)`, with a checksum of their ids.
fn describe_selection(runs: &[Instance]) -> String {
    let mut checksum = flate2::Crc::new();
    runs.iter().for_each(|run| checksum.update(format!("{}\n", run.id).as_bytes()));
    format!("{} cases ({:08x})", runs.len(), checksum.sum())
}

/// `runs` are those of all shards, so that each shard comes to the same shares.
fn share_out(runs: &[Instance], options: &Options) -> Shares {
    /// Leaves room for a write that a case makes longer than its blocks.
    const ROUND_BLOCKS: u32 = 2048;
    let cases = || runs.iter().map(|run| &run.case);
    let blocks = cases().map(Case::blocks_used).fold(1, u32::max);
    Shares {
        blocks: blocks.checked_next_multiple_of(ROUND_BLOCKS).unwrap_or(blocks),
        jobs: options.jobs.map_or(1, |jobs| jobs.get().into()),
        shard: options.shard.map_or(0, |shard| shard.index - 1),
        shards: options.shard.map_or(1, |shard| shard.count),
        fixed_writes: cases().flat_map(Case::fixed_writes).collect(),
    }
}
