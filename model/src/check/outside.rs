//! The steps of a counterexample, as a tester sees them.

/// What a tester has to do, or cannot do, to bring a step about on a real system.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Outside {
    /// An initiator asks for a connection.
    Connect(Peer),
    /// Its last word of the handshake reaches the target.
    Established(Peer),
    /// An initiator starts a login on a new connection.
    Login {
        /// Which initiator.
        by: Peer,
        /// Whether this Login Request asks for full feature phase, rather than leaving more to say.
        is_final: bool,
    },
    /// The initiator sends the rest of its login.
    FinishLogin,
    /// The target ends the login with success, whether or not the initiator hears it.
    LoggedIn,
    /// The initiator keeps its connection open and says no more.
    Silence,
    /// The initiator sends a write command.
    Write {
        /// Whether its data follows in an unsolicited Data-Out.
        unsolicited: bool,
    },
    /// The initiator sends that Data-Out.
    DataOut {
        /// Whether the write has more data than may go unsolicited.
        is_partial: bool,
    },
    /// The initiator sends a write whose CmdSN leaves a gap.
    EarlyWrite,
    /// The initiator sends a ping.
    Ping,
    /// The disk answers a command.
    DiskAnswers {
        /// Whether it answers with an error.
        fails: bool,
    },
    /// The administrator drops the session.
    SessionDropped,
    /// The administrator removes the target's RDMA device.
    DeviceRemoved,
    /// The target ends a connection.
    TargetCloses,
    /// The initiator aborts a command.
    Abort,
    /// The initiator logs out.
    Logout,
    /// The link fails.
    LinkFails,
    /// An initiator's timer runs out, and it drops its connection.
    GiveUp(Peer),
    /// The target moves while a send completion is still to be handled, and the order matters.
    LateCompletion,
    /// The target gets to a Login Request after the disconnect that came behind it.
    LateRequest,
    /// Something that only happens inside the host, and that no peer can cause.
    Accident(&'static str),
    /// Something that one step of a case does.
    Deed(Deed),
}

/// One of the two initiators of a model.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Peer {
    /// The one whose session is torn down.
    Main,
    /// One that has nothing to do with it.
    Unrelated,
}

/// What is done to a host whose sessions are logged in already. Sessions and tasks are numbered from 0.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Deed {
    /// An initiator sends a write, with its data or without.
    Writes {
        session: usize,
        task: usize,
        has_data: bool,
    },
    /// It sends the data that a write lacks.
    SendsData {
        task: usize,
    },
    /// It holds the data back until the target's timer runs out.
    WithholdsData {
        session: usize,
    },
    DiskAnswers,
    /// An initiator asks to abort a task, or one that the target does not know.
    Aborts {
        session: usize,
        task: Option<usize>,
    },
    ResetsLun {
        session: usize,
    },
    /// It sends PREEMPT AND ABORT for the other session.
    Preempts {
        session: usize,
    },
    /// It sends a request that acknowledges all statuses.
    Acknowledges {
        session: usize,
    },
    /// Its connection ends with no logout.
    Closes {
        session: usize,
    },
    /// It logs its connection out, or the whole session.
    LogsOut {
        is_whole: bool,
    },
    /// It logs in again under the same ISID.
    Reinstates,
    /// It sends the first request of a login to the usual portal group, or to another at the same portal.
    BeginsLogin {
        is_elsewhere: bool,
        is_final: bool,
    },
    GivesUpLogin {
        is_elsewhere: bool,
    },
    /// The administrator runs the recipe's action of this name.
    Administers(&'static str),
    /// The target closes the connection, and takes no new one.
    TargetRefuses,
    /// The link fails for a moment.
    LinkFails,
}
