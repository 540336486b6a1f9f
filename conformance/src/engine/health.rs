//! A host's problems as findings.

use std::collections::BTreeMap;
use std::time::Duration;

use fabricheck_lab::{Health, Host, Problem, Thread, Watch};
use fabricheck_model::{Party, Rule};

use crate::report::{Finding, Verdict};

/// The warnings that a host's kernel has logged since it was `fresh`, or else that it is down.
pub(crate) fn complaints(host: &dyn Host, fresh: &Health) -> fabricheck_lab::Result<Vec<Problem>> {
    let mut watch = Watch::new(fresh.clone());
    watch.look_at_log(host)?;
    Ok(watch.problems(Duration::MAX))
}

/// One finding for each problem of `party`'s host. What a stuck thread holds is not reported as a leak too.
pub(crate) fn findings(party: Party, problems: Vec<Problem>) -> Vec<Finding> {
    let finding = |rule, message, details: Option<String>| Finding {
        rule: Rule::named(rule),
        verdict: Verdict::Failed,
        blame: Some(party),
        message,
        expected: None,
        got: None,
        frame: None,
        extra: details
            .map(|text| ("details".to_owned(), text.into()))
            .into_iter()
            .collect::<BTreeMap<_, _>>(),
    };
    let (mut found, mut leaks, mut stuck) = (Vec::new(), Vec::new(), false);
    for problem in problems {
        match problem {
            Problem::Stuck { threads, time } => {
                stuck = true;
                let places: Vec<_> = threads.iter().map(place).collect();
                let stacks: Vec<_> = threads.iter().map(Thread::to_string).collect();
                let message = format!(
                    "asleep for {} s or more on the {party}: {}",
                    time.as_secs(),
                    places.join(", ")
                );
                found.push(finding("host-hung-task", message, Some(stacks.join("\n"))));
            }
            Problem::Warning(text) => {
                let message = format!(
                    "the {party}'s kernel logged: {}",
                    text.lines().next().unwrap_or_default()
                );
                found.push(finding("host-kernel-warning", message, Some(text)));
            }
            Problem::Down(console) => {
                let cause = console
                    .lines()
                    .find(|line| ["BUG", "Oops", "panic"].iter().any(|word| line.contains(word)));
                let message = format!(
                    "the {party}'s host is down: {}",
                    cause.unwrap_or("it does not answer")
                );
                found.push(finding("host-kernel-warning", message, Some(console)));
            }
            Problem::Leak { resource, before, after } => {
                leaks.push(format!("{resource} from {before} to {after}"))
            }
            _ => {}
        }
    }
    if !stuck && !leaks.is_empty() {
        found.push(finding(
            "host-leak",
            format!("RDMA resources on the {party} went up: {}", leaks.join(", ")),
            None,
        ));
    }
    found
}

/// The thread, and the innermost function of a module that it is in.
fn place(thread: &Thread) -> String {
    let frame = thread.stack.iter().find(|frame| frame.ends_with(']')).or(thread.stack.first());
    match frame.and_then(|frame| frame.split('+').next()) {
        Some(function) => format!("{} in {function}", thread.name),
        None => thread.name.clone(),
    }
}
