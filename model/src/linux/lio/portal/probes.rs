//! Reads the events of LIO's portals as cues. Each portal is matched to a model of its own.

use rustc_hash::FxHashMap;

use super::build;
use crate::check::{Cue, Fitting, Probe, ProbeEvent};
use crate::linux::probed::Kernel;

const THREAD: &[&str] = &["iscsi_target_login_thread", "__iscsi_target_login_thread"];

#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("access", "iscsit_access_np").with(&["$arg1", "$arg2"]),
    Probe::exit("accessed", "iscsit_access_np").with(&["$retval:u32"]),
    Probe::entry("deaccess", "iscsit_deaccess_np").with(&["$arg1", "$arg2"]),
    Probe::entry("reset-portal", "iscsit_reset_np_thread").with(&["$arg1", "$arg3", "$arg4:u8"]),
    Probe::exit("portal-reset", "iscsit_reset_np_thread"),
    Probe::entry("restarted", "complete").from(THREAD).with(&["$arg1"]),
    Probe::entry("free-portal", "iscsit_free_np").with(&["$arg1"]),
];

/// A portal's members lie within this many bytes of its start.
const PORTAL_BYTES: u64 = 512;

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    build(1, None, kernel.clone()).kinds()
}

#[derive(Default)]
struct Portal<'a> {
    address: u64,
    is_freed: bool,
    groups: Vec<u64>,
    cues: Vec<Cue<'a>>,
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    let mut portals: Vec<Portal> = Vec::new();
    // For each thread, the portal and group of the call that it is in.
    let mut calls = FxHashMap::default();
    for event in events {
        let value = |index: usize| event.values[index];
        let holds = |it: &Portal| {
            !it.is_freed && value(0).checked_sub(it.address).is_some_and(|it| it < PORTAL_BYTES)
        };
        let shows = match event.name {
            "access" => "access",
            "accessed" if value(0) == 0 => "admitted",
            "accessed" => "turned-away",
            "deaccess" if THREAD.contains(&&*event.caller) => "ends-at-once",
            "deaccess" => "ends-later",
            "reset-portal" if value(2) == 0 => "disable",
            "reset-portal" => "remove",
            "portal-reset" => "reset",
            "restarted" => "wake",
            "free-portal" => {
                portals.iter_mut().filter(|it| holds(it)).for_each(|it| it.is_freed = true);
                continue;
            }
            _ => continue,
        };
        let call = match event.name {
            "accessed" | "portal-reset" => calls.remove(&event.thread),
            "restarted" => portals.iter().position(holds).map(|portal| (portal, 0)),
            _ => {
                let portal = portals.iter().position(holds).unwrap_or_else(|| {
                    portals.push(Portal { address: value(0), ..Portal::default() });
                    portals.len() - 1
                });
                let groups = &mut portals[portal].groups;
                groups.extend((!groups.contains(&value(1))).then_some(value(1)));
                let call = (portal, groups.iter().take_while(|&&it| it != value(1)).count());
                calls.insert(event.thread, call);
                Some(call)
            }
        };
        call.into_iter()
            .for_each(|(portal, object)| portals[portal].cues.push(Cue { event, shows, object }));
    }
    let mut fitting = Fitting::default();
    for Portal { groups, cues, is_freed, .. } in &portals {
        fitting.merge(build(groups.len(), None, kernel.clone()).fit(cues, !is_freed));
    }
    fitting
}
