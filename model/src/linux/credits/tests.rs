use super::*;
use crate::check::Search;
use crate::check::changed::assert_each_property_can_fail;

const LENDING: Credits = Credits {
    limit: 3,
    fault: Some(Fault::CreditStarvation),
    fix: Some(Fix::CreditWithResponse),
    is_symmetric: false,
};

#[test]
fn each_property_can_fail_with_credit_that_is_lent() {
    each_property_can_fail(LENDING);
    each_property_can_fail(LENDING.symmetric().unwrap());
}

#[test]
fn symmetry_changes_no_verdict() {
    let fault = Fault::CreditStarvation;
    let fixes = Fix::all().filter(|fix| fix.fault() == fault).map(Some).chain([None]);
    let variants = Vec::from_iter(fixes.map(|fix| (Some(fault), fix)).chain([(None, None)]));
    for (limit, &(fault, fix)) in (2..=5).flat_map(|limit| repeat(limit).zip(&variants)) {
        let [all, symmetric] = [false, true].map(|is_symmetric| {
            let search = &mut Search { uses_symmetry: false, ..Search::default() };
            check::check(&Credits { limit, fault, fix, is_symmetric }, search)
        });
        assert!(limit < 4 || symmetric.status.states < all.status.states);
        let [all, symmetric] = [all, symmetric].map(|it| {
            Vec::from_iter(it.properties.iter().map(|it| std::mem::discriminant(&it.verdict)))
        });
        assert_eq!(symmetric, all, "{limit} {fault:?} {fix:?}");
    }
}

fn each_property_can_fail(model: Credits) {
    assert_each_property_can_fail(
        &model,
        &[
            // A send completion returns a credit that was lent already.
            ("credits are conserved", |_, action, after| {
                after.owed += u8::from(*action == TargetHandlesSendCompletion);
                true
            }),
            // An aborted command's credit is forgotten.
            ("credits are conserved", |before, action, after| {
                if *action == TargetReceives {
                    after.owed = before.owed;
                }
                true
            }),
            // An abort does not stop its command, which is answered after all.
            ("the lifecycle specification accepts every message", |_, _, after| {
                if let Some(victim) = after.first_command(Task::Aborted) {
                    after.tasks[usize::from(victim)] = Task::Executing;
                }
                true
            }),
            // The initiator takes no credit from the response to an abort.
            ("credit for a command returns", |before, action, after| {
                if *action == InitiatorReceives && before.replies[0].0 == MANAGEMENT {
                    after.credits = before.credits;
                }
                true
            }),
            // The target handles send completions only while no request waits for a buffer.
            ("every request ends", |before, action, _| {
                *action != TargetHandlesSendCompletion || before.requests.is_empty()
            }),
        ],
    );
}

#[test]
fn lending_keeps_the_late_send_completions_of_its_fault() {
    let states = |model| check::check(&model, &mut Search::default()).status.states;
    assert!(states(LENDING) > states(Credits { fault: None, fix: None, ..LENDING }));
}
