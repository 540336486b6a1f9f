//! Reads the events of LIO's sessions as cues. Each session is matched to a model of its own.

use rustc_hash::FxHashMap;

use super::state::Stopper;
use crate::check::{Cue, Fitting, Probe, ProbeEvent};
use crate::linux::probed::Kernel;

const FIRST: &[&str] = &["$arg1"];
const CLOSER: &[&str] = &["iscsit_close_connection"];
const LOGIN: &str = "iscsi_check_for_session_reinstatement";
const DROPPER: &str = "lio_tpg_close_session";
const DISABLER: &str = "iscsit_release_sessions_for_tpg";

/// It also reads `close`, `all-released` and `recovery`, which are among the probes of `tasks`.
#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("logged-in", "iscsi_post_login_handler").with(&["$arg2", "$arg3:u8"]),
    Probe::entry("register", "__transport_register_session").with(&["$arg2", "$arg3", "$arg4"]),
    Probe::entry("log-out-session", "iscsit_logout_closesession").with(&["$arg2"]),
    Probe::entry("log-out-connection", "iscsit_logout_closeconnection").with(&["$arg2"]),
    Probe::entry("logout-counts", "iscsit_inc_conn_usage_count").from(&["iscsit_logout_closeconnection"]),
    Probe::entry("logged-out", "iscsit_logout_post_handler").with(&["$arg2"]),
    Probe::entry("mark", "iscsit_inc_session_usage_count").from(&[LOGIN, DROPPER, DISABLER]).with(FIRST),
    Probe::entry("stop", "iscsit_stop_session").with(FIRST),
    Probe::entry("stopped", "iscsit_dec_session_usage_count").with(FIRST),
    Probe::entry("wake", "complete").from(CLOSER),
    Probe::entry("wake", "complete_all").from(CLOSER),
    Probe::entry("free-connection", "iscsit_free_conn").from(CLOSER),
    Probe::entry("close-session", "iscsit_close_session").with(FIRST),
    Probe::entry("deregister", "transport_deregister_session").with(FIRST),
    Probe::entry("remove-acl", "core_tpg_del_initiator_node_acl").with(FIRST),
    Probe::entry("await-acl", "wait_for_completion").from(&["core_tpg_del_initiator_node_acl"]),
    Probe::exit("acl-removed", "core_tpg_del_initiator_node_acl"),
];

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    super::build(None, true, kernel.clone()).kinds()
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    let mut reader = Reader::default();
    let inconclusive = events.iter().try_for_each(|event| reader.read(event)).err();
    let model = super::build(None, true, kernel.clone());
    let mut fitting = Fitting { inconclusive: inconclusive.map(Into::into), ..Fitting::default() };
    reader
        .sessions
        .iter()
        .for_each(|it| fitting.merge(model.fit(&it.cues, inconclusive.is_none())));
    fitting
}

/// The addresses by which a session is known, and what it has shown.
struct Session<'a> {
    address: u64,
    in_core: u64,
    connection: u64,
    acl: u64,
    cues: Vec<Cue<'a>>,
}

impl Session<'_> {
    fn has_shown(&self, shows: &str) -> bool {
        self.cues.iter().any(|cue| cue.shows == shows)
    }
}

/// What a thread was last seen to do.
#[derive(Clone, Copy, Default)]
struct Job {
    session: Option<usize>,
    /// The connection that it logs in, or the ACL that it removes.
    address: u64,
    stopper: Option<Stopper>,
}

#[derive(Default)]
struct Reader<'a> {
    sessions: Vec<Session<'a>>,
    jobs: FxHashMap<u32, Job>,
}

impl<'a> Reader<'a> {
    /// The error says why the rest cannot be matched.
    fn read(&mut self, event: &'a ProbeEvent) -> Result<(), &'static str> {
        let job = self.jobs.entry(event.thread).or_default();
        let value = |index: usize| event.values[index];
        let sessions = &mut self.sessions;
        // Memory is used again, so an address is that of the last session which had it.
        let find = |test: fn(&Session) -> u64| sessions.iter().rposition(|it| test(it) == value(0));
        let (mut shows, mut stopper) = (event.name, None);
        match event.name {
            "recovery" => return Err("the model has no recovery of a connection"),
            "logged-in" if value(1) == 0 => {
                return Err("the model has one connection in a session");
            }
            "logged-in" | "remove-acl" => {
                *job = Job { address: value(0), ..Job::default() };
                return Ok(());
            }
            "register" => {
                let (acl, in_core, address, connection) =
                    (value(0), value(1), value(2), job.address);
                sessions.push(Session { address, in_core, connection, acl, cues: Vec::new() });
                return Ok(());
            }
            "await-acl" | "acl-removed" => {
                let is_there = |it: &Session| {
                    if shows == "await-acl" {
                        !it.has_shown("deregister")
                    } else {
                        it.has_shown("await-acl") && !it.has_shown(shows)
                    }
                };
                let users = sessions.iter_mut().filter(|it| it.acl == job.address && is_there(it));
                users.for_each(|session| session.cues.push(Cue { event, shows, object: 0 }));
                return Ok(());
            }
            // A logout of some other connection takes no count.
            "log-out-connection" => {
                job.session = find(|it| it.connection);
                return Ok(());
            }
            "logout-counts" => shows = "log-out-connection",
            "close" | "log-out-session" => {
                *job = Job { session: find(|it| it.connection), ..Job::default() }
            }
            "logged-out" => {
                let has_logout = |&it: &usize| {
                    ["log-out-session", "log-out-connection"]
                        .iter()
                        .any(|cue| sessions[it].has_shown(cue))
                };
                *job = Job {
                    session: find(|it| it.connection).filter(has_logout),
                    stopper: Some(Stopper::Logout),
                    address: 0,
                };
                stopper = job.stopper;
            }
            "mark" => {
                job.stopper = Some(match &*event.caller {
                    LOGIN => Stopper::Login,
                    DROPPER => Stopper::Dropper,
                    _ => Stopper::Disabler,
                });
                (job.session, stopper) = (find(|it| it.address), job.stopper);
            }
            "stop" | "stopped" => {
                // The closer gives back the count of a logout that was never answered.
                let Some(by) = job.stopper else { return Ok(()) };
                (job.session, stopper) = (find(|it| it.address), Some(by));
                let session = job.session.map(|it| &mut sessions[it]);
                let stop = Cue { event, shows: "stop", object: by as usize };
                // A login does not call the stop of a session that has no connection.
                if let Some(session) = session.filter(|it| {
                    shows == "stopped"
                        && !it
                            .cues
                            .iter()
                            .any(|it| (it.shows, it.object) == (stop.shows, stop.object))
                }) {
                    session.cues.push(stop);
                }
            }
            "wake" => {
                let has_shown = |cue| job.session.is_some_and(|it| sessions[it].has_shown(cue));
                shows = match (has_shown("all-released"), has_shown("free-connection")) {
                    (false, _) => return Ok(()),
                    (true, false) => "wake-sleeper",
                    (true, true) => "wake-stoppers",
                };
            }
            "all-released" | "free-connection" => {}
            "close-session" => {
                let is_its = job.session == find(|it| it.address);
                (job.session, stopper) = (find(|it| it.address), job.stopper.filter(|_| is_its));
            }
            "deregister" => {
                job.session = find(|it| it.in_core).filter(|&it| !sessions[it].has_shown(shows))
            }
            _ => return Ok(()),
        }
        let object = stopper.map_or(0, |it| it as usize);
        job.session.into_iter().for_each(|it| sessions[it].cues.push(Cue { event, shows, object }));
        Ok(())
    }
}
