//! Linux's own initiator against a real target: the initiator takes intents, and a rig supplies the faults.

mod disk;
pub(crate) mod plan;
pub(crate) mod play;
mod verdict;

use std::collections::BTreeMap;

use anyhow::Result;

pub(crate) use disk::written_bytes;

use crate::analysis::check::Prediction;
use crate::case::{Case, Instance};
use crate::engine;
use crate::engine::{Deadlines, Outcome, Stop};
use crate::report::Verdict;
use crate::stands::rig::{Bench, Rig};
use play::Play;

/// Runs cases on a rig.
pub(crate) struct Driver<'a> {
    pub rig: Box<dyn Rig + 'a>,
    /// The arguments of `pair` beside those of the rig.
    pub flags: Vec<String>,
    pub about: BTreeMap<String, String>,
    /// With a fault injected, what the model expects of the hang.
    pub prediction: Option<Prediction>,
    /// The id of the case that is there to bring the injected fault out.
    pub counterexample: Option<String>,
}

impl Driver<'_> {
    fn try_run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Result<Outcome> {
        let bench = self.rig.prepare(worker)?;
        // Each case has hosts in good order, so each is given the full patience.
        let mut play = Play::new(&*bench, self.rig.destination(), deadlines.longest());
        let ending = play.case(&run.case, |_| {}).and_then(|()| play.closing_checks());
        let mut outcome = play.verdict(ending, self.prediction.as_ref());

        let traffic = bench.finish();
        outcome.findings.extend(traffic.findings);
        outcome.exchanges = traffic.exchanges;
        outcome.wedged &= !self.rig.is_disposable();
        outcome.recording = traffic.recording;
        if outcome.stop.is_none() && outcome.verdict() != Verdict::Failed {
            let reasons = Vec::from_iter(traffic.unjudged).join("; ");
            let unseen = (self.counterexample.as_ref() == Some(&run.id))
                .then(|| Stop::Inconclusive("the injected fault did not show".into()));
            outcome.stop = (!reasons.is_empty()).then(|| Stop::unjudged(&reasons)).or(unseen);
        }
        Ok(outcome)
    }
}

impl engine::Driver for Driver<'_> {
    fn command(&self) -> Vec<String> {
        let head = [
            "pair".to_owned(),
            "--transport".to_owned(),
            self.rig.destination().transport.to_string(),
        ];
        head.into_iter().chain(self.rig.flags()).chain(self.flags.clone()).collect()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let transport = ("transport".to_owned(), self.rig.destination().transport.to_string());
        self.rig.about().into_iter().chain(self.about.clone()).chain([transport]).collect()
    }

    fn owns_peer(&self) -> bool {
        self.rig.is_disposable()
    }

    fn max_jobs(&self) -> usize {
        self.rig.max_jobs()
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        plan::obstacle(case, &*self.rig)
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        self.try_run(run, worker, deadlines)
            .unwrap_or_else(|error| Stop::Inconclusive(format!("{error:#}")).into())
    }
}
