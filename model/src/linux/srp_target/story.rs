//! The moves of the SRP target in words.

use super::state::Action::{self, *};
use super::state::{Call, Closer, Cm, CmEvent, Holder, Phase, Release, Remover, State, Thread};
use super::{Mechanism, SrpTarget};
use crate::check::{Outside, Peer, Place, Stay, Step, Wait};

const HANDLER: &str = "CM handler";
const POLLER: &str = "CQ poller";
const WORK: &str = "release work";
const CORE: &str = "target core";
const ADMINISTRATOR: &str = "administrator";
const CLOSER: &str = "closer";
const REMOVER: &str = "remover";
const RELOGIN: &str = "new login";
const CHANNEL: &str = "channel";

static CLOSE: Place = Place {
    functions: &["srpt_close_session", "srpt_disconnect_ch_sync"],
    called_from: &[],
    role: &["srpt_close_session"],
    meaning: "the release of an SRP channel",
    stay: Stay::Blocked,
};
pub(crate) static PLACES: [&Place; 1] = [&CLOSE];

pub(super) struct Row {
    pub kind: &'static str,
    actor: &'static str,
    text: &'static str,
    function: &'static str,
}

#[rustfmt::skip]
pub(super) fn row(state: &State, action: Action) -> Row {
    let actor = match (action, state.holder) {
        (Runs(Thread::Holder, _), Some((Holder::Relogin, _))) => RELOGIN,
        (Runs(Thread::Holder, _), Some((Holder::Closer, _))) => CLOSER,
        (Runs(Thread::Holder, _) | DisableEnds, _) if state.is_being_removed() => REMOVER,
        (Runs(Thread::Holder, _) | DisableEnds, _) => ADMINISTRATOR,
        _ => HANDLER,
    };
    let (login, event) = ("srpt_cm_req_recv", "srpt_rdma_cm_handler");
    let (disconnect, close) = ("srpt_disconnect_ch", "srpt_close_ch");
    let (written, work) = ("srpt_zerolength_write_done", "srpt_release_channel_work");
    let has_reached = |phase| state.phase >= phase;
    let (kind, actor, text, function) = match action {
        Runs(_, Call::OpenSession) => ("open-session", actor, "takes a login, and opens its session", login),
        Runs(_, Call::List) => ("list-channel", actor, "adds the channel to its port", login),
        Runs(_, Call::Answer) => ("accept", actor, "accepts the connection", "rdma_accept"),
        Runs(_, Call::SendRep | Call::Nothing) => ("send-rep", actor, "has sent the REP", login),
        HandlerRefuses if state.is_counted => ("refuse-late", actor, "refuses the login after all", "rdma_reject"),
        HandlerRefuses => ("refuse", actor, "refuses the login", "rdma_reject"),
        Runs(_, Call::GoLive) if has_reached(Phase::Live) => ("rtu-too-late", actor, "finds the channel disconnected", "srpt_cm_rtu_recv"),
        Runs(_, Call::GoLive) => ("go-live", actor, "marks the channel live", "srpt_cm_rtu_recv"),
        Runs(_, Call::PostFirstWrite) => ("post-first-write", actor, "posts a zero-length write", "srpt_zerolength_write"),
        Runs(_, Call::Choose) => ("choose", actor, "looks whether the channel is disconnecting", event),
        Runs(_, Call::Disconnect) => ("disconnect", actor, "begins to disconnect the channel", disconnect),
        Runs(_, Call::MarkDisconnecting) if has_reached(Phase::Disconnecting) => ("disconnect-again", actor, "finds it disconnecting already", disconnect),
        Runs(_, Call::MarkDisconnecting) => ("mark-disconnecting", actor, "marks the channel disconnecting", disconnect),
        Runs(_, Call::TellCm) if state.cm == Cm::Established => ("send-dreq", actor, "sends a DREQ", "rdma_disconnect"),
        Runs(_, Call::TellCm) if state.cm == Cm::Timewait => ("send-drep", actor, "sends a DREP", "rdma_disconnect"),
        Runs(_, Call::TellCm) => ("send-nothing", actor, "sends nothing, as there is no connection", "rdma_disconnect"),
        Runs(_, Call::Close) => ("close", actor, "begins to close the channel", close),
        Runs(_, Call::MarkDraining) if has_reached(Phase::Draining) => ("close-again", actor, "finds it closed already", close),
        Runs(_, Call::MarkDraining) => ("mark-draining", actor, "marks the channel draining", close),
        Runs(_, Call::PostMarker) => ("post-marker", actor, "posts a zero-length write to the failed queue pair", "srpt_zerolength_write"),
        CmDelivers(CmEvent::Established) => ("cm-rtu", actor, "gets the RTU", event),
        CmDelivers(CmEvent::Rejected) => ("cm-rej", actor, "gets a REJ", event),
        CmDelivers(CmEvent::Unreachable) => ("cm-rep-timeout", actor, "learns that the REP was never answered", event),
        CmDelivers(CmEvent::Dreq) => ("cm-dreq", actor, "gets a DREQ", event),
        CmDelivers(CmEvent::Drep) => ("cm-drep", actor, "gets the DREP", event),
        CmDelivers(CmEvent::DreqTimedOut) => ("cm-dreq-timeout", actor, "learns that the DREQ was never answered", event),
        CmDelivers(CmEvent::TimewaitOver) => ("cm-timewait-exit", actor, "learns that the timewait is over", event),
        FirstWriteSucceeds => ("first-write-succeeds", POLLER, "sees the first write succeed", written),
        FirstWriteFails => ("first-write-fails", POLLER, "sees the first write fail", written),
        MarkerIsFlushed => ("marker-flushed", POLLER, "sees the last write flushed", written),
        PollerQueuesRelease => ("queue-release", POLLER, "queues the release work, unless it has", written),
        Releases(Release::NotQueued | Release::Start) => ("start-release", WORK, "starts", work),
        Releases(Release::StopSession) => ("stop-session", WORK, "stops the session", "target_stop_session"),
        Releases(Release::AwaitCommands) if state.has_commands() => ("await-commands", WORK, "waits for the session's commands", "target_wait_for_sess_cmds"),
        Releases(Release::AwaitCommands) => ("await-no-commands", WORK, "has no command to wait for", "target_wait_for_sess_cmds"),
        Releases(Release::RemoveSession) => ("remove-session", WORK, "removes the session", "target_remove_session"),
        Releases(Release::AwaitHandler) => ("await-handler", WORK, "waits for the CM handler", "rdma_destroy_id"),
        Releases(Release::DestroyId) => ("destroy-id", WORK, "destroys the CM id", "rdma_destroy_id"),
        Releases(Release::Unlist) => ("unlist-channel", WORK, "takes the channel off its port", work),
        Releases(Release::WakeCloser) => ("wake-closer", WORK, "wakes the closer", "complete"),
        Releases(Release::DestroyQp) => ("destroy-qp", WORK, "destroys the queue pair", "ib_destroy_qp_user"),
        Releases(Release::Free) | Frees { .. } => ("free-channel", WORK, "frees the channel", "srpt_free_ch"),
        Releases(Release::WakeRemover | Release::Done) | WakesEarly => ("wake-remover", WORK, "wakes the remover", "complete"),
        CommandArrives => ("command-arrives", POLLER, "hands a command to the core", "srpt_handle_new_iu"),
        CommandIsAnswered => ("command-answered", CORE, "posts a response", "srpt_queue_response"),
        CommandIsAborted => ("command-aborted", CORE, "frees a command with no response", "srpt_release_cmd"),
        CommandIsFreed => ("command-freed", POLLER, "frees a command that was answered", "srpt_release_cmd"),
        LoginReplaces => ("relogin", RELOGIN, "begins to disconnect the old channel", disconnect),
        ReloginIsAnswered => ("relogin-answered", RELOGIN, "is answered", "rdma_accept"),
        DisableBegins { by_remover: true } => ("disable-for-removal", REMOVER, "disables the port", "__srpt_close_all_ch"),
        DisableBegins { .. } => ("disable", ADMINISTRATOR, "disables the port", "__srpt_close_all_ch"),
        DisableEnds => ("disable-ends", actor, "has been through all channels", "__srpt_close_all_ch"),
        PortIsEnabled => ("enable", ADMINISTRATOR, "enables the port", "srpt_enable_tpg"),
        CloserBegins => ("close-session", CLOSER, "ends the session, as its ACL is removed", "srpt_close_session"),
        CloserLocks => ("closer-locks", CLOSER, "takes the port's mutex", "srpt_close_session"),
        CloserSleeps => ("closer-sleeps", CLOSER, "waits for the release", "srpt_close_session"),
        CloserEnds => ("closer-ends", CLOSER, "goes on", "srpt_close_session"),
        RemovalBegins => ("removal-begins", REMOVER, "begins to remove the device", "srpt_remove_one"),
        RemoverSleeps => ("remover-sleeps", REMOVER, "waits for the port's channels", "srpt_remove_one"),
        RemovalEnds => ("removal-ends", REMOVER, "frees the protection domain", "ib_dealloc_pd_user"),
    };
    Row { kind, actor, text, function }
}

pub(super) fn step(model: &SrpTarget, state: &State, action: Action) -> Step {
    let Row { actor, text, function, .. } = row(state, action);
    let step = Step::new(actor, text).at(function);
    let is_faulty = match action {
        CmDelivers(CmEvent::Rejected | CmEvent::Unreachable) => {
            !model.has(Mechanism::CloseOfHalfOpen)
        }
        Runs(_, Call::GoLive) => {
            state.phase > Phase::Connecting && !model.has(Mechanism::CloseAtLateRtu)
        }
        ReloginIsAnswered => state.is_listed,
        _ => false,
    };
    let step = if is_faulty { step.faulty() } else { step };
    match action {
        Runs(_, Call::OpenSession) | LoginReplaces => {
            step.outside(Outside::Login { by: Peer::Main, is_final: true })
        }
        CmDelivers(CmEvent::Rejected) => step.outside(Outside::GiveUp(Peer::Main)),
        CmDelivers(CmEvent::Unreachable | CmEvent::DreqTimedOut) | FirstWriteFails => {
            step.outside(Outside::LinkFails)
        }
        CmDelivers(CmEvent::Dreq) => step.outside(Outside::Logout),
        _ => step,
    }
}

pub(super) fn waits(state: &State) -> Vec<Wait> {
    if !state.is_counted {
        return Vec::new();
    }
    let mut waits = vec![Wait::new(CHANNEL, "a close that nothing will begin")];
    if state.closer == Closer::Sleeps {
        waits.push(Wait::new(CLOSER, "the release of the channel").at(&CLOSE).held_by(CHANNEL));
    }
    if state.remover == Remover::Sleeps {
        waits.push(Wait::new(REMOVER, "the port's last channel").held_by(CHANNEL));
    }
    waits
}
