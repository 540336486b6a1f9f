//! The specification's duties as an observer sees them: since when each is open, whether its cause
//! has arrived, and what holds it back.

use super::WatchedChannel;
use crate::judge::{Duties, Duty, Obligation, Party, Standing};
use crate::srp::Situation::{self, *};
use crate::srp::tasks::{State, Task, Work};

impl WatchedChannel {
    pub(in crate::srp) fn awaited(&self, duties: &Duties<Situation>, owed: &mut Vec<Obligation>) {
        let mut situations: Vec<_> = self.state.situations().collect();
        if self.blind {
            // The counts are off, but what was asked since the gap is known.
            situations.retain(|it| matches!(it, DisconnectedBy(_) | LoggedOutBy(_) | Replaced));
            if self.state.is_live() {
                situations.extend([CommandsOpen, ManagementOpen, TargetRequestsOpen]);
            }
        }
        for duty in situations.into_iter().flat_map(|situation| duties.of(situation)) {
            let excused = self.at_fault[duty.party.peer() as usize];
            if excused && !matches!(duty.situation, DisconnectedBy(_) | LoggingIn) {
                continue;
            }
            // These two follow from the target's own moves, so nothing has to reach it first.
            let its_own = matches!(duty.situation, Starved | Replaced);
            for mut obligation in self.obligations(duty) {
                // A channel whose accept never arrived was never up, and cannot be disconnected.
                let is_half_open =
                    duty.situation == Replaced && self.delivered[Party::Initiator as usize] == 0;
                if is_half_open
                    || !its_own && obligation.frame > self.delivered[duty.party as usize]
                {
                    obligation.standing = Standing::Undelivered;
                }
                owed.push(obligation);
            }
        }
    }

    /// One for each request that the duty is about, or else one for the channel.
    fn obligations(&self, duty: &Duty<Situation>) -> Vec<Obligation> {
        let expected = duty.demand.expected;
        let answer = |task: &Task| Obligation {
            what: format!("{expected} with tag {:#x}", task.tag),
            ..task.sent.opens(duty)
        };
        let open = || self.tasks.iter().filter(|task| task.state != State::Aborted);
        let is_management = |task: &&Task| matches!(task.work, Work::Management(_));

        match duty.situation {
            CommandsOpen => {
                let managed = open().filter(is_management).map(|task| task.sent.frame).min();
                let command = |task: &Task| {
                    let is_aborting = task.state == State::Aborting;
                    let standing = match managed.filter(|_| is_aborting) {
                        Some(frame) if frame <= self.delivered[Party::Target as usize] => {
                            Standing::Overtaken
                        }
                        Some(_) => Standing::HeldUp,
                        None => Standing::Owed,
                    };
                    let lenient = task.may_take_long || is_aborting && managed.is_none();
                    Obligation { lenient, standing, ..answer(task) }
                };
                open().filter(|task| !is_management(task)).map(command).collect()
            }
            ManagementOpen => {
                let functions = open().filter(is_management);
                functions.filter(|task| task.state == State::Open).map(answer).collect()
            }
            TargetRequestsOpen => (self.target_requests.iter())
                .map(|&(answer, tag, sent)| Obligation {
                    what: format!("{answer} with tag {tag:#x}"),
                    ..sent.opens(duty)
                })
                .collect(),
            Starved => {
                let (credits, granted) = (self.state.credits(), self.state.granted());
                let what = format!("{expected} and {credits} of {granted} are left");
                // Aborted commands return their credit with a later response, which one credit can buy.
                let lenient = self.state.was_lowered() || (self.unreturned > 0 && credits > 0);
                vec![Obligation { what, lenient, ..self.last_credit.opens(duty) }]
            }
            _ => vec![self.last_change.opens(duty)],
        }
    }
}
