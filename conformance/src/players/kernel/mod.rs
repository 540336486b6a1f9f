//! Linux's own initiator against a real target: the initiator takes intents, and a rig supplies the faults.

mod closing;
mod disk;
mod paths;
pub(crate) mod plan;
pub(crate) mod play;
mod stand;
mod verdict;
mod waiting;
mod witness;

use std::collections::BTreeMap;

use anyhow::Result;
use fabricheck_model::Party;

pub(crate) use disk::written_bytes;

use crate::analysis::check::Prediction;
use crate::case::fault::Fault;
use crate::case::{Case, Instance, Step};
use crate::engine::{Deadlines, Driver, Outcome, Scribe, Stop};
use crate::report::{Moves, Verdict};
use crate::stands::prober::Prober;
use crate::stands::rig::{Bench, Rig};
use play::KernelPlayer;

/// Runs cases on a rig.
pub(crate) struct PairDriver {
    pub rig: Box<dyn Rig>,
    pub scribe: Option<Box<dyn Scribe>>,
    /// The command line that gives the same rig again.
    pub command: Vec<String>,
    /// What a report says beside the facts of the rig.
    pub about: BTreeMap<String, String>,
    /// With a fault injected, what the model expects of the hang.
    pub prediction: Option<Prediction>,
}

impl PairDriver {
    fn try_run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Result<Outcome> {
        let bench = self.rig.prepare(worker)?;
        // Each case has hosts in good order, so each is given the full patience.
        let mut play = KernelPlayer::new(&*bench, self.rig.destinations(), deadlines.longest());
        let played = play.case(&run.case, |_, _| {});
        // An `expect` that only warns ends the steps, but must not hide a hang.
        let warning = play.failure.take_if(|it| it.verdict == Verdict::Warned);
        let ending = if warning.is_some() { Ok(()) } else { played };
        let ending = ending.and_then(|()| play.closing_checks());
        let mut outcome = play.verdict(ending, self.prediction.as_ref());
        outcome.findings.extend(warning);

        let traffic = bench.finish();
        outcome.findings.extend(traffic.findings);
        outcome.exchanges = traffic.exchanges;
        outcome.wedged &= !self.rig.is_disposable();
        outcome.recording = traffic.recording;
        if outcome.stop.is_none() && outcome.verdict() != Verdict::Failed {
            let reasons = Vec::from_iter(traffic.unjudged).join("; ");
            outcome.stop = (!reasons.is_empty()).then(|| Stop::unjudged(&reasons));
        }
        self.prediction.iter().for_each(|prediction| prediction.judge(&run.id, &mut outcome));
        // An initiator that loses power loses its probes too.
        let loses_power =
            Step::walk(&run.case.steps).any(|it| matches!(it, Step::Fault(Fault::PowerOff(_))));
        for prober in
            self.rig.probers().iter().filter(|it| it.end() == Party::Target || !loses_power)
        {
            prober.judge(&*bench.host(prober.end()), &mut outcome);
        }
        Ok(outcome)
    }
}

impl Driver for PairDriver {
    fn command(&self) -> Vec<String> {
        self.command.clone()
    }

    fn about(&self) -> BTreeMap<String, String> {
        self.rig.about().into_iter().chain(self.about.clone()).collect()
    }

    fn moves(&self) -> Moves {
        let mut moves = Moves::default();
        self.rig.probers().iter().map(Prober::moves).for_each(|more| moves.merge(more));
        moves
    }

    fn owns_peer(&self) -> bool {
        self.rig.is_disposable()
    }

    fn has_a_peer_for_each_case(&self) -> bool {
        self.rig.is_disposable()
    }

    fn usual_jobs(&self) -> usize {
        self.rig.usual_jobs()
    }

    fn max_jobs(&self) -> usize {
        self.rig.max_jobs()
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        plan::obstacle(case, &*self.rig)
    }

    fn scribe(&self) -> Option<&dyn Scribe> {
        self.scribe.as_deref()
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        self.try_run(run, worker, deadlines)
            .unwrap_or_else(|error| Stop::Inconclusive(format!("{error:#}")).into())
    }
}
