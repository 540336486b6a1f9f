//! The cases of `srp-credits` and `srp-target`.

use fabricheck_model::check::{Counterexample, Outside};

use super::{for_kernels, outside, step};
use crate::case::fault::{End, Fault, HoldAcks};
use crate::case::{Case, Load, Step, Transport};

/// A model's request limit is tiny. A real one needs this many commands to be used up.
const LOAD: u32 = 512;

pub(super) fn of_credits(found: &Counterexample) -> Case {
    let mut steps = vec![Step::Login(Box::default())];
    if outside(found).contains(&Outside::LateCompletion) {
        // A send completes when it is acknowledged.
        let hold = HoldAcks { of: End::Initiator, milliseconds: 700, ..HoldAcks::default() };
        steps.push(Step::Fault(Fault::HoldAcks(hold)));
    }
    steps.push(Step::Load(Load { count: Some(LOAD), ..Load::default() }));
    for_kernels(Transport::Srp, steps)
}

/// Linux's initiator logs in again by itself, so a dropped session brings the login that the trace begins with.
pub(super) fn of_channel(found: &Counterexample) -> Case {
    let has_move = |name| found.steps.iter().any(|step| step.name == name);
    let log_in_again = ["admin: {action: drop-session}", "write: {blocks: 8, background: true}"];
    let steps = if has_move("ReloginIsAnswered") {
        vec![
            "disk: {hold: writes}",
            "write: {blocks: 8, background: true}",
            "disk: {arrived: 1}",
            "cut: {only: connection}",
            "pause: {milliseconds: 14000}",
            "disk: {release: true}",
            "resume: {}",
        ]
    } else if has_move("CmDelivers(Established)") {
        // The ACL goes while the RTU is on its way, and the initiator never disconnects.
        let late = ["fault: {delay: {message: cm-rtu, milliseconds: 15000}}"];
        let rest = [
            "pause: {milliseconds: 8000}",
            "fault: {power-off: {}}",
            "admin: {action: remove-acl}",
        ];
        [&late[..], &log_in_again, &rest].concat()
    } else {
        let rest = ["pause: {milliseconds: 12000}", "admin: {action: remove-acl}"];
        [&["fault: {power-off: {before: cm-rep}}"][..], &log_in_again, &rest].concat()
    };
    for_kernels(Transport::Srp, ["login: {}"].into_iter().chain(steps).map(step).collect())
}
