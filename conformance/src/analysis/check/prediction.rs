//! What the model says that a fault does to a real kernel.

use std::fmt::Write;

use anyhow::Context;
use fabricheck_model::check::{Search, Wait};
use fabricheck_model::explain::stacks;
use fabricheck_model::linux::Fault;
use fabricheck_model::models::Setup;

use super::case;
use crate::report::BadInput;

pub(crate) struct Prediction {
    /// The text of a case that should bring the fault out, or why no peer can.
    pub case: Result<String, String>,
    /// Who is left waiting, root causes first.
    pub waits: Vec<Wait>,
}

/// Checks the model of a fault, at its default bounds.
pub(crate) fn predict(fault: &str) -> anyhow::Result<Prediction> {
    let fault = Fault::find(fault).context(BadInput(format!("there is no fault {fault}")))?;
    let setup = Setup::of_fault(fault);
    let outcome = setup.check(&mut Search::default());
    let found =
        outcome.counterexamples().next().context("the fault breaks nothing in the model")?;
    Ok(Prediction { case: case::derive(found, &setup), waits: found.waits.clone() })
}

impl Prediction {
    /// Each predicted wait, with the stack in `log` that is there.
    pub(crate) fn beside(&self, log: &str) -> String {
        let stacks = stacks(log);
        let mut text = String::new();
        for wait in &self.waits {
            let part = if wait.root_cause { "root cause" } else { "victim" };
            let _ = writeln!(text, "predicted {part}: {wait}");
            let Some(place) = wait.at else { continue };
            let _ = match stacks.iter().find(|stack| stack.is_at(place)) {
                Some(stack) => {
                    writeln!(text, "  seen: {}: {}", stack.label(), stack.frames.join(" < "))
                }
                None => writeln!(text, "  not seen"),
            };
        }
        text
    }
}
