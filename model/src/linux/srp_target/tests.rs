use std::collections::BTreeSet;

use super::Mechanism::*;
use super::*;
use crate::check::{Counterexample, Fitting, Search, Verification};
use crate::linux::probed::Recording;

fn verify(lacks: &[Mechanism]) -> Verification {
    let model = SrpTarget { commands: 1, disturbances: Some(1), lacks: lacks.to_vec() };
    check::check(&model, &mut Search::default())
}

#[test]
fn each_property_is_broken_by_the_lack_of_some_mechanism() {
    let whole = verify(&[]);
    assert!(whole.is_verified(), "{whole:?}");
    let expected = [
        (WaitForCommands, "no command outlives its session"),
        (WaitForHandler, "no thread is inside a channel whose queue pair is destroyed"),
        (WaitForMutex, "no thread is inside a channel whose queue pair is destroyed"),
        (WaitOfCloser, "the close of a session ends only once the session is gone"),
        (WaitOfRelogin, "no login is answered while the channel that it replaces runs a command"),
        (CloseAtLateRtu, "the close of a session ends"),
        (WaitOfRemover, "a device that is removed leaves no channel behind"),
        (CloseAfterTimewait, "a channel that has lost its connection is freed"),
        (WakeOfCloser, "the close of a session ends"),
        (QueueingOfRelease, "a channel that is disconnected is freed"),
        (QueueingOfRelease, "device removal ends"),
    ];
    for (mechanism, claim) in expected {
        let lacking = verify(&[mechanism]);
        assert!(lacking.counterexamples().any(|it| it.property == claim), "{mechanism:?}: {claim}");
    }
    let claims = BTreeSet::from_iter(whole.properties.iter().map(|it| it.claim));
    assert_eq!(claims, BTreeSet::from(expected.map(|(_, claim)| claim)));
}

#[test]
fn linux_keeps_a_channel_whose_rep_is_never_answered_and_its_acl_cannot_be_removed() {
    let linux = verify(&[CloseOfHalfOpen]);
    let under =
        |rule| -> &Counterexample { linux.counterexamples().find(|it| it.rule == rule).unwrap() };
    let last = under("model-leak").steps.last().unwrap();
    assert_eq!((&*last.action, last.faulty), ("learns that the REP was never answered", true));
    let waits = under("progress-administrator").waits.iter().filter_map(|wait| wait.at);
    assert_eq!(Vec::from_iter(waits), PLACES);
    // Disabling the port closes whatever is left.
    assert!(linux.counterexamples().all(|it| it.rule != "progress-removal"));
    let unclosed = verify(&[CloseOfHalfOpen, CloseOnDisable]);
    assert!(unclosed.counterexamples().any(|it| it.rule == "progress-removal"));
}

const ACL_REMOVAL: &str = include_str!("recordings/acl-removal.txt");
const STOCK: [&str; 4] = [
    ACL_REMOVAL,
    include_str!("recordings/device-removal.txt"),
    include_str!("recordings/half-open-acl-removal.txt"),
    include_str!("recordings/relogin.txt"),
];

fn fit(text: &str) -> Fitting {
    Recording::parse(text).unwrap().fit()
}

/// The probe of the event that did not fit, or `silence`.
fn departs_at(fitting: Fitting) -> Option<String> {
    let event = fitting.departure?.event;
    Some(event.as_ref().map_or("silence", |line| line.split(' ').nth(2).unwrap()).into())
}

#[test]
fn a_stock_kernel_fits_even_where_it_hangs() {
    for text in STOCK {
        let recording = Recording::parse(text).unwrap();
        let Fitting { fitted, seen, departure, inconclusive } = recording.fit();
        assert_eq!((fitted, departure, inconclusive), (recording.events.len(), None, None));
        assert!(seen.is_subset(&probes::moves().into_iter().collect()), "{seen:?}");
    }
}

#[test]
fn a_model_that_lacks_a_wait_or_a_wake_up_does_not_fit_a_stock_kernel() {
    let departure = |lacks: &[Mechanism]| {
        let lacking = |_: &_, events: &_| probes::fit_without(lacks.to_vec(), events);
        STOCK.iter().find_map(|text| departs_at(Recording::parse(text).unwrap().fit_by(lacking)))
    };
    for (mechanism, probe) in [
        (WaitForCommands, "await-commands"),
        (WaitForHandler, "destroy-id"),
        (WaitOfCloser, "closer-sleeps"),
        (WaitOfRemover, "remover-sleeps"),
        (WakeOfCloser, "wake-closer"),
        (WakeOfRemover, "wake-remover"),
        (QueueingOfRelease, "release"),
    ] {
        assert_eq!(
            departure(&[CloseOfHalfOpen, CloseAtLateRtu, WaitOfRelogin, mechanism]).as_deref(),
            Some(probe)
        );
    }
    // No probe shows the mutex.
    assert_eq!(departure(&[CloseOfHalfOpen, CloseAtLateRtu, WaitOfRelogin, WaitForMutex]), None);
    // The model that is better than Linux does not fit.
    assert!(departure(&[]).is_some());
}

#[test]
fn a_kernel_that_lacks_a_wait_or_a_wake_up_departs() {
    for (text, probe) in [
        (include_str!("recordings/no-wait-for-commands.txt"), "remove-session"),
        (include_str!("recordings/no-wake-of-closer.txt"), "destroy-qp"),
        (include_str!("recordings/no-queueing-of-release.txt"), "silence"),
    ] {
        assert_eq!(departs_at(fit(text)).as_deref(), Some(probe));
    }
}

#[test]
fn a_wait_that_is_called_and_does_not_wait_departs() {
    let mut lines = Vec::from_iter(ACL_REMOVAL.lines());
    let find = |name: &str| lines.iter().position(|line| line.contains(name)).unwrap();
    let (waits, goes_on) = (find(" await-commands "), find(" remove-session "));
    lines[waits + 1..=goes_on].rotate_right(1);
    assert_eq!(departs_at(fit(&lines.join("\n"))).as_deref(), Some("remove-session"));
}

#[test]
fn what_a_recording_may_have_missed_is_no_departure() {
    let silent = include_str!("recordings/no-queueing-of-release.txt");
    let busy = fit(&silent.replace("# quiet: true", "# quiet: false"));
    assert_eq!((busy.departure, busy.inconclusive), (None, None));

    let head = Vec::from_iter(silent.lines().filter(|line| line.starts_with('#'))).join("\n");
    for (text, why) in
        [(silent.replace("# lost: 0", "# lost: 2"), "lost 2"), (head, "no probe fired")]
    {
        let Fitting { departure, inconclusive, .. } = fit(&text);
        assert!(departure.is_none() && inconclusive.unwrap().contains(why), "{why}");
    }
}
