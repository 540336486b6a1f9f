//! The models of Linux that a running kernel can be held to, and recordings of its events.

use std::fmt;

use super::{
    Fault, Fix, History, Version, iscsi_initiator, lio, srp_initiator, srp_target, target,
};
use crate::check::{Cue, Fitting, Probe, ProbeEvent, Shared, Threads};
use crate::judge::Party;

/// The first line of a recording.
const MAGIC: &str = "# fabricheck events 1";
/// The models follow no older kernel.
const OLDEST: Version = (6, 1);

/// The kernel that events came from, which chooses the model's mechanisms.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Kernel {
    pub version: Version,
    /// The fault that was put into it.
    pub fault: Option<Fault>,
    /// The fixes that were put into it.
    pub fixes: Vec<Fix>,
}

impl Kernel {
    /// Whether it has a fault: one that was put in, or one of its own release that has a proven fix, and no fix of it.
    pub(crate) fn has(&self, fault: Fault) -> bool {
        let is_gone = matches!(fault.about().history, History::GoneBy(major, minor) if self.version >= (major, minor));
        let is_stock = !is_gone && Fix::all().any(|fix| fix.fault() == fault && fix.is_proven());
        (is_stock || self.fault == Some(fault)) && self.fixes.iter().all(|fix| fix.fault() != fault)
    }

    /// The names of those of the faults that it has.
    pub(crate) fn names_of(&self, faults: impl IntoIterator<Item = Fault>) -> Vec<&'static str> {
        faults.into_iter().filter(|&fault| self.has(fault)).map(Fault::name).collect()
    }
}

/// The model of one end of one transport.
#[derive(Debug)]
pub struct Subject {
    pub transport: &'static str,
    pub end: Party,
    /// What a report calls the model.
    pub model: &'static str,
    pub probes: fn() -> Vec<Probe>,
    /// All kinds of move that it has.
    pub moves: fn(&Kernel) -> Vec<&'static str>,
    pub fit: fn(&Kernel, &[ProbeEvent]) -> Fitting,
}

static SUBJECTS: &[Subject] = &[
    Subject {
        transport: "iser",
        end: Party::Target,
        model: "iser-target",
        probes: || target::probes::PROBES.into(),
        moves: |_| target::probes::moves(),
        fit: target::probes::fit,
    },
    Subject {
        transport: "srp",
        end: Party::Target,
        model: "srp-target",
        probes: || srp_target::probes::PROBES.into(),
        moves: |_| srp_target::probes::moves(),
        fit: srp_target::probes::fit,
    },
    Subject {
        transport: "tcp",
        end: Party::Target,
        model: "the model of LIO over TCP",
        probes: lio::probes,
        moves: lio::moves,
        fit: lio::fit,
    },
    Subject {
        transport: "tcp",
        end: Party::Initiator,
        model: "iscsi-initiator",
        probes: || iscsi_initiator::probes::PROBES.into(),
        moves: iscsi_initiator::probes::moves,
        fit: iscsi_initiator::probes::fit,
    },
    Subject {
        transport: "srp",
        end: Party::Initiator,
        model: "srp-initiator",
        probes: || srp_initiator::probes::PROBES.into(),
        moves: srp_initiator::probes::moves,
        fit: srp_initiator::probes::fit,
    },
];

impl Subject {
    pub fn of(transport: &str, end: Party) -> Option<&'static Self> {
        SUBJECTS.iter().find(|it| (it.transport, it.end) == (transport, end))
    }
}

/// Matches sessions that come one after another, each to the model afresh. `shows` gives an event's cue, where
/// `open` begins a session and `removed` ends it.
pub(super) fn fit_in_turn<S: Shared>(
    model: &Threads<S>,
    events: &[ProbeEvent],
    shows: fn(&ProbeEvent) -> Option<&'static str>,
) -> Fitting {
    let mut fitting = Fitting::default();
    let mut sessions = events.split(|event| event.name == "open").skip(1).peekable();
    while let Some(events) = sessions.next() {
        let cues = Vec::from_iter(
            events.iter().filter_map(|event| Some(Cue { event, shows: shows(event)?, object: 0 })),
        );
        let is_overlapped =
            sessions.peek().is_some() && cues.iter().all(|cue| cue.shows != "removed");
        fitting.merge(model.fit(&cues, !is_overlapped));
        if is_overlapped {
            fitting.inconclusive.get_or_insert("the model has one session at a time".into());
            break;
        }
    }
    fitting
}

/// What a recording says before its events.
#[derive(Clone, Debug)]
pub struct Head {
    pub subject: &'static Subject,
    /// As `uname -r` gives it.
    pub release: String,
    pub kernel: Kernel,
    /// How many events the kernel dropped or missed.
    pub lost: u64,
    /// Whether the events go on until the kernel had nothing left to do.
    pub is_quiet: bool,
}

impl Head {
    /// The head of a recording that is whole, and does not end in quiet.
    pub fn new(
        subject: &'static Subject,
        release: &str,
        fault: Option<&str>,
        fixes: &[&str],
    ) -> Result<Self, String> {
        let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        let (Some(Ok(major)), Some(Ok(minor))) = (numbers.next(), numbers.next()) else {
            return Err(format!("`{release}` is no release of Linux"));
        };
        if (major, minor) < OLDEST {
            return Err(format!(
                "the models begin at Linux {}.{}, not {release}",
                OLDEST.0, OLDEST.1
            ));
        }
        let unknown = |name: &str| format!("the models know nothing of {name}");
        let fault = fault.map(|name| Fault::find(name).ok_or_else(|| unknown(name))).transpose()?;
        let fixes = fixes.iter().map(|name| Fix::find(name).ok_or_else(|| unknown(name)));
        let kernel =
            Kernel { version: (major, minor), fault, fixes: fixes.collect::<Result<_, _>>()? };
        Ok(Self { subject, release: release.into(), kernel, lost: 0, is_quiet: false })
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subject, release, kernel, lost, is_quiet } = self;
        writeln!(f, "{MAGIC}\n# transport: {}\n# kernel: {release}", subject.transport)?;
        if subject.end == Party::Initiator {
            writeln!(f, "# end: initiator")?;
        }
        kernel.fault.iter().try_for_each(|fault| writeln!(f, "# fault: {}", fault.name()))?;
        kernel.fixes.iter().try_for_each(|fix| writeln!(f, "# fix: {}", fix.name()))?;
        writeln!(f, "# lost: {lost}\n# quiet: {is_quiet}")
    }
}

/// The events of one case.
#[derive(Clone, Debug)]
pub struct Recording {
    pub head: Head,
    pub events: Vec<ProbeEvent>,
}

impl Recording {
    /// Reads a [`Head`], and then a [`ProbeEvent`] from each line.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.lines().next() != Some(MAGIC) {
            return Err(format!("its first line is not `{MAGIC}`"));
        }
        let fields = text.lines().map_while(|line| line.strip_prefix("# "));
        let fields = Vec::from_iter(fields.filter_map(|line| line.split_once(": ")));
        let all = |key: &'static str| fields.iter().filter(move |it| it.0 == key).map(|it| it.1);
        let one = |key| all(key).next().ok_or_else(|| format!("its head has no `{key}`"));
        let fixes = Vec::from_iter(all("fix"));
        let (transport, end) = match all("end").next() {
            None => (one("transport")?, Party::Target),
            Some("initiator") => (one("transport")?, Party::Initiator),
            Some(other) => return Err(format!("its `end` is `{other}`, and not `initiator`")),
        };
        let subject = Subject::of(transport, end)
            .ok_or_else(|| format!("there is no model of the {end} for {transport}"))?;
        let head = Head {
            lost: one("lost")?.parse().map_err(|_| "its `lost` is no number")?,
            is_quiet: one("quiet")?.parse().map_err(|_| "its `quiet` is neither true nor false")?,
            ..Head::new(subject, one("kernel")?, all("fault").next(), &fixes)?
        };
        let lines = (1..).zip(text.lines());
        let lines = lines.filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty());
        let probes = (subject.probes)();
        let events = lines.map(|(number, line)| {
            ProbeEvent::parse(line, &probes).map_err(|why| format!("line {number}: {why}"))
        });
        Ok(Self { events: events.collect::<Result<_, _>>()?, head })
    }

    /// Matches the events to the model of their kernel.
    pub fn fit(&self) -> Fitting {
        self.fit_by(self.head.subject.fit)
    }

    /// The same with another model, such as one that lacks a mechanism.
    pub(crate) fn fit_by(&self, fit: impl Fn(&Kernel, &[ProbeEvent]) -> Fitting) -> Fitting {
        let unjudged = |why: String| Fitting { inconclusive: Some(why), ..Fitting::default() };
        if self.head.lost > 0 {
            return unjudged(format!("the kernel lost {} of the probes' events", self.head.lost));
        }
        if self.events.is_empty() {
            return unjudged("no probe fired".into());
        }
        let mut fitting = fit(&self.head.kernel, &self.events);
        // What was due may have come just after the recording's end.
        fitting.departure.take_if(|it| it.event.is_none() && !self.head.is_quiet);
        fitting
    }
}

#[cfg(test)]
mod tests {
    use super::SUBJECTS;

    /// Probes of one name are alternatives, so a model could not tell the two apart.
    #[test]
    fn no_call_and_return_share_a_name() {
        for subject in SUBJECTS {
            let probes = (subject.probes)();
            for exit in probes.iter().filter(|it| it.on_return) {
                let is_twin = probes.iter().any(|it| {
                    !it.on_return && (it.name, it.function) == (exit.name, exit.function)
                });
                assert!(!is_twin, "{} of {}", exit.name, subject.model);
            }
        }
    }
}
