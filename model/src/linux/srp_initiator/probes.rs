//! Reads the events of Linux's SRP initiator as cues. Each remote port is matched to a model of its own.

use super::build;
use crate::check::{Fitting, Probe, ProbeEvent};
use crate::linux::probed::{Kernel, fit_in_turn};

#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("open", "srp_rport_add"),
    Probe::entry("error", "srp_start_tl_fail_timers"),
    Probe::entry("fail-fast", "rport_fast_io_fail_timedout"),
    Probe::entry("loss", "rport_dev_loss_timedout"),
    Probe::entry("reconnect", "srp_reconnect_work"),
    Probe::exit("reconnected", "srp_reconnect_work"),
    Probe::entry("reset-host", "srp_reset_host"),
    Probe::exit("reset-over", "srp_reset_host"),
    Probe::entry("connect", "srp_rport_reconnect"),
    Probe::entry("remove", "srp_remove_work"),
    Probe::exit("removed-host", "scsi_remove_host").from(&["srp_remove_work", "srp_remove_target"]),
    Probe::exit("removed", "srp_stop_rport_timers"),
];

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    build(None, kernel).kinds()
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    fit_in_turn(&build(None, kernel), events, |event| Some(event.name))
}
