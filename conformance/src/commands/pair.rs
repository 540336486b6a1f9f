//! `fabricheck pair`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::analysis::check::{Prediction, predict};
use crate::case::{self, Against, Instance, Transport};
use crate::engine::{Options, Suite};
use crate::players::kernel::{Driver, written_bytes};
use crate::report::{BadInput, Exit, Progress};
use crate::search::inject::Injection;
use crate::search::sweep;
use crate::stands::hosts::{DryRun, HostsRig};
use crate::stands::lab::{LabOptions, LabTarget};
use crate::stands::lab_rig::LabRig;
use crate::stands::rig::Rig;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// What carries the SCSI commands
    #[arg(long, required_unless_present = "inject")]
    transport: Option<Transport>,
    /// Build the kernel's module with this fault put back [default case: the one that the model derives]
    #[arg(long, value_name = "FAULT", value_parser = injection())]
    inject: Option<&'static Injection>,
    /// Repeat each selected case with each fault at each of its protocol steps [default case: a clean life]
    #[arg(long)]
    sweep: bool,
    /// Sweep every SCSI command and data message of a step, and not only the first of each kind
    #[arg(long, requires = "sweep")]
    every_message: bool,
    /// Use your own hosts, over ssh, and not the lab
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inject", "sweep"])]
    hosts: Option<PathBuf>,
    /// Say what would be done on those hosts, and reach neither
    #[arg(long, requires = "hosts")]
    dry_run: bool,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    lab: LabOptions,
}

const EXAMPLES: &str = "\
Examples:
  fabricheck pair --transport iser
  fabricheck pair --transport srp pair/cable-pull --kernel linux-image-6.12-amd64
  fabricheck pair --transport iser --sweep --jobs 4 --out results
  fabricheck pair --transport iser --hosts hosts.yaml --dry-run
  fabricheck pair --inject unsolicited-write-kept";

fn injection() -> impl TypedValueParser<Value = &'static Injection> {
    PossibleValuesParser::new(Injection::faults())
        .map(|fault| Injection::find(&fault).expect("it is one of the list"))
}

pub(super) fn main(mut args: Args) -> Result<Exit> {
    let transport = match (args.transport, args.inject) {
        (Some(given), Some(Injection { fault, transport, .. })) if given != *transport => {
            bail!(BadInput(format!("{fault} is a fault of {transport}, and not of {given}")))
        }
        (given, injection) => {
            given.or(injection.map(|it| it.transport)).expect("clap demands one of the two")
        }
    };
    let prediction = args.inject.map(|injection| predict(injection.fault)).transpose()?;
    if args.sweep {
        return run_sweep(args, transport, prediction);
    }
    let derived = args.take_derived_case(prediction.as_ref())?;
    let mut suite = Suite::select(&args.options, Against::Pair, transport)?;
    if let Some(run) = derived {
        *suite.runs_mut() = vec![run];
    }
    let Some(path) = &args.hosts else {
        return suite.run(|_| Ok(Driver { prediction, ..args.driver(args.rig(transport)?) }));
    };
    suite.runs_mut().iter_mut().for_each(|run| HostsRig::add_needs(&mut run.case));
    let written = written_bytes(suite.runs_mut().iter().map(|run| &run.case));
    let hosts = HostsRig::read(path, transport, args.options.permissions, written)?;
    if args.dry_run {
        args.options.output.say(hosts.plan()?);
        // Like `--list`, it is asked for no judgement.
        return suite.run(|_| Ok(DryRun(args.driver(Box::new(hosts))))).map(|_| Exit::Clean);
    }
    suite.run(|_| {
        let hosts = hosts.connect()?;
        let (range, disk) = (hosts.range(), &hosts.about()["peer"]);
        args.options.output.say(format!("Overwriting {range} of {disk}, and nothing else."));
        Ok(args.driver(Box::new(hosts)))
    })
}

/// The points of a sweep are known only once the scenario has run, so they are picked and sharded here.
fn run_sweep(mut args: Args, transport: Transport, prediction: Option<Prediction>) -> Result<Exit> {
    let (mut selectors, shard) =
        (std::mem::take(&mut args.options.selectors), args.options.shard.take());
    if selectors.is_empty() {
        selectors.push(sweep::usual_scenario(transport).to_owned());
    }
    let mut scenarios = Vec::new();
    for (scenario, wanted) in selectors.iter().map(|selector| sweep::split_selector(selector)) {
        let runs = case::select(&[scenario.to_owned()], Against::Pair, transport);
        let runs = runs.map_err(BadInput::wrap)?;
        scenarios.extend(runs.into_iter().map(|run| (run, wanted)));
    }
    let mut suite = Suite::select(&args.options, Against::Pair, transport)?;

    let mut driver = Driver { prediction, ..args.driver(args.rig(transport)?) };
    let (mut runs, mut learnt): (Vec<Instance>, BTreeMap<_, Vec<_>>) = Default::default();
    for (scenario, wanted) in scenarios {
        let cases = learnt.entry(scenario.selector()).or_default();
        if cases.is_empty() {
            let (progress, patience) = (Progress::new("sweep"), args.options.deadlines.longest());
            progress.set(format!("learning the steps of {}", scenario.id));
            *cases = sweep::cases(&*driver.rig, &scenario, args.every_message, patience)?;
        }
        let mut picked = sweep::pick(cases, wanted);
        if picked.is_empty() {
            bail!(BadInput(format!(
                "the sweep of {} has no point {wanted:?}; --list shows them",
                scenario.id
            )));
        }
        picked.retain(|case| runs.iter().all(|run| run.id != case.id));
        runs.extend(picked.into_iter().cloned());
    }
    if let Some(shard) = shard {
        let selection = format!("{} points of {}", runs.len(), selectors.join(" "));
        driver.about.insert("selection".into(), selection);
        runs = runs.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
        driver.about.insert("shard".into(), format!("{}/{}", shard.index, shard.count));
    }
    *suite.runs_mut() = runs;
    suite.run(|_| Ok(driver))
}

impl Args {
    /// The case of the injected fault, unless others are selected.
    fn take_derived_case(&mut self, prediction: Option<&Prediction>) -> Result<Option<Instance>> {
        let selectors = &mut self.options.selectors;
        match self.inject.zip(prediction) {
            Some((injection, prediction))
                if selectors.iter().all(|it| *it == injection.case_id()) =>
            {
                selectors.clear();
                injection.case(prediction).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn rig(&self, transport: Transport) -> Result<Box<dyn Rig>> {
        let mut plan = self.lab.plan(LabTarget::usual(transport))?;
        if let Some(injection) = self.inject {
            injection.apply(&mut plan.config.kernel)?;
        }
        Ok(Box::new(LabRig::start(&self.lab, plan)?))
    }

    fn driver<'a>(&'a self, rig: Box<dyn Rig + 'a>) -> Driver<'a> {
        let fault = self.inject.map(|injection| injection.fault);
        let switches = [("--sweep", self.sweep), ("--every-message", self.every_message)];
        let switches = switches.into_iter().filter_map(|(flag, given)| given.then_some(flag));
        let flags = fault
            .into_iter()
            .flat_map(|fault| ["--inject", fault])
            .chain(switches)
            .map(String::from)
            .collect();
        let about: BTreeMap<_, _> =
            fault.map(|fault| ("injected".to_owned(), fault.to_owned())).into_iter().collect();
        Driver {
            rig,
            flags,
            about,
            prediction: None,
            counterexample: self.inject.map(Injection::case_id),
        }
    }
}
