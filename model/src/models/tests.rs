mod duties;

use super::*;
use crate::check::{Counterexample, Search};
use crate::iscsi::spec::{ConnectionEvent, ConnectionState, SessionState, Spec};
use crate::judge::Rule;
use crate::linux::{Fault, Fix};

/// The iSCSI and iSER models with two connections and one failure, which is enough for their faults.
fn small(setup: Setup) -> Setup {
    let has_one_failure = setup.entry().uses_spec || setup.entry().name.starts_with("iser");
    [(Bound::Connections, 2), (Bound::Failures, 1)]
        .into_iter()
        .filter(|_| has_one_failure)
        .fold(setup, |setup, (bound, value)| {
            setup.clone().with_bound(bound, value).unwrap_or(setup)
        })
}

fn named(name: &str) -> Setup {
    small(Setup::new(Entry::find(name).unwrap()))
}

fn broken(setup: &Setup) -> Vec<Counterexample> {
    setup.check(&mut Search::default()).counterexamples().cloned().collect()
}

#[test]
fn stateright_finds_as_many_states_and_the_same_safety_verdicts() {
    let mut counts = Vec::new();
    for entry in Entry::all() {
        let setup = named(entry.name);
        // The whole of `iser-target` is searched by the test of plain `check`.
        let setup = match entry.range(Bound::Processors) {
            Some(_) => setup.with_bound(Bound::Tags, 1).unwrap(),
            None => setup,
        };
        let outcome = setup.check(&mut Search { uses_symmetry: false, ..Search::default() });
        assert!(outcome.is_verified(), "{}: {outcome:?}", entry.name);
        let second = setup.second_opinion();
        assert!(second.is_none_or(|it| it == outcome.status.states), "{}: {second:?}", entry.name);
        counts.push(outcome.status.states);
    }
    assert_eq!(
        counts,
        [140711, 76, 3749, 7102, 193, 325583, 266, 500, 173023, 141059, 34914, 2806, 1210, 156377]
    );
}

#[test]
fn any_number_of_threads_gives_the_same_traces() {
    let credits = Setup::of_fault(Fault::CreditStarvation).with_bound(Bound::Credits, 5).unwrap();
    let lifecycle = named("iscsi-lifecycle").with_spec(Spec::rfc7143().without("T13"));
    let iser = small(Setup::of_fault(Fault::PollerSleepsForTag));
    for (setup, max_states) in [(credits, usize::MAX), (lifecycle, 30_000), (iser, usize::MAX)] {
        let [one, several] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| setup.check(&mut Search { max_states, ..Search::default() }))
        });
        assert!(one.counterexamples().next().is_some(), "{}", setup.entry().name);
        assert_eq!(one, several);
    }
}

#[test]
#[ignore = "searches the whole target model for each fix"]
fn a_trace_replays_to_the_same_end_and_a_fix_closes_it() {
    for fix in Fix::all() {
        let faulty = small(Setup::of_fault(fix.fault()));
        let found = broken(&faulty).swap_remove(0);
        assert!(Rule::find(found.rule).is_some());
        let moves: Vec<_> = found.lead_up().iter().map(|step| step.name.clone()).collect();

        let again = faulty.replay(&moves, &mut Search::default());
        assert_eq!(again.followed, moves.len());
        assert_eq!(again.verification.counterexamples().next().unwrap().rule, found.rule);
        let mended = faulty.with_fix(fix).unwrap().replay(&moves, &mut Search::default());
        assert_eq!(mended.verification.counterexamples().count() == 0, fix.is_claimed(), "{fix:?}");
    }
}

#[test]
fn the_lifecycle_needs_each_row_that_leads_out_of_a_wait() {
    for (row, rule) in
        [("T5", "progress-login"), ("T13", "progress-logout"), ("M1", "progress-close")]
    {
        let found = broken(&named("iscsi-lifecycle").with_spec(Spec::rfc7143().without(row)));
        assert!(found.iter().any(|it| it.rule == rule && it.is_hang), "{row}: {found:?}");
    }
}

#[test]
fn tasks_need_each_row_that_leads_out_of_a_wait() {
    for row in ["K2", "K4", "K10", "K11"] {
        let found = broken(&named("iscsi-tasks").with_spec(Spec::rfc7143().without(row)));
        assert!(found.iter().any(|it| it.is_hang), "{row}: {found:?}");
    }
}

#[test]
fn a_reinstatement_that_keeps_the_old_session_breaks_the_lifecycle() {
    let mut spec = Spec::rfc7143();
    spec.session
        .iter_mut()
        .filter(|row| row.name == "N6")
        .for_each(|row| row.to = SessionState::Failed);
    assert_eq!(broken(&named("iscsi-lifecycle").with_spec(spec))[0].rule, "model-one-session");
}

#[test]
fn the_target_model_is_held_to_the_specification() {
    let mut spec = Spec::rfc7143();
    let login =
        spec.target_connection.iter_mut().find(|row| row.on == ConnectionEvent::LoginSucceeds);
    login.unwrap().to = ConnectionState::TransportUp;
    let calm = named("iser-target").with_bound(Bound::Failures, 0).unwrap();
    assert_eq!(broken(&calm.with_spec(spec))[0].rule, "model-refinement");
}

#[test]
fn a_larger_pool_delays_the_stalled_poller_but_does_not_cure_it() {
    let sleepy = small(Setup::of_fault(Fault::PollerSleepsForTag));
    let steps = |tags| {
        let setup = sleepy.clone().with_bound(Bound::Tags, tags).unwrap();
        broken(&setup.with_bound(Bound::Failures, 0).unwrap())[0].lead_up().len()
    };
    // Each tag costs one more command, of three steps.
    assert_eq!(steps(3), steps(2) + 3);
}

#[test]
#[ignore = "searches lio-tasks twice for each fault"]
fn making_some_moves_at_once_breaks_what_all_orders_do() {
    for &fault in Entry::find("lio-tasks").unwrap().faults {
        let searches = crate::linux::lio::tasks::both_searches(&Setup::of_fault(fault).kernel());
        let [all, reduced] = searches.map(|it| crate::check::check(&it, &mut Search::default()));
        assert!(reduced.status.states < all.status.states);
        let [all, reduced] =
            [all, reduced].map(|it| Vec::from_iter(it.counterexamples().map(|it| it.property)));
        assert_eq!(reduced, all, "{fault:?}");
    }
}
