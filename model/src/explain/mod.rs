//! Asks the teardown models which faults can leave a kernel's threads where a log shows them.
//!
//! No log is known here. Each fault is put into its model, the checker lists every way in which that
//! can end, and the endings are compared with the stacks.
//!
//! ```
//! use fabricheck_model::explain::{Conclusion, diagnose};
//! use fabricheck_model::linux::Fault;
//!
//! let diagnosis = diagnose("[<0>] mcast_remove_one+0x8c/0xc0\n[<0>] ib_unregister_device+0x4f/0x100");
//! assert_eq!(diagnosis.conclusion, Conclusion::Fits);
//! assert_eq!(diagnosis.candidates[0].fault, Fault::DeadAdapterNoFlush);
//! ```

mod fit;
mod messages;
mod stacks;

use self::fit::Fit;
use self::messages::{DISK_TROUBLE, Messages, TRANSPORT_TROUBLE};
pub use self::stacks::{Condition, Stack, stacks};
use crate::check::{Counterexample, Place};
use crate::linux::{Fault, History};
use crate::models::Entry;

/// Where a connection's closer waits for its commands, whatever holds them up.
const AWAITS_COMMANDS: &str = "target_wait_for_cmds";

/// What the models make of a log.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub conclusion: Conclusion,
    /// The threads that are stuck or have crashed: suspects, then victims, then the rest.
    pub threads: Vec<Thread>,
    /// The faults that can end so, likeliest first.
    pub candidates: Vec<Candidate>,
    /// Faults that can end so only if further threads, which the log does not show, are in D state.
    pub unlikely: Vec<Candidate>,
    /// The kernel's major and minor version, if the log gives it.
    pub version: Option<(u32, u32)>,
    /// Faults that can end so, but that this version no longer has.
    pub gone: Vec<Fault>,
    /// A message of a disk's timeout or error that the log holds.
    pub disk_trouble: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Conclusion {
    /// There is at least one candidate.
    Fits,
    /// Threads are in storage transport code, but no fault of the models leaves them there.
    NoModelFits,
    /// The target waits for commands, and the log shows that a disk is in trouble.
    Disk,
    /// Threads are stuck only elsewhere, but a storage transport has logged errors.
    TransportErrors,
    /// No thread is stuck, or has crashed, in storage transport code.
    NotStorageTransport,
    /// The text holds no kernel stack.
    NoStacks,
}

/// One thread of the log.
#[derive(Clone, Debug)]
pub struct Thread {
    pub stack: Stack,
    /// The place in a model that it is at.
    pub place: Option<&'static Place>,
    pub part: Part,
}

/// A thread's share in the trouble.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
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
pub struct Candidate {
    pub fault: Fault,
    pub model: &'static Entry,
    /// The shortest run that does.
    pub ending: Counterexample,
    /// Where it puts threads that the log does not show, and that those in the log wait for.
    pub unseen: Vec<&'static Place>,
    /// One of the fault's [messages](Fault::messages) that the log holds.
    pub message: Option<&'static str>,
}

impl Candidate {
    /// Whether it ends with a wait for commands, which a stuck disk would cause as well.
    pub fn awaits_commands(&self) -> bool {
        self.ending.waits.iter().any(|wait| wait.root_cause && wait.at.is_some_and(awaits_commands))
    }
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
    let messages = Messages::of(log);
    let (version, disk_trouble) = (messages.version(), messages.find(&DISK_TROUBLE));

    let mut fits = fit::fits(&stacks, &messages);
    let most = fits.iter().map(|fit| fit.explained).max();
    fits.retain(|fit| Some(fit.explained) == most);
    fits.sort_by_key(Fit::unlikeliness);
    // What needs a D-state thread that the log lacks rests on a guess, down to the transport.
    let (shown, unlikely): (Vec<_>, Vec<_>) = fits.into_iter().partition(|fit| fit.missing() == 0);
    let [mut candidates, unlikely] =
        [shown, unlikely].map(|fits| fits.into_iter().map(|fit| fit.candidate).collect::<Vec<_>>());

    // Who waits for whom holds even if the faults are ruled out below.
    let backend = stacks.iter().find(|stack| stack.is_in_backend());
    let thread = |stack: &Stack| {
        let place = place_of(stack);
        let part = match backend {
            Some(_) if stack.is_in_backend() => Part::Suspect,
            Some(holder) if place.is_some_and(awaits_commands) => {
                Part::Victim { of: holder.label() }
            }
            _ => part_of(stack, &stacks, &candidates),
        };
        Thread { stack: stack.clone(), place, part }
    };
    let mut threads: Vec<_> = stacks.iter().map(thread).collect();
    threads.sort_by(|a, b| a.part.cmp(&b.part));

    let is_gone = |it: &mut Candidate| match it.fault.history() {
        History::GoneBy(major, minor) => version >= Some((major, minor)),
        _ => false,
    };
    let gone = candidates.extract_if(.., is_gone).map(|it| it.fault).collect();
    let awaited = threads.iter().any(|thread| thread.place.is_some_and(awaits_commands));
    let blames_disk = backend.is_some() || (awaited && disk_trouble.is_some());
    candidates.retain(|it| !(blames_disk && it.awaits_commands()));
    if candidates.iter().all(|it| it.fault.history() == History::NeverReleased) {
        candidates.clear();
    }

    let conclusion = if !candidates.is_empty() {
        Conclusion::Fits
    } else if blames_disk {
        Conclusion::Disk
    } else if stacks.iter().any(|stack| stack.is_in_storage() || stack.is_in_rdma()) {
        Conclusion::NoModelFits
    } else if !has_stacks {
        Conclusion::NoStacks
    } else if !stacks.is_empty() && messages.find(&TRANSPORT_TROUBLE).is_some() {
        Conclusion::TransportErrors
    } else {
        Conclusion::NotStorageTransport
    };
    Diagnosis { conclusion, threads, candidates, unlikely, version, gone, disk_trouble }
}

fn awaits_commands(place: &Place) -> bool {
    place.functions.contains(&AWAITS_COMMANDS)
}

fn place_of(stack: &Stack) -> Option<&'static Place> {
    Entry::all().iter().flat_map(|entry| entry.places).copied().find(|place| stack.is_at(place))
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
