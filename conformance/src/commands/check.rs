//! `fabricheck check`.

use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fabricheck_model::iscsi::spec::Spec;
use fabricheck_model::linux::{Fault, Fix, Version};
use fabricheck_model::models::{Bound, Entry, RELEASES, Setup};

use crate::analysis::check::{Job, Limits, Saved};
use crate::report::{self, BadInput, Exit, Output, Report};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The models to check: all of them, and all the fixes, if none is named
    #[arg(value_name = "MODEL", value_parser = one_of(Entry::all().iter().map(|it| it.name), Entry::find))]
    models: Vec<&'static Entry>,
    /// Check Linux as it is in this release, without our fixes, and name each of its faults
    #[arg(long, value_name = "VERSION", value_parser = release, conflicts_with = "replay")]
    linux: Option<Version>,
    /// Put a fault in; alone, it picks its model
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = one_of(Fault::all().map(Fault::name), Fault::find))]
    fault: Option<Fault>,
    /// Apply a fix to its fault
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = one_of(Fix::all().map(Fix::name), Fix::find))]
    fix: Option<Fix>,
    /// Take a transition, such as T13 or N6, out of the iSCSI specification
    #[arg(long, value_name = "ROW")]
    without: Vec<String>,
    /// List the models with their bounds, faults and fixes
    #[arg(long)]
    list: bool,
    /// Follow a saved trace, and check what can happen from its end
    #[arg(long, value_name = "FILE", conflicts_with = "models")]
    replay: Option<PathBuf>,
    /// Replay without the trace's fault or missing transitions
    #[arg(long, requires = "replay", conflicts_with_all = ["fault", "fix"])]
    no_fault: bool,
    /// Match the events that `--probes --out` saved to the model of their kernel
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["models", "linux", "fault", "fix", "without", "list", "replay", "explore", "Bounds", "Limits"])]
    events: Vec<PathBuf>,
    /// Serve one model in stateright's Explorer, on loopback
    #[arg(long, conflicts_with_all = ["replay", "json", "out"])]
    explore: bool,
    /// The Explorer's port: any free one, if left out
    #[arg(long, requires = "explore")]
    port: Option<u16>,
    /// Threads of each search: one for each processor, if left out
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU16>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    bounds: Bounds,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Bounds (each applies to the models that have it; see --list)")]
struct Bounds {
    /// Sessions at once
    #[arg(long, value_name = "N")]
    sessions: Option<u8>,
    /// One initiator's connections at once, dying ones included
    #[arg(long, value_name = "N")]
    connections: Option<u8>,
    /// Commands or work requests in flight
    #[arg(long, value_name = "N")]
    commands: Option<u8>,
    /// The size of the target's tag pool
    #[arg(long, value_name = "N")]
    tags: Option<u8>,
    /// The target's processors, each with one completion queue
    #[arg(long, value_name = "N")]
    processors: Option<u8>,
    /// SRP's request limit
    #[arg(long, value_name = "N")]
    credits: Option<u8>,
    /// Link failures and other mishaps in one run
    #[arg(long, value_name = "N")]
    failures: Option<u8>,
}

const EXAMPLES: &str = "\
Examples:
  fabricheck check
  fabricheck check --linux 6.12
  fabricheck check --fault poller-sleeps-for-tag --out out
  fabricheck check --replay out/poller-sleeps-for-tag.trace.json --fix never-sleep-in-poller
  fabricheck check lio-tasks --failures 3 --jobs 8";

fn one_of<T: Clone + Send + Sync + 'static>(
    names: impl Iterator<Item = &'static str>,
    find: fn(&str) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).map(move |name| find(&name).expect("it is a listed name"))
}

/// Takes what `uname -r` prints too.
fn release(text: &str) -> Result<Version, String> {
    let name = |(major, minor): Version| format!("{major}.{minor}");
    let is_meant = |&it: &Version| format!("{text}.").starts_with(&format!("{}.", name(it)));
    let known = || format!("the models follow Linux {}", RELEASES.map(name).join(" and "));
    RELEASES.into_iter().find(is_meant).ok_or_else(known)
}

pub(super) fn main(args: Args) -> anyhow::Result<Exit> {
    if args.list {
        report::print(if args.output.json { listing_json() } else { listing() })?;
        return Ok(Exit::Clean);
    }
    if !args.events.is_empty() {
        return crate::analysis::events::check_files(&args.events, &args.output);
    }
    let saved = args.replay.as_deref().map(Saved::read).transpose()?;
    let jobs = args.searches(saved).context(BadInput("cannot check that".into()))?;
    if args.explore {
        return explore(&jobs, args.port.unwrap_or(0));
    }

    crate::interrupt::catch_interrupts()?;
    args.output.retire_old_reports()?;
    let mut report = Report { command: "check".into(), ..Report::default() };
    let (mut searches, mut made) = (Vec::new(), Vec::new());
    let threads = args.jobs.map_or(0, |it| it.get().into());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    for job in &jobs {
        let (result, figures) = pool.install(|| job.run(args.limits, &args.output, &mut made))?;
        report.cases.push(result);
        searches.push(figures);
    }
    report.extra.insert("searches".into(), searches.into());
    args.output.finish(&report)
}

impl Args {
    fn searches(&self, saved: Option<Saved>) -> anyhow::Result<Vec<Job>> {
        let mut jobs = match saved {
            Some(saved) => vec![self.replay_job(saved)?],
            None => self.fresh_jobs(),
        };
        for job in &mut jobs {
            let mut setup = job.setup.clone();
            if let Some(release) = self.linux {
                ensure!(setup.entry().is_of_linux(), "{} is no model of Linux", job.id);
                setup = setup.as_it_is_in(release);
            }
            if let Some(fault) = self.fault {
                setup = setup.with_fault(fault)?;
            }
            if let Some(fix) = self.fix {
                setup = setup.with_fix(fix)?;
            }
            let bounded = self.bounds.apply(setup.clone())?;
            // At the default bounds each fault is known to break its model.
            let unfixed = setup.fix().filter(|_| bounded.bounds() != setup.bounds());
            let unfixed = unfixed.map(|fix| setup.clone().with_fault(fix.fault())).transpose()?;
            let control = job.control.take().or(unfixed);
            job.control = control.map(|it| self.bounds.apply(it)).transpose()?;
            setup = bounded;
            if setup.entry().uses_spec {
                job.without.extend(self.without.iter().cloned());
            }
            job.setup = setup.with_spec(spec_without(&job.without)?);
        }

        let entries = || jobs.iter().map(|job| job.setup.entry());
        for (bound, _) in self.bounds.given() {
            let is_used = entries().any(|entry| entry.range(bound).is_some());
            ensure!(is_used, "no chosen model has a bound on {bound}");
        }
        let uses_spec = entries().any(|entry| entry.uses_spec);
        ensure!(
            uses_spec || self.without.is_empty(),
            "no chosen model runs the iSCSI specification"
        );
        Ok(jobs)
    }

    fn fresh_jobs(&self) -> Vec<Job> {
        let job = |setup: Setup| Job {
            id: setup.entry().name.to_owned(),
            setup,
            without: Vec::new(),
            replay: None,
            control: None,
        };
        if !self.models.is_empty() {
            return self.models.iter().map(|&entry| job(Setup::new(entry))).collect();
        }
        if let Some(fault) = self.fault.or(self.fix.map(Fix::fault)) {
            return vec![job(Setup::of_fault(fault))];
        }
        if self.linux.is_some() {
            let of_linux = Entry::all().iter().filter(|entry| entry.is_of_linux());
            return of_linux.map(|entry| job(Setup::new(entry))).collect();
        }
        let fixes = Fix::all().filter(|fix| fix.is_claimed()).map(|fix| {
            let setup = Setup::of_fault(fix.fault()).with_fix(fix).expect("it suits its own fault");
            Job { id: format!("{}+{}", setup.entry().name, fix.name()), ..job(setup) }
        });
        Entry::all().iter().map(|entry| job(Setup::new(entry))).chain(fixes).collect()
    }

    fn replay_job(&self, mut saved: Saved) -> anyhow::Result<Job> {
        let unknown = |name: &str| format!("the trace names {name}, which this version lacks");
        let healthy = Setup::new(Entry::find(&saved.model).with_context(|| unknown(&saved.model))?);
        let mut setup = saved.linux.into_iter().fold(healthy.clone(), Setup::as_it_is_in);
        if let Some(name) = &saved.fault {
            setup = setup.with_fault(Fault::find(name).with_context(|| unknown(name))?)?;
        }
        if let Some(name) = &saved.fix {
            setup = setup.with_fix(Fix::find(name).with_context(|| unknown(name))?)?;
        }
        let (mut setup, moves) = setup.restore(&saved.bounds, saved.moves())?;
        let control = Some(setup.clone().with_spec(spec_without(&saved.without)?));
        if self.no_fault {
            (setup, saved.without) = (healthy.with_bounds(setup.bounds())?, Vec::new());
        }
        let replay = Some(moves);
        Ok(Job { replay, id: saved.model, setup, without: saved.without, control })
    }
}

impl Bounds {
    /// Sets those that the model has.
    fn apply(&self, setup: Setup) -> anyhow::Result<Setup> {
        let entry = setup.entry();
        let mut own = self.given().filter(|&(bound, _)| entry.range(bound).is_some());
        Ok(own.try_fold(setup, |setup, (bound, value)| setup.with_bound(bound, value))?)
    }

    fn given(&self) -> impl Iterator<Item = (Bound, u8)> {
        let all = [
            (Bound::Sessions, self.sessions),
            (Bound::Connections, self.connections),
            (Bound::Commands, self.commands),
            (Bound::Tags, self.tags),
            (Bound::Processors, self.processors),
            (Bound::Credits, self.credits),
            (Bound::Failures, self.failures),
        ];
        all.into_iter().filter_map(|(bound, value)| Some((bound, value?)))
    }
}

fn spec_without(rows: &[String]) -> anyhow::Result<Spec> {
    rows.iter().try_fold(Spec::rfc7143(), |spec, row| {
        let exists = Spec::rfc7143().without(row) != Spec::rfc7143();
        ensure!(
            exists,
            "the specification has no transition {row}; they are named as in RFC 7143 §8"
        );
        Ok(spec.without(row))
    })
}

fn explore(jobs: &[Job], port: u16) -> anyhow::Result<Exit> {
    let [job] = jobs else { bail!(BadInput("--explore takes one model, or a --fault".into())) };
    // The Explorer panics if its port is taken, and does not say which one it got.
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .and_then(|listener| listener.local_addr())
        .with_context(|| format!("cannot listen on port {port}"))?;
    report::print(format!("Exploring {} at http://{address}/ until Ctrl-C", job.id))?;
    job.setup.explore(address.port());
    Ok(Exit::Clean)
}

fn fixes_of(fault: Fault) -> impl Iterator<Item = Fix> {
    Fix::all().filter(move |fix| fix.fault() == fault)
}

fn listing() -> String {
    let mut lines = Vec::new();
    for entry in Entry::all() {
        lines.push(format!("{}: {}", entry.name, entry.summary));
        let bounds = entry.bounds.iter();
        let bounds =
            bounds.map(|it| format!("--{} {} ({}-{})", it.bound, it.default, it.min, it.max));
        lines.push(format!("  {}", bounds.collect::<Vec<_>>().join("  ")));
        for &fault in entry.faults {
            lines.push(format!("  --fault {:<29} {}", fault.name(), fault.summary()));
            let fix = |fix: Fix| format!("    --fix {:<29} {}", fix.name(), fix.summary());
            lines.extend(fixes_of(fault).map(fix));
        }
    }
    lines.join("\n")
}

fn listing_json() -> String {
    use serde_json::{Map, json};
    let fault = |&fault: &Fault| {
        let fixes: Vec<_> = fixes_of(fault).map(Fix::name).collect();
        json!({"name": fault.name(), "summary": fault.summary(), "fixes": fixes})
    };
    let model = |entry: &Entry| {
        let bounds = entry.bounds.iter().map(|it| {
            (it.bound.to_string(), json!({"min": it.min, "default": it.default, "max": it.max}))
        });
        let (bounds, faults) =
            (Map::from_iter(bounds), Vec::from_iter(entry.faults.iter().map(fault)));
        json!({"name": entry.name, "summary": entry.summary, "bounds": bounds, "faults": faults})
    };
    format!("{:#}", json!({"schema": 1, "models": Vec::from_iter(Entry::all().iter().map(model))}))
}
