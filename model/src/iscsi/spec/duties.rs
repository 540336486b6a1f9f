//! Who owes what, in each situation of a connection or a task.

use super::{Cause, ConnectionState, TaskState};
use crate::judge::Party::{self, Initiator, Target};
use crate::judge::{Demand, Due, Duties};

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Situation {
    /// A connection is in this state of the initiator's table.
    Connection(ConnectionState),
    Task(TaskKind, TaskState),
    /// The target has taken a connection out of service, by a step on it or on another.
    Ended(Cause),
    /// A refusal of the connection's login has been sent on it.
    LoginRefused,
    /// A Logout Response that ends the connection has been sent on it.
    LogoutGranted,
    ColdReset,
    ClosedBy(Party),
}

/// What a request in full feature phase asks for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum TaskKind {
    Command,
    Management,
    Ping,
    Text,
    Logout,
}

#[rustfmt::skip]
pub(super) fn rfc7143() -> Duties<Situation> {
    use {ConnectionState::*, Situation::*, TaskKind::*, TaskState::Active};
    let after_logout = |rule| Demand::of(rule, "a close after the Logout Response");
    let after_peer = Demand::of("progress-close", "a close, as the other end has closed");
    let rows = [
        (Task(Command, Active), Target, Due::Answer, Demand::of("progress-command", "the status of the command")),
        (Task(Management, Active), Target, Due::Answer, Demand::of("7143-11.5.1-a", "a TMF Response")),
        (Task(Ping, Active), Target, Due::Answer, Demand::of("7143-11.19-a", "a NOP-In")),
        (Task(Text, Active), Target, Due::Answer, Demand::of("progress-command", "a Text Response")),
        (Task(Logout, Active), Target, Due::Logout, Demand::of("progress-logout", "a Logout Response")),
        (Connection(InLogin), Target, Due::Login, Demand::of("progress-login", "a Login Response")),
        (Connection(LogoutRequested), Initiator, Due::Logout, Demand::of("7143-11.9.1-a", "a logout within the time that the target gave")),
        (LoginRefused, Target, Due::Close, Cause::LoginFailed.demand()),
        (LoginRefused, Initiator, Due::Close, Cause::LoginFailed.demand()),
        // The MUST is met by a target that closes only once the initiator has.
        (LogoutGranted, Target, Due::Close, after_logout("7143-11.15-a").lenient()),
        (LogoutGranted, Initiator, Due::Close, after_logout("7143-11.14-d")),
        (ColdReset, Target, Due::Close, Demand::of("7143-11.5.1-d", "a close after the cold reset")),
        (ClosedBy(Initiator), Target, Due::Close, after_peer),
        (ClosedBy(Target), Initiator, Due::Close, after_peer),
    ];
    let causes = [
        Cause::LoggedOut, Cause::SessionLoggedOut, Cause::LostRace, Cause::SessionReinstated,
        Cause::ConnectionReinstated, Cause::NexusReset, Cause::LoginFailed,
    ];
    let closes = causes.map(|cause| (Ended(cause), Target, Due::Close, cause.demand()));
    Duties::new(rows.into_iter().chain(closes))
}
