//! The state of the target model. Whatever is not in use is at its default, so that equal situations
//! are one state.

use std::ops::{Index, IndexMut};

use super::visible::Watched;
use crate::check::{Fifo, Peer};

pub(crate) const MAX_CONNECTIONS: u8 = 4;
pub(crate) const MAX_COMMANDS: u8 = 3;
pub(crate) const MAX_TAGS: u8 = 5;
const SLOTS: usize = MAX_CONNECTIONS as usize + 1;

/// The unrelated initiator always has connection 0, and the main one has the rest.
pub(super) fn owner(connection: u8) -> Peer {
    if connection == 0 { Peer::Unrelated } else { Peer::Main }
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    initiators: [Initiator; 2],
    pub(super) connections: [Connection; SLOTS],
    /// Established connections that the portal thread has not taken yet.
    pub(super) backlog: Fifo<u8, SLOTS>,
    /// The connection whose login holds `np_login_sem`.
    pub(super) semaphore: Option<u8>,
    /// The main initiator's session.
    pub(super) session: Option<Session>,
    pub(super) failures: u8,
    pub(super) used_after_free: bool,
    /// For each initiator, what the lifecycle specification has seen.
    pub(super) watched: [Watched; 2],
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Initiator {
    pub(super) phase: Phase,
    pub(super) connection: Option<u8>,
    /// How many more commands the CmdSN window admits.
    pub(super) window: u8,
    pub(super) tasks: [Task; MAX_COMMANDS as usize],
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Phase {
    #[default]
    Idle,
    WantsSession,
    Connecting,
    AwaitsLogin,
    /// The target has answered a first Login Request, and expects another.
    MidLogin,
    Silent,
    LoggedIn,
    LoggingOut,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Task {
    #[default]
    Idle,
    OwesData,
    AwaitsStatus,
    AwaitsAbort,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Connection {
    pub(super) stage: Stage,
    /// False once the link has failed or either end has disconnected, noticed or not.
    pub(super) link_up: bool,
    pub(super) has_qp: bool,
    pub(super) references: u8,
    pub(super) release_queued: bool,
    pub(super) login: Login,
    /// The portal thread has handed the login to a login worker.
    pub(super) in_worker: bool,
    /// A Login Request that has not been answered.
    pub(super) request: Option<Request>,
}

/// The states of an iSER connection.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Stage {
    #[default]
    Free,
    Requested,
    Up,
    Bound,
    FullFeature,
    Terminating,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Request {
    Final,
    MoreToCome,
}

/// Where the thread that handles a connection's login is.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Login {
    #[default]
    None,
    AwaitsRequest,
    AwaitsSemaphore,
    /// It holds the semaphore, and answers each request as it comes.
    Negotiating,
    /// It has marked the old session, and is about to stop its connection.
    StopsOldSession,
    /// On `conn_wait_comp`.
    AwaitsOldConnection,
    /// On `session_wait_comp`.
    AwaitsOldSession,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Session {
    pub connection: u8,
    pub closer: Closer,
    /// Indexed by tag.
    pub commands: [Command; MAX_TAGS as usize],
    /// The two halves of the completion queue. Each keeps its order, and there is none between them.
    pub receives: Fifo<Receive, { 3 * MAX_COMMANDS as usize + 1 }>,
    pub sends: Fifo<Send, { MAX_TAGS as usize + 1 }>,
    /// The poller sleeps inside the handler of the first receive.
    pub poller_asleep: bool,
    pub adapter_dead: bool,
}

/// How far `iscsit_close_connection` has got.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) enum Closer {
    #[default]
    Running,
    Signalled,
    Exiting,
    DrainsSends,
    DrainsReceives,
    AwaitsCommands,
    Releasing,
    /// On `conn_post_wait_comp`.
    AwaitsLogin,
    Finishing,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) struct Command {
    pub work: Work,
    /// The tag is free when this is zero.
    pub references: u8,
    /// The initiator's task, while there is work to do.
    pub task: u8,
    /// Its memory is gone, whoever still points to it.
    pub freed: bool,
}

/// What the target core still has to do for a command.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Work {
    #[default]
    None,
    AwaitsData,
    InBackend,
    /// Still in the backend, and marked as aborted.
    Aborted,
    /// Its response could not be posted, and will be posted again.
    Unposted,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Receive {
    #[default]
    Marker,
    Write {
        task: u8,
        unsolicited: bool,
    },
    DataOut(u8),
    Abort(u8),
    Logout,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Send {
    #[default]
    Marker,
    /// The response of the command with this tag.
    Response(u8),
}

impl State {
    /// The move's guard has seen that there is one.
    pub(super) fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("the move needs a session")
    }

    /// The initiator at the other end, if what the target sends on the connection reaches it.
    pub(super) fn listener(&mut self, connection: u8) -> Option<&mut Initiator> {
        self[connection].link_up.then(|| &mut self[owner(connection)])
    }

    pub(super) fn login_in(&self, wait: Login) -> Option<u8> {
        (0..SLOTS as u8).find(|&connection| self[connection].login == wait)
    }

    /// The connection that occupies the portal thread.
    pub(super) fn portal(&self) -> Option<u8> {
        (0..SLOTS as u8).find(|&it| self[it].login != Login::None && !self[it].in_worker)
    }
}

impl Index<Peer> for State {
    type Output = Initiator;

    fn index(&self, peer: Peer) -> &Initiator {
        &self.initiators[peer as usize]
    }
}

impl IndexMut<Peer> for State {
    fn index_mut(&mut self, peer: Peer) -> &mut Initiator {
        &mut self.initiators[peer as usize]
    }
}

impl Index<u8> for State {
    type Output = Connection;

    fn index(&self, connection: u8) -> &Connection {
        &self.connections[usize::from(connection)]
    }
}

impl IndexMut<u8> for State {
    fn index_mut(&mut self, connection: u8) -> &mut Connection {
        &mut self.connections[usize::from(connection)]
    }
}

impl Connection {
    pub(super) fn terminate(&mut self) {
        let Self { has_qp, references, .. } = *self;
        *self = Self { stage: Stage::Terminating, has_qp, references, ..Self::default() };
    }

    /// The last reference destroys the queue pair and frees the connection.
    pub(super) fn put(&mut self) {
        self.references -= 1;
        if self.references == 0 {
            *self = Self::default();
        }
    }
}

impl Closer {
    pub(super) fn has_begun(self) -> bool {
        self >= Self::Exiting
    }
}

impl Session {
    pub(super) fn has_command_in(&self, work: Work) -> bool {
        self.commands.iter().any(|command| command.work == work)
    }
}
