//! A scripted peer's steps, and why they may end early.

use super::Stop;
use crate::case::rdma::Srp;
use crate::case::{Case, Step};

/// Why a step did not do what it set out to do.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The peer turned it down, or an earlier step left it nothing to act on. The player can go on.
    Refused(String),
    /// The peer missed a move that it owed. The finding is recorded.
    Hang,
    /// An `expect` did not hold. The finding is recorded.
    Broken,
    Stop(Stop),
}

impl Halt {
    pub fn unsure(reason: impl ToString) -> Self {
        Self::Stop(Stop::Inconclusive(reason.to_string()))
    }

    /// Why the case ended early, unless a finding says it all.
    pub fn into_stop(self) -> Option<Stop> {
        match self {
            Self::Refused(reason) => Some(Stop::Inconclusive(reason)),
            Self::Stop(stop) => Some(stop),
            Self::Hang | Self::Broken => None,
        }
    }
}

/// Performs an initiator's steps until one halts. `perform` is told whether an `expect` judges the step's answer.
pub(crate) fn play_steps(
    case: &Case,
    mut perform: impl FnMut(&Step, bool) -> Result<(), Halt>,
) -> Option<Halt> {
    let steps = Step::unroll(&case.steps);
    steps.iter().enumerate().find_map(|(index, (number, step))| {
        let is_judged = match steps.get(index + 1) {
            Some((_, Step::Expect(next))) => next.on.is_none() && next.task.is_none(),
            Some((_, Step::Srp(Srp::Expect(next)))) => next.on.is_none() && next.task.is_none(),
            _ => false,
        };
        match perform(step, is_judged).err()? {
            Halt::Refused(_) if case.keep_going => None,
            Halt::Refused(reason) => {
                Some(Halt::Refused(format!("step {number} ({}): {reason}", step.verb())))
            }
            halt => Some(halt),
        }
    })
}
