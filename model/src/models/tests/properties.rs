//! Each property of the specifications' models can fail: some change of mechanism breaks it.

use std::collections::BTreeSet;

use stateright::Model;

use crate::check::changed::{breaks, short_search};
use crate::check::{System, Verification, check};
use crate::iscsi::spec::{ConnectionState, SessionState, Spec, TaskState, Transition};
use crate::judge::Duties;
use crate::judge::Party::{Initiator, Target};
use crate::models::{self, Entry, Setup};
use crate::{iser, srp};

/// Each change must break something, and each property must be broken by one of them.
fn assert_all_break(
    whole: Verification,
    changed: impl IntoIterator<Item = BTreeSet<&'static str>>,
) {
    assert_eq!(broken(&whole), BTreeSet::new());
    let mut unbroken: BTreeSet<_> = whole.properties.iter().map(|it| it.claim).collect();
    assert_eq!(unbroken.len(), whole.properties.len(), "two properties have the same words");
    for (number, broken) in changed.into_iter().enumerate() {
        assert!(!broken.is_empty(), "change {number} breaks nothing");
        unbroken.retain(|claim| !broken.contains(claim));
    }
    assert!(unbroken.is_empty(), "no change breaks {unbroken:?}");
}

fn broken(verification: &Verification) -> BTreeSet<&'static str> {
    verification.counterexamples().map(|it| it.property).collect()
}

fn assert_tables_break(model: &str, changes: &[fn(&mut Spec)]) {
    let setup = Setup::new(Entry::find(model).unwrap());
    let changed = changes.iter().map(|change| {
        let mut spec = Spec::rfc7143();
        change(&mut spec);
        broken(&setup.clone().with_spec(spec).check(&mut short_search()))
    });
    assert_all_break(setup.check(&mut short_search()), changed);
}

fn redirect<S: Copy, E>(table: &mut [Transition<S, E>], name: &str, to: S) {
    table.iter_mut().filter(|row| row.name == name).for_each(|row| row.to = to);
}

#[test]
fn each_property_of_the_iscsi_lifecycle_can_fail() {
    assert_tables_break(
        "iscsi-lifecycle",
        &[
            // A session outlives its reinstatement, and a connection does.
            |spec| redirect(&mut spec.session, "N3", SessionState::Failed),
            |spec| redirect(&mut spec.target_connection, "T8", ConnectionState::LoggedIn),
            // A target may not ask for a logout, end a login, or end a logout.
            |spec| spec.target_connection.retain(|row| row.name != "T11"),
            |spec| spec.target_connection.retain(|row| row.name != "T5"),
            |spec| spec.target_connection.retain(|row| row.name != "T13"),
            // The timer of a lost connection only starts again.
            |spec| redirect(&mut spec.initiator_connection, "M1", ConnectionState::CleanupWait),
        ],
    );
}

#[test]
fn each_property_of_iscsi_tasks_can_fail() {
    assert_tables_break(
        "iscsi-tasks",
        &[
            // An abort leaves its task active, or lets it be heard of still.
            |spec| redirect(&mut spec.task, "K3", TaskState::Active),
            |spec| redirect(&mut spec.task, "K3", TaskState::Fading),
            // A task may have no data, or no answer.
            |spec| spec.task.retain(|row| row.name != "K1"),
            |spec| spec.task.retain(|row| row.name != "K2"),
        ],
    );
}

/// What an end does in place of a move, if anything.
type Substitute<M> = fn(<M as Model>::Action) -> Option<<M as Model>::Action>;

/// The specifications of iSER and SRP are functions and not tables, so it is the ends that change.
fn assert_ends_break<M: System>(model: &M, substitutes: &[Substitute<M>]) {
    let whole = check(model, &mut short_search());
    let claims = Vec::from_iter(whole.properties.iter().map(|it| it.claim).enumerate());
    let (invariants, progress) = claims.split_at(model.invariants().len());
    let changed = substitutes.iter().map(|substitute| {
        let changed_move = |state: &M::State, action| model.next_state(state, substitute(action)?);
        let broken_of = |claims: &[(usize, &'static str)]| {
            let broken = claims.iter().filter(|it| breaks(model, it.0, &changed_move));
            BTreeSet::from_iter(broken.map(|it| it.1))
        };
        // Nothing follows a move that the specification refuses, and that is no evidence of a hang.
        Some(broken_of(invariants))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| broken_of(progress))
    });
    assert_all_break(whole, changed);
}

#[test]
fn each_property_of_the_iser_lifecycle_can_fail() {
    use iser::spec::Step::*;
    use models::iser::Action::Must;
    assert_ends_break(
        &models::iser::Lifecycle { duties: Duties::default(), failures: 1 },
        &[
            // The initiator skips a Hello that is required.
            |it| {
                Some(if it == Must(Initiator, Hello(Initiator)) {
                    Must(Initiator, Pdu(Initiator))
                } else {
                    it
                })
            },
            |it| (it != Must(Target, Accept)).then_some(it),
            |it| (!matches!(it, Must(Target, HelloReply { .. }))).then_some(it),
            |it| (it != Must(Target, Disconnect(Target))).then_some(it),
        ],
    );
}

#[test]
fn each_property_of_the_srp_lifecycle_can_fail() {
    use models::srp::Action::{May, Must};
    use srp::Step::*;
    assert_ends_break(
        &models::srp::Lifecycle { credits: 2, duties: Duties::default() },
        &[
            // The initiator sends a request, with credit or without, when it should answer one.
            |it| {
                Some(if it == Must(Initiator, InitiatorResponse) {
                    May(Initiator, Request)
                } else {
                    it
                })
            },
            |it| (!matches!(it, Must(Target, Accept { .. }))).then_some(it),
            |it| (!matches!(it, Must(Target, TargetRequest { .. }))).then_some(it),
            |it| (!matches!(it, Must(Target, Response { .. }))).then_some(it),
            |it| (it != Must(Initiator, InitiatorResponse)).then_some(it),
            |it| (it != Must(Target, Disconnect(Target))).then_some(it),
        ],
    );
}
