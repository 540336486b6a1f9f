//! Reads the events of ib_srpt as moves. Each channel is matched to a model of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use stateright::Model;

use super::state::Action::{self, *};
use super::state::{Call, CmEvent, Release, State, Thread};
use super::{Mechanism, SrpTarget};
use crate::check::{Fit, Fitting, Probe, ProbeEvent, Probed, Sight};
use crate::linux::probed::Kernel;

const LOGIN: &[&str] = &["srpt_cm_req_recv"];
const NEW_IU: &[&str] = &["srpt_handle_new_iu", "srpt_handle_cmd", "srpt_handle_tsk_mgmt"];
const WORK: &[&str] = &["srpt_release_channel_work", "srpt_destroy_ch_ib"];
const CLOSER: &[&str] = &["srpt_close_session", "srpt_disconnect_ch_sync"];
const REMOVER: &[&str] = &["srpt_remove_one", "srpt_release_sport"];
const FIRST: &[&str] = &["$arg1"];

/// The offsets are those of the first members of `rdma_cm_id`, `rdma_cm_event` and `ib_wc`.
#[rustfmt::skip]
pub(crate) const PROBES: &[Probe] = &[
    Probe::entry("login", "srpt_cm_req_recv"),
    Probe::entry("new-session", "target_setup_session").from(LOGIN).with(&["$arg6"]),
    Probe::exit("session", "target_setup_session").from(LOGIN).with(&["$retval"]),
    Probe::entry("accept", "rdma_accept").from(LOGIN),
    Probe::entry("reject", "rdma_reject").from(LOGIN),
    Probe::entry("cm-event", "srpt_rdma_cm_handler").with(&["+8($arg1)", "+0($arg2):u32", "+4($arg2):s32"]),
    Probe::entry("disconnect", "srpt_disconnect_ch").with(FIRST),
    Probe::entry("tell-cm", "rdma_disconnect").from(&["srpt_disconnect_ch"]),
    Probe::entry("close", "srpt_close_ch").with(FIRST),
    Probe::entry("write", "srpt_zerolength_write").with(FIRST),
    Probe::entry("written", "srpt_zerolength_write_done").with(&["+0($arg2)", "+8($arg2):u32"]),
    Probe::entry("command", "target_init_cmd").from(NEW_IU).with(&["$arg1", "$arg2"]),
    Probe::entry("task-management", "target_submit_tmr").from(NEW_IU).with(&["$arg1", "$arg2"]),
    Probe::entry("response", "srpt_queue_response").with(FIRST),
    Probe::entry("free-command", "srpt_release_cmd").with(FIRST),
    Probe::entry("release", "srpt_release_channel_work").with(FIRST),
    Probe::entry("stop-session", "target_stop_session").from(WORK),
    Probe::entry("await-commands", "target_wait_for_sess_cmds").from(WORK),
    Probe::entry("remove-session", "target_remove_session").from(WORK),
    Probe::entry("destroy-id", "rdma_destroy_id").from(WORK),
    Probe::entry("wake-closer", "complete").from(WORK),
    Probe::entry("destroy-qp", "ib_destroy_qp_user").from(WORK),
    Probe::entry("free", "srpt_free_ch").with(FIRST),
    Probe::entry("wake-remover", "complete").from(&["srpt_free_ch", "srpt_drop_sport_ref"]),
    Probe::entry("enable", "srpt_enable_tpg").with(&["$arg2:u8"]),
    Probe::entry("close-all", "__srpt_close_all_ch"),
    Probe::exit("closed-all", "__srpt_close_all_ch"),
    Probe::entry("close-session", "srpt_close_session").with(FIRST),
    Probe::entry("closer-sleeps", "wait_for_completion_timeout").from(CLOSER),
    Probe::exit("session-closed", "srpt_close_session"),
    Probe::entry("remove", "srpt_remove_one"),
    Probe::entry("remover-sleeps", "wait_for_completion_timeout").from(REMOVER),
    Probe::entry("removed", "ib_dealloc_pd_user").from(REMOVER),
];

/// A member of a channel lies within this many bytes of its start.
const CHANNEL_BYTES: u64 = 1024;
/// Pointers from here up are error numbers.
const FIRST_ERROR: u64 = 4095u64.wrapping_neg();

/// All kinds of move that Linux's model can make.
pub(crate) fn moves() -> Vec<&'static str> {
    static KINDS: LazyLock<Vec<&str>> = LazyLock::new(reachable_kinds);
    KINDS.clone()
}

fn reachable_kinds() -> Vec<&'static str> {
    let model =
        SrpTarget { commands: 1, disturbances: Some(2), lacks: super::LACKS.map(|it| it.1).into() };
    let (mut kinds, mut seen, mut open) =
        (BTreeSet::new(), FxHashSet::default(), model.init_states());
    while let Some(state) = open.pop() {
        for (action, next) in
            model.next_steps(&state).into_iter().filter(|it| it.0 != ReloginIsAnswered)
        {
            kinds.insert(model.kind(&state, &action));
            open.extend(seen.insert(next).then_some(next));
        }
    }
    Vec::from_iter(kinds)
}

pub(crate) fn fit(kernel: &Kernel, events: &[ProbeEvent]) -> Fitting {
    fit_without(super::lacking_in(kernel), events)
}

pub(super) fn fit_without(lacks: Vec<Mechanism>, events: &[ProbeEvent]) -> Fitting {
    let model = SrpTarget { commands: u16::MAX, disturbances: None, lacks };
    let mut reader = Reader::new(&model);
    for event in events {
        reader.read(event);
        if reader.result.departure.is_some() || reader.result.inconclusive.is_some() {
            break;
        }
        reader.result.fitted += 1;
    }
    let is_whole = reader.result.fitted == events.len();
    for id in Vec::from_iter(reader.channels.keys().copied()) {
        reader.retire(id, is_whole);
    }
    reader.result
}

/// Channels are numbered as their logins come.
type Id = usize;

struct Channel<'a> {
    fit: Fit<'a, SrpTarget>,
    address: Option<u64>,
    session: Option<u64>,
    is_freed: bool,
    /// Whether it was there when the present disabling began, and the present removal.
    sees_disabling: bool,
    sees_removal: bool,
}

/// What a thread was last seen to begin.
#[derive(Clone, Copy, Default)]
struct Job {
    /// The channel whose login or CM event it handles.
    handles: Option<Id>,
    /// The channel that its next event without a pointer is about.
    subject: Option<Id>,
    is_login: bool,
    is_removal: bool,
    /// It has been asleep, so that another sleep is only the same wait after a timeout.
    has_slept: bool,
}

struct Reader<'a> {
    model: &'a SrpTarget,
    channels: BTreeMap<Id, Channel<'a>>,
    logins: usize,
    jobs: FxHashMap<u32, Job>,
    /// By its address, each command's channel and whether it is answered.
    commands: FxHashMap<u64, (Option<Id>, bool)>,
    last_freed: Option<Id>,
    result: Fitting,
}

impl<'a> Reader<'a> {
    fn new(model: &'a SrpTarget) -> Self {
        let (channels, jobs, commands, result) = Default::default();
        Self { model, channels, logins: 0, jobs, commands, last_freed: None, result }
    }

    fn read(&mut self, event: &ProbeEvent) {
        let mut job = self.jobs.get(&event.thread).copied().unwrap_or_default();
        let is_of_port = self.read_port(event, &mut job);
        if !is_of_port && let Some((id, shown)) = self.read_channel(event, &mut job) {
            self.step(id, event, shown);
        }
        self.jobs.insert(event.thread, job);
    }

    /// The channel of an event, and the moves that show as it. Some events only tell a pointer.
    fn read_channel(
        &mut self,
        event: &ProbeEvent,
        job: &mut Job,
    ) -> Option<(Option<Id>, Vec<Action>)> {
        let value = |index: usize| event.values[index];
        let begin = |subject| Job { subject, ..Job::default() };
        if matches!(event.name, "disconnect" | "close" | "write" | "free") {
            job.subject = self.holding(value(0));
        }
        let thread = if job.handles == job.subject { Thread::Handler } else { Thread::Holder };
        let shown = match event.name {
            "login" => {
                let id = Some(self.open());
                *job = Job { handles: id, is_login: true, ..begin(id) };
                return None;
            }
            "new-session" => {
                self.channels.get_mut(&job.handles?)?.address = Some(value(0));
                return None;
            }
            "session" if value(0) >= FIRST_ERROR => return None,
            "session" => {
                self.channels.get_mut(&job.handles?)?.session = Some(value(0));
                vec![Runs(Thread::Handler, Call::OpenSession)]
            }
            "accept" => return Some((job.handles, vec![Runs(Thread::Handler, Call::Answer)])),
            "reject" => return Some((job.handles, vec![HandlerRefuses])),
            "cm-event" => {
                let events = cm_events(value(1), value(2))?;
                let id = self.holding(value(0));
                *job = Job { handles: id, ..begin(id) };
                events.iter().copied().map(CmDelivers).collect()
            }
            "disconnect" if job.is_login && thread == Thread::Holder => vec![LoginReplaces],
            "disconnect" => vec![Runs(thread, Call::Disconnect)],
            "tell-cm" => vec![Runs(thread, Call::TellCm)],
            "close" => vec![Runs(thread, Call::Close)],
            "write" => vec![Runs(thread, Call::PostFirstWrite), Runs(thread, Call::PostMarker)],
            "written" => {
                let failures = vec![FirstWriteFails, MarkerIsFlushed];
                let shown = if value(1) == 0 { vec![FirstWriteSucceeds] } else { failures };
                return Some((self.holding(value(0)), shown));
            }
            "command" | "task-management" => {
                let id = self.with_session(value(1));
                self.commands.insert(value(0), (id, false));
                return Some((id, vec![CommandArrives]));
            }
            // One whose descriptors are bad is answered without reaching the core.
            "response" => {
                let (id, is_answered) = self.commands.get_mut(&value(0))?;
                *is_answered = true;
                return Some((*id, vec![CommandIsAnswered]));
            }
            "free-command" => {
                let (id, is_answered) = self.commands.remove(&value(0))?;
                return Some((
                    id,
                    vec![if is_answered { CommandIsFreed } else { CommandIsAborted }],
                ));
            }
            "release" => {
                *job = begin(self.holding(value(0)));
                vec![Releases(Release::Start)]
            }
            "stop-session" => vec![Releases(Release::StopSession)],
            "await-commands" => vec![Releases(Release::AwaitCommands)],
            "remove-session" => vec![Releases(Release::RemoveSession)],
            "destroy-id" => vec![Releases(Release::AwaitHandler)],
            "wake-closer" => vec![Releases(Release::WakeCloser)],
            "destroy-qp" => vec![Releases(Release::DestroyQp)],
            "free" => {
                self.last_freed = job.subject;
                job.subject
                    .and_then(|id| self.channels.get_mut(&id))
                    .into_iter()
                    .for_each(|it| it.is_freed = true);
                vec![Frees {
                    is_last: self.channels.values().all(|it| it.is_freed || it.session.is_none()),
                }]
            }
            // Of two that are freed at once, either may be the one to find the count at zero.
            "wake-remover" => {
                return Some((self.last_freed, vec![Releases(Release::WakeRemover), WakesEarly]));
            }
            "close-session" => {
                *job = begin(self.with_session(value(0)));
                vec![CloserBegins]
            }
            "closer-sleeps" if std::mem::replace(&mut job.has_slept, true) => return None,
            "closer-sleeps" => vec![CloserSleeps],
            "session-closed" => vec![CloserEnds],
            _ => return None,
        };
        Some((job.subject, shown))
    }

    /// Shows an event of the port to all its channels. False for any other event.
    fn read_port(&mut self, event: &ProbeEvent, job: &mut Job) -> bool {
        let is_removal = job.is_removal;
        let shown: fn(&mut Channel, bool) -> Option<Action> = match event.name {
            "enable" if event.values[0] == 0 => {
                *job = Job::default();
                return true;
            }
            "enable" => |channel, _| {
                if channel.sees_removal {
                    channel.fit.give_up("a port was enabled while its device was removed");
                }
                Some(PortIsEnabled)
            },
            "close-all" => {
                *job = Job { is_removal, ..Job::default() };
                |channel, is_removal| {
                    channel.sees_disabling = true;
                    Some(DisableBegins { by_remover: is_removal && channel.sees_removal })
                }
            }
            "closed-all" => |it, _| std::mem::take(&mut it.sees_disabling).then_some(DisableEnds),
            "remove" => {
                *job = Job { is_removal: true, ..Job::default() };
                |channel, _| {
                    channel.sees_removal = true;
                    Some(RemovalBegins)
                }
            }
            "remover-sleeps" if std::mem::replace(&mut job.has_slept, true) => return true,
            "remover-sleeps" => |channel, _| channel.sees_removal.then_some(RemoverSleeps),
            "removed" => {
                *job = Job::default();
                |channel, _| {
                    if channel.fit.states().all(State::is_opening) {
                        channel.fit.give_up("a device was removed in the midst of a login");
                    }
                    std::mem::take(&mut channel.sees_removal).then_some(RemovalEnds)
                }
            }
            _ => return false,
        };
        let moves =
            self.channels.iter_mut().filter_map(|(id, it)| Some((*id, shown(it, is_removal)?)));
        for (id, action) in Vec::from_iter(moves) {
            self.step(Some(id), event, vec![action]);
        }
        true
    }

    /// An event of no channel meets a fresh model, which cannot make such a move.
    fn step(&mut self, id: Option<Id>, event: &ProbeEvent, shown: Vec<Action>) {
        let id = id.filter(|id| self.channels.contains_key(id)).unwrap_or_else(|| self.open());
        let Some(Channel { fit, sees_removal, .. }) = self.channels.get_mut(&id) else { return };
        fit.step(event, |_, action| sight(action, &shown));
        if fit.has_ended() || !*sees_removal && fit.states().all(is_over) {
            self.retire(id, true);
        }
    }

    fn open(&mut self) -> Id {
        self.logins += 1;
        let channel = Channel {
            fit: Fit::new(self.model),
            address: None,
            session: None,
            is_freed: false,
            sees_disabling: false,
            sees_removal: false,
        };
        self.channels.insert(self.logins, channel);
        self.logins
    }

    /// Its silence means nothing unless it has been shown all its events.
    fn retire(&mut self, id: Id, has_seen_all: bool) {
        let Some(channel) = self.channels.remove(&id) else { return };
        let Fitting { seen, departure, inconclusive, .. } =
            channel.fit.finish(|_, action| sight(action, &[]));
        let result = &mut self.result;
        result.seen.extend(seen);
        result.departure = result.departure.take().or(departure.filter(|_| has_seen_all));
        result.inconclusive = result.inconclusive.take().or(inconclusive);
    }

    /// The channel that a pointer points into.
    fn holding(&self, pointer: u64) -> Option<Id> {
        let alive = self.channels.iter().filter(|(_, channel)| !channel.is_freed);
        let offsets = alive.filter_map(|(id, it)| Some((pointer.checked_sub(it.address?)?, *id)));
        offsets.min().filter(|(offset, _)| *offset < CHANNEL_BYTES).map(|(_, id)| id)
    }

    /// A session's memory may be used again while its channel is still being released.
    fn with_session(&self, session: u64) -> Option<Id> {
        self.channels.iter().rfind(|(_, it)| it.session == Some(session)).map(|(id, _)| *id)
    }
}

/// What an RDMA CM event of this number and status may be. The others concern no channel.
fn cm_events(number: u64, status: u64) -> Option<&'static [CmEvent]> {
    Some(match (number, status) {
        (7, _) => &[CmEvent::Unreachable],
        (8, _) => &[CmEvent::Rejected],
        (9, _) => &[CmEvent::Established],
        (10, 0) => &[CmEvent::Dreq, CmEvent::Drep],
        // The CM also sends a DREQ of its own accord, for a connection that it finds stale.
        (10, _) => &[CmEvent::Dreq, CmEvent::DreqTimedOut],
        (15, _) => &[CmEvent::TimewaitOver],
        _ => return None,
    })
}

/// A probe fires just before a change of the channel's state, so each change is a move of its own.
fn sight(action: &Action, shown: &[Action]) -> Sight {
    use Call::*;
    match action {
        Runs(_, List | SendRep | GoLive | Choose | MarkDisconnecting | MarkDraining)
        | Releases(Release::DestroyId | Release::Unlist)
        | PollerQueuesRelease
        | CloserLocks => Sight::Unseen,
        _ if shown.contains(action) => Sight::Shows,
        _ => Sight::Other,
    }
}

/// Whether the channel is refused or freed, and nobody has anything left to do for it.
fn is_over(state: &State) -> bool {
    !state.is_counted
        && !state.is_in_use()
        && !state.is_being_closed()
        && state.release != Release::WakeRemover
}
