//! What an observer between the two ends may see of the life of one iSER connection (RFC 7145 §5).
//!
//! A step is taken when a message is sent, so the other end may not have it yet. Left out: the keys
//! of the login, headers, buffers and tasks, which the monitor checks beside this. So is all that the
//! iSCSI specification has: the answers to logins and logouts, and the close that answers a close.

use crate::judge::Party::{self, Initiator, Target};
use crate::judge::{Demand, Due, Duties};

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct Connection {
    /// The CM request awaits its answer. A scripted peer sees neither, and starts with the login.
    is_connecting: bool,
    /// What the login settled, once it has ended.
    terms: Option<HelloTerms>,
    /// For each party, whether it has sent anything since the login.
    has_spoken: [bool; 2],
    pub is_hello_open: bool,
    /// The first reason why one end must disconnect.
    pub ending: Option<Situation>,
    disconnected: [bool; 2],
}

/// What the login said of iSERHelloRequired.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum HelloTerms {
    Required,
    Forbidden,
    NotMentioned,
    /// The target did not go along with the key, or it was settled unseen.
    Unknown,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Step {
    /// The initiator's CM request, and the target's two answers to it.
    Connect,
    Accept,
    Reject,
    /// The target's last Login Response starts full feature phase.
    LoginEnds(HelloTerms),
    Hello(Party),
    HelloReply {
        by: Party,
        rejects: bool,
    },
    /// A Send with an iSCSI PDU.
    Pdu(Party),
    /// A Send with a format error.
    Malformed(Party),
    /// The target grants a logout of this connection.
    LogoutGranted,
    Disconnect(Party),
}

/// A step that the specification does not allow.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Violation {
    pub blame: Party,
    pub demand: Demand,
    pub got: &'static str,
}

/// A state of affairs in which one end owes a move.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Situation {
    Connecting,
    HelloOpen,
    MalformedBy(Party),
    /// This end sent a PDU where its Hello or HelloReply was required.
    HelloSkippedBy(Party),
    HelloRejected,
    LoggedOut,
}

impl Default for Duties<Situation> {
    #[rustfmt::skip]
    fn default() -> Self {
        use Situation::*;
        let close = |rule| Demand::of(rule, "the end of the RDMA connection");
        Self::new([
            (Connecting, Target, Due::Login, Demand::of("progress-login", "an accept or a reject of the connection")),
            (HelloOpen, Target, Due::Answer, Demand::of("7145-5.1.3-b", "a HelloReply")),
            (MalformedBy(Initiator), Target, Due::Close, close("7145-10.1.3.3-a")),
            (MalformedBy(Target), Initiator, Due::Close, close("7145-10.1.3.3-a")),
            (HelloSkippedBy(Initiator), Target, Due::Close, close("7145-10.1.3.4-a")),
            (HelloSkippedBy(Target), Initiator, Due::Close, close("7145-10.1.3.4-a")),
            (HelloRejected, Target, Due::Close, close("7145-10.1.3.2-a")),
            (LoggedOut, Target, Due::Close, close("7145-5.2.2-a")),
        ])
    }
}

impl Connection {
    /// Whether the step is allowed.
    pub fn check(&self, step: Step) -> Result<(), Violation> {
        let (Some(terms), Some(by)) = (self.terms, step.sender()) else { return Ok(()) };
        let is_first = !self.has_spoken[by as usize];
        let must_greet = is_first && terms == HelloTerms::Required;
        // An initiator that left out its Hello has no reply coming.
        let was_skipped = self.has_spoken[Initiator as usize] && !self.is_hello_open;

        let (expected, got) = match (by, step) {
            (Initiator, Step::Hello(_)) if !is_first => {
                ("a Hello only as the first message", "a later one")
            }
            (Initiator, Step::Hello(_)) if terms == HelloTerms::Forbidden => {
                ("no Hello, since iSERHelloRequired=No", "one")
            }
            (Initiator, Step::Hello(_)) => return Ok(()),
            (Initiator, _) if must_greet => {
                ("a Hello first, since iSERHelloRequired=Yes", "another message")
            }
            (Target, Step::HelloReply { .. })
                if self.is_hello_open || terms == HelloTerms::Unknown =>
            {
                return Ok(());
            }
            (Target, Step::HelloReply { .. }) => ("a HelloReply only to a Hello", "one to none"),
            (Target, _) if must_greet && !was_skipped => {
                ("a HelloReply first, since iSERHelloRequired=Yes", "another message")
            }
            _ => return Ok(()),
        };
        let rule = if by == Initiator { "7145-5.1.3-a" } else { "7145-5.1.3-b" };
        Err(Violation { blame: by, demand: Demand::of(rule, expected), got })
    }

    /// The effect of a step, allowed or not: the monitor goes on after a violation.
    pub fn after(mut self, step: Step) -> Self {
        let mut ending = None;
        match step {
            Step::Connect => self.is_connecting = true,
            Step::Accept | Step::Reject => self.is_connecting = false,
            Step::LoginEnds(terms) => self.terms = Some(terms),
            Step::Malformed(by) => ending = Some(Situation::MalformedBy(by)),
            Step::LogoutGranted => ending = Some(Situation::LoggedOut),
            Step::Disconnect(by) => self.disconnected[by as usize] = true,
            _ if !self.is_logged_in() => return self,
            Step::Hello(Initiator) => self.is_hello_open = !self.has_spoken[Initiator as usize],
            Step::HelloReply { by: Target, rejects } => {
                self.is_hello_open = false;
                ending = rejects.then_some(Situation::HelloRejected);
            }
            Step::Pdu(by) => {
                ending = self.check(step).is_err().then_some(Situation::HelloSkippedBy(by))
            }
            Step::Hello(Target) | Step::HelloReply { by: Initiator, .. } => {}
        }
        if let Some(by) = step.sender() {
            self.has_spoken[by as usize] = true;
        }
        Self { ending: self.ending.or(ending), ..self }
    }

    /// The situations that hold, provided that all that was sent arrives.
    pub fn situations(&self) -> impl Iterator<Item = Situation> + use<> {
        let binds = matches!(self.terms, Some(HelloTerms::Required | HelloTerms::NotMentioned));
        let hello = (self.is_hello_open && binds).then_some(Situation::HelloOpen);
        let all = [self.is_connecting.then_some(Situation::Connecting), self.ending.or(hello)];
        let is_connected = self.is_connected();
        all.into_iter().flatten().filter(move |_| is_connected)
    }

    pub fn is_logged_in(&self) -> bool {
        self.terms.is_some()
    }

    pub fn is_connected(&self) -> bool {
        self.disconnected == [false; 2]
    }

    pub fn is_over(&self) -> bool {
        self.disconnected == [true; 2]
    }

    /// All that is still known after some traffic was missed.
    pub fn after_gap(self) -> Self {
        Self {
            terms: Some(HelloTerms::Unknown),
            disconnected: self.disconnected,
            ..Self::default()
        }
    }
}

impl Step {
    /// Who sends it, for the Sends whose order the Hello exchange fixes.
    fn sender(self) -> Option<Party> {
        match self {
            Self::Hello(by) | Self::HelloReply { by, .. } | Self::Pdu(by) => Some(by),
            _ => None,
        }
    }
}
