//! Linux's own initiator against a real target: the initiator takes intents, and a rig supplies the faults.

mod cable;
mod disk;
mod faults;
pub(crate) mod hosts;
pub(crate) mod inject;
mod lab_rig;
mod plan;
mod play;
pub(crate) mod sweep;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fabricheck_lab::{Health, Host};
use fabricheck_model::{Obligation, Party};

pub(crate) use disk::written_bytes;
pub(crate) use lab_rig::LabRig;

use crate::capture::Recording;
use crate::case::fault::Message;
use crate::case::{Case, Instance, Step};
use crate::check::Prediction;
use crate::lab::Destination;
use crate::report::{Exchange, Verdict};
use crate::suite::{self, Deadlines, Outcome, Stop};
use play::Play;

/// A pair of hosts, and the means to disturb them.
pub(crate) trait Rig: Sync {
    fn destination(&self) -> Destination;

    /// The arguments of `pair` that give this rig again.
    fn flags(&self) -> Vec<String>;

    fn about(&self) -> BTreeMap<String, String>;

    /// Whether each case gets fresh hosts of our own. Then cases need no permission, and may run side by side.
    fn is_disposable(&self) -> bool;

    /// Why this `cut`, `restore` or `fault` step is beyond the rig.
    fn cannot(&self, step: &Step) -> Option<String>;

    /// Gets the hosts ready for one case.
    fn prepare(&self, worker: usize) -> Result<Box<dyn Bench + '_>>;
}

/// A rig for the length of one case. Dropping it leaves the link whole.
pub(crate) trait Bench {
    fn host(&self, party: Party) -> Arc<dyn Host>;

    /// The host as it was before the case.
    fn baseline(&self, party: Party) -> Health;

    /// Carries out or arms a `cut` or `fault` step.
    fn disturb(&self, step: &Step) -> Result<()>;

    /// Carries out a `restore` step. It may first wait up to `limit` for the faults to take effect.
    fn restore(&self, limit: Duration) -> Result<()>;

    /// Ends all faults at the end of the steps. Those with a set length go on to run their course.
    fn mend(&self) -> Result<()>;

    fn status(&self) -> Status;

    /// What the monitors made of the traffic. Called once, last.
    fn finish(&self) -> Traffic;
}

/// Where the faults and the traffic stand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// Some fault has struck, so an operation may fail.
    pub struck: bool,
    /// A fault keeps the ends apart just now, so no delay is their doing.
    pub apart: bool,
    /// The steps of the faults that were still armed when the link was restored or mended.
    pub never_struck: Vec<String>,
    /// Why the rig could not deal a fault, or undo it.
    pub mishap: Option<String>,
    /// For how long a removal of this party's RDMA device has been under way.
    pub removal: Option<(Party, Duration)>,
    /// The initiator has lately asked for an RDMA connection.
    pub is_connecting: bool,
    /// How many messages of each kind were sent. `None` if the rig cannot see the traffic as it goes.
    pub sent: Option<BTreeMap<Message, u32>>,
    /// The moves that are owed, each with its age.
    pub owed: Vec<(Obligation, Duration)>,
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub findings: Vec<fabricheck_model::Finding>,
    pub exchanges: Vec<Exchange>,
    pub recording: Recording,
    /// Why some or all of it could not be judged.
    pub unjudged: BTreeSet<String>,
}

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
        outcome.findings.extend(traffic.findings.into_iter().map(Into::into));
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

impl suite::Driver for Driver<'_> {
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
        if self.rig.is_disposable() { lab_rig::MAX_LABS } else { 1 }
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        plan::obstacle(case, &*self.rig)
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        self.try_run(run, worker, deadlines)
            .unwrap_or_else(|error| Stop::Inconclusive(format!("{error:#}")).into())
    }
}
