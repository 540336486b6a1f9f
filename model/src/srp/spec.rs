//! What an observer between the two ends may see of one SRP channel.
//!
//! A step is taken when a message is sent, so the other end may not have it yet. Hence an end may go
//! on sending after its peer has logged out or disconnected, and a lowered limit binds the initiator
//! only once it has answered. Left out: tags, lengths and descriptors, which the monitor checks
//! beside this, and what a request asks for, since every request costs the same credit.

use crate::judge::Party::{self, Initiator, Target};
use crate::judge::{Demand, Due, Duties, Rule};

/// One channel. Nothing in it only grows, so a bounded request limit gives finitely many states.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Channel {
    pub(super) phase: Phase,
    /// The request limit that the login gave.
    granted: i32,
    /// The limit now, counting every delta that the target has sent.
    credits: i32,
    /// Credit taken back by messages that the initiator may not have seen.
    withdrawing: i32,
    /// The target has taken credit back, so a low limit may be what it wants.
    lowered: bool,
    /// The initiator's requests that await a response.
    requests: u32,
    /// The target's requests that await a response.
    pub(super) target_requests: u32,
    /// A later login of the same ports asked to be the only channel.
    pub(super) replaced: bool,
    /// Indexed by party.
    logged_out: [bool; 2],
    pub(super) disconnected: [bool; 2],
}

/// How far the login has come.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(super) enum Phase {
    #[default]
    Idle,
    LoggingIn,
    Accepted,
    Rejected,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Step {
    /// The initiator connects, with SRP_LOGIN_REQ.
    Login,
    /// The target accepts, with SRP_LOGIN_RSP.
    Accept {
        credits: i32,
    },
    /// The target refuses.
    Reject,
    /// The initiator sends SRP_CMD or SRP_TSK_MGMT.
    Request,
    /// The target answers an open request with SRP_RSP.
    Response {
        delta: i32,
    },
    /// An open request is aborted, and needs no response any more.
    Abort,
    /// The target answers an aborted request all the same.
    LateResponse {
        delta: i32,
    },
    /// The target sends SRP_CRED_REQ or SRP_AER_REQ.
    TargetRequest {
        delta: i32,
    },
    /// The initiator sends SRP_CRED_RSP or SRP_AER_RSP.
    InitiatorResponse,
    /// The target accepts another channel of the same ports, whose login asked to be the only one.
    Replace,
    Logout(Party),
    Disconnect(Party),
}

/// A step that the specification does not allow.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("a second login on one channel")]
    SecondLogin,
    #[error("an answer to no login")]
    NoLogin,
    #[error("an IU on a channel whose login was not accepted")]
    NotAccepted(Party),
    #[error("a request with no credit left")]
    NoCredit,
    #[error("a request that uses credit which the target had taken back")]
    WithdrawnCredit,
    #[error("a response to no open request")]
    NoRequest(Party),
    #[error("an IU after the sender's own logout")]
    AfterLogout(Party),
}

/// A state of affairs in which one end owes a move.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Situation {
    LoggingIn,
    /// A channel does not tell its requests apart, so this and the next always hold together.
    CommandsOpen,
    ManagementOpen,
    TargetRequestsOpen,
    /// Credit is short, and nothing is in flight that could bring some back.
    Starved,
    DisconnectedBy(Party),
    LoggedOutBy(Party),
    Replaced,
}

impl Default for Duties<Situation> {
    #[rustfmt::skip]
    fn default() -> Self {
        use Situation::*;
        let after_disconnect = Demand::of("progress-close", "an answer to the disconnect");
        let after_logout = |rule| Demand::of(rule, "a disconnect after the peer's logout");
        Self::new([
            (LoggingIn, Target, Due::Login, Demand::of("progress-login", "an accept or a reject of the SRP login")),
            (CommandsOpen, Target, Due::Answer, Demand::of("progress-command", "SRP_RSP to the command")),
            (ManagementOpen, Target, Due::Answer, Demand::of("srp-tmf-a", "SRP_RSP to SRP_TSK_MGMT")),
            (TargetRequestsOpen, Initiator, Due::Answer, Demand::of("srp-credit-c", "a response")),
            (Starved, Target, Due::Credit, Demand::of("progress-credit", "more credit, as every request is answered")),
            (DisconnectedBy(Initiator), Target, Due::Close, after_disconnect),
            (DisconnectedBy(Target), Initiator, Due::Close, after_disconnect),
            (LoggedOutBy(Initiator), Target, Due::Close, after_logout("srp-logout-a")),
            (LoggedOutBy(Target), Initiator, Due::Close, after_logout("srp-logout-b")),
            (Replaced, Target, Due::Close, Demand::of("srp-multi-a", "a disconnect of the channel that a new login replaced")),
        ])
    }
}

impl Channel {
    /// An initiator keeps its last credit for task management, so a command needs this many.
    pub const CREDITS_FOR_A_COMMAND: i32 = 2;

    /// The step relation.
    pub fn step(self, step: Step) -> Result<Self, Violation> {
        self.check(step).map(|()| self.after(step))
    }

    /// The initiator's request limit once all that the target has sent arrives.
    pub fn credits(&self) -> i32 {
        self.credits
    }

    /// The request limit that the login gave.
    pub fn granted(&self) -> i32 {
        self.granted
    }

    /// How many of the initiator's requests await a response.
    pub fn requests(&self) -> u32 {
        self.requests
    }

    /// Whether the channel was accepted, and nobody has begun to end it.
    pub(super) fn is_live(&self) -> bool {
        let ending = self.replaced || self.logged_out != [false; 2];
        self.phase == Phase::Accepted && !ending && self.disconnected == [false; 2]
    }

    /// Whether nothing more can happen on the channel.
    pub(super) fn is_over(&self) -> bool {
        self.phase == Phase::Rejected || self.disconnected == [true; 2]
    }

    /// The situations that hold, provided that all that was sent arrives.
    pub(crate) fn situations(&self) -> impl Iterator<Item = Situation> + use<> {
        let live = self.is_live();
        let connected = self.disconnected == [false; 2];
        let accepted = self.phase == Phase::Accepted;
        let only = |party: Party| {
            accepted && self.disconnected[party as usize] && self.disconnected != [true; 2]
        };
        let left = |party: Party| accepted && connected && self.logged_out[party as usize];
        [
            (self.phase == Phase::LoggingIn && connected, Situation::LoggingIn),
            (live && self.requests > 0, Situation::CommandsOpen),
            (live && self.requests > 0, Situation::ManagementOpen),
            (live && self.target_requests > 0, Situation::TargetRequestsOpen),
            (live && self.is_starved(), Situation::Starved),
            (only(Initiator), Situation::DisconnectedBy(Initiator)),
            (only(Target), Situation::DisconnectedBy(Target)),
            (left(Initiator), Situation::LoggedOutBy(Initiator)),
            (left(Target), Situation::LoggedOutBy(Target)),
            (self.replaced && accepted && connected, Situation::Replaced),
        ]
        .into_iter()
        .filter_map(|(holds, situation)| holds.then_some(situation))
    }

    pub(super) fn was_lowered(&self) -> bool {
        self.lowered
    }

    pub(super) fn check(&self, step: Step) -> Result<(), Violation> {
        let allow = |allowed: bool, violation| if allowed { Ok(()) } else { Err(violation) };
        if let Some(sender) = step.iu_sender() {
            allow(self.phase == Phase::Accepted, Violation::NotAccepted(sender))?;
            allow(!self.logged_out[sender as usize], Violation::AfterLogout(sender))?;
        }
        match step {
            Step::Login => allow(self.phase == Phase::Idle, Violation::SecondLogin),
            Step::Accept { .. } | Step::Reject => {
                allow(self.phase == Phase::LoggingIn, Violation::NoLogin)
            }
            Step::Request => allow(
                self.credits.saturating_add(self.withdrawing) > 0,
                if self.lowered { Violation::WithdrawnCredit } else { Violation::NoCredit },
            ),
            Step::Response { .. } | Step::Abort => {
                allow(self.requests > 0, Violation::NoRequest(Target))
            }
            Step::InitiatorResponse => {
                allow(self.target_requests > 0, Violation::NoRequest(Initiator))
            }
            _ => Ok(()),
        }
    }

    /// The effect of a step, allowed or not: the monitor goes on after a violation.
    pub(super) fn after(mut self, step: Step) -> Self {
        match step {
            Step::Login if self.phase == Phase::Idle => self.phase = Phase::LoggingIn,
            Step::Login => {}
            Step::Accept { credits } => {
                (self.phase, self.granted, self.credits) = (Phase::Accepted, credits, credits);
            }
            Step::Reject => self.phase = Phase::Rejected,
            Step::Request => {
                self.credits = self.credits.saturating_sub(1);
                self.requests = self.requests.saturating_add(1);
            }
            Step::Response { delta } => {
                self.requests = self.requests.saturating_sub(1);
                self.add(delta);
            }
            Step::Abort => self.requests = self.requests.saturating_sub(1),
            Step::LateResponse { delta } => self.add(delta),
            Step::TargetRequest { delta } => {
                self.target_requests = self.target_requests.saturating_add(1);
                self.add(delta);
            }
            Step::InitiatorResponse => {
                self.target_requests = self.target_requests.saturating_sub(1);
                if self.target_requests == 0 && self.requests == 0 {
                    self.withdrawing = 0;
                }
            }
            Step::Replace => self.replaced = true,
            Step::Logout(party) => self.logged_out[party as usize] = true,
            Step::Disconnect(party) => self.disconnected[party as usize] = true,
        }
        self
    }

    fn add(&mut self, delta: i32) {
        self.credits = self.credits.saturating_add(delta);
        if delta < 0 {
            // Credit that is taken back, given and taken again can have been used only once.
            let most = self.granted.max(self.credits.saturating_sub(delta));
            self.withdrawing =
                self.withdrawing.saturating_sub(delta).min(most.saturating_sub(self.credits));
            self.lowered = true;
        }
    }

    /// A target that granted a single credit has lost none while the initiator still has it.
    fn is_starved(&self) -> bool {
        self.requests == 0 && self.credits < self.granted.clamp(1, Self::CREDITS_FOR_A_COMMAND)
    }
}

impl Step {
    /// Who sends the IU, for the steps that are a Send.
    fn iu_sender(self) -> Option<Party> {
        match self {
            Self::Request | Self::InitiatorResponse => Some(Initiator),
            Self::Response { .. } | Self::LateResponse { .. } | Self::TargetRequest { .. } => {
                Some(Target)
            }
            Self::Logout(party) => Some(party),
            _ => None,
        }
    }
}

impl Violation {
    pub(super) fn rule(self) -> &'static Rule {
        Rule::named(match self {
            Self::SecondLogin | Self::NotAccepted(Initiator) => "srp-login-a",
            Self::NoLogin | Self::NotAccepted(Target) => "srp-login-b",
            Self::NoCredit => "srp-credit-a",
            Self::WithdrawnCredit => "srp-credit-b",
            Self::NoRequest(Initiator) => "srp-credit-c",
            Self::NoRequest(Target) => "srp-cmd-a",
            Self::AfterLogout(Target) => "srp-logout-a",
            Self::AfterLogout(Initiator) => "srp-logout-b",
        })
    }

    pub(super) fn blame(self) -> Party {
        match self {
            Self::SecondLogin | Self::NoCredit | Self::WithdrawnCredit => Initiator,
            Self::NoLogin => Target,
            Self::NotAccepted(party) | Self::NoRequest(party) | Self::AfterLogout(party) => party,
        }
    }

    pub(super) fn expected(self) -> &'static str {
        match self {
            Self::SecondLogin | Self::NoLogin => "one login request and one answer, in the CM",
            Self::NotAccepted(_) => "no IU before the login is accepted",
            Self::NoCredit | Self::WithdrawnCredit => "no request while the limit is 0 or less",
            Self::NoRequest(_) => "a response with the tag of an open request",
            Self::AfterLogout(_) => "a disconnect after a logout",
        }
    }
}
