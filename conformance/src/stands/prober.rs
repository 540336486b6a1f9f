//! `--probes`: records what the lab's kernels do in each case, and holds that to their models.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, anyhow};
use fabricheck_lab::{Error, Host, Kprobe, Kprobes, Trace};
use fabricheck_model::Party;
use fabricheck_model::check::Probe;
use fabricheck_model::linux::probed::{Head, Recording, Subject};

use crate::analysis::events;
use crate::engine::Outcome;
use crate::report::{BadInput, Moves};

/// The probes of one end.
pub(crate) struct Prober {
    head: Head,
    probes: Kprobes,
    moves: Mutex<Moves>,
}

impl Prober {
    /// For all guests of the snapshot of `host`, whose kernel was given this fault and these fixes.
    pub fn new(
        host: &dyn Host,
        subject: &'static Subject,
        fault: Option<&str>,
        fixes: &[&str],
    ) -> Result<Self> {
        let release = host.script("a look", "uname -r", &[], Duration::from_secs(60))?;
        let head = Head::new(subject, release.trim(), fault, fixes).map_err(refusal)?;
        let kprobe = |&Probe { name, function, callers, on_return, values }| Kprobe {
            name,
            function,
            callers,
            on_return,
            values,
        };
        let wanted = Vec::from_iter((subject.probes)().iter().map(kprobe));
        let probes = Kprobes::find(host, &wanted).map_err(|error| match error {
            Error::Missing { .. } => refusal(error),
            _ => anyhow!(error),
        })?;
        Ok(Self { head, probes, moves: Mutex::default() })
    }

    pub fn end(&self) -> Party {
        self.head.subject.end
    }

    /// The model starts with no connection, so `host` must be fresh from its snapshot.
    pub fn begin(&self, host: &dyn Host) -> Result<()> {
        Ok(self.probes.set(host)?)
    }

    /// Adds the events since `begin`, and what the model makes of them, to the case's outcome.
    pub fn judge(&self, host: &dyn Host, outcome: &mut Outcome) {
        let recording = self.probes.read(host).map_err(|error| error.to_string()).and_then(
            |Trace { events, lost, is_quiet }| {
                let head = Head { lost, is_quiet, ..self.head.clone() };
                let text = format!("{head}{events}");
                Recording::parse(outcome.events.entry(self.end()).or_insert(text))
            },
        );
        match recording {
            Ok(recording) => events::judge(&recording, outcome, &mut self.lock()),
            Err(why) => events::leave_unjudged(outcome, format!("no events could be had: {why}")),
        }
    }

    /// What the kernel was seen to do in all cases so far.
    pub fn moves(&self) -> Moves {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Moves> {
        self.moves.lock().expect("a worker's panic ends the run")
    }
}

fn refusal(why: impl std::fmt::Display) -> anyhow::Error {
    BadInput::wrap(format!("--probes: {why}"))
}
