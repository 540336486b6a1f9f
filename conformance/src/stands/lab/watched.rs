//! A driver whose target is in the lab, with an eye on that guest's kernel.

use std::collections::BTreeMap;

use anyhow::Result;
use fabricheck_lab::{Health, Problem, Side};
use fabricheck_model::Party;

use super::LinuxLab;
use crate::case::{Case, Instance};
use crate::engine::health::{complaints, findings};
use crate::engine::{Deadlines, Driver, Outcome, Stop};

/// Holds a kernel warning or a crash against the case that it follows, and restores the lab after one.
pub(crate) struct Watched<D> {
    driver: D,
    lab: Option<(LinuxLab, Health)>,
}

impl<D> Watched<D> {
    /// With no lab, it is the driver as it was.
    pub fn new(driver: D, lab: Option<LinuxLab>) -> Result<Self> {
        let health = lab.as_ref().map(|lab| Health::read(lab.guest(Side::Target))).transpose()?;
        Ok(Self { driver, lab: lab.zip(health) })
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

    fn max_jobs(&self) -> usize {
        self.driver.max_jobs()
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        self.driver.cannot(case)
    }

    fn breakdown(&self) -> Option<Outcome> {
        self.driver.breakdown()
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        let mut outcome = self.driver.run(run, worker, deadlines);
        let Some((lab, fresh)) = &self.lab else { return outcome };
        let guest = lab.guest(Side::Target);
        let problems = complaints(guest, fresh).unwrap_or_else(|error| {
            outcome.stop.get_or_insert(Stop::Inconclusive(error.to_string()));
            Vec::new()
        });
        let is_up = !matches!(problems[..], [Problem::Down(_)]);
        if outcome.wedged
            && is_up
            && let Some(hang) = outcome.findings.last_mut()
            && let Ok(now) = Health::read(guest)
            && now.blocked().next().is_some()
        {
            let stacks: Vec<_> = now.blocked().map(ToString::to_string).collect();
            hang.extra.insert("details".to_owned(), stacks.join("\n").into());
        }
        // Of several cases at once, all that see this run again alone, which tells whose it is.
        outcome.wedged |= !problems.is_empty();
        outcome.findings.extend(findings(Party::Target, problems));
        outcome
    }

    fn restore(&self) -> Result<bool> {
        self.driver.restore()
    }
}
