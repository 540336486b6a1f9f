//! Asks the teardown models which faults can leave a kernel's threads where a log shows them.
//!
//! No log is known here. Each fault is put into its model, the checker lists every way in which that
//! can end, and the endings are compared with the stacks.
//!
//! ```
//! use fabricheck_model::explain::{Conclusion, diagnose};
//! use fabricheck_model::teardown::Fault;
//!
//! let diagnosis = diagnose("[<0>] mcast_remove_one+0x8c/0xc0\n[<0>] ib_unregister_device+0x4f/0x100");
//! assert_eq!(diagnosis.conclusion, Conclusion::Fits);
//! assert_eq!(diagnosis.candidates[0].fault, Fault::DeadAdapterNoFlush);
//! ```

mod fit;
mod stacks;

use self::fit::Fit;
pub use self::stacks::{Condition, Stack, stacks};
use crate::checker::{Counterexample, Place};
use crate::models::Entry;
use crate::teardown::Fault;

/// How the functions of iSCSI, iSER, SRP, the target core and the RDMA stack begin.
const TRANSPORT_PREFIXES: [&str; 12] = [
    "iscsi",
    "iser",
    "srp",
    "lio_",
    "target_",
    "transport_",
    "core_t",
    "ib_",
    "rdma_",
    "cma_",
    "rxe_",
    "mcast_remove",
];

/// What the models make of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    pub conclusion: Conclusion,
    /// The threads that are stuck or have crashed: suspects, then victims, then the rest.
    pub threads: Vec<Thread>,
    /// The faults that can end so, likeliest first.
    pub candidates: Vec<Candidate>,
    /// Faults that can end so only if further threads, which the log does not show, are in D state.
    pub unlikely: Vec<Candidate>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Conclusion {
    /// There is at least one candidate.
    Fits,
    /// Threads are in storage transport code, but no fault of the models leaves them there.
    NoModelFits,
    /// No thread is stuck, or has crashed, in storage transport code.
    NotStorageTransport,
    /// The text holds no kernel stack.
    NoStacks,
}

/// One thread of the log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thread {
    pub stack: Stack,
    /// The place in a model that it is at.
    pub place: Option<&'static Place>,
    pub part: Part,
}

/// A thread's share in the trouble.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Part {
    /// The trouble starts here, or with something that the log does not show.
    Suspect,
    /// Under every candidate it only waits for another.
    Victim {
        /// That other: a thread of the log, or else the model's name for it.
        of: String,
    },
    /// No candidate accounts for it.
    Unexplained,
}

/// A fault that can leave the threads where they are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    pub fault: Fault,
    pub model: &'static Entry,
    /// The shortest run that does.
    pub ending: Counterexample,
    /// Where it puts threads that the log does not show, and that those in the log wait for.
    pub unseen: Vec<&'static Place>,
}

/// Reads kernel output, and explores each model that has a place where one of its threads is.
pub fn diagnose(log: &str) -> Diagnosis {
    let mut stacks = stacks(log);
    let has_stacks = !stacks.is_empty();
    stacks.retain(|stack| match stack.condition {
        Condition::Running => false,
        Condition::Sleeping => place_of(stack).is_some(),
        _ => true,
    });

    let mut fits = fit::fits(&stacks);
    let most = fits.iter().map(|fit| fit.explained).max();
    fits.retain(|fit| Some(fit.explained) == most);
    fits.sort_by_key(Fit::unlikeliness);
    let fewest = fits.first().map(Fit::missing);
    let (likely, unlikely): (Vec<_>, Vec<_>) =
        fits.into_iter().partition(|fit| Some(fit.missing()) == fewest);
    let [candidates, unlikely] = [likely, unlikely]
        .map(|fits| fits.into_iter().map(|fit| fit.candidate).collect::<Vec<_>>());

    let conclusion = if !candidates.is_empty() {
        Conclusion::Fits
    } else if stacks.iter().any(is_in_transport) {
        Conclusion::NoModelFits
    } else if has_stacks {
        Conclusion::NotStorageTransport
    } else {
        Conclusion::NoStacks
    };
    let thread = |stack: &Stack| {
        let part = part_of(stack, &stacks, &candidates);
        Thread { stack: stack.clone(), place: place_of(stack), part }
    };
    let mut threads: Vec<_> = stacks.iter().map(thread).collect();
    threads.sort_by(|a, b| a.part.cmp(&b.part));
    Diagnosis { conclusion, threads, candidates, unlikely }
}

fn place_of(stack: &Stack) -> Option<&'static Place> {
    Entry::all().iter().flat_map(|entry| entry.places).copied().find(|place| stack.is_at(place))
}

fn is_in_transport(stack: &Stack) -> bool {
    let names = stack.frames.iter().map(|frame| frame.trim_start_matches('_'));
    names.into_iter().any(|name| TRANSPORT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

fn part_of(stack: &Stack, all: &[Stack], candidates: &[Candidate]) -> Part {
    let part_under = |Candidate { ending, .. }: &Candidate| {
        if ending.crash.is_some_and(|place| stack.is_at(place)) {
            return Some(Part::Suspect);
        }
        let wait = ending.waits.iter().find(|wait| wait.at.is_some_and(|at| stack.is_at(at)))?;
        let Some(holder) = wait.behind(&ending.waits).next().filter(|_| !wait.root_cause) else {
            return Some(Part::Suspect);
        };
        let in_log = holder.at.and_then(|place| all.iter().find(|other| other.is_at(place)));
        Some(Part::Victim {
            of: in_log.map_or_else(|| format!("the {}", holder.actor), Stack::label),
        })
    };
    candidates.iter().filter_map(part_under).min().unwrap_or(Part::Unexplained)
}
