//! What the monitor remembers of one connection.

use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::{Body, Digests};

use super::login::Login;
use super::nexuses::NexusId;
use super::snack::History;
use super::terms::Limit;
use super::text::TextExchange;
use super::tolerance::{Form, Rarity};
use super::{Ends, Moment};
use crate::iscsi::spec::{Cause, ConnectionState, Situation, Spec};
use crate::judge::{ConnectionId, Demand, Due, Party, Transport};

/// More debts or tripwires than this on one connection tell nothing new.
const MAX_REMINDERS: usize = 64;

#[derive(Debug)]
pub(super) struct WatchedConnection {
    pub id: ConnectionId,
    pub transport: Transport,
    pub portal: String,
    pub opened: Duration,
    pub phase: Phase,
    pub session: ConnectionId,
    pub nexus: Option<NexusId>,
    /// The frame of the response that ended its login.
    pub admitted: u64,
    /// Known only if its login was seen.
    pub cid: Option<u16>,
    /// The initiator's state, supposing that it has received all that was sent to it.
    /// `None` after a gap.
    pub initiator: Option<ConnectionState>,
    /// What ended it at the target, in every possible state.
    pub ended: Option<Cause>,
    /// It is out of service in some possible state.
    pub contested: bool,
    pub digests: Option<Digests>,
    /// The most data that each end takes in one PDU.
    pub max_data: Ends<Limit>,
    pub next_stat_sn: Option<SerialNumber>,
    /// The StatSNs that the target has passed over, and may yet send.
    pub skipped: Vec<SerialNumber>,
    /// The highest ExpStatSN from the initiator.
    pub acknowledged: Option<SerialNumber>,
    /// The initiator's last PDU left some status unacknowledged.
    pub withholds_acknowledgement: bool,
    pub history: History,
    pub text: Option<Box<TextExchange>>,
    /// The initiator has asked to log this connection out, and has not been refused.
    pub logging_out: bool,
    /// Its own Logout Response has been seen; true if that was for recovery.
    pub logged_out: Option<bool>,
    /// The frame and the window, if the initiator's last PDU was a NOP-Out that wants no answer.
    pub after_silent_nop: Option<(u64, SerialNumber, SerialNumber)>,
    /// The target sent pings that are not told apart, so answers can no longer be counted.
    pub pinged_again: bool,
    /// The last frame that has reached each end.
    pub delivered: Ends<u64>,
    pub closed: Ends<Option<Moment>>,
    pub reset_by: Option<Party>,
    /// Something has given an end a reason to close without a logout.
    pub troubled: bool,
    /// The last PDU of each end had the C bit.
    pub text_continues: Ends<bool>,
    /// By the end that has to put up with it.
    pub rarities: Ends<Option<Rarity>>,
    /// The rare forms that the initiator has put up with in full feature phase, and in which opcodes.
    pub tolerated: Vec<(Form, u8)>,
    /// When a login under its ISID failed to authenticate on another connection, if the target has
    /// sent nothing here since.
    pub impostor_refused: Option<Moment>,
    /// The frame in which the target closed a session that this connection's unfinished login names.
    pub victim_closed: Option<u64>,
    pub debts: Vec<Debt>,
    pub tripwires: Vec<Tripwire>,
}

#[derive(Debug)]
pub(super) enum Phase {
    Connected,
    Login(Box<Login>),
    /// The login failed, or never began; only a close may follow.
    Refused,
    FullFeature,
    /// The start was missed, and nothing has been seen since.
    Unseen,
    /// The two ends may no longer agree on where a PDU starts. `poisoned` is the damaged PDU and its sender.
    Unframed {
        poisoned: Option<(Party, Body)>,
    },
}

/// The note of when a move fell due, for all but the answers to logins and tasks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Debt {
    pub party: Party,
    pub payment: Payment,
    pub demand: Demand,
    pub since: Moment,
    /// It is owed only once the frame that caused it has reached `party`.
    pub on_delivery: bool,
    /// The time that the protocol itself allows.
    pub allowed: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Payment {
    Close,
    Logout,
    TextOrLogout,
    PingReply { ttt: u32, lun: u64 },
    LunAcknowledgement { lun: u64 },
    TaskNotice { lun: u64 },
    DataAcknowledgement { itt: u32 },
    TaggedStatus { itt: u32, tag: u32 },
    Reject { itt: u32 },
    SnackReject,
    StatusAgain(SerialNumber),
    DataAgain { itt: u32, number: u32 },
    GapFilled(SerialNumber),
}

impl Payment {
    pub fn due(self) -> Due {
        match self {
            Self::Close => Due::Close,
            Self::Logout => Due::Logout,
            _ => Due::Answer,
        }
    }
}

/// Something that the initiator may not do once its ExpStatSN shows that it has read up to here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tripwire {
    pub stat_sn: SerialNumber,
    pub demand: Demand,
    /// Only a new SCSI command trips it, not the acknowledgement alone.
    pub commands_only: bool,
}

impl WatchedConnection {
    pub fn new(
        id: ConnectionId,
        transport: Transport,
        portal: &str,
        opened: Duration,
        initiator: Option<ConnectionState>,
    ) -> Self {
        Self {
            id,
            transport,
            portal: portal.into(),
            opened,
            phase: Phase::Connected,
            session: id,
            nexus: None,
            admitted: 0,
            cid: None,
            initiator,
            ended: None,
            contested: false,
            digests: Some(Digests::NONE),
            max_data: Ends([Limit::NONE; 2]),
            next_stat_sn: None,
            skipped: Vec::new(),
            acknowledged: None,
            withholds_acknowledgement: false,
            history: History::default(),
            text: None,
            logging_out: false,
            logged_out: None,
            after_silent_nop: None,
            pinged_again: false,
            delivered: Ends::default(),
            closed: Ends::default(),
            reset_by: None,
            troubled: false,
            text_continues: Ends::default(),
            rarities: Ends::default(),
            tolerated: Vec::new(),
            impostor_refused: None,
            victim_closed: None,
            debts: Vec::new(),
            tripwires: Vec::new(),
        }
    }

    pub fn is_closing(&self) -> bool {
        self.closed.0.iter().any(Option::is_some)
    }

    /// Nothing that was seen has taken it out of service.
    pub fn is_up(&self) -> bool {
        matches!(self.phase, Phase::FullFeature)
            && !self.is_closing()
            && !self.contested
            && self.logged_out.is_none()
    }

    pub fn all_acknowledged(&self) -> bool {
        self.acknowledged.is_some() && self.acknowledged == self.next_stat_sn
    }

    pub fn has_many_debts(&self) -> bool {
        self.debts.len() >= MAX_REMINDERS
    }

    pub fn owe(&mut self, debt: Debt) {
        let known = self
            .debts
            .iter()
            .any(|other| other.party == debt.party && other.payment == debt.payment);
        if !known && (!self.has_many_debts() || debt.payment == Payment::Close) {
            self.debts.push(debt);
        }
    }

    /// The target's own message is the cause, so only the initiator has to receive it first.
    pub fn owe_close(&mut self, party: Party, demand: Demand, since: Moment) {
        self.troubled = true;
        let (payment, on_delivery) = (Payment::Close, party == Party::Initiator);
        self.owe(Debt { party, payment, demand, since, on_delivery, allowed: None });
    }

    /// Notes the closes that the specification asks for in a situation that begins now.
    pub fn owe_closes(&mut self, spec: &Spec, situation: Situation, now: Moment) {
        for duty in spec.duties.of(situation) {
            self.owe_close(duty.party, duty.demand, now);
        }
    }

    /// Arms a tripwire on the next status that the target sends here, or on the one being judged.
    pub fn arm(&mut self, stat_sn: Option<SerialNumber>, demand: Demand, commands_only: bool) {
        if let Some(stat_sn) = stat_sn.filter(|_| self.tripwires.len() < MAX_REMINDERS) {
            self.tripwires.push(Tripwire { stat_sn, demand, commands_only });
        }
    }
}
