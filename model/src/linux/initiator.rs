//! The stop path of Linux's iSER initiator, racing with its completion handler.
//!
//! Left out: login, data transfer, why the connection fails, and the recovery that follows. Tasks are
//! counted, not named. The send and receive queues keep their own order and none between them.
//!
//! Without a fault, both queues are drained and a drain never gives up. Linux's drain does give up if
//! it cannot post its marker, which is the fault `drain-gives-up`.

use stateright::{Model, Property};

use super::Fault;
use crate::check;
use crate::check::{Fifo, Invariant, Liveness, Outside, Place, Stay, Step, System};

pub(crate) const MAX_COMMANDS: u8 = 8;

pub(crate) struct StopPath {
    pub commands: u8,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    /// Commands that the target has not answered.
    unanswered: u8,
    receives: Fifo<Completion, { MAX_COMMANDS as usize + 1 }>,
    sends: Fifo<Completion, { MAX_COMMANDS as usize + 1 }>,
    stop: Stop,
    /// The CM worker has signalled `ib_completion`.
    disconnected: bool,
    used_after_unbind: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
enum Completion {
    #[default]
    Task,
    Marker,
}

/// How far `iscsi_iser_conn_stop` has got.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
enum Stop {
    #[default]
    Up,
    Failed,
    DrainingSends,
    DrainingReceives,
    /// The pointer to the iSCSI connection is null, and `stop_completion` is signalled.
    Unbound,
    Freed,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    ScsiSendsCommand,
    TargetResponds,
    ConnectionFails,
    DaemonDrainsSends,
    DaemonGivesUpDrain,
    DaemonDrainsReceives,
    DaemonUnbinds,
    PollerHandlesSend,
    PollerHandlesReceive,
    CmWorkerSignals,
    ReleaseWorkerFrees,
}

use Action::*;

impl Model for StopPath {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let sends_only = self.fault == Some(Fault::SendQueueOnlyDrain);
        let busy = state.sends.len().max(usize::from(state.unanswered) + state.receives.len());
        match state.stop {
            Stop::Up => {
                actions.extend((busy < self.commands.into()).then_some(ScsiSendsCommand));
                actions.extend((state.unanswered > 0).then_some(TargetResponds));
                actions.push(ConnectionFails);
            }
            Stop::Failed => {
                actions.push(DaemonDrainsSends);
                let may_give_up = self.fault == Some(Fault::DrainGivesUp);
                actions.extend(may_give_up.then_some(DaemonGivesUpDrain));
            }
            Stop::DrainingSends if state.sends.is_empty() => {
                actions.push(if sends_only { DaemonUnbinds } else { DaemonDrainsReceives });
            }
            Stop::DrainingReceives if state.receives.is_empty() => actions.push(DaemonUnbinds),
            Stop::Unbound if state.disconnected => actions.push(ReleaseWorkerFrees),
            _ => {}
        }
        actions.extend((!state.sends.is_empty()).then_some(PollerHandlesSend));
        actions.extend((!state.receives.is_empty()).then_some(PollerHandlesReceive));
        actions
            .extend((state.stop > Stop::Failed && !state.disconnected).then_some(CmWorkerSignals));
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            ScsiSendsCommand => {
                next.unanswered += 1;
                next.sends.push(Completion::Task);
            }
            TargetResponds => {
                next.unanswered -= 1;
                next.receives.push(Completion::Task);
            }
            ConnectionFails => (next.stop, next.unanswered) = (Stop::Failed, 0),
            DaemonDrainsSends => {
                next.sends.push(Completion::Marker);
                next.stop = Stop::DrainingSends;
            }
            DaemonGivesUpDrain | DaemonUnbinds => next.stop = Stop::Unbound,
            DaemonDrainsReceives => {
                next.receives.push(Completion::Marker);
                next.stop = Stop::DrainingReceives;
            }
            PollerHandlesSend => _ = next.sends.pop(),
            PollerHandlesReceive => {
                let follows_pointer = next.receives.pop() == Completion::Task;
                next.used_after_unbind = follows_pointer && state.stop >= Stop::Unbound;
            }
            CmWorkerSignals => next.disconnected = true,
            ReleaseWorkerFrees => next.stop = Stop::Freed,
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

pub(crate) static PLACES: [&Place; 1] = [&RESPONSE_HANDLER];

static RESPONSE_HANDLER: Place = Place {
    functions: &["iscsi_verify_itt", "iscsi_itt_to_ctask", "iscsi_iser_recv", "iser_task_rsp"],
    called_from: &["iser_task_rsp", "iser_rcv_completion"],
    role: &[],
    meaning: "handles a response on a connection that is gone",
    stay: Stay::Crashed,
};

impl System for StopPath {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![Invariant {
            rule: "model-use-after-unbind",
            claim: "no use after unbind",
            holds: |_, state| !state.used_after_unbind,
            twin: "the stop begins with a response still to be handled",
            at_risk: |_, state| state.stop > Stop::Up && state.receives.contains(&Completion::Task),
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![Liveness::<Self>::new(
            "progress-close",
            "every started stop ends",
            1,
            |_, state, _| !matches!(state.stop, Stop::Up | Stop::Freed),
        )]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match action {
            ScsiSendsCommand | TargetResponds | ConnectionFails | DaemonGivesUpDrain => None,
            DaemonDrainsSends | DaemonDrainsReceives | DaemonUnbinds => Some(0),
            PollerHandlesSend | PollerHandlesReceive => Some(1),
            CmWorkerSignals => Some(2),
            ReleaseWorkerFrees => Some(3),
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        let daemon = |text| Step::new("iscsid", text);
        let poller = |text| Step::new("CQ poller", text);
        match action {
            ScsiSendsCommand => Step::new("SCSI layer", "sends a command").to("target"),
            TargetResponds => {
                Step::new("target", "responds; the completion is queued").to("CQ poller")
            }
            ConnectionFails => Step::new("queue pair", "enters ERROR, and recovery starts")
                .to("iscsid")
                .outside(Outside::Accident(
                    "the initiator's poller has to fall behind its own stop path",
                )),
            DaemonDrainsSends => {
                daemon("disconnects, posts a send marker and waits for it").at("ib_drain_sq")
            }
            DaemonGivesUpDrain => {
                daemon("cannot post the drain's marker, and clears iser_conn->iscsi_conn anyway")
                    .at("iscsi_iser_conn_stop")
                    .outside(Outside::Accident("the drain's post has to fail"))
                    .faulty()
            }
            DaemonDrainsReceives => {
                daemon("posts a receive marker and waits for it").at("ib_drain_rq")
            }
            DaemonUnbinds if state.stop == Stop::DrainingSends => {
                daemon("clears iser_conn->iscsi_conn without draining the receive queue")
                    .at("iscsi_iser_conn_stop")
                    .faulty()
            }
            DaemonUnbinds => daemon("clears iser_conn->iscsi_conn").at("iscsi_iser_conn_stop"),
            PollerHandlesSend if state.sends[0] == Completion::Task => {
                poller("handles a send completion")
            }
            PollerHandlesReceive if state.receives[0] == Completion::Task => {
                poller(match state.stop {
                    Stop::Unbound | Stop::Freed => "handles the response through a null pointer",
                    _ => "handles a response",
                })
                .at("iser_task_rsp")
            }
            PollerHandlesSend | PollerHandlesReceive => poller("handles the marker").to("iscsid"),
            CmWorkerSignals => Step::new("CM worker", "signals ib_completion"),
            ReleaseWorkerFrees => {
                Step::new("release worker", "frees the connection").at("iser_release_work")
            }
        }
    }

    fn crash(&self, _: &State) -> Option<&'static Place> {
        Some(&RESPONSE_HANDLER)
    }
}
