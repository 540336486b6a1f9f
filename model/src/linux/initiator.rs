//! The stop path of Linux's iSER initiator, racing with its completion handler.
//!
//! Left out: login, data transfer, why the connection fails, and the recovery that follows. Tasks are
//! counted, not named. The stop is the daemon's here; a kernel worker or the CM worker may make the same
//! steps for it. An adapter that keeps the completions of a destroyed queue pair is left out too.
//!
//! One poller serves both queues. Each keeps its own order, and the adapter need keep none between them.
//! A drain waits for its own marker and for nothing else.
//!
//! Without a fault, both queues are drained and always take their marker. Linux's drain gives a queue up if
//! it cannot post the marker, which is the fault `drain-gives-up`.

use stateright::{Model, Property};

use super::{Fault, Fix};
use crate::check;
use crate::check::{Fifo, Invariant, Liveness, Outside, Place, Stay, Step, System};

pub(crate) const MAX_COMMANDS: u8 = 8;

pub(crate) struct StopPath {
    pub commands: u8,
    pub fault: Option<Fault>,
    pub fix: Option<Fix>,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    /// Commands that the target has not answered.
    unanswered: u8,
    receives: Fifo<Completion, { MAX_COMMANDS as usize + 1 }>,
    sends: Fifo<Completion, { MAX_COMMANDS as usize + 1 }>,
    stop: Stop,
    /// A queue has refused the daemon's marker, and no completion has made room since.
    awaits_room: bool,
    /// The CM worker has destroyed the queue pair, and signalled `ib_completion`.
    disconnected: bool,
    /// The poller is in the handler of a response, which follows the pointer to the iSCSI connection.
    in_handler: bool,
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
    DaemonAwaitsRoom,
    DaemonDrainsReceives,
    DaemonUnbinds,
    PollerHandlesSend,
    PollerHandlesReceive,
    PollerReturns,
    CmWorkerSignals,
    ReleaseWorkerFrees,
}

use Action::*;

impl StopPath {
    /// The daemon's next move, unless it is waiting.
    fn daemon(&self, state: &State) -> Option<Action> {
        let has_marker = |queue: &[Completion]| queue.contains(&Completion::Marker);
        let is_waiting =
            state.awaits_room || has_marker(&state.sends) || has_marker(&state.receives);
        match state.stop {
            _ if is_waiting => None,
            Stop::Failed => Some(DaemonDrainsSends),
            Stop::DrainingSends if self.fault != Some(Fault::SendQueueOnlyDrain) => {
                Some(DaemonDrainsReceives)
            }
            Stop::DrainingSends | Stop::DrainingReceives => Some(DaemonUnbinds),
            Stop::Up | Stop::Unbound | Stop::Freed => None,
        }
    }

    /// What the daemon does if a queue that has work in it turns out to be full.
    fn at_refusal(&self) -> Option<Action> {
        let retries = self.fix == Some(Fix::DrainRetries);
        let answer = if retries { DaemonAwaitsRoom } else { DaemonGivesUpDrain };
        (self.fault == Some(Fault::DrainGivesUp)).then_some(answer)
    }
}

impl Model for StopPath {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.stop == Stop::Up {
            let busy = state.sends.len().max(usize::from(state.unanswered) + state.receives.len());
            actions.extend((busy < self.commands.into()).then_some(ScsiSendsCommand));
            actions.extend((state.unanswered > 0).then_some(TargetResponds));
            actions.push(ConnectionFails);
        }
        let daemon = self.daemon(state);
        actions.extend(daemon);
        actions.extend(self.at_refusal().filter(|_| match daemon {
            Some(DaemonDrainsSends) => !state.sends.is_empty(),
            Some(DaemonDrainsReceives) => !state.receives.is_empty(),
            _ => false,
        }));
        if state.in_handler {
            actions.push(PollerReturns);
        } else {
            actions.extend((!state.sends.is_empty()).then_some(PollerHandlesSend));
            actions.extend((!state.receives.is_empty()).then_some(PollerHandlesReceive));
        }
        // The CM worker needs the connection's mutex, which is held for the whole drain.
        let is_drained = daemon == Some(DaemonUnbinds) || state.stop >= Stop::Unbound;
        actions.extend((is_drained && !state.disconnected).then_some(CmWorkerSignals));
        let is_due = state.stop == Stop::Unbound && state.disconnected;
        actions.extend(is_due.then_some(ReleaseWorkerFrees));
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
            DaemonGivesUpDrain if state.stop == Stop::Failed => next.stop = Stop::DrainingSends,
            DaemonGivesUpDrain => next.stop = Stop::DrainingReceives,
            DaemonAwaitsRoom => next.awaits_room = true,
            DaemonUnbinds => next.stop = Stop::Unbound,
            DaemonDrainsReceives => {
                next.receives.push(Completion::Marker);
                next.stop = Stop::DrainingReceives;
            }
            PollerHandlesSend => {
                next.sends.pop();
                next.awaits_room &= state.stop != Stop::Failed;
            }
            PollerHandlesReceive => {
                next.in_handler = next.receives.pop() == Completion::Task;
                next.awaits_room &= state.stop == Stop::Failed;
            }
            PollerReturns => next.in_handler = false,
            CmWorkerSignals => {
                (next.sends, next.receives) = Default::default();
                next.disconnected = true;
            }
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
    functions: &[
        "iscsi_verify_itt",
        "iscsi_itt_to_ctask",
        "iscsi_complete_pdu",
        "iscsi_iser_recv",
        "iser_task_rsp",
    ],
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
            holds: |_, state| !state.in_handler || state.stop < Stop::Unbound,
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
            ScsiSendsCommand | TargetResponds | ConnectionFails => None,
            DaemonGivesUpDrain | DaemonAwaitsRoom => None,
            DaemonDrainsSends | DaemonDrainsReceives | DaemonUnbinds => Some(0),
            PollerHandlesSend | PollerHandlesReceive | PollerReturns => Some(1),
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
                Step::new("target", "responds, and the adapter takes the response in")
                    .to("CQ poller")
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
                let (text, function) = match state.stop {
                    Stop::Failed => ("cannot post the send marker, and goes on", "ib_drain_sq"),
                    _ => ("cannot post the receive marker, and goes on", "ib_drain_rq"),
                };
                let accident = Outside::Accident("the drain's post has to fail");
                daemon(text).at(function).outside(accident).faulty()
            }
            DaemonAwaitsRoom => daemon("cannot post its marker, and waits for room"),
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
                    _ => "begins to handle a response",
                })
                .at("iser_task_rsp")
            }
            PollerHandlesSend | PollerHandlesReceive => poller("handles the marker").to("iscsid"),
            PollerReturns => poller("is done with the response"),
            CmWorkerSignals => {
                Step::new("CM worker", "destroys the queue pair, and signals ib_completion")
                    .at("iser_cleanup_handler")
            }
            ReleaseWorkerFrees => {
                Step::new("release worker", "frees the connection").at("iser_release_work")
            }
        }
    }

    fn crash(&self, _: &State) -> Option<&'static Place> {
        Some(&RESPONSE_HANDLER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::changed::assert_each_property_can_fail;

    #[test]
    fn each_property_can_fail_with_the_fix_in_place() {
        assert_each_property_can_fail(
            &StopPath {
                commands: 2,
                fault: Some(Fault::DrainGivesUp),
                fix: Some(Fix::DrainRetries),
            },
            &[
                // The receive marker overtakes the responses.
                ("no use after unbind", |before, action, after| {
                    if *action == DaemonDrainsReceives {
                        after.receives = Fifo::default();
                        after.receives.push(Completion::Marker);
                        before.receives.iter().for_each(|&it| after.receives.push(it));
                    }
                    true
                }),
                // A completion that makes room does not wake the daemon.
                ("every started stop ends", |before, _, after| {
                    after.awaits_room |= before.awaits_room;
                    true
                }),
                // The release worker is never told of the disconnect.
                ("every started stop ends", |_, action, _| *action != CmWorkerSignals),
            ],
        );
    }
}
