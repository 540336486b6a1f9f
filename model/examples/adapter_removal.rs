//! A model of your own: the removal of a network adapter whose driver has a reset worker.
//!
//! `cargo run --example adapter_removal` checks three ways to write it, and tells and draws what goes wrong.

use fabricheck_model::check::{Diagram, Search, Story, Thread, Threads, Verification, check};

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
struct Driver {
    is_locked: bool,
    is_irq_masked: bool,
    work: Work,
    is_freed: bool,
}

#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
enum Work {
    #[default]
    Idle,
    Queued,
    Running,
}

/// When the removal cancels the reset work.
#[derive(Clone, Copy, Debug)]
enum Cancel {
    UnderTheLock,
    Never,
    BeforeTheLock,
}

fn verify(cancel: Cancel) -> Verification {
    let lock = |thread: Thread<Driver>, holder| {
        thread
            .takes("the device's lock", |it| !it.is_locked, |it| it.is_locked = true)
            .held_by(holder)
    };
    let cancel_work = |thread: Thread<Driver>| {
        let is_done = |it: &Driver| it.work != Work::Running;
        thread
            .takes("the reset work to stop", is_done, |it| it.work = Work::Idle)
            .held_by("reset worker")
    };

    let interrupt = Thread::<Driver>::optional("interrupt").does("asks for a reset", |it| {
        if !it.is_irq_masked {
            it.work = Work::Queued;
        }
    });
    let worker = Thread::<Driver>::when("reset worker", |it| it.work == Work::Queued)
        .does("starts", |it| it.work = Work::Running);
    let worker = lock(worker, "removal")
        .needs("resets the rings", |it| !it.is_freed)
        .does("unlocks, and returns", |it| (it.is_locked, it.work) = (false, Work::Idle));

    let removal = Thread::<Driver>::optional("removal")
        .does("masks the interrupt", |it| it.is_irq_masked = true);
    let removal = match cancel {
        Cancel::UnderTheLock => cancel_work(lock(removal, "reset worker")),
        Cancel::Never => lock(removal, "reset worker"),
        Cancel::BeforeTheLock => lock(cancel_work(removal), "reset worker"),
    };
    let removal = removal
        .does("frees the rings, and unlocks", |it| (it.is_freed, it.is_locked) = (true, false));

    let model = Threads::new(Driver::default(), vec![interrupt, worker, removal]);
    check(&model, &mut Search::default())
}

fn main() {
    for cancel in [Cancel::UnderTheLock, Cancel::Never, Cancel::BeforeTheLock] {
        let verification = verify(cancel);
        println!("== {cancel:?}: verified: {}", verification.is_verified());
        for found in verification.counterexamples() {
            println!("Broken: {}.\n{}\n\n{}", found.property, Story(found), Diagram(found));
        }
    }
}

#[test]
fn one_order_deadlocks_one_uses_freed_rings_and_one_is_right() {
    let story = |cancel| Story(verify(cancel).counterexamples().next().unwrap()).to_string();
    let deadlock = story(Cancel::UnderTheLock);
    assert!(deadlock.contains("removal waits for the reset work to stop, held up by reset worker"));
    assert!(deadlock.contains("reset worker waits for the device's lock, held up by removal"));
    assert!(story(Cancel::Never).ends_with("reset worker  resets the rings"));
    assert!(verify(Cancel::BeforeTheLock).is_verified());
}
