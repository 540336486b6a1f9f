//! Linux's target over TCP, as three models: its commands, its sessions, and a portal.
//!
//! Each takes the other two for its environment. All have one connection in a session, at recovery level 0.

mod places;
pub(crate) mod portal;
pub(crate) mod sessions;
pub(crate) mod tasks;
#[cfg(test)]
mod tests;

use super::probed::Kernel;
use crate::check::{Fitting, Probe, ProbeEvent};

pub(crate) fn probes() -> Vec<Probe> {
    let mut all = Vec::new();
    for probe in [tasks::probes::PROBES, sessions::probes::PROBES, portal::probes::PROBES].concat()
    {
        all.extend((!all.contains(&probe)).then_some(probe));
    }
    all
}

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    [tasks::probes::moves, sessions::probes::moves, portal::probes::moves]
        .map(|it| it(kernel))
        .concat()
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    let mut fitting = tasks::probes::fit(kernel, events);
    fitting.merge(sessions::probes::fit(kernel, events));
    fitting.merge(portal::probes::fit(kernel, events));
    fitting
}
