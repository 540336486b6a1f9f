//! The moves that the ends of a channel still owe.

use super::Link;
use crate::judge::verdicts::Moment;
use crate::judge::{Due, Obligation, Party, Rule, Standing};
use crate::srp::Debt;
use crate::srp::tasks::{State, Task, Work};

impl Link {
    pub(in crate::srp) fn awaited(&self, owed: &mut Vec<Obligation>) {
        let mut debts: Vec<_> = self.channel.owed().collect();
        if self.blind {
            // The counts are off, but what was asked since the gap is known.
            debts.retain(|debt| debt.due() == Due::Close);
            if self.channel.is_live() {
                debts.extend([Debt::Responses, Debt::InitiatorResponses]);
            }
        }
        for debt in debts {
            let party = debt.party();
            let excused = self.at_fault[party.peer() as usize];
            if excused && !matches!(debt, Debt::Disconnect(_) | Debt::LoginAnswer) {
                continue;
            }
            // These two follow from the target's own moves, so nothing has to reach it first.
            let its_own = matches!(debt, Debt::Credit | Debt::DisconnectReplaced);
            owed.extend(self.obligations(debt).into_iter().map(|debt| {
                let is_known = its_own || debt.frame <= self.delivered[party as usize];
                if is_known { debt } else { Obligation { standing: Standing::Undelivered, ..debt } }
            }));
        }
    }

    fn obligations(&self, debt: Debt) -> Vec<Obligation> {
        let owe = |since: Moment, what| since.obliges(debt.party(), debt.due(), debt.rule(), what);
        let what = match debt {
            Debt::Responses => {
                let open = self.tasks.iter().filter(|task| task.state != State::Aborted);
                let managing =
                    self.tasks.iter().filter(|it| matches!(it.work, Work::Management(_)));
                let managed = managing.map(|task| task.sent.frame).min();
                let answer = |task: &Task| match task.work {
                    Work::Command(_) => {
                        let what = format!("SRP_RSP to the command with tag {:#x}", task.tag);
                        let is_aborting = task.state == State::Aborting;
                        let standing = match managed.filter(|_| is_aborting) {
                            Some(frame) if frame <= self.delivered[Party::Target as usize] => {
                                Standing::Overtaken
                            }
                            Some(_) => Standing::HeldUp,
                            None => Standing::Owed,
                        };
                        let lenient = task.may_take_long || is_aborting && managed.is_none();
                        Obligation { lenient, standing, ..owe(task.sent, what) }
                    }
                    Work::Management(_) => {
                        let what = format!("SRP_RSP to SRP_TSK_MGMT with tag {:#x}", task.tag);
                        Obligation { rule: Rule::named("srp-tmf-a"), ..owe(task.sent, what) }
                    }
                };
                return open.map(answer).collect();
            }
            Debt::InitiatorResponses => {
                let requests = self.target_requests.iter();
                return requests
                    .map(|&(answer, tag, sent)| owe(sent, format!("{answer} with tag {tag:#x}")))
                    .collect();
            }
            Debt::Credit => {
                let (credits, granted) = (self.channel.credits(), self.channel.granted());
                let what = format!(
                    "more credit, as every request is answered and {credits} of {granted} are left"
                );
                // Aborted commands return their credit with a later response, which one credit can buy.
                let lenient = self.channel.was_lowered() || (self.unreturned > 0 && credits > 0);
                return vec![Obligation { lenient, ..owe(self.last_credit, what) }];
            }
            Debt::LoginAnswer => "an accept or a reject of the SRP login",
            Debt::Disconnect(_) => "an answer to the disconnect",
            Debt::DisconnectAfterLogout(_) => "a disconnect after the peer's logout",
            Debt::DisconnectReplaced => "a disconnect of the channel that a new login replaced",
        };
        vec![owe(self.last_change, what.to_owned())]
    }
}
