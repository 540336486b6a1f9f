//! What a monitor tells its caller.

use std::time::Duration;

use crate::judge::{ConnectionId, Party, Rule};

/// A rule that was broken, and by whom.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Finding {
    pub rule: &'static Rule,
    /// `None` if the traffic does not say.
    pub blame: Option<Party>,
    pub connection: ConnectionId,
    /// The frame that shows the breach.
    pub frame: u64,
    /// What the rule asked for here, as a phrase.
    pub expected: String,
    /// What happened, as a phrase. It may quote the peer, but never a secret.
    pub got: String,
    /// The RFC leaves room for this reading, so it is a warning whatever the rule's level.
    pub lenient: bool,
}

impl Finding {
    pub fn fails(&self) -> bool {
        self.rule.fails() && !self.lenient
    }

    pub fn message(&self) -> String {
        format!("expected {}, got {}", self.expected, self.got)
    }
}

/// A move that one end must still make. A monitor has no deadlines: its caller decides how long is too long.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Obligation {
    pub party: Party,
    pub due: Due,
    /// What is broken if the move never comes.
    pub rule: &'static Rule,
    pub connection: ConnectionId,
    /// The frame that gave rise to it, and that frame's time.
    pub frame: u64,
    pub since: Duration,
    /// The move, as a phrase: "a Login Response".
    pub what: String,
    /// If the move never comes, that is only a warning.
    pub lenient: bool,
    pub standing: Standing,
}

/// Whether the wait for a move can be held against the end that is to make it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Standing {
    Owed,
    /// A later request may end this one without a word, and the answer to that is owed.
    Overtaken,
    /// Nothing shows that the cause has arrived.
    Undelivered,
    /// It may wait for something else, such as data or an earlier command.
    HeldUp,
}

impl Standing {
    pub(crate) fn on_delivery(has_arrived: bool) -> Self {
        if has_arrived { Self::Owed } else { Self::Undelivered }
    }
}

/// Whether a sound device may spend minutes on the SCSI command with this opcode.
pub(crate) fn may_take_long(opcode: u8) -> bool {
    // Moving tape: REWIND, WRITE FILEMARKS, SPACE, ERASE, LOCATE.
    matches!(opcode, 0x01 | 0x10 | 0x11 | 0x19 | 0x2b | 0x92)
        // Changing media: INITIALIZE ELEMENT STATUS, START STOP UNIT, MOVE and EXCHANGE MEDIUM.
        || matches!(opcode, 0x07 | 0x37 | 0x1b | 0xa5 | 0xa6)
        // FORMAT UNIT, SEND DIAGNOSTIC, WRITE BUFFER, SANITIZE, CLOSE TRACK, EXTENDED COPY, BLANK.
        || matches!(opcode, 0x04 | 0x1d | 0x3b | 0x48 | 0x5b | 0x83 | 0xa1)
}

/// The kinds of [`Obligation`].
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Due {
    Login,
    Logout,
    /// The answer to any other request.
    Answer,
    Data,
    Close,
    /// Room to send: a CmdSN window, or SRP credit.
    Credit,
}

impl Obligation {
    pub fn is_owed(&self) -> bool {
        self.standing == Standing::Owed
    }

    /// The finding for a move that did not come. `got` says how long it was waited for.
    pub fn missed(&self, got: impl Into<String>) -> Finding {
        Finding {
            rule: self.rule,
            blame: Some(self.party),
            connection: self.connection,
            frame: self.frame,
            expected: self.what.clone(),
            got: got.into(),
            lenient: self.lenient,
        }
    }
}

/// A milestone in the life of a session, for timelines.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Note {
    /// Who talks to whom. Sessions that replace each other have the same name.
    pub session: String,
    pub connection: ConnectionId,
    pub frame: u64,
    pub at: Duration,
    pub text: String,
}
