//! The iSCSI specification's table of tasks: one command and one task management request, on a
//! connection that may be lost and replaced.
//!
//! The target moves a task only by a row of the table, so a missing row is a move that nobody can
//! make. Left out: data, sequence numbers, and pings and texts, which live as commands do.

use stateright::{Model, Property};

use crate::check::{self, Invariant, Liveness, Step, System};
use crate::iscsi::spec::{Situation, Spec, TaskEvent, TaskKind, TaskState};
use crate::judge::Due;

pub(super) struct Tasks {
    pub spec: Spec,
    /// How often in one run the connection may be lost.
    pub failures: u8,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct State {
    command: TaskState,
    management: TaskState,
    /// What the task management request does to the command: it is terminated, or reassigned.
    function: TaskEvent,
    /// The command has been answered, or its abort has.
    is_concluded: bool,
    is_connected: bool,
    failures: u8,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Action {
    InitiatorSendsCommand,
    InitiatorManages(TaskEvent),
    InitiatorReconnects { recovers: bool },
    TargetAnswersCommand,
    TargetAnswersManagement,
    TargetEndsLostTasks,
    LinkFails,
}

use Action::*;
use TaskState::{Active, Ended, Fading, Suspended};

const START: State = State {
    command: Ended,
    management: Ended,
    function: TaskEvent::Terminated,
    is_concluded: false,
    is_connected: true,
    failures: 0,
};

impl Tasks {
    fn fire(&self, task: &mut TaskState, event: TaskEvent) -> Option<()> {
        self.spec.task_step(*task, event).map(|row| *task = row.to)
    }

    fn owes_answer(&self, kind: TaskKind, task: TaskState) -> bool {
        self.spec.duties.include(Due::Answer, [Situation::Task(kind, task)])
    }
}

impl Model for Tasks {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![START]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let State { command, management, is_connected, .. } = *state;
        let may_ask = is_connected && management == Ended;
        let is_working = command == Active || management == Active;
        let offers = [
            (may_ask && command == Ended, InitiatorSendsCommand),
            (may_ask && command != Ended, InitiatorManages(TaskEvent::Terminated)),
            (may_ask && command == Suspended, InitiatorManages(TaskEvent::Reassigned)),
            (!is_connected && !is_working, InitiatorReconnects { recovers: false }),
            (!is_connected && !is_working, InitiatorReconnects { recovers: true }),
            (is_connected && command == Active, TargetAnswersCommand),
            (is_connected && management == Active, TargetAnswersManagement),
            (!is_connected && is_working, TargetEndsLostTasks),
            (is_connected && state.failures < self.failures, LinkFails),
        ];
        actions
            .extend(offers.into_iter().filter_map(|(enabled, action)| enabled.then_some(action)));
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        match action {
            InitiatorSendsCommand => (next.command, next.is_concluded) = (Active, false),
            InitiatorManages(function) => (next.management, next.function) = (Active, function),
            InitiatorReconnects { recovers: false } => {
                next = State { failures: state.failures, ..START }
            }
            InitiatorReconnects { recovers: true } => {
                if state.command == Fading {
                    self.fire(&mut next.command, TaskEvent::Suspended)?;
                }
                (next.management, next.is_connected) = (Ended, true);
            }
            TargetAnswersCommand => {
                self.fire(&mut next.command, TaskEvent::Answered)?;
                next.is_concluded = true;
            }
            TargetAnswersManagement => {
                self.fire(&mut next.management, TaskEvent::Answered)?;
                if state.command != Ended {
                    self.fire(&mut next.command, state.function)?;
                    next.is_concluded = state.function == TaskEvent::Terminated;
                }
            }
            TargetEndsLostTasks => {
                for task in [&mut next.command, &mut next.management] {
                    if *task == Active {
                        self.fire(task, TaskEvent::TerminatedElsewhere)?;
                    }
                }
            }
            LinkFails => (next.is_connected, next.failures) = (false, state.failures + 1),
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

impl System for Tasks {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![Invariant {
            rule: "model-refinement",
            claim: "nothing is owed for a command that was answered or aborted",
            holds: |model, state| {
                !(state.is_concluded && model.owes_answer(TaskKind::Command, state.command))
            },
            twin: "a command is aborted while it is active",
            at_risk: |_, state| state.command == Active && state.management == Active,
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new(
                "progress-command",
                "every command ends",
                1,
                |model, state, _| model.owes_answer(TaskKind::Command, state.command),
            ),
            Liveness::<Self>::new(
                "7143-11.5.1-a",
                "all task management ends",
                1,
                |model, state, _| model.owes_answer(TaskKind::Management, state.management),
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match action {
            TargetAnswersCommand => Some(0),
            TargetAnswersManagement | TargetEndsLostTasks => Some(1),
            _ => None,
        }
    }

    fn describe(&self, _: &State, action: &Action) -> Step {
        let initiator = |text| Step::new("initiator", text).to("target");
        let target = |text| Step::new("target", text).to("initiator");
        match action {
            InitiatorSendsCommand => initiator("sends a command"),
            InitiatorManages(TaskEvent::Reassigned) => initiator("sends TASK REASSIGN"),
            InitiatorManages(_) => initiator("sends ABORT TASK"),
            InitiatorReconnects { recovers: true } => initiator("recovers the connection"),
            InitiatorReconnects { recovers: false } => initiator("starts a new session"),
            TargetAnswersCommand => target("sends the status"),
            TargetAnswersManagement => target("sends the TMF Response"),
            TargetEndsLostTasks => Step::new("target", "ends the lost connection's tasks"),
            LinkFails => Step::new("link", "fails"),
        }
    }
}
