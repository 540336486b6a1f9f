//! The step relation seen from afar, as a few stages and the transitions between them.
//!
//! Exploration counts these, and steers by them. They are worked out from [`Channel::step`], so
//! there is no second table to keep in line with it.

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::FxHashSet;

use super::spec::Phase;
use super::{Channel, Step};
use crate::judge::Party::{Initiator, Target};

/// A request limit with which a channel can reach every stage, and stay busy.
const CREDITS: i32 = Channel::CREDITS_FOR_A_COMMAND + 2;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Stage {
    Idle,
    LoggingIn,
    /// In service, with no request open.
    Quiet,
    Busy,
    /// In service, without the credit for a command.
    OutOfCredit,
    Replaced,
    LoggedOut,
    HalfClosed,
    Over,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Transition {
    pub from: Stage,
    pub on: &'static str,
    pub to: Stage,
}

impl Transition {
    /// The one that `step` takes from this state.
    pub fn of(channel: Channel, step: Step) -> Self {
        Self { from: stage(channel), on: name(step), to: stage(channel.after(step)) }
    }

    /// Every one that the specification allows.
    pub fn all() -> BTreeSet<Self> {
        use Step::*;
        let mut steps = vec![Login, Accept { credits: CREDITS }, Reject, Request, Abort, Replace];
        steps.extend([InitiatorResponse, Logout(Initiator), Logout(Target)]);
        steps.extend([Disconnect(Initiator), Disconnect(Target)]);
        for delta in [0, 1] {
            steps.extend([Response { delta }, LateResponse { delta }, TargetRequest { delta }]);
        }

        let (mut all, mut known) = (BTreeSet::new(), FxHashSet::default());
        let mut unexplored = vec![Channel::default()];
        while let Some(channel) = unexplored.pop() {
            // Only a channel that is in service can be replaced.
            for &step in steps.iter().filter(|&&step| step != Replace || channel.is_live()) {
                let Ok(next) = channel.step(step) else { continue };
                all.insert(Self::of(channel, step));
                let is_small =
                    next.credits() + next.requests() as i32 <= CREDITS && next.target_requests <= 1;
                if is_small && !next.is_over() && known.insert(next) {
                    unexplored.push(next);
                }
            }
        }
        all
    }
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} + {} -> {:?}", self.from, self.on, self.to)
    }
}

fn stage(channel: Channel) -> Stage {
    match channel.phase {
        _ if channel.is_over() => Stage::Over,
        _ if channel.disconnected.contains(&true) => Stage::HalfClosed,
        Phase::Idle => Stage::Idle,
        Phase::LoggingIn => Stage::LoggingIn,
        _ if channel.replaced => Stage::Replaced,
        _ if !channel.is_live() => Stage::LoggedOut,
        _ if channel.credits() < Channel::CREDITS_FOR_A_COMMAND => Stage::OutOfCredit,
        _ if channel.requests() > 0 => Stage::Busy,
        _ => Stage::Quiet,
    }
}

fn name(step: Step) -> &'static str {
    match step {
        Step::Login => "Login",
        Step::Accept { .. } => "Accept",
        Step::Reject => "Reject",
        Step::Request => "Request",
        Step::Response { .. } => "Response",
        Step::Abort => "Abort",
        Step::LateResponse { .. } => "LateResponse",
        Step::TargetRequest { .. } => "TargetRequest",
        Step::InitiatorResponse => "InitiatorResponse",
        Step::Replace => "Replace",
        Step::Logout(Initiator) => "InitiatorLogout",
        Step::Logout(Target) => "TargetLogout",
        Step::Disconnect(Initiator) => "InitiatorDisconnect",
        Step::Disconnect(Target) => "TargetDisconnect",
    }
}
