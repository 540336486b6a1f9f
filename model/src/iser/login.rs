//! The iSER keys of a login, and the terms that follow from them.

use fabricheck_codec::iscsi::codes::{login_status, stage};
use fabricheck_codec::iscsi::text::number;
use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu, Text};

use super::spec::HelloTerms;
use crate::judge::Party;
use crate::judge::verdicts::{Breach, Moment, Verdicts, require};

const RDMA: &str = "RDMAExtensions";
const UNEXPECTED: &str = "MaxOutstandingUnexpectedPDUs";
/// Indexed by the party that receives.
const LENGTHS: [&str; 2] = ["InitiatorRecvDataSegmentLength", "TargetRecvDataSegmentLength"];
/// RFC 5046 lacks these two, and RFC 7145 §5.1.3 allows for its peers.
const NEW_KEYS: [&str; 2] = ["TaggedBufferForSolicitedDataOnly", "iSERHelloRequired"];
const DEFAULT_LENGTH: u64 = 8192;
/// Eight times the text that a login must be able to carry.
const MAX_TEXT: usize = 64 << 10;

/// A login in progress. Each array is indexed by party.
#[derive(Debug, Default)]
pub(super) struct Login {
    /// It adds a connection to a session, whose keys were settled elsewhere.
    joins: bool,
    cid: u16,
    /// The text of earlier turns, and of the turn that the C bit keeps open.
    said: [Vec<u8>; 2],
    turn: [Vec<u8>; 2],
    operational_turns: [u32; 2],
    /// Who said RDMAExtensions=Yes, and has had no answer yet.
    awaits_answer: Option<Party>,
}

/// What a login settled. Each array is indexed by the party that receives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub cid: u16,
    /// A normal session was started without RDMAExtensions=Yes from both ends.
    pub lacks_iser: bool,
    pub data_limit: Option<[usize; 2]>,
    /// Zero if there is no limit, or if other connections may count towards it.
    pub unexpected_limit: [usize; 2],
    pub hello: HelloTerms,
    /// The write base offset is that of the whole buffer, unsolicited data included.
    pub base_covers_all: bool,
}

pub(super) enum Progress {
    Continues,
    Ended(Terms),
    Unreadable,
}

impl Login {
    pub(super) fn follow(
        &mut self,
        now: Moment,
        by: Party,
        pdu: &Pdu,
        out: &mut Verdicts,
    ) -> Progress {
        let (continues, current, ends) = match (by, pdu.body()) {
            (Party::Initiator, Body::LoginRequest(request)) => {
                if self.said[0].is_empty() {
                    (self.joins, self.cid) = (request.tsih != 0, request.cid);
                }
                (request.continues, request.csg, false)
            }
            (Party::Target, Body::LoginResponse(response))
                if response.status == login_status::SUCCESS =>
            {
                (
                    response.continues,
                    response.csg,
                    response.transit && response.nsg == stage::FULL_FEATURE,
                )
            }
            _ => return Progress::Continues,
        };
        let own = by as usize;
        self.turn[own].extend_from_slice(&pdu.data);
        if pdu.data.len() < pdu.data_length()
            || self.said[own].len() + self.turn[own].len() > MAX_TEXT
        {
            return Progress::Unreadable;
        }
        // An empty PDU that only asks for the rest of the peer's text is no turn.
        if continues || !self.turn[by.peer() as usize].is_empty() {
            return Progress::Continues;
        }

        let text = Text::parse(&self.turn[own]);
        self.said[own].append(&mut self.turn[own]);
        self.said[own].push(0);
        for outcome in [
            self.check_mode(by, current, &text),
            self.check_digests(by, &text),
            self.check_known(&text),
        ] {
            out.judge(now, by, outcome);
        }
        self.operational_turns[own] += u32::from(current == stage::OPERATIONAL);
        if !ends {
            return Progress::Continues;
        }
        self.note_undeclared_limits(now, out);
        Progress::Ended(self.terms())
    }

    fn check_mode(&mut self, by: Party, current: u8, text: &Text) -> Result<(), Breach> {
        let is_answer = self.value(by.peer(), RDMA).is_some();
        let must_answer = self.awaits_answer.take_if(|offerer| *offerer != by).is_some();
        let Some(value) = text.get(RDMA) else {
            require!(!must_answer, "7145-6.3-a", "the answer to {RDMA}=Yes in this PDU"; "none");
            return Ok(());
        };
        if self.is_discovery() {
            require!(is_answer && value != "Yes", "7145-5.1-b",
                "no {RDMA} in a discovery session"; "{RDMA}={value}");
        } else if self.joins {
            require!(is_answer, "7145-5.1-c", "{RDMA} only on the leading connection"; "it on a later one");
        } else if !is_answer {
            let turn = self.operational_turns[by as usize] + 1;
            require!(turn == 1, "7145-6.3-a",
                "an offer of {RDMA} in the first PDU of the operational stage"; "it in PDU {turn}");
            self.awaits_answer = (value == "Yes" && current == stage::OPERATIONAL).then_some(by);
        }
        Ok(())
    }

    fn check_digests(&self, by: Party, text: &Text) -> Result<(), Breach> {
        for key in ["HeaderDigest", "DataDigest"] {
            let chooses = self.value(by.peer(), key).is_some()
                && text.get(key).is_some_and(|value| value == "CRC32C");
            require!(!(chooses && self.both_say(RDMA, "Yes")), "7145-5.1-d",
                "{key}=None, since the session uses iSER"; "CRC32C");
        }
        Ok(())
    }

    fn check_known(&self, text: &Text) -> Result<(), Breach> {
        let is_unknown = |key: &&str| text.get(key).is_some_and(|value| value == "NotUnderstood");
        let keys = [RDMA, UNEXPECTED, "MaxAHSLength"].into_iter().chain(LENGTHS).chain(NEW_KEYS);
        let unknown: Vec<_> = keys.filter(is_unknown).collect();
        if unknown.is_empty() || self.is_discovery() {
            return Ok(());
        }
        let got = format!("NotUnderstood for {}", unknown.join(", "));
        let breach = Breach::new("7145-3.3-a", "support for every iSER key", got);
        Err(breach.lenient_if(unknown.iter().all(|key| NEW_KEYS.contains(key))))
    }

    fn note_undeclared_limits(&self, now: Moment, out: &mut Verdicts) {
        for party in [Party::Initiator, Party::Target] {
            if !self.is_discovery()
                && self.both_say(RDMA, "Yes")
                && self.value(party, UNEXPECTED).is_none()
            {
                let breach =
                    Breach::new("7145-6.7-a", format!("{UNEXPECTED} in the login"), "none");
                out.depart(now, Some(party), breach);
            }
        }
    }

    fn terms(&self) -> Terms {
        let leads = !self.joins && !self.is_discovery();
        let uses_iser = self.joins || self.both_say(RDMA, "Yes");
        let numbers =
            |key| [Party::Initiator, Party::Target].map(|party| number(&self.value(party, key)?));
        let length = |key| match numbers(key) {
            [Some(a), Some(b)] => a.min(b) as usize,
            [a, b] => a.or(b).unwrap_or(0).max(DEFAULT_LENGTH) as usize,
        };
        let is_alone = numbers("MaxConnections").into_iter().any(|most| most.unwrap_or(1) == 1);
        let [solicited_only, hello] = NEW_KEYS.map(|key| self.value(Party::Initiator, key));
        let is_declined =
            self.value(Party::Target, NEW_KEYS[1]).is_some_and(|answer| Some(answer) != hello);
        Terms {
            cid: self.cid,
            lacks_iser: leads && !uses_iser,
            data_limit: (uses_iser && !self.is_discovery()).then(|| LENGTHS.map(length)),
            unexpected_limit: numbers(UNEXPECTED)
                .map(|limit| limit.filter(|_| leads && is_alone).unwrap_or(0) as usize),
            hello: match hello.as_deref() {
                _ if !leads || !uses_iser || is_declined => HelloTerms::Unknown,
                Some("Yes") => HelloTerms::Required,
                Some("No") => HelloTerms::Forbidden,
                Some(_) => HelloTerms::Unknown,
                None => HelloTerms::NotMentioned,
            },
            base_covers_all: leads && solicited_only.as_deref() != Some("Yes"),
        }
    }

    fn is_discovery(&self) -> bool {
        self.value(Party::Initiator, "SessionType").as_deref() == Some("Discovery")
    }

    fn both_say(&self, key: &str, value: &str) -> bool {
        [Party::Initiator, Party::Target]
            .iter()
            .all(|&party| self.value(party, key).as_deref() == Some(value))
    }

    fn value(&self, party: Party, key: &str) -> Option<String> {
        Text::parse(&self.said[party as usize]).get(key).map(Into::into)
    }
}

impl Terms {
    /// For a connection whose login was not seen.
    pub(super) const UNKNOWN: Self = Self {
        cid: 0,
        lacks_iser: false,
        data_limit: None,
        unexpected_limit: [0; 2],
        hello: HelloTerms::Unknown,
        base_covers_all: false,
    };

    pub(super) fn check_size(&self, by: Party, pdu: &Pdu) -> Result<(), Breach> {
        let Some(limits) = self.data_limit else { return Ok(()) };
        let (length, receiver) = (pdu.data_length(), by.peer() as usize);
        // It is for the initiator to keep a ping short enough to come back.
        let is_echo = matches!(pdu.body(), Body::NopIn(_)) && pdu.itt() != NO_TAG;
        require!(is_echo || length <= limits[receiver], "7145-6.2-a",
            "at most {} bytes of data ({})", limits[receiver], LENGTHS[receiver]; "{length}");
        let is_ping = by == Party::Initiator && matches!(pdu.body(), Body::NopOut(_));
        require!(!is_ping || length <= limits[0], "7145-6.2-a",
            "at most {} bytes of ping data ({})", limits[0], LENGTHS[0]; "{length}");
        Ok(())
    }
}
