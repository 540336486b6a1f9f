//! Turns the outside steps of a counterexample into an ordinary case.

use fabricheck_model::check::{Counterexample, Outside, Peer};
use fabricheck_model::models::{Bound, Setup};

use crate::case::{Case, parse_yaml};

/// A model's window is tiny. A real one needs this many commands to be filled again and again.
const LOAD: u32 = 512;

/// The text of the case, or why no peer can bring the counterexample about.
pub(super) fn derive(found: &Counterexample, setup: &Setup) -> Result<String, String> {
    let outside: Vec<_> = found.steps.iter().filter_map(|step| step.outside).collect();
    if let Some(Outside::Accident(what)) =
        outside.iter().find(|it| matches!(it, Outside::Accident(_)))
    {
        return Err(format!("a peer cannot cause this: {what}"));
    }
    let Some(fault) = setup.fault() else {
        return Err("the flaw is in the specification or the bounds, not in a peer".to_owned());
    };

    let is_srp = setup.entry().range(Bound::Credits).is_some();
    // A kernel's initiator cannot be told to abort a command or to stop in a login.
    let needs_script =
        |step: &Outside| matches!(step, Outside::Abort | Outside::Login { is_final: false, .. });
    let (head, steps) = if is_srp {
        ("against: pair\ntransports: [srp]\nneeds: [cable]", for_pair(&outside))
    } else if outside.iter().any(needs_script) {
        ("needs: [disruptive]", for_script(&outside))
    } else {
        ("against: pair\ntransports: [iser]\nneeds: [cable]", for_pair(&outside))
    };

    let (name, rule) = (fault.name(), found.rule);
    let steps: String = steps.iter().map(|step| format!("  - {step}\n")).collect();
    let title = format!("Under the steps that bring out {name}, {}", found.property);
    let rules = if found.is_hang { rule } else { "host-kernel-warning" };
    let text = format!("title: {title}\nrules: [{rules}]\n{head}\nsteps:\n{steps}");
    let case: Case = parse_yaml(name, &text).map_err(|error| format!("{error:#}"))?;
    Ok(format!("# Derived from the shortest counterexample of {name}.\n{}", case.to_yaml()))
}

fn keys(outside: &[Outside]) -> &'static str {
    match outside.contains(&Outside::Write { unsolicited: true }) {
        true => "keys: {InitialR2T: 'No', ImmediateData: 'No'}",
        false => "",
    }
}

/// Whether the write at the head of `steps` is left without its data.
fn lacks_data(steps: &[Outside]) -> bool {
    steps[0] == Outside::Write { unsolicited: true } && !steps.contains(&Outside::DataOut)
}

/// A kernel's initiator gives up and logs in again by itself, and the cable supplies the rest.
fn for_pair(outside: &[Outside]) -> Vec<String> {
    let mut steps = vec![format!("login: {{{}}}", keys(outside))];
    if outside.contains(&Outside::LateCompletion) {
        // A send completes when it is acknowledged.
        steps.push("fault: {hold-acks: {of: initiator, milliseconds: 700}}".into());
        steps.push(format!("load: {{count: {LOAD}}}"));
        return steps;
    }

    let cut = outside.iter().position(|step| *step == Outside::LinkFails);
    let before_cut = &outside[..cut.unwrap_or(outside.len())];
    let last_write = before_cut.iter().rposition(|step| matches!(step, Outside::Write { .. }));
    for (index, step) in before_cut.iter().enumerate() {
        match step {
            Outside::Write { .. } if cut.is_some() && last_write == Some(index) => {
                // The cut is armed before the write that sets it off.
                steps.push(match lacks_data(&before_cut[index..]) {
                    true => "cut: {before: data-out}".into(),
                    false => "cut: {after: scsi-command}".into(),
                });
                steps.push("write: {blocks: 8, background: true}".into());
            }
            Outside::Write { .. } => steps.push("write: {blocks: 8}".into()),
            Outside::Logout => steps.extend(["logout: {}".into(), "login: {}".into()]),
            _ => {}
        }
    }
    if cut.is_some() {
        steps.extend(last_write.is_none().then(|| "cut: {}".into()));
        steps.extend(["restore: {}".into(), "resume: {}".into()]);
    }
    steps
}

fn for_script(outside: &[Outside]) -> Vec<String> {
    let (mut steps, mut logins, mut writes) = (Vec::new(), 0, 0);
    for (index, step) in outside.iter().enumerate() {
        let on = format!("on: c{logins}");
        steps.push(match *step {
            Outside::Login { by: Peer::Unrelated, .. } => {
                // Its retries are the waiting that the driver does anyway.
                steps.extend(["login: {initiator: 1}".into(), "expect: {success: true}".into()]);
                break;
            }
            Outside::Login { is_final, .. } => {
                logins += 1;
                let isid = if logins > 1 { "isid_of: c1, " } else { "" };
                let stop = if is_final { "" } else { "stop_after: response, " };
                format!("login: {{as: c{logins}, {isid}{stop}{}}}", keys(outside))
            }
            Outside::FinishLogin => format!("resume: {{{on}}}"),
            Outside::Write { .. } => {
                writes += 1;
                let hold = match lacks_data(&outside[index..]) {
                    true => "stop_after: command",
                    false => "background: true",
                };
                format!("write: {{{on}, as: w{writes}, blocks: 8, {hold}}}")
            }
            Outside::Abort => format!("tmf: {{{on}, function: abort-task, task: w{writes}}}"),
            Outside::Logout => format!("logout: {{{on}}}"),
            Outside::LinkFails => format!("close: {{{on}, by: silence}}"),
            Outside::GiveUp(Peer::Main) => format!("close: {{{on}}}"),
            _ => continue,
        });
    }
    steps
}
