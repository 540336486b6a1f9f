//! Leads a scripted initiator through the steps of a case.

use std::time::{Duration, Instant};

use super::Halt;
use crate::case::rdma::Srp;
use crate::case::{Case, Step};
use crate::report::{Finding, Verdict};

/// No further round of a race begins after this long, so that a slow peer does not multiply its slowness.
const LONGEST_RACE: Duration = Duration::from_secs(10);

/// Performs the steps until one halts. `perform` is told whether an `expect` judges the step's answer.
pub(crate) fn play_steps<P>(
    case: &Case,
    player: &mut P,
    findings: fn(&P) -> &[Finding],
    perform: impl Fn(&mut P, &Step, bool) -> Result<(), Halt>,
) -> Option<Halt> {
    let failures =
        |player: &P| findings(player).iter().filter(|it| it.verdict == Verdict::Failed).count();
    let steps = Step::unroll(&case.steps);
    let mut followers = steps.iter().skip(1).map(|(_, next)| judges_last_step(next));
    let steps = Vec::from_iter(steps.iter().map(|it| (it.0, it.1, followers.next() == Some(true))));

    for group in steps.chunk_by(|a, b| a.0 == b.0) {
        let rounds = match &case.steps[group[0].0 - 1] {
            Step::Repeat(repeat) if repeat.race => repeat.times as usize,
            _ => 1,
        };
        let (start, known) = (Instant::now(), failures(player));
        for round in group.chunks(group.len() / rounds) {
            for &(number, step, is_judged) in round {
                match perform(player, step, is_judged) {
                    Ok(()) => {}
                    Err(Halt::Refused(_)) if case.keep_going => {}
                    Err(Halt::Refused(why)) => {
                        return Some(Halt::Refused(format!(
                            "step {number} ({}): {why}",
                            step.verb()
                        )));
                    }
                    Err(halt) => return Some(halt),
                }
            }
            if failures(player) > known || start.elapsed() > LONGEST_RACE {
                break;
            }
        }
    }
    None
}

fn judges_last_step(step: &Step) -> bool {
    match step {
        Step::Expect(it) => it.on.is_none() && it.task.is_none(),
        Step::Srp(Srp::Expect(it)) => it.on.is_none() && it.task.is_none(),
        _ => false,
    }
}
