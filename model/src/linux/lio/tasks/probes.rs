//! Reads the events of LIO's commands as cues.
//!
//! A disk answers in an interrupt, whose probe is missed if it comes during another. So the answer has no probe, and
//! its cue is put where the events that follow from it say that it may have been.

use rustc_hash::FxHashMap;

use super::{ALL_REQUESTS, Shape, build};
use crate::check::{Cue, Fitting, Probe, ProbeEvent};
use crate::linux::probed::Kernel;

const FIRST: &[&str] = &["$arg1"];
const CLOSER: &[&str] = &["iscsit_close_connection", "iscsit_release_commands_from_conn"];

#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("receiver", "iscsi_target_rx_thread").with(FIRST),
    Probe::entry("request", "__target_init_cmd").with(&["$arg1", "$arg8"]),
    Probe::entry("command", "transport_generic_new_cmd").with(FIRST),
    Probe::entry("function", "core_tmr_alloc_req").with(&["$arg1", "$arg3:u8"]),
    Probe::entry("queue-function", "transport_generic_handle_tmr").with(FIRST),
    Probe::entry("refuse", "iscsit_add_cmd_to_response_queue").from(&["iscsit_handle_task_mgt_cmd"]),
    Probe::entry("refuse-command", "transport_send_check_condition_and_sense").with(FIRST),
    Probe::entry("execute", "target_execute_cmd").with(FIRST),
    Probe::entry("drop-data", "target_complete_cmd").from(&["__iscsit_check_dataout_hdr"]).with(FIRST),
    Probe::entry("fail", "transport_generic_request_failure").with(FIRST),
    Probe::entry("complete-work", "target_complete_ok_work").with(FIRST),
    Probe::entry("complete-work", "target_complete_failure_work").with(FIRST),
    Probe::entry("abort-work", "target_abort_work").with(FIRST),
    Probe::entry("function-work", "target_tmr_work").with(FIRST),
    Probe::entry("function-ends", "lio_queue_tm_rsp").with(FIRST),
    Probe::entry("function-ends", "lio_aborted_task").with(FIRST),
    Probe::entry("preempt", "core_tmr_lun_reset").with(&["$arg4"]),
    Probe::exit("preempted", "core_tmr_lun_reset"),
    Probe::entry("await", "target_put_cmd_and_wait").with(FIRST),
    Probe::entry("free", "transport_generic_free_cmd").with(&["$arg1", "$arg2:u32"]),
    Probe::entry("release", "lio_release_cmd").with(FIRST),
    Probe::entry("close", "iscsit_close_connection").with(FIRST),
    Probe::entry("sweep", "iscsit_clear_ooo_cmdsns_for_conn"),
    Probe::entry("await-all", "target_wait_for_cmds").from(CLOSER),
    Probe::exit("all-released", "target_wait_for_cmds").from(CLOSER),
    // The number of a LUN is its first member.
    Probe::entry("remove-lun", "transport_clear_lun_ref").with(&["+0($arg1)"]),
    Probe::exit("lun-removed", "transport_clear_lun_ref"),
    Probe::entry("recovery", "iscsit_prepare_cmds_for_reallegiance"),
    Probe::entry("two-parts", "sbc_compare_and_write"),
    Probe::entry("out-of-order", "iscsit_handle_ooo_cmdsn"),
];

/// All other LUNs count as the last.
const LUNS: usize = 3;
const MAX_TASKS: usize = 64;
/// A command's work lies within this many bytes of its start.
const COMMAND_BYTES: u64 = 512;
/// The core's numbers of functions.
const ABORT_TASK: u64 = 1;
const LUN_RESET: u64 = 5;

/// A cue that only keeps a place.
const UNUSED: &str = "";

/// The object of a request's cue.
pub(super) fn origin(connection: usize, lun: usize) -> usize {
    connection * LUNS + lun
}

fn shape(connections: usize, tasks: usize) -> Shape {
    Shape {
        connections,
        luns: LUNS,
        tasks,
        writes: None,
        mishaps: None,
        requests: &ALL_REQUESTS,
        has_crossings: true,
    }
}

pub(crate) fn moves(kernel: &Kernel) -> Vec<&'static str> {
    build(shape(1, 1), kernel).kinds()
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    let mut reader = Reader::default();
    let inconclusive = events.iter().try_for_each(|event| reader.read(event)).err();
    reader.cues.retain(|cue| cue.shows != UNUSED);
    let model = build(shape(reader.connections.len(), reader.tasks.len()), kernel);
    let fitting = model.fit(&reader.cues, inconclusive.is_none());
    Fitting {
        inconclusive: fitting.inconclusive.clone().or(inconclusive.map(Into::into)),
        ..fitting
    }
}

#[derive(Clone, Copy)]
struct Known {
    address: u64,
    /// The index of the cue with which it arrived.
    arrival: usize,
    /// While it may be at the disk, the index of the first place at which the disk's answer can stand.
    unanswered: Option<usize>,
}

/// What a thread was last seen to do.
#[derive(Clone, Copy, Default)]
struct Job {
    connection: Option<usize>,
    preempt: Option<u64>,
    /// The request that it has read, with its LUN and function.
    request: u64,
    lun: usize,
    function: u64,
}

#[derive(Default)]
struct Reader<'a> {
    cues: Vec<Cue<'a>>,
    /// These are in the model's slots.
    tasks: Vec<Option<Known>>,
    connections: Vec<Option<u64>>,
    jobs: FxHashMap<u32, Job>,
}

/// Takes the first free slot, as the model does.
fn occupy<T>(slots: &mut Vec<Option<T>>, item: T) -> usize {
    let slot = slots.iter().position(Option::is_none).unwrap_or(slots.len());
    slots.resize_with(slots.len().max(slot + 1), || None);
    slots[slot] = Some(item);
    slot
}

impl<'a> Reader<'a> {
    /// The error says why the rest cannot be matched.
    fn read(&mut self, event: &'a ProbeEvent) -> Result<(), &'static str> {
        let mut job = self.jobs.get(&event.thread).copied().unwrap_or_default();
        let value = |index: usize| event.values[index];
        let lun = |number: u64| (number as usize).min(LUNS - 1);
        let mut show = |shows, object: Option<usize>| {
            self.cues.extend(object.map(|object| Cue { event, shows, object }))
        };
        match event.name {
            "recovery" => return Err("the model has no recovery of a connection"),
            "two-parts" => return Err("the model has no COMPARE AND WRITE"),
            "out-of-order" => return Err("the model has no command that awaits an earlier CmdSN"),
            "receiver" => {
                job = Job {
                    connection: Some(occupy(&mut self.connections, value(0))),
                    ..Job::default()
                }
            }
            "request" => (job.request, job.lun) = (value(0), lun(value(1))),
            "function" => job.function = value(1),
            "close" => {
                let connection = self.connections.iter().position(|it| *it == Some(value(0)));
                job = Job { connection, ..Job::default() };
                show("ends", connection);
            }
            "sweep" | "await-all" => show(event.name, job.connection),
            "all-released" => {
                show(event.name, job.connection);
                job.connection.into_iter().for_each(|slot| self.connections[slot] = None);
                job = Job::default();
            }
            "remove-lun" => {
                job.lun = lun(value(0));
                show(event.name, Some(job.lun));
            }
            "lun-removed" => show(event.name, Some(job.lun)),
            "command" => self.arrive(event, "write", job)?,
            "queue-function" if job.function == ABORT_TASK => self.arrive(event, "abort", job)?,
            "queue-function" if job.function == LUN_RESET => self.arrive(event, "reset", job)?,
            "queue-function" => self.arrive(event, "unsupported", job)?,
            "refuse" => self.arrive(event, "refused", job)?,
            "refuse-command" if value(0) == job.request && self.slot_of(job.request).is_none() => {
                self.arrive(event, "refused", job)?;
            }
            _ => self.read_task(event, &mut job),
        }
        self.jobs.insert(event.thread, job);
        Ok(())
    }

    fn arrive(
        &mut self,
        event: &'a ProbeEvent,
        shows: &'static str,
        job: Job,
    ) -> Result<(), &'static str> {
        let connection =
            job.connection.ok_or("a command came by no connection that was seen to open")?;
        if self.tasks.iter().flatten().count() == MAX_TASKS {
            return Err("the model has no room for so many commands");
        }
        occupy(
            &mut self.tasks,
            Known { address: job.request, arrival: self.cues.len(), unanswered: None },
        );
        self.cues.push(Cue { event, shows, object: origin(connection, job.lun) });
        Ok(())
    }

    fn read_task(&mut self, event: &'a ProbeEvent, job: &mut Job) {
        let pointer = if event.name == "preempted" {
            job.preempt.take()
        } else {
            event.values.first().copied()
        };
        let Some(slot) = pointer.and_then(|pointer| self.slot_of(pointer)) else { return };
        let Some(task) = &mut self.tasks[slot] else { return };
        let is_command = matches!(self.cues[task.arrival].shows, "write" | "preempt");
        let mut disk_answer = || task.unanswered.take().map(|_| "complete");
        let shown = match event.name {
            "execute" => {
                task.unanswered = Some(self.cues.len() + 1);
                [Some("data"), Some(UNUSED)]
            }
            "drop-data" => [Some("data"), None],
            // It was neither aborted nor stopped, which an early answer would have prevented.
            "complete-work" => {
                task.unanswered
                    .take()
                    .into_iter()
                    .for_each(|index| self.cues[index].shows = "complete");
                [Some("answer"), None]
            }
            // A command that fails at once is completed and answered in one call.
            "fail" => {
                let answer = disk_answer();
                [answer, answer.and(Some("answer"))]
            }
            "preempted" => [disk_answer(), None],
            "abort-work" => [disk_answer(), Some("end-aborted")],
            "function-work" => [Some("start"), None],
            "function-ends" if !is_command => [Some("end"), None],
            "preempt" => {
                (self.cues[task.arrival].shows, job.preempt) = ("preempt", pointer);
                [None, None]
            }
            "await" => [Some("await"), None],
            "free" if event.values[1] == 0 => [Some("free"), None],
            "free" => [Some("free-at-close"), None],
            "release" => {
                let answer = disk_answer();
                self.tasks[slot] = None;
                [answer, Some("release")]
            }
            _ => [None, None],
        };
        self.cues.extend(shown.into_iter().flatten().map(|shows| Cue {
            event,
            shows,
            object: slot,
        }));
    }

    fn slot_of(&self, pointer: u64) -> Option<usize> {
        let holds =
            |task: &Known| pointer.checked_sub(task.address).is_some_and(|it| it < COMMAND_BYTES);
        self.tasks.iter().position(|task| task.as_ref().is_some_and(holds))
    }
}
