//! Tells what the models make of kernel stacks. The lab's reports use it too.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use fabricheck_model::Rule;
use fabricheck_model::check::Stay;
use fabricheck_model::explain::{
    Candidate, Conclusion, Condition, Diagnosis, Part, Thread, diagnose,
};
use fabricheck_model::linux::History;
use serde_json::{Value, json};

use crate::analysis::check::Steps;
use crate::report::Finding;

/// A busy host can have thousands of threads waiting behind one hang.
const THREADS_SHOWN: usize = 20;

const ALL_STACKS: &str =
    "the stacks of all threads, sleeping ones too (`echo t > /proc/sysrq-trigger`)";
const CAPTURE: &str = "a capture of the session, for `fabricheck audit`";
const DISK_REQUESTS: &str =
    "whether requests stay open on the target's disk (`/sys/block/*/inflight`, read twice)";

/// Its `Display` is the whole account, each candidate's trace included.
pub(crate) struct Explanation(Diagnosis);

/// Takes dmesg, or `/proc/PID/stack` listings, each under a `-- NAME` line if the name is known.
pub(crate) fn explain(log: &str) -> Explanation {
    Explanation(diagnose(log))
}

impl Explanation {
    pub(crate) fn conclusion(&self) -> Conclusion {
        self.0.conclusion
    }

    /// The names of the faults that fit, likeliest first.
    pub(crate) fn candidates(&self) -> Vec<&'static str> {
        self.0.candidates.iter().map(|candidate| candidate.fault.name()).collect()
    }

    /// The conclusion in one line.
    pub(crate) fn headline(&self) -> String {
        match self.0.conclusion {
            Conclusion::Fits => format!("the stacks fit {}", self.candidates().join(", or ")),
            Conclusion::NoModelFits => {
                "threads are in storage transport code, but the log supports no fault of the models"
                    .into()
            }
            Conclusion::Disk => {
                let sign = match self.0.disk_trouble {
                    Some(message) => format!("the log holds \"{message}\""),
                    None => "a thread sleeps in its backend".into(),
                };
                format!("the target's disk may be stuck, as {sign}")
            }
            Conclusion::TransportErrors => {
                "the stuck threads are outside the storage transport, but it has logged errors"
                    .into()
            }
            Conclusion::NoStacks => "there is no kernel stack in it".into(),
            _ => "no thread is stuck or has crashed in iSCSI, iSER, SRP or RDMA code".into(),
        }
    }

    /// The hang or crash, with the likeliest candidate's trace, if a model fits.
    pub(crate) fn finding(&self) -> Option<Finding> {
        let Candidate { ending, model, .. } = self.0.candidates.first()?;
        let extra = [("trace", json!(ending.steps)), ("waits", json!(ending.waits))];
        let rule = if ending.is_hang { "host-hung-task" } else { "host-kernel-warning" };
        Some(Finding {
            extra: extra.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            ..Finding::failure(Rule::named(rule), model.subject, self.headline())
        })
    }

    /// The members that `explain` adds to a report.
    pub(crate) fn members(&self) -> BTreeMap<String, Value> {
        let thread = |Thread { stack, part, .. }: &Thread| {
            let (part, behind) = match part {
                Part::Suspect => ("suspect", None),
                Part::Victim { of } => ("victim", Some(of)),
                _ => ("unexplained", None),
            };
            json!({
                "name": stack.name, "pid": stack.pid, "function": stack.function(),
                "frames": stack.frames, "part": part, "waits_for": behind,
            })
        };
        let trace = |it: &Candidate| (it.fault.name().to_owned(), json!(it.ending.steps));
        BTreeMap::from([
            ("candidates".into(), self.candidates().into()),
            ("threads".into(), self.0.threads.iter().map(thread).collect()),
            ("traces".into(), Value::Object(self.0.candidates.iter().map(trace).collect())),
            ("collect".into(), self.to_collect().into()),
        ])
    }

    fn to_collect(&self) -> Vec<String> {
        let Diagnosis { candidates, unlikely, conclusion, .. } = &self.0;
        match conclusion {
            Conclusion::Fits => {}
            Conclusion::Disk => return vec![DISK_REQUESTS.into()],
            Conclusion::NoModelFits => return vec![ALL_STACKS.into()],
            Conclusion::TransportErrors => return vec![ALL_STACKS.into(), CAPTURE.into()],
            _ => return Vec::new(),
        }
        let for_one = |it: &Candidate| {
            let stacks = it.unseen.iter().map(|place| match place.stay == Stay::Interruptible {
                true => format!(
                    "a thread in {}, which only `echo t > /proc/sysrq-trigger` shows, as it is not in D state; ",
                    place.functions[0]
                ),
                false => format!("a D-state thread in {}; ", place.functions[0]),
            });
            let lacking = it.fault.messages().first().filter(|_| it.message.is_none());
            let message = lacking.map(|text| format!("an earlier message such as \"{text}\"; "));
            format!(
                "for {}: {}{}",
                it.fault.name(),
                stacks.chain(message).collect::<String>(),
                it.fault.evidence()
            )
        };
        let mut items: Vec<_> = candidates.iter().map(for_one).collect();
        if candidates.iter().any(Candidate::awaits_commands) {
            items.push(format!("{DISK_REQUESTS}, since a stuck disk leaves the same stacks"));
        }
        if !unlikely.is_empty() {
            let places =
                unlikely.iter().flat_map(|it| &it.unseen).filter(|it| it.stay == Stay::Blocked);
            let mut functions: Vec<_> = places.map(|place| place.functions[0]).collect();
            functions.sort_unstable();
            functions.dedup();
            items.push(format!(
                "all D-state threads (`echo w > /proc/sysrq-trigger`): one in {} would point to another cause",
                functions.join(" or ")
            ));
        }
        items
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = &self.0.threads;
        let mut last_heading = "";
        for Thread { stack, place, part, .. } in threads.iter().take(THREADS_SHOWN) {
            let heading = match part {
                Part::Suspect => "Suspects",
                Part::Victim { .. } => "Victims",
                _ => "Not explained by a model",
            };
            if std::mem::replace(&mut last_heading, heading) != heading {
                writeln!(f, "{heading}:")?;
            }
            let (name, function) = (stack.label(), stack.function());
            match (stack.condition, place) {
                (_, Some(at)) if at.stay == Stay::Crashed => {
                    write!(f, "  {name} crashed in {function}: it {}", at.meaning)
                }
                (Condition::Crashed, None) => write!(f, "  {name} crashed in {function}"),
                (Condition::Spinning, _) => write!(f, "  {name} spins in {function}"),
                (_, Some(at)) => write!(f, "  {name} waits in {function} for {}", at.meaning),
                (_, None) => write!(f, "  {name} waits in {function}"),
            }?;
            match part {
                Part::Victim { of } => writeln!(f, ", held up by {of}."),
                _ => writeln!(f, "."),
            }?;
        }
        if threads.len() > THREADS_SHOWN {
            writeln!(f, "  … and {} more threads.", threads.len() - THREADS_SHOWN)?;
        }

        if self.0.candidates.is_empty() {
            writeln!(f, "\nNo candidate: {}.", self.headline())?;
        }
        if let Some((major, minor)) = self.0.version.filter(|_| !self.0.gone.is_empty()) {
            let names: Vec<_> = self.0.gone.iter().map(|fault| fault.name()).collect();
            writeln!(f, "\nRuled out, as mended by Linux {major}.{minor}: {}.", names.join(", "))?;
        }
        for (number, Candidate { fault, ending, message, .. }) in (1..).zip(&self.0.candidates) {
            writeln!(f, "\nCandidate {number}, {} (*): {}.", fault.name(), fault.summary())?;
            if let Some(message) = message {
                writeln!(f, "  The log holds \"{message}\", which speaks for it.")?;
            }
            match fault.history() {
                History::NeverReleased => writeln!(f, "  Only a patched kernel has this fault.")?,
                History::GoneBy(major, minor) => {
                    writeln!(f, "  Linux {major}.{minor} and later do not have this fault.")?
                }
                _ => {}
            }
            writeln!(f, "  In the model, which is not a record of this host:\n{}", Steps(ending))?;
            let mut causes = ending.waits.iter().filter(|wait| wait.root_cause);
            causes.try_for_each(|wait| writeln!(f, "  That run ends so: {wait}."))?;
        }
        let to_collect = self.to_collect();
        if !to_collect.is_empty() {
            writeln!(f, "\nCollect next:")?;
        }
        to_collect.iter().try_for_each(|item| writeln!(f, "  - {item}."))
    }
}
