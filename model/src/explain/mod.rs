//! Reads a hung kernel's log in three steps, and stops where the evidence does.
//!
//! 1. `placing`: where each thread waits, and for what.
//! 2. `graph`: who waits for whom, and so which threads are suspects and which victims.
//! 3. `candidates`: which causes give this picture.
//!
//! No log is known here. The first two steps rest on the description in [`crate::linux::waits`]. For the
//! third, each fault is put into its model, and the ways in which that can end are compared with the stacks.
//!
//! ```
//! use fabricheck_model::explain::{Capture, Conclusion, diagnose};
//!
//! let log = "[<0>] mcast_remove_one+0x8c/0xc0\n[<0>] ib_unregister_device+0x4f/0x100";
//! let diagnosis = diagnose(log, &Capture::default());
//! assert_eq!(diagnosis.conclusion, Conclusion::Fits);
//! assert_eq!(diagnosis.causes.candidates[0].about.name, "dead-adapter-no-flush");
//! ```

mod candidates;
mod endings;
mod fit;
mod frames;
mod graph;
mod messages;
mod placing;
mod reader;
mod stack;
#[cfg(test)]
mod tests;
mod text;

use self::candidates::Evidence;
pub use self::candidates::{Candidate, Capture, Causes, Objection, Source};
pub use self::fit::Fit;
use self::messages::Messages;
pub use self::messages::Release;
pub use self::placing::{Awaited, Link, Part, Thread};
pub use self::reader::CENSUS;
pub use self::stack::{Condition, Stack};
use crate::judge::Party;
use crate::linux::known::DISK_TROUBLE;
use crate::linux::waits::Area;
use crate::linux::waits::need::{COMMANDS, DISK};

/// What is made of a log.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub conclusion: Conclusion,
    /// The threads that are stuck or have crashed: suspects, then victims, then the rest.
    pub threads: Vec<Thread>,
    /// Threads that would provide what a suspect waits for, and only wait for work.
    pub idle: Vec<Thread>,
    pub causes: Causes,
    pub release: Option<Release>,
    /// A message of a disk's timeout or error that the log holds.
    pub disk_trouble: Option<&'static str>,
    /// How many boots with stacks the log holds besides the one that this is about.
    pub other_boots: usize,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Conclusion {
    /// A fault of the models is among the candidates.
    Fits,
    /// The target waits for commands, and the log shows that a disk is in trouble.
    Disk,
    /// A fault of the initiator fits, but a target that does not answer is likelier, so neither is blamed.
    Target,
    /// Threads are in storage transport code, but no fault of the models leaves them there.
    NoModelFits,
    /// Threads are in the target core or the RDMA stack, and the log shows only other users of those.
    OtherTransport,
    /// Threads are stuck only elsewhere, but a storage transport has logged errors.
    TransportErrors,
    /// No thread is stuck, or has crashed, in storage transport code.
    NotStorageTransport,
    /// The text holds no kernel stack.
    NoStacks,
}

/// The stacks in kernel output, in any of the forms in which people paste it.
pub fn stacks(log: &str) -> Vec<Stack> {
    reader::read(&text::restore(log))
}

/// Of a log with several boots, this takes the last in which a storage transport hung.
pub fn diagnose(log: &str, capture: &Capture) -> Diagnosis {
    let text = text::restore(log);
    let (mut best, mut with_stacks) = (diagnose_boot("", capture), 0_usize);
    for boot in text::boots(&text) {
        let next = diagnose_boot(boot, capture);
        with_stacks += usize::from(next.conclusion != Conclusion::NoStacks);
        if next.conclusion <= best.conclusion.max(Conclusion::NoModelFits) {
            best = next;
        }
    }
    Diagnosis { other_boots: with_stacks.saturating_sub(1), ..best }
}

fn diagnose_boot(text: &str, capture: &Capture) -> Diagnosis {
    let stacks = reader::read(text);
    let has_stacks = !stacks.is_empty();
    let stacks = stacks.into_iter().filter(|stack| stack.condition != Condition::Running);
    let (mut threads, mut idle): (Vec<_>, Vec<_>) =
        stacks.map(Thread::of).partition(Thread::may_be_stuck);

    let messages = Messages::of(text);
    let troubled: Vec<_> = messages.troubled().collect();
    let mut areas: Vec<_> =
        threads.iter().flat_map(|it| &it.areas).chain(&troubled).copied().collect();
    areas.sort();
    areas.dedup();
    let shown = Vec::from_iter(idle.iter().flat_map(|it| &it.areas).chain(&areas).copied());
    graph::assign_parts(&mut threads, |thread| is_ours(thread, &areas));
    threads.sort_by_key(|thread| (!thread.is_suspect(), !thread.is_placed()));

    let mut wanted = Vec::new();
    for need in threads.iter().filter(|it| it.is_suspect()).filter_map(|it| it.wait.need()) {
        if !wanted.contains(&need) {
            wanted.push(need);
        }
    }
    idle.retain(|it| {
        matches!(it.wait, Awaited::Work(_)) && it.owes.iter().any(|it| wanted.contains(it))
    });

    let (release, disk_trouble) = (messages.release(), messages.find(DISK_TROUBLE));
    let blames_disk = threads.iter().any(|it| it.is_placed() && it.wait.need() == Some(&DISK))
        || wanted.contains(&&COMMANDS) && disk_trouble.is_some();
    let evidence = Evidence {
        messages: &messages,
        release,
        areas: &areas,
        shown: &shown,
        capture,
        blames_disk,
    };
    let causes = candidates::causes(&threads, &evidence);

    let is_outside_first =
        causes.candidates.first().is_some_and(|it| matches!(it.source, Source::Outside));
    let conclusion = if let Some(fit) = causes.candidates.iter().find_map(Candidate::fit) {
        if is_outside_first && fit.model.subject == Some(Party::Initiator) {
            Conclusion::Target
        } else {
            Conclusion::Fits
        }
    } else if blames_disk {
        Conclusion::Disk
    } else if threads.iter().any(Thread::is_placed) {
        Conclusion::NoModelFits
    } else if areas.contains(&Area::TargetCore) || areas.contains(&Area::Rdma) {
        Conclusion::OtherTransport
    } else if !has_stacks {
        Conclusion::NoStacks
    } else if !threads.is_empty() && troubled.iter().any(|area| area.is_transport()) {
        Conclusion::TransportErrors
    } else {
        Conclusion::NotStorageTransport
    };
    Diagnosis { conclusion, threads, idle, causes, release, disk_trouble, other_boots: 0 }
}

/// Whether a thread works for iSCSI, iSER or SRP, given the areas that the whole log shows.
fn is_ours(thread: &Thread, shown: &[Area]) -> bool {
    // Code that others share counts unless this stack, or else the log as a whole, speaks only of those.
    let is_shared_with = |other| {
        !thread.areas.contains(&other)
            && (!shown.contains(&other) || shown.iter().any(|area| area.is_transport()))
    };
    thread.areas.iter().any(|area| match area {
        Area::TargetCore => is_shared_with(Area::OtherFabric),
        Area::Rdma => is_shared_with(Area::OtherRdmaUser),
        Area::Scsi => {
            !thread.is_at_another_adapter() && shown.iter().any(|area| area.is_initiator())
        }
        area => area.is_transport(),
    })
}
