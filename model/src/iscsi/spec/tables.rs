//! The state machines of one connection, one session and one task (RFC 7143 §8), as tables.

use std::collections::BTreeSet;
use std::fmt;

use super::{Situation, duties};
use crate::judge::{Duties, Party};

/// S1 to S8 of §8.1.1, and R2 of §8.2. S2 is left out, as an observer sees a connection only once it is up.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum ConnectionState {
    Free,
    TransportUp,
    InLogin,
    LoggedIn,
    InLogout,
    LogoutRequested,
    CleanupWait,
    InCleanup,
}

impl ConnectionState {
    pub(crate) fn is_full_feature(self) -> bool {
        matches!(self, Self::LoggedIn | Self::InLogout | Self::LogoutRequested)
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum ConnectionEvent {
    Connects,
    LoginStarts,
    LoginSucceeds,
    LoginFails,
    LogoutStarts,
    LogoutSucceeds,
    LogoutFails,
    /// The target asks for a logout.
    LogoutAsked,
    /// The transport closes, resets or times out, or the target says that it drops it.
    Lost,
    /// A logout or a reinstatement on another connection covers this one.
    EndedElsewhere,
    /// Such a logout or reinstatement is taken up for a connection that was lost.
    CleanupStarts,
    TimesOut,
}

/// Q1 to Q5 of §8.3.3, at the target.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum SessionState {
    Free,
    Active,
    LoggedIn,
    Failed,
    InContinue,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum SessionEvent {
    /// The first login, or the first since the session failed, begins.
    LoginStarts,
    LoginSucceeds,
    /// The last login that was under way fails.
    LoginFails,
    /// The last connection in full feature phase is lost, or logged out for recovery.
    Fails,
    Closes,
    Reinstated,
    TimesOut,
}

/// What may still be seen of a task.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum TaskState {
    /// An answer is owed.
    Active,
    /// Ended from elsewhere. Nothing is owed, but what was already sent may still show.
    Fading,
    /// Waits to be reassigned.
    Suspended,
    Ended,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum TaskEvent {
    /// The target sends data, or asks for some.
    Progresses,
    Answered,
    /// A response on the task's own connection says that the task is over.
    Terminated,
    /// The same on another connection, or the task's connection ends.
    TerminatedElsewhere,
    Suspended,
    Reassigned,
}

/// One row of a table. Connection and session rows have the RFC's names; a name may have several rows.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Transition<State, Event> {
    pub name: &'static str,
    pub from: State,
    pub on: Event,
    pub to: State,
}

/// A row of any of the target's tables.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Row {
    Connection(Transition<ConnectionState, ConnectionEvent>),
    Session(Transition<SessionState, SessionEvent>),
    Task(Transition<TaskState, TaskEvent>),
}

/// A row that was taken, after a number that tells its connection, session or task from others of its kind.
pub type Taken = (u64, Row);

impl<State: fmt::Debug, Event: fmt::Debug> fmt::Display for Transition<State, Event> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?} + {:?} -> {:?}", self.name, self.from, self.on, self.to)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connection(row) => row.fmt(f),
            Self::Session(row) => row.fmt(f),
            Self::Task(row) => row.fmt(f),
        }
    }
}

/// The tables of transitions and duties. They are plain data, so that a test or an experiment can alter them.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Spec {
    pub initiator_connection: Vec<Transition<ConnectionState, ConnectionEvent>>,
    pub target_connection: Vec<Transition<ConnectionState, ConnectionEvent>>,
    pub session: Vec<Transition<SessionState, SessionEvent>>,
    pub task: Vec<Transition<TaskState, TaskEvent>>,
    pub(crate) duties: Duties<Situation>,
}

macro_rules! table {
    ($state:ident, $event:ident: $($name:ident: $from:ident + $on:ident => $to:ident,)*) => {
        vec![$(Transition { name: stringify!($name), from: $state::$from, on: $event::$on, to: $state::$to },)*]
    };
}

impl Spec {
    pub fn rfc7143() -> Self {
        let both_ends = table! { ConnectionState, ConnectionEvent:
            T4: TransportUp + LoginStarts => InLogin,
            T5: InLogin + LoginSucceeds => LoggedIn,
            T7: InLogin + LoginFails => Free,
            T7: InLogin + Lost => Free,
            T7: InLogin + EndedElsewhere => Free,
            T8: LoggedIn + EndedElsewhere => Free,
            T9: LoggedIn + LogoutStarts => InLogout,
            T10: LogoutRequested + LogoutStarts => InLogout,
            T11: LoggedIn + LogoutAsked => LogoutRequested,
            T12: LogoutRequested + LogoutAsked => LogoutRequested,
            T13: InLogout + LogoutSucceeds => Free,
            T15: LoggedIn + Lost => CleanupWait,
            T16: LogoutRequested + Lost => CleanupWait,
            T17: InLogout + LogoutFails => CleanupWait,
            T18: LogoutRequested + EndedElsewhere => Free,
            M1: CleanupWait + TimesOut => Free,
            M2: CleanupWait + CleanupStarts => InCleanup,
            M4: InCleanup + EndedElsewhere => Free,
        };
        // The target acts on a logout in one step, so only the initiator waits in `InLogout`.
        let initiator = table! { ConnectionState, ConnectionEvent:
            T1: Free + Connects => TransportUp,
            T2: TransportUp + Lost => Free,
            T13: InLogout + EndedElsewhere => Free,
            T14: InLogout + LogoutAsked => InLogout,
            T17: InLogout + Lost => CleanupWait,
        };
        let target = table! { ConnectionState, ConnectionEvent:
            T3: Free + Connects => TransportUp,
            T6: TransportUp + Lost => Free,
        };

        Self {
            initiator_connection: [initiator, both_ends.clone()].concat(),
            target_connection: [target, both_ends].concat(),
            session: table! { SessionState, SessionEvent:
                N1: Free + LoginStarts => Active,
                N2: Active + LoginSucceeds => LoggedIn,
                N3: LoggedIn + Closes => Free,
                N3: LoggedIn + Reinstated => Free,
                N5: LoggedIn + Fails => Failed,
                N6: Failed + TimesOut => Free,
                N6: Failed + Reinstated => Free,
                N7: Failed + LoginStarts => InContinue,
                N8: InContinue + LoginFails => Failed,
                N9: Active + LoginFails => Free,
                N10: InContinue + LoginSucceeds => LoggedIn,
                N11: InContinue + Reinstated => Free,
            },
            task: table! { TaskState, TaskEvent:
                K1: Active + Progresses => Active,
                K2: Active + Answered => Ended,
                K3: Active + Terminated => Ended,
                K4: Active + TerminatedElsewhere => Fading,
                K5: Active + Suspended => Suspended,
                K6: Fading + Progresses => Fading,
                K7: Fading + Answered => Ended,
                K8: Fading + Terminated => Ended,
                K9: Fading + Suspended => Suspended,
                K10: Suspended + Reassigned => Active,
                K11: Suspended + Terminated => Ended,
            },
            duties: duties::rfc7143(),
        }
    }

    /// Every row of the target's tables.
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let connection = self.target_connection.iter().copied().map(Row::Connection);
        let session = self.session.iter().copied().map(Row::Session);
        connection.chain(session).chain(self.task.iter().copied().map(Row::Task))
    }

    /// The names of the rows of all tables, each once.
    pub fn names(&self) -> BTreeSet<&'static str> {
        let connection = self.initiator_connection.iter().chain(&self.target_connection);
        let session = self.session.iter().map(|row| row.name);
        let task = self.task.iter().map(|row| row.name);
        connection.map(|row| row.name).chain(session).chain(task).collect()
    }

    /// The specification with every row of this name taken out.
    pub fn without(mut self, name: &str) -> Self {
        self.initiator_connection.retain(|row| row.name != name);
        self.target_connection.retain(|row| row.name != name);
        self.session.retain(|row| row.name != name);
        self.task.retain(|row| row.name != name);
        self
    }

    pub fn connection_step(
        &self,
        end: Party,
        from: ConnectionState,
        on: ConnectionEvent,
    ) -> Option<&Transition<ConnectionState, ConnectionEvent>> {
        match end {
            Party::Initiator => row(&self.initiator_connection, from, on),
            Party::Target => row(&self.target_connection, from, on),
        }
    }

    pub(crate) fn session_step(
        &self,
        from: SessionState,
        on: SessionEvent,
    ) -> Option<&Transition<SessionState, SessionEvent>> {
        row(&self.session, from, on)
    }

    pub(crate) fn task_step(
        &self,
        from: TaskState,
        on: TaskEvent,
    ) -> Option<&Transition<TaskState, TaskEvent>> {
        row(&self.task, from, on)
    }
}

fn row<S: Copy + Eq, E: Copy + Eq>(
    table: &[Transition<S, E>],
    from: S,
    on: E,
) -> Option<&Transition<S, E>> {
    table.iter().find(|row| row.from == from && row.on == on)
}
