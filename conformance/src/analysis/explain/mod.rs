//! Tells what is made of kernel stacks. The lab's reports use it too.

mod advice;
pub(crate) mod live;
mod text;

use std::collections::BTreeMap;

use fabricheck_model::Rule;
use fabricheck_model::explain::{
    Candidate, Capture, Conclusion, Condition, Diagnosis, Fit, Link, Part, Source, Thread, diagnose,
};
use serde_json::{Value, json};

use crate::report::Finding;

/// Its `Display` is the whole account, each candidate's trace included.
pub(crate) struct Explanation(Diagnosis);

/// Takes dmesg, or `/proc/PID/stack` listings, each under a `-- NAME` line if the name is known.
pub(crate) fn explain(log: &str) -> Explanation {
    Explanation::of(log, &Capture::default())
}

impl Explanation {
    pub(crate) fn of(log: &str, capture: &Capture) -> Self {
        Self(diagnose(log, capture))
    }

    pub(crate) fn conclusion(&self) -> Conclusion {
        self.0.conclusion
    }

    fn fits(&self) -> impl Iterator<Item = &Fit> {
        self.0.causes.candidates.iter().filter_map(Candidate::fit)
    }

    fn suspects(&self) -> impl Iterator<Item = &Thread> {
        self.0.threads.iter().filter(|thread| thread.is_suspect())
    }

    /// The names of the models' faults that fit, likeliest first.
    fn faults(&self) -> Vec<&'static str> {
        self.fits().map(|fit| fit.fault.name()).collect()
    }

    /// The conclusion in one line.
    pub(crate) fn headline(&self) -> String {
        match self.0.conclusion {
            Conclusion::Fits => {
                let candidates = self.0.causes.candidates.iter();
                let named = candidates.filter(|it| !matches!(it.source, Source::Report));
                let names = Vec::from_iter(named.map(|it| it.about.name));
                format!("the stacks fit {}", names.join(", or "))
            }
            Conclusion::NoModelFits => {
                let first = self.suspects().map(|it| format!("{}; ", text::whereabouts(it))).next();
                format!("{}the log supports no fault of the models", first.unwrap_or_default())
            }
            Conclusion::Disk => {
                let sign = match self.0.disk_trouble {
                    Some(message) => format!("the log holds \"{message}\""),
                    None => "a thread sleeps in its backend".into(),
                };
                format!("the target's disk may be stuck, as {sign}")
            }
            Conclusion::Target => format!(
                "the initiator may only be waiting for others, though {} fits too",
                self.faults().join(" or ")
            ),
            Conclusion::OtherTransport => {
                "threads are stuck in code that iSCSI, iSER and SRP share with others, and the log \
                 shows only those others"
                    .into()
            }
            Conclusion::TransportErrors => {
                "the stuck threads are outside the storage transport, but it has logged errors"
                    .into()
            }
            Conclusion::NoStacks => "there is no kernel stack in it".into(),
            Conclusion::NotStorageTransport => {
                "no thread is stuck or has crashed in iSCSI, iSER, SRP or RDMA code".into()
            }
        }
    }

    /// The hang or crash, with the likeliest fault's trace, if a model fits.
    pub(crate) fn finding(&self) -> Option<Finding> {
        let Fit { ending, model, .. } =
            self.fits().next().filter(|_| self.0.conclusion == Conclusion::Fits)?;
        let extra = [("trace", json!(ending.steps)), ("waits", json!(ending.waits))];
        let rule = if ending.is_hang { "host-hung-task" } else { "host-kernel-warning" };
        Some(Finding {
            extra: extra.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            ..Finding::failure(Rule::named(rule), model.subject, self.headline())
        })
    }

    /// The members that `explain` adds to a report.
    pub(crate) fn members(&self) -> BTreeMap<String, Value> {
        let Diagnosis { threads, causes, .. } = &self.0;
        let trace = |it: &Fit| (it.fault.name().to_owned(), json!(it.ending.steps));
        let ruled_out = causes.ruled_out.iter().map(|&(about, objection)| {
            json!({"name": about.name, "reason": self.objection(about, objection)})
        });
        BTreeMap::from([
            ("threads".into(), threads.iter().map(thread).collect()),
            ("candidates".into(), self.faults().into()),
            ("traces".into(), Value::Object(self.fits().map(trace).collect())),
            ("explanations".into(), causes.candidates.iter().map(candidate).collect()),
            ("ruled_out".into(), ruled_out.collect()),
            ("collect".into(), self.to_collect().into()),
            ("now".into(), self.to_do_now().into()),
        ])
    }
}

fn thread(thread: &Thread) -> Value {
    let (stack, awaits) = (&thread.stack, thread.awaits());
    let (part, waits_for) = match &thread.part {
        Part::Suspect { .. } => {
            let instead = match stack.condition {
                Condition::Crashed => "nothing: it has crashed",
                _ => "something that it spins on",
            };
            ("suspect", awaits.clone().or(Some(instead.to_owned())))
        }
        Part::Victim { link: Link::Unseen, .. } => ("victim", Some(text::unseen(thread))),
        Part::Victim { of, .. } => ("victim", Some(of.clone())),
        Part::Unexplained => ("unexplained", None),
    };
    json!({
        "name": stack.name, "pid": stack.pid, "function": stack.function(), "frames": stack.frames,
        "part": part, "waits_for": waits_for, "awaits": awaits.filter(|_| text::is_described(thread)),
    })
}

fn candidate(Candidate { about, source, .. }: &Candidate) -> Value {
    let source = match source {
        Source::Model(_) => "model",
        Source::Report => "report",
        Source::Outside => "outside",
    };
    json!({
        "name": about.name, "source": source, "summary": about.summary, "kernels": text::kernels(about),
        "fixed_by": about.fixed_by, "evidence": about.evidence,
        "reproducer": about.case.map(|arguments| format!("fabricheck {arguments}")),
    })
}
