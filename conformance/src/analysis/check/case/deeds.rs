//! The cases of the models whose traces are told in [`Deed`]s.

use fabricheck_model::check::{Counterexample, Deed, Outside};

use super::{for_kernels, step};
use crate::case::{Case, Need, Transport};

/// For a step of the target's that the wire does not show.
const SETTLE: &str = "pause: {milliseconds: 300}";
/// LIO waits 2 s before it acts on a FIN or an RST.
const HALF_CLOSE: &str = "pause: {milliseconds: 2500}";
/// Outlasts any delay that an injection forces.
const FORCED_DELAY: &str = "pause: {milliseconds: 7000}";
/// Outlasts LIO's Data-Out timer.
const DATA_TIMEOUT: &str = "pause: {milliseconds: 4000}";
/// The target asks for a write's data, and keeps a session for a while after the logout of its connection.
const KEYS: &str = "InitialR2T: Yes, ImmediateData: No, DefaultTime2Retain: 20";
/// The lab's target has no ACL for this initiator, and makes one up.
const WITHOUT_ACL: usize = 4;

fn deeds(found: &Counterexample) -> Vec<Deed> {
    let deed = |outside| if let Outside::Deed(deed) = outside { Some(deed) } else { None };
    found.lead_up().iter().filter_map(|step| deed(step.outside?)).collect()
}

/// For Linux's initiator, whose own recovery is what the trace is about.
pub(super) fn for_kernel(found: &Counterexample, transport: Transport) -> Case {
    let mut deeds = deeds(found);
    // No cable can strike between two of iscsid's calls. The injection makes a second failure.
    deeds.dedup();
    let steps = deeds.into_iter().flat_map(|deed| match deed {
        Deed::LinkFails => &["cut: {only: connection}", "write: {blocks: 8}"][..],
        Deed::TargetRefuses => &["admin: {action: disable}", "pause: {milliseconds: 1000}"],
        Deed::LogsOut { .. } => &["logout: {}"],
        _ => &[],
    });
    for_kernels(transport, ["login: {}"].iter().chain(steps).map(|text| step(text)).collect())
}

/// For a scripted initiator against Linux's target.
pub(super) fn for_script(found: &Counterexample) -> Case {
    let deeds = deeds(found);
    let mut script = Script { all: &deeds, ..Script::default() };
    script.log_in();
    (0..deeds.len()).for_each(|index| script.add(&deeds[index..]));
    if found.rule == "model-use-after-free" {
        script.push(FORCED_DELAY);
    }
    script.finish();
    let (transports, needs) = (vec![Transport::Tcp], vec![Need::Disruptive]);
    Case {
        transports,
        needs,
        steps: script.steps.iter().map(|text| step(text)).collect(),
        ..Case::default()
    }
}

#[derive(Default)]
struct Script<'a> {
    all: &'a [Deed],
    steps: Vec<String>,
    is_disk_held: bool,
    /// The writes that have been stopped before their data.
    stopped: Vec<usize>,
    /// The session of each function, by its number.
    functions: Vec<usize>,
    /// The sessions whose connection has ended with no logout.
    lost: Vec<usize>,
}

fn session_of(deed: &Deed) -> Option<usize> {
    match *deed {
        Deed::Writes { session, .. }
        | Deed::Aborts { session, .. }
        | Deed::ResetsLun { session }
        | Deed::Closes { session } => Some(session),
        Deed::Preempts { .. } => Some(1),
        Deed::LogsOut { .. } | Deed::Reinstates => Some(0),
        _ => None,
    }
}

fn kind_of_session(is_elsewhere: bool) -> &'static str {
    // Discovery has a portal group of its own.
    if is_elsewhere { "discovery" } else { "normal" }
}

impl Script<'_> {
    fn push(&mut self, step: impl Into<String>) {
        self.steps.push(step.into());
    }

    fn log_in(&mut self) {
        let has = |test: fn(&Deed) -> bool| self.all.iter().any(test);
        let preempts = has(|it| matches!(it, Deed::Preempts { .. }));
        let first = if self.all.contains(&Deed::Administers("remove-portal-group")) {
            WITHOUT_ACL
        } else {
            0
        };
        for session in
            self.all.iter().filter_map(session_of).max().into_iter().flat_map(|last| 0..=last)
        {
            let initiator = first + session;
            self.push(format!(
                "login: {{as: s{session}, initiator: {initiator}, keys: {{{KEYS}}}}}"
            ));
            if preempts {
                self.push("reservation: {action: register}");
            }
        }
    }

    /// Adds what brings the first of `rest` about.
    fn add(&mut self, rest: &[Deed]) {
        match rest[0] {
            Deed::Writes { session, task, has_data } => {
                self.write(session, task, has_data, &rest[1..])
            }
            Deed::SendsData { task } if self.stopped.contains(&task) => {
                self.steps.extend([format!("resume: {{task: w{task}}}"), "expect: {}".into()]);
            }
            Deed::WithholdsData { session } => {
                self.steps.extend([
                    format!("close: {{on: s{session}, by: silence}}"),
                    DATA_TIMEOUT.into(),
                ]);
                self.lost.push(session);
            }
            Deed::DiskAnswers => self.release_disk(),
            Deed::Aborts { session, task: Some(task) } => {
                self.ask(session, "tmf", format!("function: abort-task, task: w{task}"));
            }
            // LIO refuses this as it does an unknown tag, whose answer breaks a rule of its own.
            Deed::Aborts { session, task: None } => {
                self.push(format!("read: {{on: s{session}, as: done}}"));
                self.ask(
                    session,
                    "tmf",
                    "function: abort-task, task: done, set: {ref_cmd_sn: usual+1}".into(),
                );
            }
            Deed::ResetsLun { session } => self.ask(session, "tmf", "function: lun-reset".into()),
            Deed::Preempts { session } => {
                self.ask(
                    session,
                    "reservation",
                    format!("action: preempt-and-abort, of: s{}", 1 - session),
                );
            }
            Deed::Acknowledges { session } => self.push(format!("ping: {{on: s{session}}}")),
            Deed::Closes { session } => {
                self.steps
                    .extend([format!("close: {{on: s{session}, by: rst}}"), HALF_CLOSE.into()]);
                self.lost.push(session);
            }
            Deed::LogsOut { is_whole } => {
                let reason = if is_whole { "session" } else { "connection" };
                self.steps.extend([
                    format!("logout: {{on: s0, reason: {reason}, background: true}}"),
                    SETTLE.into(),
                ]);
            }
            Deed::Reinstates => self.push("login: {as: new, isid_of: s0}"),
            Deed::BeginsLogin { is_elsewhere, is_final } => {
                let (session, number) = (kind_of_session(is_elsewhere), self.steps.len());
                let route = if is_final { "skip-security" } else { "full" };
                let is_first = !self.steps.iter().any(|it| it.contains(&format!("as: {session},")));
                let name = if is_first { session.to_owned() } else { format!("l{number}") };
                self.push(format!(
                    "login: {{as: {name}, session: {session}, route: {route}, stop_after: request}}"
                ));
                self.push(SETTLE);
            }
            Deed::GivesUpLogin { is_elsewhere } => {
                self.steps.extend([
                    format!("close: {{on: {}, by: rst}}", kind_of_session(is_elsewhere)),
                    SETTLE.into(),
                ]);
            }
            Deed::Administers(action) => {
                // The recipe's script needs a moment to get to the kernel.
                self.steps.extend([
                    format!("admin: {{action: {action}, background: true}}"),
                    "pause: {milliseconds: 1500}".into(),
                ]);
            }
            Deed::SendsData { .. } | Deed::TargetRefuses | Deed::LinkFails => {}
        }
    }

    /// A write whose data comes at once stays at the disk, unless the disk's answer is the next thing in the trace.
    fn write(&mut self, session: usize, task: usize, has_data: bool, later: &[Deed]) {
        let after_data =
            later.strip_prefix(&[Deed::SendsData { task }]).or(has_data.then_some(later));
        if after_data.is_some_and(|it| it.first() != Some(&Deed::DiskAnswers))
            && !std::mem::replace(&mut self.is_disk_held, true)
        {
            self.push("disk: {hold: writes}");
        }
        self.stopped.extend(after_data.is_none().then_some(task));
        let stop = if after_data.is_none() { ", stop_after: r2t" } else { "" };
        self.push(format!(
            "write: {{on: s{session}, as: w{task}, block: {}, blocks: 8{stop}}}",
            8 * task
        ));
    }

    fn ask(&mut self, session: usize, step: &str, options: String) {
        let number = self.functions.len();
        self.functions.push(session);
        self.push(format!(
            "{step}: {{on: s{session}, as: f{number}, {options}, background: true}}"
        ));
        self.push(SETTLE);
    }

    fn release_disk(&mut self) {
        if std::mem::take(&mut self.is_disk_held) {
            self.push("disk: {release: true}");
        }
    }

    /// Asks for all that the target still owes.
    fn finish(&mut self) {
        self.release_disk();
        let is_administered = self.all.iter().any(|it| matches!(it, Deed::Administers(_)));
        for session in self.lost.clone().into_iter().filter(|_| !is_administered) {
            self.steps.extend([
                format!("login: {{isid_of: s{session}}}"),
                "expect: {success: true}".into(),
            ]);
        }
        let open =
            self.functions.iter().enumerate().filter(|(_, session)| !self.lost.contains(session));
        self.steps
            .extend(open.map(|(number, _)| format!("expect: {{task: f{number}, answered: true}}")));
        if let Some(&Deed::GivesUpLogin { is_elsewhere }) = self.all.last() {
            let login =
                format!("login: {{session: {}, initiator: 1}}", kind_of_session(is_elsewhere));
            self.steps.extend([login, "expect: {success: true}".into()]);
        }
    }
}
