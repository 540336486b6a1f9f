//! The end of a session of LIO over TCP: by a close, a logout, Time2Retain or a reinstatement, or because the
//! administrator drops it, removes its ACL, or disables and removes its portal group.
//!
//! Its commands are one write at the disk; `tasks` has the rest of them.

mod connection;
pub(crate) mod probes;
mod state;
mod stoppers;

use self::state::{State, Stopper};
use super::places;
use crate::check::{Invariant, Liveness, Place, Threads};
use crate::linux::Fault;
use crate::linux::probed::Kernel;

pub(crate) static PLACES: [&Place; 8] = [
    &places::USERS,
    &places::ACL,
    &places::LOGIN_STOPS[0],
    &places::LOGIN_STOPS[1],
    &places::ADMINISTRATOR_STOPS[0],
    &places::ADMINISTRATOR_STOPS[1],
    &places::LOGOUT_STOPS[0],
    &places::LOGOUT_STOPS[1],
];

type Model = Threads<State>;

/// A logout, a lost connection, a new login and an act of the administrator are each a mishap.
pub(crate) fn model(mishaps: u8, kernel: Kernel) -> Model {
    build(Some(mishaps), true, kernel.clone()).with_simpler(move || {
        [false, true]
            .map(|has_logouts| build(Some(mishaps), has_logouts, kernel.clone()).prompt())
            .into()
    })
}

fn build(mishaps: Option<u8>, has_logouts: bool, kernel: Kernel) -> Model {
    let start = State { mishaps_left: mishaps, ..State::default() };
    let mut threads = connection::threads(&kernel);
    threads.extend(has_logouts.then(connection::logouts).into_iter().flatten());
    threads.extend(mishaps.map(|_| connection::write()).into_iter().flatten());
    threads.push(if mishaps.is_some() {
        stoppers::remove_acl(&kernel)
    } else {
        stoppers::end_of_acl()
    });
    threads.extend(stoppers::threads(&kernel));
    Threads::new(start, threads)
        .always(Invariant {
            rule: "data-fence",
            claim: "no logout or login is answered while the old session has a write at the disk",
            holds: |_, it| it.shared.early_answer.is_none(),
            twin: "a session is ending with a write at the disk",
            at_risk: |_, it| it.shared.has_write_at_disk && it.shared.is_marked(),
        })
        .eventually(Liveness::<Model>::single(
            "progress-administrator",
            "every act of the administrator ends",
            |model, it, _| model.is_running(it, "administrator"),
        ))
        .eventually(Liveness::<Model>::single(
            "progress-login",
            "every login is answered",
            |model, it, _| model.is_running(it, "new login"),
        ))
        .eventually(Liveness::<Model>::single(
            "progress-close",
            "a session whose connection has ended is freed",
            |_, it, _| it.shared.has_closer && !it.shared.is_freed,
        ))
        .with_causes(move |it| kernel.names_of(mark(it)))
}

/// The fault of Linux whose mark a state bears.
fn mark(it: &State) -> Option<Fault> {
    let is_left = it.is_connection_freed && !it.closer_ends_session && !it.is_closing;
    match it.early_answer {
        Some(Stopper::Logout) => Some(Fault::LogoutAnsweredEarly),
        Some(_) => Some(Fault::LoginOvertakesClose),
        None if is_left && it.is_logged_out => Some(Fault::CloseOvertakesLogout),
        None if is_left => Some(Fault::FailedSessionKept),
        None => it.is_group_freed.then_some(Fault::GroupFreedUnderSession),
    }
}
