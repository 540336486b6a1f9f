//! The three models of LIO, and those of the initiators, against recordings of real kernels.

use crate::linux::probed::Recording;
const RECORDINGS: [&str; 10] = [
    include_str!("recordings/aborted-write-awaits-data.txt"),
    include_str!("recordings/acknowledged-status-kept.txt"),
    include_str!("recordings/closer-frees-in-turn.txt"),
    include_str!("recordings/failed-session-kept.txt"),
    include_str!("recordings/preempt-waits-for-reset.txt"),
    include_str!("recordings/preempt-tries-mutex.txt"),
    include_str!("recordings/session-ended-twice.txt"),
    include_str!("../iscsi_initiator/recordings/rebind-without-stop.txt"),
    include_str!("../srp_initiator/recordings/cable-pull.txt"),
    include_str!("recordings/portal-removal.txt"),
];

/// The probe of the event that did not fit, or `silence`.
fn departs_at(text: &str) -> Option<String> {
    let fitting = Recording::parse(text).unwrap().fit();
    assert!(fitting.inconclusive.is_none() && (fitting.fitted > 0 || fitting.departure.is_some()));
    let event = fitting.departure?.event;
    Some(event.as_ref().map_or("silence", |line| line.split(' ').nth(2).unwrap()).into())
}

#[test]
fn a_kernel_fits_its_model_even_where_it_hangs() {
    assert_eq!(RECORDINGS.map(departs_at), [const { None }; 10]);
}

#[test]
fn a_kernel_without_a_completion_or_a_wake_up_departs_from_a_model_that_has_it() {
    for text in [RECORDINGS[0], RECORDINGS[6]] {
        let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with("# fault:")));
        assert_eq!(departs_at(&lines.join("\n")).as_deref(), Some("silence"));
    }
}

#[test]
fn a_kernel_that_hangs_departs_from_the_model_with_its_fix() {
    for (text, fix) in [
        (RECORDINGS[2], "put-aborted-first"),
        (RECORDINGS[3], "close-failed-session"),
        (RECORDINGS[4], "preempt-tries-mutex"),
    ] {
        assert!(
            departs_at(&text.replace("# lost:", &format!("# fix: {fix}\n# lost:"))).is_some(),
            "{fix}"
        );
    }
}

#[test]
fn a_wait_that_ends_before_its_cause_departs() {
    for (text, cause, end) in [
        (RECORDINGS[5], "release", "all-released"),
        (RECORDINGS[3], "all-released", "free-connection"),
        (RECORDINGS[9], "restarted", "portal-reset"),
        (RECORDINGS[7], "bind", "start"),
        (RECORDINGS[8], "removed-host", "removed"),
    ] {
        let lines =
            Vec::from_iter(text.lines().filter(|line| line.split(' ').nth(2) != Some(cause)));
        assert!(
            text.contains(&format!(" {end} ")) && departs_at(&lines.join("\n")).is_some(),
            "{end}"
        );
    }
}
