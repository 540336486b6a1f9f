//! Puts the models' faults and fixes into a real kernel.
//!
//! There is a file of rows for each model. A row holds only lines of our own: see [`fabricheck_lab::Edit`].

mod adapter;
mod choice;
mod initiator;
mod iser_target;
mod lio;
mod recovery;
mod removal;
mod srp;
mod srp_target;

use std::path::Path;

use anyhow::Result;
use fabricheck_lab::{Edit, Edits};
use fabricheck_model::linux::{Fault, Fix};

pub(crate) use choice::{Choice, EditOptions};

use crate::case::Transport;

/// How a kernel comes to show a fault of the models.
#[derive(Debug)]
pub(crate) struct Injection {
    pub fault: Fault,
    /// Those that it shows over, the usual one first.
    pub transports: &'static [Transport],
    /// What puts the fault in. If Linux has it, there is none, or only some for the kernels that are mended.
    edits: &'static [Edit],
    /// What only forces the order of the counterexample, where the cable and the disk cannot. The control has it too.
    order: &'static [Edit],
}

/// A fix of the models, as a change to the kernel. The first one of a fault is the one that we propose.
#[derive(Debug)]
pub(crate) struct Repair {
    pub fix: Fix,
    /// The subject and the text of its mail.
    subject: &'static str,
    message: &'static str,
    edits: &'static [Edit],
}

impl Injection {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [
            iser_target::INJECTIONS,
            srp::INJECTIONS,
            initiator::INJECTIONS,
            removal::INJECTIONS,
            lio::INJECTIONS,
            srp_target::INJECTIONS,
            recovery::INJECTIONS,
        ]
        .into_iter()
        .flatten()
    }

    pub fn name(&self) -> &'static str {
        self.fault.name()
    }

    /// The id of the case that the model derives from the fault.
    pub fn case_id(&self) -> String {
        format!("counterexample/{}", self.name())
    }

    /// Whether some kernel that the lab runs has the fault as it is.
    fn is_stock(&self) -> bool {
        self.edits.iter().all(Edit::is_conditional)
    }

    /// What Linux needs to be without the fault.
    fn cure(&self) -> Option<&'static Repair> {
        Repair::all().find(|repair| repair.fix.fault() == self.fault).filter(|_| self.is_stock())
    }
}

impl Repair {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [
            iser_target::REPAIRS,
            srp::REPAIRS,
            initiator::REPAIRS,
            lio::TASK_REPAIRS,
            lio::SESSION_REPAIRS,
            srp_target::REPAIRS,
            recovery::REPAIRS,
        ]
        .into_iter()
        .flatten()
    }

    pub fn name(&self) -> &'static str {
        self.fix.name()
    }

    fn injection(&self) -> &'static Injection {
        let mut all = Injection::all();
        all.find(|it| it.fault == self.fix.fault())
            .expect("a test finds the row of each fix's fault")
    }

    /// The mail with its diff against `tree`, unless that kernel needs none of it.
    fn mail(&self, tree: &Path) -> Result<Option<String>> {
        let name = format!("the fix {}", self.name());
        let diff = Edits { name, edits: self.edits.to_vec() }.diff(tree)?;
        let message = Vec::from_iter(self.message.trim().lines().map(str::trim)).join("\n");
        let mail = format!("Subject: [PATCH] {}\n\n{message}\n---\n{diff}", self.subject);
        Ok((!diff.is_empty()).then_some(mail))
    }
}

#[cfg(test)]
mod tests;
