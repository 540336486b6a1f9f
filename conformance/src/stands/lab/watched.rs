//! A driver with an eye on its target's health: the recipe's own check, and in the lab the guest's kernel.

use std::collections::BTreeMap;

use anyhow::Result;
use fabricheck_lab::{Problem, Side};
use fabricheck_model::Party;
use fabricheck_model::linux::probed::Subject;

use super::{Edited, LinuxLab, side};
use crate::analysis::check::Prediction;
use crate::case::{Case, Instance, Need};
use crate::engine::health::{self, HealthWatch, stacks};
use crate::engine::{Deadlines, Driver, Outcome, Scribe, Stop};
use crate::report::{Moves, Verdict};
use crate::stands::prober::Prober;

/// Holds a kernel warning or a crash against the case that it follows, and restores the lab after one.
pub(crate) struct Watched<D> {
    driver: D,
    pub scribe: Option<Box<dyn Scribe>>,
    /// What the model expects of the fault that the cases are about.
    pub prediction: Option<Prediction>,
    /// On the target as it is in a fresh lab.
    watch: Option<HealthWatch>,
    lab: Option<LinuxLab>,
    prober: Option<Prober>,
}

impl LinuxLab {
    /// For one end of this lab, whose kernel has these edits, if that end has a model.
    pub fn prober(&self, end: Party, edited: Option<&Edited>) -> Result<Option<Prober>> {
        let (fault, fixes) = edited.map_or((None, &[][..]), |it| (it.injected, &it.fixes));
        let subject = Subject::of(&self.target.url.transport.to_string(), end);
        subject.map(|subject| Prober::new(self.guest(side(end)), subject, fault, fixes)).transpose()
    }
}

impl<D> Watched<D> {
    /// With no lab, no kernel is watched.
    pub fn new(driver: D, lab: Option<LinuxLab>) -> Result<Self> {
        let watch = lab
            .as_ref()
            .map(|lab| HealthWatch::start(Party::Target, lab.guest(Side::Target).clone()));
        Ok(Self {
            driver,
            scribe: None,
            prediction: None,
            watch: watch.transpose()?,
            lab,
            prober: None,
        })
    }

    /// Gives each case the lab to itself, fresh and with probes in its target.
    pub fn with_probes(self, edited: Option<&Edited>) -> Result<Self> {
        let prober =
            self.lab.as_ref().map(|lab| lab.prober(Party::Target, edited)).transpose()?.flatten();
        Ok(Self { prober, ..self })
    }
}

impl<D: Driver> Watched<D> {
    fn begin_probing(&self) -> Result<()> {
        let Some((prober, lab)) = self.prober.as_ref().zip(self.lab.as_ref()) else {
            return Ok(());
        };
        self.driver.restore()?;
        prober.begin(lab.guest(Side::Target))
    }
}

impl<D: Driver> Driver for Watched<D> {
    fn command(&self) -> Vec<String> {
        self.driver.command()
    }

    fn about(&self) -> BTreeMap<String, String> {
        self.driver.about()
    }

    fn owns_peer(&self) -> bool {
        self.driver.owns_peer()
    }

    fn can_restore(&self) -> bool {
        self.driver.can_restore()
    }

    fn max_jobs(&self) -> usize {
        if self.prober.is_some() { 1 } else { self.driver.max_jobs() }
    }

    fn moves(&self) -> Moves {
        self.prober.as_ref().map(Prober::moves).unwrap_or_default()
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        self.driver.cannot(case)
    }

    fn breakdown(&self) -> Option<Outcome> {
        self.driver.breakdown()
    }

    fn plain_case(&self) -> Option<Case> {
        self.driver.plain_case()
    }

    fn scribe(&self) -> Option<&dyn Scribe> {
        self.scribe.as_deref()
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        if let Err(error) = self.begin_probing() {
            return Stop::Inconclusive(format!("{error:#}")).into();
        }
        let is_alone = run.case.has_need(Need::Disruptive);
        self.lab.iter().for_each(|lab| lab.hasten(is_alone));
        let mut outcome = self.driver.run(run, worker, deadlines);
        if let Some(ailment) = self.driver.ailment() {
            outcome.wedged = true;
            outcome.findings.push(ailment);
        }
        let Some(mut watch) = self.watch.clone() else { return outcome };
        let complaints = watch.complaints().unwrap_or_else(|error| {
            outcome.stop.get_or_insert(Stop::Inconclusive(error.to_string()));
            Vec::new()
        });
        if outcome.wedged
            && let Some(hang) = outcome.findings.last_mut()
            && !watch.changes.is_down()
            && watch.look().is_ok()
            && let blocked = stacks(watch.changes.latest().blocked())
            && !blocked.is_empty()
        {
            hang.extra.insert("details".to_owned(), blocked.into());
        }
        if let Some(prediction) = self.prediction.as_ref().filter(|_| is_alone)
            && let Err(error) = look_for_waits(prediction, &mut watch, deadlines, &mut outcome)
        {
            outcome.stop.get_or_insert(Stop::Inconclusive(error.to_string()));
        }
        // Cases that ran side by side and saw a complaint run again alone, which shows whose it is.
        outcome.wedged |= !complaints.is_empty();
        outcome.findings.extend(complaints);
        self.prediction.iter().for_each(|prediction| prediction.judge(&run.id, &mut outcome));
        // What a hang has left in the kernel could strike in a later case.
        let has_hung = outcome.findings.iter().any(|it| it.is_missed_deadline());
        if let Some((prober, lab)) = self.prober.as_ref().zip(self.lab.as_ref()) {
            prober.judge(lab.guest(Side::Target), &mut outcome);
        }
        if is_alone && has_hung && !outcome.wedged {
            outcome.wedged = self.driver.restore().is_err();
        }
        outcome
    }

    fn restore(&self) -> Result<bool> {
        self.driver.restore()
    }
}

/// Sets the predicted waits beside the stacks of a hang, be it one that the initiator met or only a stuck thread.
fn look_for_waits(
    prediction: &Prediction,
    watch: &mut HealthWatch,
    deadlines: &Deadlines,
    outcome: &mut Outcome,
) -> fabricheck_lab::Result<()> {
    if watch.changes.is_down() {
        return Ok(());
    }
    watch.look()?;
    let has_failed = outcome.verdict() == Verdict::Failed;
    if !has_failed && watch.changes.latest().blocked().next().is_some() {
        health::settle(std::slice::from_mut(watch), deadlines.longest(), || false)?;
        let mut problems = watch.changes.problems(deadlines.longest());
        problems.retain(|problem| matches!(problem, Problem::Stuck { .. }));
        outcome.wedged |= !problems.is_empty();
        outcome.findings.extend(health::findings(Party::Target, problems));
    }
    if let Some(failure) = outcome.findings.iter_mut().rfind(|it| it.verdict == Verdict::Failed) {
        let at_deadline = failure
            .extra
            .get("details")
            .and_then(|it| it.as_str())
            .filter(|it| it.starts_with("-- "));
        let seen = at_deadline
            .filter(|_| !outcome.wedged)
            .map_or_else(|| health::stacks_in_drivers(watch.changes.latest()), str::to_owned);
        let details = format!("{}\nThe target's threads:\n{seen}", prediction.beside(&seen, &[]));
        failure.extra.insert("details".to_owned(), details.into());
    }
    Ok(())
}
