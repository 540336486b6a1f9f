//! The driver of `pair`, and the cases that it is given: on the lab's hosts, on the user's, or in a sweep.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::analysis::check::{Prediction, predict};
use crate::case::{self, Against, Instance, Transport};
use crate::engine::{Options, Suite};
use crate::players::kernel::{PairDriver, written_bytes};
use crate::report::{BadInput, Exit, Progress};
use crate::search::inject::Injection;
use crate::search::sweep;
use crate::stands::hosts::{DryRun, HostsRig};
use crate::stands::lab::{LabOptions, LabTarget};
use crate::stands::lab_rig::LabRig;
use crate::stands::rig::Rig;

/// What `pair` was asked for.
pub(crate) struct Plan {
    pub transport: Transport,
    pub injection: Option<&'static Injection>,
    pub lab: LabOptions,
    /// The command line that asks for the same.
    pub command: Vec<String>,
}

impl Plan {
    /// With a fault injected and no other case selected, this runs the case that the model derives.
    pub fn run_in_lab(self, mut options: Options) -> Result<Exit> {
        let is_derived =
            |it: &&Injection| options.selectors.iter().all(|selector| *selector == it.case_id());
        let prediction = self.prediction()?;
        let derived = self.injection.filter(is_derived).zip(prediction.as_ref());
        let derived =
            derived.map(|(injection, prediction)| injection.case(prediction)).transpose()?;
        if derived.is_some() {
            options.selectors.clear();
        }
        let mut suite = Suite::select(&options, Against::Pair, self.transport)?;
        if let Some(run) = derived {
            *suite.runs_mut() = vec![run];
        }
        suite.run(|| Ok(Box::new(PairDriver { prediction, ..self.driver(self.start_lab()?) })))
    }

    pub fn run_on_hosts(self, file: &Path, is_dry_run: bool, options: Options) -> Result<Exit> {
        let mut suite = Suite::select(&options, Against::Pair, self.transport)?;
        suite.runs_mut().iter_mut().for_each(|run| HostsRig::add_needs(&mut run.case));
        let written = written_bytes(suite.runs_mut().iter().map(|run| &run.case));
        let hosts = HostsRig::read(file, self.transport, options.permissions, written)?;
        if is_dry_run {
            options.output.say(hosts.plan()?);
            // Like `--list`, it is asked for no judgement.
            return suite.run(|| Ok(Box::new(DryRun(self.driver(hosts))))).map(|_| Exit::Clean);
        }
        suite.run(|| {
            let hosts = hosts.connect()?;
            let (range, disk) = (hosts.range(), &hosts.about()["peer"]);
            options.output.say(format!("Overwriting {range} of {disk}, and nothing else."));
            Ok(Box::new(self.driver(hosts)))
        })
    }

    /// The points of a sweep are known only once the scenario has run, so they are picked and sharded here.
    pub fn sweep(self, every_message: bool, mut options: Options) -> Result<Exit> {
        let (transport, prediction) = (self.transport, self.prediction()?);
        let (mut selectors, shard) = (std::mem::take(&mut options.selectors), options.shard.take());
        if selectors.is_empty() {
            selectors.push(sweep::usual_scenario(transport).to_owned());
        }
        let mut scenarios = Vec::new();
        for (scenario, wanted) in selectors.iter().map(|selector| sweep::split_selector(selector)) {
            let runs = case::select(&[scenario.to_owned()], Against::Pair, transport);
            let runs = runs.map_err(BadInput::wrap)?;
            scenarios.extend(runs.into_iter().map(|run| (run, wanted)));
        }
        let mut suite = Suite::select(&options, Against::Pair, transport)?;

        let mut driver = PairDriver { prediction, ..self.driver(self.start_lab()?) };
        let (mut runs, mut learnt): (Vec<Instance>, BTreeMap<_, Vec<_>>) = Default::default();
        for (scenario, wanted) in scenarios {
            let cases = learnt.entry(scenario.selector()).or_default();
            if cases.is_empty() {
                let (progress, patience) = (Progress::new("sweep"), options.deadlines.longest());
                progress.set(format!("learning the steps of {}", scenario.id));
                *cases = sweep::cases(&*driver.rig, &scenario, every_message, patience)?;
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
            driver.about.insert("shard".into(), shard.to_string());
        }
        *suite.runs_mut() = runs;
        suite.run(|| Ok(Box::new(driver)))
    }

    /// What the model expects of the injected fault.
    fn prediction(&self) -> Result<Option<Prediction>> {
        self.injection.map(|injection| predict(injection.fault)).transpose()
    }

    fn start_lab(&self) -> Result<LabRig> {
        let mut lab = self.lab.plan(LabTarget::usual(self.transport))?;
        if let Some(injection) = self.injection {
            injection.apply(&mut lab.config.kernel)?;
        }
        LabRig::start(lab)
    }

    fn driver(&self, rig: impl Rig + 'static) -> PairDriver {
        let mut about = BTreeMap::from([("transport".to_owned(), self.transport.to_string())]);
        about.extend(self.injection.map(|it| ("injected".to_owned(), it.fault.to_owned())));
        PairDriver {
            rig: Box::new(rig),
            command: self.command.clone(),
            about,
            prediction: None,
            counterexample: self.injection.map(Injection::case_id),
        }
    }
}
