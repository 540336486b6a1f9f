//! Turns a counterexample into an ordinary case. There is a file for each model of Linux.

mod deeds;
mod initiator;
mod iser_target;
mod removal;
mod srp;

use fabricheck_model::Rule;
use fabricheck_model::check::{Counterexample, Outside};
use fabricheck_model::models::Setup;

use crate::case::{Against, Case, Need, RuleId, Step, Transport, parse_yaml};

/// The text of the case, or why no peer can bring the counterexample about.
pub(super) fn derive(found: &Counterexample, setup: &Setup) -> Result<String, String> {
    let Some(fault) = setup.fault() else {
        return Err(match setup.linux() {
            Some(_) => "none is derived for this flaw of Linux".to_owned(),
            None => "the flaw is in the specification or the bounds, not in a peer".to_owned(),
        });
    };
    let mut case = match setup.entry().name {
        "srp-credits" => srp::of_credits(found),
        "srp-target" => srp::of_channel(found),
        "lio-tasks" | "lio-sessions" | "lio-portal" => deeds::for_script(found),
        "iscsi-initiator" => deeds::for_kernel(found, Transport::Tcp),
        "srp-initiator" => deeds::for_kernel(found, Transport::Srp),
        "iser-initiator" => initiator::case(found),
        "device-removal" => removal::case(found)?,
        _ => iser_target::case(found)?,
    };
    let name = fault.name();
    case.title = format!("Under the steps that bring out {name}, {}", found.property);
    let is_on_wire = found.is_hang || found.rule == "data-fence";
    case.rules =
        vec![RuleId(Rule::named(if is_on_wire { found.rule } else { "host-kernel-warning" }))];
    Ok(format!("# Derived from the shortest counterexample of {name}.\n{}", case.to_yaml()))
}

/// What a tester has to do, in the order of the trace.
fn outside(found: &Counterexample) -> Vec<Outside> {
    found.steps.iter().filter_map(|step| step.outside).collect()
}

/// A case for `pair`.
fn for_kernels(transport: Transport, steps: Vec<Step>) -> Case {
    let (transports, needs) = (vec![transport], vec![Need::Cable]);
    Case { against: Against::Pair, transports, needs, steps, ..Case::default() }
}

/// A step as a case file has it.
fn step(text: &str) -> Step {
    parse_yaml("a derived step", text).expect("a test derives each fault's case")
}
