//! Decides what a wait shows: a hang, a slow answer, a doubt, or nothing.

use std::time::Duration;

use fabricheck_model::{Due, Finding, Party, Standing};

use super::outages::Outages;
use super::sessions::{Debt, Sessions};
use super::waits::Wait;
use crate::report::nothing_within;
use crate::wire::Observer;

/// A live run's default timeout. A move that has been awaited for less is merely under way.
const PROMPT: Duration = Duration::from_secs(3);
/// How much of the patience may pass before an acknowledgement shows that the cause has arrived.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Hangs {
    patience: Duration,
    pub outages: Outages,
}

/// What put an end to a wait.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum WaitEnd {
    /// Ordinary traffic, which is the move itself unless a later request had taken its place.
    Traffic,
    LaterRequest,
    Close {
        by: Party,
        frame: u64,
    },
    /// A login was turned down with an error of the target's own, as when its timer runs out.
    TargetError,
    Gap,
    EndOfCapture,
}

impl Hangs {
    pub(super) fn new(patience: Duration) -> Self {
        Self { patience, outages: Outages::default() }
    }

    pub(super) fn prompt(&self) -> Duration {
        PROMPT.min(self.patience)
    }

    /// Files the wait under its session, and returns the finding that it amounts to.
    pub(super) fn settle(
        &mut self,
        wait: &Wait,
        end: WaitEnd,
        observer: &Observer,
        sessions: &mut Sessions,
    ) -> Option<Finding> {
        let (owed, length) = (&wait.owed, wait.length());
        let closed_by = |party| matches!(end, WaitEnd::Close { by, .. } if by == party);
        let is_paid = end == WaitEnd::Traffic && !wait.is_overtaken
            || owed.due == Due::Close && closed_by(owed.party);
        let is_given_up =
            !owed.lenient && (end == WaitEnd::EndOfCapture || closed_by(owed.party.peer()));

        // Where no message was read, nothing shows that the protocol is ours.
        let is_ours = owed.due == Due::Login || !sessions.coverage(owed.connection).is_silent();
        // The move may be what the gap hides, and may have been made at any time.
        let proven =
            match is_ours && end != WaitEnd::Gap && self.is_nearly(wait.demanded, self.prompt()) {
                true => wait.demanded.min(observer.free_time(owed, wait.until, self.patience)),
                false => Duration::ZERO,
            };
        let is_overdue = length >= self.patience && self.is_nearly(proven, self.patience);
        if is_paid {
            let late = || owed.missed(format!("it only after {:.0} s", length.as_secs_f64()));
            return is_overdue.then(|| as_warning(late()));
        }

        let is_long = length >= self.prompt();
        if is_long || owed.is_owed() && matches!(end, WaitEnd::Close { .. } | WaitEnd::EndOfCapture)
        {
            sessions.add_debt(owed.connection, debt(wait, end));
        }
        if is_overdue {
            return Some(owed.missed(nothing_within(length)));
        }
        if is_long && !owed.lenient && !matches!(end, WaitEnd::Traffic | WaitEnd::LaterRequest) {
            sessions.coverage(owed.connection).doubt(&self.doubt(wait));
        }
        if owed.due == Due::Credit && is_long && length >= self.patience {
            // A channel without credit falls silent, so the capture's own length has to do.
            return Some(as_warning(owed.missed(nothing_within(length))));
        }
        let portal = sessions.portal(owed.connection);
        let portal = portal.filter(|_| is_given_up && owed.party == Party::Target)?;
        let was_ignored = self.is_nearly(proven, self.prompt());
        self.outages.prolong(portal, wait, was_ignored, self.patience)
    }

    fn doubt(&self, wait: &Wait) -> String {
        let (owed, length) = (&wait.owed, wait.length());
        let why = match owed.standing {
            Standing::Undelivered => "but its cause may not have arrived",
            _ if length < self.patience => "which is short of the patience",
            _ if !self.is_nearly(wait.demanded, self.patience) => {
                "but not all of that is its delay"
            }
            _ => "but the path or the capture may have lost it",
        };
        format!("the {} owed {} for {:.0} s, {why}", owed.party, owed.what, length.as_secs_f64())
    }

    fn is_nearly(&self, time: Duration, limit: Duration) -> bool {
        !time.is_zero() && time + GRACE.min(self.patience / 4) >= limit
    }
}

fn as_warning(mut finding: Finding) -> Finding {
    finding.lenient = true;
    finding
}

fn debt(wait: &Wait, end: WaitEnd) -> Debt {
    let owed = &wait.owed;
    Debt {
        party: owed.party,
        what: owed.what.clone(),
        connection: owed.connection.0,
        frame: owed.frame,
        seconds: wait.length().as_secs_f64(),
        until: match end {
            WaitEnd::Traffic | WaitEnd::LaterRequest => "a later request ended it".to_owned(),
            WaitEnd::Close { by, frame } => format!("the {by} closed in frame {frame}"),
            WaitEnd::TargetError => "it gave up with a target error".to_owned(),
            WaitEnd::Gap => "a gap in the capture".to_owned(),
            WaitEnd::EndOfCapture => "the capture ended".to_owned(),
        },
        excuse: match owed.standing {
            Standing::Owed | Standing::Overtaken => None,
            Standing::Undelivered => Some("nothing shows that its cause arrived"),
            Standing::HeldUp => Some("it may have waited for something else"),
        },
        srp_credits: wait.srp_credits,
        exp_cmd_sn: wait.window.map(|(expected, _)| expected),
        max_cmd_sn: wait.window.map(|(_, most)| most),
    }
}
