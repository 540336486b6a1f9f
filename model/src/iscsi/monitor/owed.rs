//! Who owes what at this moment.
//!
//! The specification's duties say who owes a login, a logout, a close or the answer to a task. This
//! adds what only an observer knows: since when, whether the cause has arrived, and what holds the
//! move back. Field rules add the moves that rest on numbers and data, which the specification
//! leaves out, and the reactions to a breach.

use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::Body;

use super::connection::{Payment, Phase, WatchedConnection};
use super::session::{Session, Task};
use super::tmf::{aborts_elsewhere, ends_many_tasks};
use super::{Moment, Monitor};
use crate::iscsi::spec::{ConnectionState, Situation, TaskKind};
use crate::judge::finding::may_take_long;
use crate::judge::{ConnectionId, Demand, Due, Obligation, Party, Standing, verdicts};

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
        for connection in
            self.connections.values().filter(|connection| connection.reset_by.is_none())
        {
            self.owed_on(connection, &mut owed);
        }
        let is_resetting = self.aborted_through == u64::MAX && self.awaits_reset();
        for session in self.sessions.values().filter(|session| !session.connections.is_empty()) {
            self.owed_in(session, is_resetting, &mut owed);
        }
        owed.sort_by_key(|obligation| {
            (obligation.frame, obligation.connection, obligation.rule.id)
        });
        owed
    }

    fn owed_on(&self, connection: &WatchedConnection, owed: &mut Vec<Obligation>) {
        let mut add = |party: Party, due, demand, since: Moment, on_delivery: bool| {
            let is_open = connection.closed[party].is_none();
            let standing =
                Standing::on_delivery(!on_delivery || connection.delivered[party] >= since.frame);
            if is_open {
                owed.push(Obligation {
                    standing,
                    ..obligation(connection, party, due, demand, since)
                });
            }
            is_open && standing == Standing::Owed
        };

        for party in [Party::Initiator, Party::Target] {
            let mut owes_close = false;
            for debt in connection.debts.iter().filter(|debt| debt.party == party) {
                if debt.payment == Payment::Close
                    || connection.is_up() && !connection.is_due_to_close()
                {
                    let peer_closed = connection.closed[party.peer()]
                        .is_some_and(|close| connection.delivered[party] >= close.frame);
                    let demand =
                        Demand { lenient: debt.demand.lenient && !peer_closed, ..debt.demand };
                    let is_owed =
                        add(party, debt.payment.due(), demand, debt.since, debt.on_delivery);
                    owes_close |= is_owed && debt.payment == Payment::Close;
                }
            }
            if let Some(since) = connection.closed[party.peer()].filter(|_| !owes_close) {
                for duty in self.spec.duties.of(Situation::ClosedBy(party.peer())) {
                    add(duty.party, duty.due, duty.demand, since, true);
                }
            }
        }

        // To the specification a login is one step. The target's part is open only behind each request.
        if let Phase::Login(login) = &connection.phase
            && let Some(since) = login.awaited_since()
            && !connection.is_closing()
            && !connection.is_due_to_close()
        {
            let state = connection.initiator.unwrap_or(ConnectionState::InLogin);
            for duty in self.spec.duties.of(Situation::Connection(state)) {
                add(duty.party, duty.due, duty.demand, since, true);
            }
        }
    }

    /// Whether an open connection still waits for a function that reaches other sessions.
    fn awaits_reset(&self) -> bool {
        self.sessions.values().flat_map(|session| session.active_tasks()).any(|task| {
            aborts_elsewhere(&task.request)
                && self
                    .connections
                    .get(&task.connection)
                    .is_some_and(|connection| connection.reset_by.is_none())
        })
    }

    fn owed_in(&self, session: &Session, is_resetting: bool, owed: &mut Vec<Obligation>) {
        // A login or logout that is under way may have ended everything, and then it is what is owed.
        let serving = |id: &ConnectionId| {
            self.connections
                .get(id)
                .filter(|connection| connection.is_up() && !connection.is_due_to_close())
        };
        let settled = |connection: &WatchedConnection| {
            connection.nexus.is_none_or(|nexus| self.nexuses.is_quiet(nexus))
        };
        let arrived = |task: &Task| {
            serving(&task.connection)
                .is_some_and(|connection| connection.delivered[Party::Target] >= task.since.frame)
        };
        let first_missing = first_missing(session, arrived);
        let awaits_data = session.active_tasks().any(|task| task.writing.awaits_data());
        let awaits_acknowledgement =
            session.connections.iter().filter_map(serving).any(|it| it.withholds_acknowledgement);

        let may_be_fenced = session.terms.fenced
            && !session.single
            && session.connections.iter().filter_map(serving).any(|it| !it.all_acknowledged());

        let first = owed.len();
        // The last TMF or logout whose answer is owed.
        let mut overtaking = None;
        for (&itt, task) in &session.tasks {
            let situation = Situation::Task(task.kind(), task.state);
            let Some(duty) = self.spec.duties.of(situation).next() else { continue };
            let Some(connection) = serving(&task.connection) else { continue };
            let for_task = |party, due, demand: Demand, since, standing| Obligation {
                what: format!("{} (ITT {itt:#x})", demand.expected),
                standing,
                ..obligation(connection, party, due, demand, since)
            };
            let is_logout = task.kind() == TaskKind::Logout;
            let is_ending = !is_logout
                && (!settled(connection) || connection.logging_out || session.logout.is_some());
            if let Some(since) = task.writing.asked_since().filter(|_| !is_ending) {
                let standing =
                    Standing::on_delivery(connection.delivered[Party::Initiator] >= since.frame);
                let demand = self.data_demand(session, task);
                owed.extend(
                    demand.map(|it| for_task(Party::Initiator, Due::Data, it, since, standing)),
                );
            }

            let in_order = task.cmd_sn.is_none_or(|number| {
                first_missing.is_some_and(|missing| number.is_before(missing))
            });
            let is_managed = task.command().is_some() && is_managed(session, task);
            let held_up = match task.request {
                Body::ScsiCommand(_) => {
                    awaits_data
                        || may_be_fenced
                        || self.may_be_aborted(task, is_resetting) && !is_managed
                }
                Body::TmfRequest(request) => {
                    let waits_for_commands =
                        first_missing.is_none_or(|missing| missing.is_before(request.cmd_sn));
                    let waits_for_acknowledgement =
                        awaits_acknowledgement || task.earlier.are_unacknowledged(self);
                    awaits_data
                        || task.tmf.as_ref().is_some_and(|facts| facts.may_be_reset)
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
            if standing == Standing::Owed && (is_logout || task.kind() == TaskKind::Management) {
                overtaking = overtaking.max(Some(task.since.frame));
            }
            let lenient = task.command().is_some_and(|command| may_take_long(command.cdb[0]));
            let demand = task.answer.unwrap_or(Demand { lenient, ..duty.demand });
            owed.push(for_task(duty.party, duty.due, demand, task.since, standing));
        }
        for debt in &mut owed[first..] {
            if debt.standing == Standing::Overtaken && overtaking < Some(debt.frame) {
                debt.standing = Standing::HeldUp;
            }
        }

        let closed =
            session.numbers.closed_since.filter(|_| session.whole && session.tasks.is_empty());
        if let (Some(since), Some(connection)) = (
            closed,
            session.connections.iter().find_map(serving).filter(|connection| settled(connection)),
        ) {
            let demand = Demand::of(
                "7143-11.4.11-a",
                "a NOP-In that opens the CmdSN window, as nothing is in flight",
            );
            owed.push(obligation(connection, Party::Target, Due::Credit, demand, since));
        }
    }

    /// Whether task management in another session may have ended the command without a word.
    fn may_be_aborted(&self, task: &Task, is_resetting: bool) -> bool {
        match self.aborted_through {
            u64::MAX => is_resetting || task.since.at < self.last_reset + AFTERMATH,
            frame => task.since.frame <= frame,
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

impl WatchedConnection {
    fn is_due_to_close(&self) -> bool {
        self.debts.iter().any(|debt| debt.payment == Payment::Close)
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

fn obligation(
    connection: &WatchedConnection,
    party: Party,
    due: Due,
    demand: Demand,
    since: Moment,
) -> Obligation {
    let Moment { frame, at } = since;
    verdicts::Moment { connection: connection.id, frame, at }.obliges(party, due, demand)
}
