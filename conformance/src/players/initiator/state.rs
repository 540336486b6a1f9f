//! What the initiator knows of its sessions, connections and tasks.

use std::time::{Duration, Instant};

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::{Body, Digests, Pdu, Text, codes};

use super::login::LoginRun;
use super::negotiation::Agreed;
use super::scsi::Transfer;
use super::text::TextRun;
use crate::case::{SessionKind, TcpCuts, TmfFunction};
use crate::net::Pipe;
use crate::players::conversation::RequestKind;

const SMALLEST_BLOCK: usize = 512;

pub(super) struct Session {
    pub initiator: String,
    pub isid: u64,
    pub tsih: u16,
    pub kind: SessionKind,
    /// The number that the next request takes.
    pub cmd_sn: SerialNumber,
    pub max_cmd_sn: SerialNumber,
    /// The MaxCmdSN at which the window has stayed closed through a whole wait, with no task open.
    pub stuck_at: Option<SerialNumber>,
    pub next_cid: u16,
    pub agreed: Agreed,
    /// A unit attention may be waiting, which would fail the next read or write.
    pub may_need_attention: bool,
}

#[derive(Default)]
pub(super) struct Connection {
    pub name: String,
    pub pipe: Option<Box<dyn Pipe>>,
    pub phase: Phase,
    /// We have ended our side, and only listen.
    pub half_closed: bool,
    /// The target closed it while it was in service, and we had given no cause.
    pub hung_up: bool,
    /// When the target closed it.
    pub closed_at: Option<Instant>,
    /// Where our PDUs are cut, and the pause after each cut.
    pub cuts: Option<(TcpCuts, Duration)>,
    /// We have sent something on it that breaks no rule of the monitor's, but that a close is a fair answer to.
    pub is_provoked: bool,
    /// Each connection has one from the start, so that raw PDUs have numbers to use.
    pub session: usize,
    pub cid: u16,
    pub digests: Digests,
    /// The most data that the target takes in one PDU.
    pub segment_limit: usize,
    pub exp_stat_sn: SerialNumber,
    /// The ExpStatSN to send while a status is kept unacknowledged.
    pub held_stat_sn: Option<SerialNumber>,
    pub login: Option<usize>,
    pub last_task: Option<usize>,
    /// The target's last ping, and its last Async Message.
    pub unasked: [Option<Pdu>; 2],
    pub iser: crate::net::iser::Notes,
    /// The request that was sent because the connection was due to close, and that obligation.
    pub nudge: Option<(usize, fabricheck_model::Obligation)>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) enum Phase {
    /// Connected, and perhaps part of the way through a login.
    #[default]
    Login,
    FullFeature,
    /// The transport is still up.
    LoggedOut,
    /// Its login was refused. The transport is still up.
    Refused,
    /// Spoiled by half a PDU, or given up. The transport is still up.
    Spent,
    /// We act as if we were gone, and the target has not been told.
    Silent,
    ClosedByTarget,
    ClosedByUs,
}

/// A request and what became of it.
pub(super) struct Task {
    pub connection: usize,
    pub itt: u32,
    pub cmd_sn: SerialNumber,
    pub work: Work,
    /// The PDU that ended it.
    pub answer: Option<Pdu>,
    /// A Reject that did not end it, or else the last PDU that came for it.
    pub interim: Option<Pdu>,
    /// All the text of its responses.
    pub text: Vec<u8>,
    /// It has reached its `stop_after`, and waits for `resume`.
    pub held: bool,
    /// No answer is to be expected any more.
    pub abandoned: bool,
    /// Its CmdSN lay past the window, so the target may drop it.
    pub is_past_window: bool,
    pub sent: Instant,
    /// When the last PDU came for it, up to its answer.
    pub heard: Option<Instant>,
    /// The writes, held at the disk, that are over once the target has granted it.
    pub ends_writes: Vec<usize>,
}

pub(super) enum Work {
    /// One request, one answer.
    Single,
    Login(Box<LoginRun>),
    Logout {
        ends: Vec<usize>,
    },
    Text(TextRun),
    Scsi(Box<Transfer>),
    Tmf {
        function: TmfFunction,
        lun: u8,
        task: Option<usize>,
    },
    /// Answered by a PDU of that task.
    Snack {
        itt: u32,
    },
}

impl Connection {
    /// Whether anything can still come from the target.
    pub fn is_open(&self) -> bool {
        !matches!(self.phase, Phase::Silent | Phase::ClosedByTarget | Phase::ClosedByUs)
    }

    pub fn can_send(&self) -> bool {
        self.is_open() && !self.half_closed
    }

    pub fn is_logged_in(&self) -> bool {
        self.phase == Phase::FullFeature && !self.half_closed
    }

    pub fn acknowledged(&self) -> SerialNumber {
        self.held_stat_sn.unwrap_or(self.exp_stat_sn)
    }

    /// Its state, to follow its name in a sentence.
    pub fn condition(&self) -> &'static str {
        match self.phase {
            Phase::ClosedByTarget => "was closed by the target",
            Phase::Silent | Phase::ClosedByUs => "was closed",
            _ if self.half_closed => "was closed",
            Phase::Login | Phase::Refused => "is not logged in",
            Phase::FullFeature => "is logged in",
            Phase::LoggedOut => "is logged out",
            Phase::Spent => "is no longer usable",
        }
    }
}

impl Task {
    pub fn is_over(&self) -> bool {
        self.answer.is_some() || self.abandoned
    }

    /// Only commands that move blocks count as reads and writes.
    pub fn kind(&self) -> Option<RequestKind> {
        // A single request may also be a raw PDU or a marker, which shows by its answer.
        let is_ping = self.answer.as_ref().is_none_or(|pdu| matches!(pdu.body(), Body::NopIn(_)));
        match &self.work {
            Work::Scsi(transfer) if transfer.write.is_some() => Some(RequestKind::Write),
            Work::Scsi(transfer) if transfer.read_length >= SMALLEST_BLOCK => {
                Some(RequestKind::Read)
            }
            Work::Tmf { .. } => Some(RequestKind::Tmf),
            Work::Logout { .. } => Some(RequestKind::Logout),
            Work::Single if is_ping => Some(RequestKind::Ping),
            _ => None,
        }
    }

    /// Its number among the writes, if it is one.
    pub fn write(&self) -> Option<usize> {
        if let Work::Scsi(transfer) = &self.work { transfer.write } else { None }
    }

    /// The data or text that has come for it.
    pub fn data(&self) -> &[u8] {
        match (&self.work, &self.answer) {
            (Work::Scsi(transfer), _) => &transfer.incoming,
            (Work::Single, Some(answer)) => &answer.data,
            _ => &self.text,
        }
    }

    /// Whether both got the same data, or the same keys in any order.
    pub fn got_the_same_as(&self, other: &Self) -> bool {
        let sorted = |task: &Self| {
            let mut pairs = Vec::from_iter(task.text.split(|&byte| byte == 0).map(<[u8]>::to_vec));
            pairs.sort_unstable();
            pairs
        };
        let is_same = if self.text.is_empty() {
            self.data() == other.data()
        } else {
            sorted(self) == sorted(other)
        };
        is_same && self.succeeded() && other.succeeded()
    }

    pub fn keys(&self) -> Text {
        Text::parse(&self.text)
    }

    /// Whether the target granted the request.
    pub fn succeeded(&self) -> bool {
        self.answer.as_ref().is_some_and(|pdu| match pdu.body() {
            Body::LoginResponse(it) => it.status == codes::login_status::SUCCESS,
            Body::LogoutResponse(it) => it.response == codes::logout_response::DONE,
            Body::ScsiResponse(it) => it.response == 0 && it.status == codes::scsi_status::GOOD,
            Body::DataIn(it) => !it.has_status || it.status == codes::scsi_status::GOOD,
            Body::TmfResponse(it) => {
                matches!(
                    it.response,
                    codes::tmf_response::COMPLETE | codes::tmf_response::SUCCEEDED
                )
            }
            Body::NopIn(_) | Body::TextResponse(_) | Body::R2t(_) => true,
            _ => false,
        })
    }

    /// The status of a login that the target turned down.
    pub fn login_refusal(&self) -> Option<u16> {
        match self.answer.as_ref()?.body() {
            Body::LoginResponse(it) if it.status != codes::login_status::SUCCESS => Some(it.status),
            _ => None,
        }
    }

    /// The sense key, ASC and ASCQ of its status, as 0xKKAAQQ.
    pub fn sense(&self) -> Option<u32> {
        let pdu = self.answer.as_ref().filter(|pdu| matches!(pdu.body(), Body::ScsiResponse(_)))?;
        crate::scsi::sense_code(pdu.data.get(2..)?)
    }
}
