//! Who owes what at this moment.

use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::Body;

use super::blame::Demand;
use super::link::{Link, Payment, Phase};
use super::session::{Session, Task};
use super::tmf::{ends_many_tasks, reaches_other_sessions};
use super::{Moment, Monitor};
use crate::iscsi::spec::TaskState;
use crate::judge::finding::may_take_long;
use crate::judge::{ConnectionId, Due, Obligation, Party, Rule, Standing};

/// How long a reset whose connection has ended may still abort new commands.
const AFTERMATH: Duration = Duration::from_secs(3);

impl Monitor {
    /// Who owes what now, oldest first.
    pub fn owed(&self) -> Vec<Obligation> {
        self.awaited().into_iter().filter(Obligation::is_owed).collect()
    }

    /// The moves that are owed, and those that are waited for but cannot be demanded yet.
    pub fn awaited(&self) -> Vec<Obligation> {
        let mut owed = Vec::new();
        for link in self.links.values().filter(|link| link.reset_by.is_none()) {
            owed_on(link, &mut owed);
        }
        let is_resetting = self.aborted_through == u64::MAX && self.awaits_reset();
        for session in self.sessions.values().filter(|session| !session.links.is_empty()) {
            self.owed_in(session, is_resetting, &mut owed);
        }
        owed.sort_by_key(|obligation| {
            (obligation.frame, obligation.connection, obligation.rule.id)
        });
        owed
    }

    /// Whether an open connection still waits for a function that reaches other sessions.
    fn awaits_reset(&self) -> bool {
        self.sessions.values().flat_map(|session| session.active_tasks()).any(|task| {
            matches!(task.request, Body::TmfRequest(it) if reaches_other_sessions(it.function))
                && self.links.get(&task.link).is_some_and(|link| link.reset_by.is_none())
        })
    }

    fn owed_in(&self, session: &Session, is_resetting: bool, owed: &mut Vec<Obligation>) {
        // A login or logout that is under way may have ended everything, and then it is what is owed.
        let serving = |id: &ConnectionId| {
            self.links.get(id).filter(|link| link.is_up() && !link.is_due_to_close())
        };
        let settled = |link: &Link| link.nexus.is_none_or(|nexus| self.nexuses.is_quiet(nexus));
        let arrived = |task: &Task| {
            serving(&task.link)
                .is_some_and(|link| link.delivered[Party::Target] >= task.since.frame)
        };
        let first_missing = first_missing(session, arrived);
        let awaits_data = session.active_tasks().any(|task| task.writing.awaits_data());

        let may_be_aborted = |task: &Task| match self.aborted_through {
            u64::MAX => is_resetting || task.since.at < self.last_reset + AFTERMATH,
            frame => task.since.frame <= frame,
        };

        let first = owed.len();
        // The last TMF or logout whose answer is owed.
        let mut overtaking = None;
        for (&itt, task) in session.tasks.iter().filter(|(_, task)| task.state == TaskState::Active)
        {
            let Some(link) = serving(&task.link) else { continue };
            let is_logout = matches!(task.request, Body::LogoutRequest(_));
            let is_ending =
                !is_logout && (!settled(link) || link.logging_out || session.logout.is_some());
            if let Some(since) = task.writing.asked_since().filter(|_| !is_ending) {
                let standing =
                    Standing::on_delivery(link.delivered[Party::Initiator] >= since.frame);
                owed.extend(self.data_demand(session, task).map(|demand| Obligation {
                    standing,
                    ..obligation(link, Party::Initiator, Due::Data, demand, since, Some(itt))
                }));
            }

            let in_order = task.cmd_sn.is_none_or(|number| {
                first_missing.is_some_and(|missing| number.is_before(missing))
            });
            let is_managed = task.command().is_some() && is_managed(session, task);
            let held_up = match task.request {
                Body::ScsiCommand(_) => awaits_data || may_be_aborted(task) && !is_managed,
                Body::TmfRequest(request) => {
                    let waits_for_commands =
                        first_missing.is_none_or(|missing| missing.is_before(request.cmd_sn));
                    let waits_for_acknowledgement =
                        task.tmf.as_ref().is_some_and(|facts| facts.unacknowledged(self).is_some());
                    awaits_data
                        || ends_many_tasks(request.function)
                            && (waits_for_commands || waits_for_acknowledgement)
                }
                _ => false,
            };
            if task.broken_by[Party::Initiator] && task.answer.is_none() {
                continue;
            }
            let standing = if !arrived(task) {
                Standing::Undelivered
            } else if held_up || !in_order {
                Standing::HeldUp
            } else if is_ending || is_managed {
                Standing::Overtaken
            } else {
                Standing::Owed
            };
            if standing == Standing::Owed
                && (is_logout || matches!(task.request, Body::TmfRequest(_)))
            {
                overtaking = overtaking.max(Some(task.since.frame));
            }
            let (due, usual) = usual_answer(&task.request);
            let demand = task.answer.unwrap_or(usual);
            owed.push(Obligation {
                standing,
                ..obligation(link, Party::Target, due, demand, task.since, Some(itt))
            });
        }
        for debt in &mut owed[first..] {
            if debt.standing == Standing::Overtaken && overtaking < Some(debt.frame) {
                debt.standing = Standing::HeldUp;
            }
        }

        let closed =
            session.numbers.closed_since.filter(|_| session.whole && session.tasks.is_empty());
        if let (Some(since), Some(link)) =
            (closed, session.links.iter().find_map(serving).filter(|link| settled(link)))
        {
            let demand = Demand::of(
                "7143-11.4.11-a",
                "a NOP-In that opens the CmdSN window, as nothing is in flight",
            );
            owed.push(obligation(link, Party::Target, Due::Credit, demand, since, None));
        }
    }

    fn data_demand(&self, session: &Session, task: &Task) -> Option<Demand> {
        let managing = |many: bool| {
            session.active_tasks().any(|other| matches!(other.request, Body::TmfRequest(tmf) if ends_many_tasks(tmf.function) == many))
        };
        if task.broken_by.0.contains(&true) || managing(false) {
            None
        } else if managing(true) {
            (!session.terms.fast_abort).then_some(Demand::of(
                "7143-4.2.3.3-b",
                "the data for an R2T of a task that it is ending",
            ))
        } else {
            (task.since.frame > self.aborted_through)
                .then_some(Demand::of("7143-11.8-a", "the data that an R2T asked for"))
        }
    }
}

impl Link {
    fn is_due_to_close(&self) -> bool {
        self.debts.iter().any(|debt| debt.payment == Payment::Close)
    }
}

fn owed_on(link: &Link, owed: &mut Vec<Obligation>) {
    let mut add = |party: Party, due, demand, since: Moment, on_delivery: bool| {
        let is_open = link.closed[party].is_none();
        let standing = Standing::on_delivery(!on_delivery || link.delivered[party] >= since.frame);
        if is_open {
            owed.push(Obligation { standing, ..obligation(link, party, due, demand, since, None) });
        }
        is_open && standing == Standing::Owed
    };

    for party in [Party::Initiator, Party::Target] {
        let mut owes_close = false;
        for debt in link.debts.iter().filter(|debt| debt.party == party) {
            if debt.payment == Payment::Close || link.is_up() && !link.is_due_to_close() {
                let peer_closed = link.closed[party.peer()]
                    .is_some_and(|close| link.delivered[party] >= close.frame);
                let demand = Demand { lenient: debt.demand.lenient && !peer_closed, ..debt.demand };
                let is_owed = add(party, debt.payment.due(), demand, debt.since, debt.on_delivery);
                owes_close |= is_owed && debt.payment == Payment::Close;
            }
        }
        if let Some(since) = link.closed[party.peer()].filter(|_| !owes_close) {
            add(
                party,
                Due::Close,
                Demand::of("progress-close", "a close, as the other end has closed"),
                since,
                true,
            );
        }
    }

    if let Phase::Login(login) = &link.phase
        && let Some(since) = login.awaited_since()
        && !link.is_closing()
        && !link.is_due_to_close()
    {
        add(
            Party::Target,
            Due::Login,
            Demand::of("progress-login", "a Login Response"),
            since,
            true,
        );
    }
}

/// The lowest CmdSN that the target may still be waiting for.
fn first_missing(session: &Session, arrived: impl Fn(&Task) -> bool) -> Option<SerialNumber> {
    let mut missing = session.numbers.window?.expected;
    let received = session
        .active_tasks()
        .filter(|task| arrived(task) && !task.beyond_window && !task.broken_by[Party::Initiator]);
    let mut numbers: Vec<SerialNumber> = received.filter_map(|task| task.cmd_sn).collect();
    numbers.sort_by_key(|number| number.ahead_of(missing));
    for number in numbers {
        missing += u32::from(number == missing);
    }
    Some(missing)
}

/// Task management that is under way may end the task without a word.
fn is_managed(session: &Session, task: &Task) -> bool {
    session.active_tasks().any(|other| {
        matches!(other.request, Body::TmfRequest(_)) && other.since.frame > task.since.frame
    })
}

fn usual_answer(request: &Body) -> (Due, Demand) {
    match request {
        Body::NopOut(_) => (Due::Answer, Demand::of("7143-11.19-a", "a NOP-In")),
        Body::TmfRequest(_) => (Due::Answer, Demand::of("7143-11.5.1-a", "a TMF Response")),
        Body::TextRequest(_) => (Due::Answer, Demand::of("progress-command", "a Text Response")),
        Body::LogoutRequest(_) => (Due::Logout, Demand::of("progress-logout", "a Logout Response")),
        _ => {
            let lenient = matches!(request, Body::ScsiCommand(it) if may_take_long(it.cdb[0]));
            let status = Demand::of("progress-command", "the status of the command");
            (Due::Answer, Demand { lenient, ..status })
        }
    }
}

fn obligation(
    link: &Link,
    party: Party,
    due: Due,
    demand: Demand,
    since: Moment,
    itt: Option<u32>,
) -> Obligation {
    Obligation {
        party,
        due,
        rule: Rule::named(demand.rule),
        connection: link.id,
        frame: since.frame,
        since: since.at,
        what: itt.map_or_else(
            || demand.expected.into(),
            |itt| format!("{} (ITT {itt:#x})", demand.expected),
        ),
        lenient: demand.lenient,
        standing: Standing::Owed,
    }
}
