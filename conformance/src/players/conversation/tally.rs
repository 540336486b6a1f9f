//! Which kinds of request a target answers, and at which it only hangs up.

use std::collections::{BTreeMap, BTreeSet};

/// Fewer hang-ups than this at one kind of request may be bad luck.
const OFTEN: u32 = 3;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum RequestKind {
    Read,
    Write,
    Tmf,
    Ping,
    Logout,
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    answered: BTreeSet<RequestKind>,
    hang_ups: BTreeMap<RequestKind, u32>,
}

impl Tally {
    pub fn note_answer(&mut self, kind: RequestKind) {
        self.answered.insert(kind);
    }

    /// The target closed a connection with such a request open, and we had given no cause.
    pub fn note_hang_up(&mut self, kind: RequestKind) {
        *self.hang_ups.entry(kind).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.answered.extend(other.answered);
        for (kind, count) in other.hang_ups {
            *self.hang_ups.entry(kind).or_default() += count;
        }
    }

    /// Says so if some kind of request has often met a hang-up, and never an answer.
    pub fn never_answered(&self) -> Option<String> {
        let unanswered = self.hang_ups.iter().filter(|(kind, _)| !self.answered.contains(kind));
        let (kind, count) =
            unanswered.max_by_key(|(_, count)| **count).filter(|(_, count)| **count >= OFTEN)?;
        let request = match kind {
            RequestKind::Read => "read",
            RequestKind::Write => "write",
            RequestKind::Tmf => "task management request",
            RequestKind::Ping => "ping",
            RequestKind::Logout => "logout",
        };
        Some(format!(
            "the target answered no {request}, and closed the connection on {count} of them"
        ))
    }
}
