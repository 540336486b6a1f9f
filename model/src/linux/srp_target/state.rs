//! The state of one SRP channel and its port, and the moves that change it.

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    pub phase: Phase,
    pub cm: Cm,
    /// The CM's handler, which first answers the login and then takes one event at a time.
    pub handler: Call,
    /// Who holds the port's mutex, and what it does to this channel.
    pub holder: Option<(Holder, Call)>,
    /// The channel has a session, and holds a reference to its port.
    pub is_counted: bool,
    pub is_listed: bool,
    /// The zero-length write that starts the channel is outstanding.
    pub has_first_write: bool,
    /// The one that marks the end of the drain is.
    pub has_marker: bool,
    /// The poller has one that failed in hand.
    pub has_failed_write: bool,
    pub release: Release,
    /// Commands and task management requests that have no response yet.
    pub running: u16,
    /// Those whose response is posted.
    pub answered: u16,
    pub port: Port,
    pub closer: Closer,
    /// The release work has completed what the closer waits on.
    pub is_closer_woken: bool,
    pub remover: Remover,
    pub relogin: Relogin,
    /// The relogins and the administrator's acts so far, if they are bounded.
    pub disturbances: u8,
}

/// The login that replaces the channel.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Relogin {
    #[default]
    Absent,
    Open,
    AnsweredOverCommand,
}

/// The channel's own state, which only moves forward.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    #[default]
    Connecting,
    Live,
    Disconnecting,
    Draining,
    Disconnected,
}

/// The connection as the CM has it.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Cm {
    #[default]
    Requested,
    RepSent,
    Established,
    DreqSent,
    Timewait,
    /// No further event will come.
    Over,
}

/// What a thread does next to the channel.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Call {
    #[default]
    OpenSession,
    List,
    Answer,
    SendRep,
    GoLive,
    PostFirstWrite,
    /// Disconnect, or close if that has begun.
    Choose,
    Disconnect,
    MarkDisconnecting,
    TellCm,
    Close,
    MarkDraining,
    PostMarker,
    Nothing,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Holder {
    /// The handler of a new login of the same nexus.
    Relogin,
    Disabler,
    Closer,
}

/// One of the two threads that can be inside the channel at once.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Thread {
    Handler,
    Holder,
}

/// The next thing that the release work does.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Release {
    #[default]
    NotQueued,
    Start,
    StopSession,
    AwaitCommands,
    RemoveSession,
    AwaitHandler,
    DestroyId,
    Unlist,
    WakeCloser,
    DestroyQp,
    Free,
    /// The remover is asleep, and this was the port's last channel.
    WakeRemover,
    Done,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Port {
    #[default]
    Enabled,
    Disabled,
    EnabledAgain,
}

/// The thread that ends the session because its ACL goes.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Closer {
    #[default]
    Absent,
    AwaitsMutex,
    Disconnects,
    Sleeps,
    Done,
}

/// The thread that removes the device.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) enum Remover {
    #[default]
    Absent,
    Begun,
    Sleeps,
    Done,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum CmEvent {
    Established,
    Rejected,
    /// The REP was never answered.
    Unreachable,
    /// A DREQ from the initiator.
    Dreq,
    /// The answer to ours, or a DREQ that crossed it.
    Drep,
    DreqTimedOut,
    TimewaitOver,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    Runs(Thread, Call),
    HandlerRefuses,
    CmDelivers(CmEvent),
    FirstWriteSucceeds,
    FirstWriteFails,
    MarkerIsFlushed,
    PollerQueuesRelease,
    Releases(Release),
    /// The last step of the release. Whether other channels are left is the environment's choice.
    Frees {
        is_last: bool,
    },
    /// A removal that has not yet gone to sleep may be woken all the same.
    WakesEarly,
    CommandArrives,
    CommandIsAnswered,
    CommandIsAborted,
    CommandIsFreed,
    LoginReplaces,
    ReloginIsAnswered,
    DisableBegins {
        by_remover: bool,
    },
    DisableEnds,
    PortIsEnabled,
    CloserBegins,
    CloserLocks,
    CloserSleeps,
    CloserEnds,
    RemovalBegins,
    RemoverSleeps,
    RemovalEnds,
}

impl State {
    pub fn call_of(&self, thread: Thread) -> Call {
        match thread {
            Thread::Handler => self.handler,
            Thread::Holder => self.holder.map_or(Call::Nothing, |(_, call)| call),
        }
    }

    /// A disabler keeps the mutex for the other channels, and the rest let go when they are done.
    pub fn go_on(&mut self, thread: Thread, call: Call) {
        match (thread, self.holder) {
            (Thread::Handler, _) => self.handler = call,
            (_, Some((holder, _))) if holder == Holder::Disabler || call != Call::Nothing => {
                self.holder = Some((holder, call));
            }
            _ => self.holder = None,
        }
    }

    /// Moves the channel on to `phase`, unless it has been there.
    pub fn advance(&mut self, phase: Phase) -> bool {
        let is_new = self.phase < phase;
        self.phase = self.phase.max(phase);
        is_new
    }

    pub fn is_held_by(&self, holder: Holder) -> bool {
        self.holder.is_some_and(|it| it.0 == holder)
    }

    pub fn has_commands(&self) -> bool {
        self.running + self.answered > 0
    }

    pub fn is_in_use(&self) -> bool {
        [Thread::Handler, Thread::Holder].iter().any(|&it| self.call_of(it) != Call::Nothing)
    }

    pub fn is_opening(&self) -> bool {
        matches!(self.handler, Call::OpenSession | Call::List)
    }

    pub fn is_being_removed(&self) -> bool {
        matches!(self.remover, Remover::Begun | Remover::Sleeps)
    }

    pub fn is_being_closed(&self) -> bool {
        !matches!(self.closer, Closer::Absent | Closer::Done)
    }
}
