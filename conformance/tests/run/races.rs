//! A `repeat` that is a race goes on until the target fails, and no further.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fabricheck_codec::iscsi::Body;

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::json;
use crate::{broken, run};

/// The rules broken and the pings answered, if the target spoils its answer with this number.
fn play(race: bool, spoiled: usize) -> (Vec<String>, usize) {
    let (target, answers) = (OwnTarget::start(false), Arc::new(AtomicUsize::new(0)));
    let counted = answers.clone();
    let url = in_front_of(
        &target.url,
        Box::new(move |_, pdu| {
            if matches!(pdu.body(), Body::NopIn(_))
                && counted.fetch_add(1, Ordering::SeqCst) + 1 == spoiled
            {
                pdu.data = vec![0xff; pdu.data.len()].into();
            }
            Fate::Pass
        }),
    );
    let folder = tempfile::tempdir().unwrap();
    let case = folder.path().join("case.yaml");
    let round = "[ping: {bytes: 8}, ping: {bytes: 8}]";
    let steps =
        format!("[login: {{}}, repeat: {{times: 5, race: {race}, steps: {round}}}, ping: {{}}]");
    std::fs::write(&case, format!("title: t\nsteps: {steps}")).unwrap();
    let report = json(&run(&url, &[case.to_str().unwrap()]));
    (broken(&report).into_iter().map(String::from).collect(), answers.load(Ordering::SeqCst))
}

#[test]
fn a_race_ends_with_the_round_that_fails_and_the_case_goes_on() {
    assert_eq!(play(true, 0), (vec![], 11));
    let (rules, answers) = play(true, 3);
    // After a fault, one more ping asks whether a plain session has it too.
    assert_eq!((rules.len(), answers), (1, 5 + 1));
    assert_eq!(play(false, 3), (rules, 11 + 1));
}
