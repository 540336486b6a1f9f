//! Tells what the models make of kernel stacks. The lab's reports use it too.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use fabricheck_model::Rule;
use fabricheck_model::checker::Stay;
use fabricheck_model::explain::{
    Candidate, Conclusion, Condition, Diagnosis, Part, Thread, diagnose,
};
use serde_json::{Value, json};

use crate::check::Steps;
use crate::report::{Finding, Verdict};

/// A busy host can have thousands of threads waiting behind one hang.
const THREADS_SHOWN: usize = 20;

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
                "threads are in storage transport code, but no model fits their stacks".into()
            }
            Conclusion::NoStacks => "there is no kernel stack in it".into(),
            _ => "no thread is stuck or has crashed in iSCSI, iSER, SRP or RDMA code".into(),
        }
    }

    /// The hang or crash, with the likeliest candidate's trace, if a model fits.
    pub(crate) fn finding(&self) -> Option<Finding> {
        let Candidate { ending, model, .. } = self.0.candidates.first()?;
        let extra = [("trace", json!(ending.steps)), ("waits", json!(ending.waits))];
        Some(Finding {
            rule: Rule::named(if ending.is_hang {
                "host-hung-task"
            } else {
                "host-kernel-warning"
            }),
            verdict: Verdict::Failed,
            blame: model.subject,
            message: self.headline(),
            expected: None,
            got: None,
            frame: None,
            extra: extra.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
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
        if *conclusion == Conclusion::NoModelFits {
            return vec![
                "the stacks of all threads, sleeping ones too (`echo t > /proc/sysrq-trigger`)"
                    .into(),
            ];
        }
        let for_one = |it: &Candidate| {
            let stacks = it.unseen.iter().map(|place| match place.stay == Stay::Interruptible {
                true => format!(
                    "a thread in {}, which only `echo t > /proc/sysrq-trigger` shows, as it is not in D state; ",
                    place.functions[0]
                ),
                false => format!("a D-state thread in {}; ", place.functions[0]),
            });
            format!(
                "for {}: {}{}",
                it.fault.name(),
                stacks.collect::<String>(),
                it.fault.evidence()
            )
        };
        let mut items: Vec<_> = candidates.iter().map(for_one).collect();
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
        for (number, Candidate { fault, ending, .. }) in (1..).zip(&self.0.candidates) {
            writeln!(f, "\nCandidate {number}, {} (*): {}.", fault.name(), fault.summary())?;
            writeln!(f, "{}", Steps(ending))?;
            let mut causes = ending.waits.iter().filter(|wait| wait.root_cause);
            causes.try_for_each(|wait| writeln!(f, "  Root cause: {wait}."))?;
        }
        let to_collect = self.to_collect();
        if !to_collect.is_empty() {
            writeln!(f, "\nCollect next:")?;
        }
        to_collect.iter().try_for_each(|item| writeln!(f, "  - {item}."))
    }
}
