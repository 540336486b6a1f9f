//! One observed iSER connection.

use bytes::Bytes;
use fabricheck_codec::iscsi::codes::{logout_reason, logout_response, reject_reason, tmf};
use fabricheck_codec::iscsi::{Body, LoginRequest, NO_TAG, Pdu, Snack};
use fabricheck_codec::iser::{Control, Header, HelloReply};
use fabricheck_codec::roce::Reth;

use super::hello::Greeting;
use super::login::{HelloTerms, Login, Progress, Terms};
use super::tasks::Tasks;
use super::unexpected::Unexpected;
use super::{enclosed_pdu, header};
use crate::judge::verdicts::{Breach, Moment, Verdicts, require};
use crate::judge::{Due, EventKind, Obligation, Party, Rule, Standing};

/// The most PDUs for which a Reject is awaited.
const MAX_REJECTS: usize = 16;

#[derive(Debug)]
pub(super) struct Link {
    stage: Stage,
    greeting: Greeting,
    tasks: Tasks,
    unexpected: Unexpected,
    /// The opcode of each PDU that the target must reject.
    rejects: Vec<(u8, Moment)>,
    /// The ITT of a Logout Request for this connection.
    logout: Option<u32>,
    close: Option<Close>,
    /// The request for the connection, until it is accepted or rejected.
    pub connecting: Option<Moment>,
    /// For each party, the last frame that is known to have reached it.
    pub delivered: [u64; 2],
    pub closed: [bool; 2],
}

#[derive(Debug)]
enum Stage {
    Login(Box<Login>),
    FullFeature(Terms),
}

/// Why one end must end the connection.
#[derive(Debug)]
struct Close {
    party: Party,
    rule: &'static str,
    since: Moment,
    /// The peer's message is the cause, so it must arrive first.
    is_reaction: bool,
    /// The ITT in that message: to answer it is to have let it pass.
    itt: Option<u32>,
}

impl Link {
    pub(super) fn new() -> Self {
        Self {
            stage: Stage::Login(Box::default()),
            greeting: Greeting::default(),
            tasks: Tasks::default(),
            unexpected: Unexpected::default(),
            rejects: Vec::new(),
            logout: None,
            close: None,
            connecting: None,
            delivered: [0; 2],
            closed: [false; 2],
        }
    }

    pub(super) fn lose_track(&mut self) {
        let data_limit = self.terms().data_limit;
        let stage = Stage::FullFeature(Terms { data_limit, ..Terms::UNKNOWN });
        *self = Self { stage, delivered: self.delivered, closed: self.closed, ..Self::new() };
        self.tasks.lose_track();
    }

    /// Judges a Send, and returns what it means to the iSCSI layer.
    pub(super) fn send(
        &mut self,
        now: Moment,
        by: Party,
        (data, length): (&Bytes, usize),
        invalidated: Option<u32>,
        out: &mut Verdicts,
    ) -> Option<EventKind<Pdu>> {
        let (header, pdu) = (Header::parse(data).ok(), enclosed_pdu(data));
        if pdu.is_none() && data.len() < length {
            out.unjudged.push("an iSER message was cut short by the capture");
            self.lose_track();
            return Some(EventKind::Gap { by });
        }
        let itt = pdu.as_ref().map(Pdu::itt).filter(|&itt| itt != NO_TAG);
        self.check_tolerance(now, by, itt, out);
        if out.judge(now, by, header::check_format(header.as_ref(), length)).is_none() {
            self.demand_close(now, by.peer(), "7145-10.1.3.3-a", itt);
        } else if let Some(header) = &header {
            out.judge(now, by, header::check_fields(header));
            self.greet(now, by, header, itt, out);
        }

        let (Header::Control(control) | Header::Unknown(control), pdu) = (header?, pdu?) else {
            return None;
        };
        out.judge(now, by, header::check_length(&pdu, length));
        if let Stage::Login(login) = &mut self.stage {
            match login.follow(now, by, &pdu, out) {
                Progress::Continues => {}
                Progress::Ended(terms) => self.stage = Stage::FullFeature(terms),
                Progress::Unreadable => {
                    out.unjudged.push("the text of an iSER login was not seen whole");
                    self.lose_track();
                }
            }
        } else {
            let terms = self.terms();
            out.judge(now, by, terms.check_size(by, &pdu));
            out.judge(now, by, self.unexpected.count(by, &pdu, terms.unexpected_limit));
            let outcome = match by {
                Party::Initiator => self.request(now, &control, &pdu),
                Party::Target => self.response(now, &pdu, invalidated),
            };
            out.judge(now, by, outcome);
        }
        Some(EventKind::Sent { by, message: pdu })
    }

    /// Judges an RDMA Write or Read of the target.
    pub(super) fn transfer(
        &mut self,
        now: Moment,
        transfer: &Reth,
        is_write: bool,
        out: &mut Verdicts,
    ) {
        if transfer.length == 0 || self.close.as_ref().is_some_and(|close| close.is_reaction) {
            return;
        }
        let outcome = if is_write {
            self.tasks.check_write(transfer)
        } else {
            self.tasks.check_read(transfer)
        };
        if out.judge(now, Party::Target, outcome) == Some(false) {
            out.unjudged.push("RDMA for an iSER command that was not seen");
        }
        if !is_write && self.terms().base_covers_all && self.tasks.rereads_unsolicited(transfer) {
            let expected = "a write base offset at the start of the unsolicited data";
            let got = "the solicited data fetched from there, without TaggedBufferForSolicitedDataOnly=Yes";
            out.depart(now, None, Breach::new("7145-7.3.1-a", expected, got));
        }
    }

    pub(super) fn close(&mut self, now: Moment, by: Party, out: &mut Verdicts) {
        if by == Party::Target && self.closed == [false; 2] && self.unanswered_hello().is_some() {
            out.judge::<()>(
                now,
                by,
                Err(Breach::new("7145-5.1.3-b", "a HelloReply", "a disconnect")),
            );
        }
        self.closed[by as usize] = true;
    }

    pub(super) fn awaited(&self, owed: &mut Vec<Obligation>) {
        if self.closed != [false; 2] {
            return;
        }
        let answer = |sent: Moment, due, rule, what: &str| Obligation {
            standing: Standing::on_delivery(self.has_reached(Party::Target, sent)),
            ..sent.obliges(Party::Target, due, Rule::named(rule), what.to_owned())
        };
        owed.extend(self.connecting.map(|sent| {
            answer(sent, Due::Login, "progress-login", "an accept or a reject of the connection")
        }));
        let hello = self.greeting.unanswered(self.terms().hello).filter(|_| self.close.is_none());
        owed.extend(hello.map(|sent| answer(sent, Due::Answer, "7145-5.1.3-b", "a HelloReply")));
        for &(opcode, sent) in &self.rejects {
            owed.push(answer(sent, Due::Answer, reject_rule(opcode), "a Reject with reason 0x04"));
        }
        if let Some(Close { party, rule, since, is_reaction, .. }) = self.close {
            let what = "the end of the RDMA connection".to_owned();
            owed.push(Obligation {
                standing: Standing::on_delivery(!is_reaction || self.has_reached(party, since)),
                ..since.obliges(party, Due::Close, Rule::named(rule), what)
            });
        }
    }

    fn greet(
        &mut self,
        now: Moment,
        by: Party,
        header: &Header,
        itt: Option<u32>,
        out: &mut Verdicts,
    ) {
        let Stage::FullFeature(terms) = &mut self.stage else { return };
        if std::mem::take(&mut terms.lacks_iser) {
            let expected = "no iSER in a session without RDMAExtensions=Yes from both ends";
            out.judge::<()>(now, by, Err(Breach::new("7145-5.1-a", expected, "an iSER message")));
        }
        let hello = terms.hello;
        let is_in_order =
            out.judge(now, by, self.greeting.check_order(now, by, header, hello)).is_some();
        if !is_in_order && hello == HelloTerms::Required && matches!(header, Header::Control(_)) {
            self.demand_close(now, by.peer(), "7145-10.1.3.4-a", itt);
        }
        if let (Party::Target, Header::HelloReply(reply)) = (by, header) {
            out.judge(now, by, self.greeting.check_reply(reply));
            if reply.flags & HelloReply::REJECT != 0 {
                self.promise_close(now, "7145-10.1.3.2-a");
            }
        }
    }

    fn request(&mut self, now: Moment, control: &Control, pdu: &Pdu) -> Result<(), Breach> {
        let terms = self.terms();
        let limit = terms.data_limit.map(|limits| limits[Party::Target as usize]);
        match pdu.body() {
            Body::ScsiCommand(command) => {
                return self.tasks.command(control, &command, pdu.data_length(), limit);
            }
            Body::DataOut(data) => return self.tasks.data_out(&data, pdu.data_length(), limit),
            Body::TmfRequest(request) if request.function == tmf::TASK_REASSIGN => {
                self.tasks.lose_track()
            }
            Body::LogoutRequest(request) => {
                let is_own = terms.data_limit.is_some() && request.cid == terms.cid;
                self.logout = Some(request.itt)
                    .filter(|_| request.reason == logout_reason::CLOSE_SESSION || is_own);
            }
            Body::LoginRequest(_) | Body::Snack(_) => {
                // After a gap, a Login Request may well belong to the login.
                if terms.data_limit.is_some() && self.rejects.len() < MAX_REJECTS {
                    self.rejects.push((pdu.opcode(), now));
                }
                require!(pdu.opcode() != Snack::OPCODE, "7145-7.3.11-a", "no SNACK over iSER"; "one");
            }
            _ => {}
        }
        Ok(())
    }

    fn response(&mut self, now: Moment, pdu: &Pdu, invalidated: Option<u32>) -> Result<(), Breach> {
        match pdu.body() {
            Body::ScsiResponse(response) => return self.tasks.respond(response.itt, invalidated),
            Body::DataIn(data) if data.has_status => {
                return Err(Breach::new(
                    "7145-7.3.2-a",
                    "the status in a SCSI Response",
                    "it in a Data-In PDU",
                ));
            }
            Body::DataIn(_) => {
                return Err(Breach::new("7145-7.3.5-a", "an RDMA Write", "a Data-In PDU"));
            }
            Body::R2t(_) => return Err(Breach::new("7145-7.3.6-a", "an RDMA Read", "an R2T PDU")),
            Body::LogoutResponse(response) if self.logout == Some(response.itt) => {
                self.logout = None;
                if response.response == logout_response::DONE {
                    self.promise_close(now, "7145-5.2.2-a");
                }
            }
            Body::LoginResponse(_) => {
                require!(!self.take_reject(Some(LoginRequest::OPCODE)), "7145-7.3.9-a",
                    "a Reject with reason 0x04"; "a Login Response");
            }
            Body::Reject(reject) => {
                let opcode = pdu.data.first().map(|byte| byte & 0x3f);
                require!(!self.take_reject(opcode) || reject.reason == reject_reason::PROTOCOL_ERROR,
                    reject_rule(opcode.unwrap_or(0)), "a Reject with reason 0x04"; "reason {:#04x}", reject.reason);
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a Reject was awaited for a PDU with this opcode.
    fn take_reject(&mut self, opcode: Option<u8>) -> bool {
        let place = self.rejects.iter().position(|&(awaited, _)| Some(awaited) == opcode);
        place.map(|place| self.rejects.remove(place)).is_some()
    }

    /// Spares the wait for a close that will plainly not come.
    fn check_tolerance(&mut self, now: Moment, by: Party, itt: Option<u32>, out: &mut Verdicts) {
        let answers = |close: &mut Close| {
            by == Party::Target && close.party == by && itt.is_some() && close.itt == itt
        };
        if let Some(close) = self.close.take_if(answers) {
            let expected = "the end of the connection after an illegal message";
            out.judge::<()>(
                now,
                by,
                Err(Breach::new(close.rule, expected, "an answer to its PDU")),
            );
        }
    }

    fn demand_close(&mut self, since: Moment, party: Party, rule: &'static str, itt: Option<u32>) {
        self.close.get_or_insert(Close { party, rule, since, is_reaction: true, itt });
    }

    fn promise_close(&mut self, since: Moment, rule: &'static str) {
        self.close.get_or_insert(Close {
            party: Party::Target,
            rule,
            since,
            is_reaction: false,
            itt: None,
        });
    }

    fn unanswered_hello(&self) -> Option<Moment> {
        let sent = self.greeting.unanswered(self.terms().hello)?;
        (self.close.is_none() && self.has_reached(Party::Target, sent)).then_some(sent)
    }

    fn has_reached(&self, party: Party, sent: Moment) -> bool {
        sent.frame <= self.delivered[party as usize]
    }

    fn terms(&self) -> Terms {
        match self.stage {
            Stage::Login(_) => Terms::UNKNOWN,
            Stage::FullFeature(terms) => terms,
        }
    }
}

fn reject_rule(opcode: u8) -> &'static str {
    if opcode == Snack::OPCODE { "7145-7.3.11-a" } else { "7145-7.3.9-a" }
}
