//! Reproducers for a target over TCP. None is handed out before it has been run: it must exit 0 against
//! the reference target, and 1 against the target that it is about, if that still serves.

mod doorway;
mod parts;
mod reference;
mod script;
mod shell;
#[cfg(test)]
mod tests;
mod trial;

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use crate::case::{Case, Need, Step};
use crate::engine::{Deadlines, Scribe, Specimen, Written};
use crate::stands::address::Endpoint;
use script::{Effort, Script};
pub(crate) use shell::LabScribe;
use trial::{Told, Trial};

/// How often a script plays if the fault does not show each time.
const ROUNDS_OF_A_RACE: u32 = 30;
/// The reference target answers at once, or never.
const REFERENCE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct TcpScribe(pub Endpoint);

impl Scribe for TcpScribe {
    fn is_fair(&self, case: &Case) -> bool {
        reference::passes(case, self.endpoint_for(case))
    }

    fn write(&self, specimen: &Specimen, may_try: bool, deadlines: &Deadlines) -> Result<Written> {
        let write = |is_literal| self.write_as(specimen, is_literal, may_try, deadlines);
        let writes = may_try && specimen.case.has_need(Need::Writes);
        write(false)
            .or_else(|error| if writes { write(true).map_err(|_| error) } else { Err(error) })
    }
}

impl TcpScribe {
    fn endpoint_for(&self, case: &Case) -> &Endpoint {
        self.0.chap_twin.as_deref().filter(|_| reference::needs_chap(case)).unwrap_or(&self.0)
    }

    fn write_as(
        &self,
        specimen: &Specimen,
        is_literal: bool,
        may_try: bool,
        deadlines: &Deadlines,
    ) -> Result<Written> {
        let endpoint = self.endpoint_for(&specimen.case);
        let forms = Script::forms(specimen, endpoint, is_literal)?;
        let effort =
            Effort { timeout: deadlines.timeout, patience: deadlines.longest(), rounds: 1 };
        let untried = |script: &Script, note: &str| Written {
            script: script.text(effort),
            confirmed: false,
            note: note.into(),
        };
        let Some(trial) = Trial::new(endpoint) else {
            return Ok(untried(
                &forms[0],
                "The script is UNTRIED, as there is no python3 here: it may not tell.",
            ));
        };

        let script = reference::serve(&specimen.case, endpoint, |reference| {
            let brief =
                Effort { timeout: REFERENCE_TIMEOUT, patience: 4 * REFERENCE_TIMEOUT, rounds: 1 };
            let mut doubt = String::new();
            for form in &forms {
                match trial.run(form, brief, reference)? {
                    Told::Mended => return Ok(form),
                    Told::Faulty => {
                        bail!("the one that was written also accuses the reference target")
                    }
                    Told::Nothing(why) => doubt = why,
                }
            }
            Err(anyhow!("the one that was written cannot tell on the reference target ({doubt})"))
        })?;
        // Outside the lab, a script cannot reach a recipe's disk or its administrator.
        let is_out_of_reach = endpoint.lab.is_none()
            && Step::walk(&specimen.case.steps)
                .any(|it| matches!(it, Step::Disk(_) | Step::Admin(_)));
        if is_out_of_reach {
            let note = "The script exits 0 against the reference target. It is UNTRIED against this one, as it needs commands for its disk or its administrator.";
            return Ok(untried(script, note));
        }
        if !may_try {
            let note = "The script exits 0 against the reference target. It is UNTRIED against this one, which had stopped serving or might have.";
            return Ok(untried(script, note));
        }

        // The fault has had all the patience once. Here it is only recognised.
        let brief = Effort { patience: effort.patience.min(2 * effort.timeout), ..effort };
        let mut told = trial.run(script, brief, endpoint)?;
        let is_slow = specimen.outcome.wedged || specimen.finding().is_missed_deadline();
        if told == Told::Faulty && !is_slow {
            told = trial.run(script, brief, endpoint)?;
        }
        let mut rounds = 1;
        if told != Told::Faulty && !specimen.outcome.wedged {
            rounds = ROUNDS_OF_A_RACE;
            told = trial.run(script, Effort { rounds: rounds / 3, ..brief }, endpoint)?;
        }
        match told {
            Told::Faulty => Ok(Written {
                script: script.text(Effort { rounds, ..effort }),
                confirmed: true,
                note: "The script was tried: it exits 1 against this target, and 0 against the reference target.".into(),
            }),
            Told::Mended => bail!("the one that was written did not show the fault, which may be a race"),
            Told::Nothing(why) => bail!("the one that was written cannot tell on this target ({why})"),
        }
    }
}
