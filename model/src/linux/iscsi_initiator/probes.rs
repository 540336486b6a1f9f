//! Reads the events of Linux's iSCSI initiator as cues. Each session is matched to a model of its own.

use super::{Session, State, build, daemon};
use crate::check::{Fitting, Probe, ProbeEvent, Threads};
use crate::linux::probed::{Kernel, fit_in_turn};

#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("open", "iscsi_session_setup"),
    Probe::entry("bind", "iscsi_conn_bind"),
    Probe::entry("start", "iscsi_conn_start"),
    Probe::entry("error", "iscsi_conn_error_event"),
    Probe::entry("cleanup", "iscsi_cleanup_conn_work_fn"),
    Probe::entry("stop", "iscsi_conn_stop").with(&["$arg2:u32"]),
    Probe::entry("block", "__iscsi_block_session"),
    Probe::entry("time-out", "session_recovery_timedout"),
    Probe::entry("reset-session", "iscsi_eh_session_reset"),
    Probe::exit("session-reset", "iscsi_eh_session_reset"),
    Probe::entry("remove", "iscsi_remove_session"),
    Probe::exit("removed", "iscsi_remove_session"),
];

/// `STOP_CONN_TERM`.
const FOR_GOOD: u64 = 1;

/// A session begins before its first login.
fn model(kernel: &Kernel) -> Threads<State> {
    let start =
        State { session: Session::InRecovery, daemon: daemon::Stage::Binding, ..State::default() };
    build(start, kernel.clone())
}

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    model(kernel).kinds()
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    fit_in_turn(&model(kernel), events, |event| match event.name {
        "stop" => (event.values[0] == FOR_GOOD).then_some("terminate"),
        name => Some(name),
    })
}
