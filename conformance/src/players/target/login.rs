//! The login phase, up to the session that it makes, joins or replaces (RFC 7143 §6.3).

use std::collections::BTreeMap;
use std::net::SocketAddr;

use bytes::Bytes;
use fabricheck_codec::iscsi::codes::login_status::*;
use fabricheck_codec::iscsi::codes::stage::{FULL_FEATURE, OPERATIONAL, SECURITY};
use fabricheck_codec::iscsi::{Body, LoginRequest, LoginResponse, Pdu, Text};
use fabricheck_model::ConnectionId;
use fabricheck_model::iscsi::keys::{Key, Phase as KeyPhase};

use super::chap::Authentication;
use super::keys::{self, Negotiation};
use super::session::{Identity, Session};
use super::text::{MAX_TEXT, PORTAL_GROUP};
use super::{Member, Phase, Target};

const MAX_SEGMENT: usize = 8192;
const MAX_NAME: usize = 223;
const MAX_EXCHANGES: u32 = 16384;

/// A login under way.
pub(super) struct Login {
    pub first: LoginRequest,
    pub identity: Option<Identity>,
    stage: u8,
    exchanges: u32,
    /// Each key that the initiator has sent, with its value.
    seen: BTreeMap<String, String>,
    incoming: Vec<u8>,
    /// What is left to send of the reply, and whether the stage may end with it.
    outgoing: Bytes,
    may_leave: bool,
    extra_rounds: u8,
    authentication: Authentication,
    negotiation: Negotiation,
}

impl Target {
    pub(super) fn receive_login(&mut self, id: ConnectionId, login: Option<Box<Login>>, pdu: &Pdu) {
        let Body::LoginRequest(request) = pdu.body() else {
            return match login {
                Some(login) => self.refuse(id, &login.first, INVALID_DURING_LOGIN),
                None => self.close(id),
            };
        };
        let mut login = login.unwrap_or_else(|| self.start_login(request));
        match self.exchange(id, &mut login, &request, &pdu.data) {
            Ok(FULL_FEATURE) => {}
            Ok(_) => self.connection(id).phase = Phase::Login(login),
            Err(status) => self.refuse(id, &request, status),
        }
    }

    fn start_login(&self, first: LoginRequest) -> Box<Login> {
        Box::new(Login {
            first,
            identity: None,
            stage: first.csg,
            exchanges: 0,
            seen: BTreeMap::new(),
            incoming: Vec::new(),
            outgoing: Bytes::new(),
            may_leave: false,
            extra_rounds: self.behaviour.extra_rounds,
            authentication: match first.tsih {
                1.. if self.breaks("7143-9.2-c") => Authentication::Waived,
                _ => Authentication::default(),
            },
            negotiation: Negotiation::new(first.tsih == 0, self.setup.rdma),
        })
    }

    /// Answers one request, and returns the stage that the login is then in.
    fn exchange(
        &mut self,
        id: ConnectionId,
        login: &mut Login,
        request: &LoginRequest,
        data: &[u8],
    ) -> Result<u8, u16> {
        login.check(request, data)?;
        if self.breaks("7143-11.12.7-a") {
            login.first.cid = request.cid;
        }
        let window = self.sessions.get(&request.tsih).map(|session| session.window);
        self.connection(id).window = window.unwrap_or((request.cmd_sn, request.cmd_sn));

        login.incoming.extend_from_slice(data);
        if login.outgoing.is_empty() && !request.continues {
            login.outgoing = self.reply(id, login, request)?.into();
        }
        let piece = self.text_piece(&mut login.outgoing, MAX_SEGMENT);
        let continues = !login.outgoing.is_empty();

        let transit = request.transit && login.may_leave && !continues;
        let detour = login.stage == SECURITY
            && (self.behaviour.operational_stage
                || self.behaviour.redirect.is_some()
                || self.setup.rdma);
        let nsg = match transit {
            true if detour => OPERATIONAL,
            true => request.nsg,
            false => 0,
        };
        let stale = self.stale_responses(login.identity.as_ref(), request.tsih);
        let tsih = if nsg == FULL_FEATURE { self.admit(id, login)? } else { request.tsih };
        let LoginRequest { csg, isid, itt, .. } = *request;
        let response =
            LoginResponse { transit, continues, csg, nsg, isid, tsih, itt, ..Default::default() };
        self.send(id, Pdu::new(response).with_data(piece));
        stale.into_iter().filter(|_| nsg == FULL_FEATURE).for_each(|pdu| self.send(id, pdu));
        login.stage = login.stage.max(nsg);
        Ok(login.stage)
    }

    /// The reply to a whole text.
    fn reply(
        &mut self,
        id: ConnectionId,
        login: &mut Login,
        request: &LoginRequest,
    ) -> Result<Text, u16> {
        let pairs = login.new_pairs(self.behaviour.allow_repeats)?;
        let mut reply = Text::default();
        if login.identity.is_none() {
            login.identity = Some(self.identify(id, login)?);
            reply.push("TargetPortalGroupTag", PORTAL_GROUP);
        }

        let mut security = BTreeMap::new();
        let mut operational = Vec::new();
        for (name, value) in pairs {
            match Key::find(&name) {
                Some(key) if key.phase == KeyPhase::Security && login.stage == SECURITY => {
                    security.insert(name, value);
                }
                None if login.authentication.is_feigned() => {
                    security.insert(name, value);
                }
                // That is a fault, and is reported. To refuse the login for it would leave nothing else to judge.
                Some(_) if (&*name, &*value) == ("AuthMethod", "None") => {
                    reply.push(&name, "Reject")
                }
                Some(key) if key.phase == KeyPhase::Security => return Err(INITIATOR_ERROR),
                Some(key) if login.stage == SECURITY && !key.any_stage => {
                    return Err(INITIATOR_ERROR);
                }
                // It has been read already, and initiators also send it on added connections.
                _ if name == "SessionType" => {}
                _ => operational.push((name, value)),
            }
        }
        login.negotiation.discovery = login.is_discovery();
        login.negotiation.take(operational, &self.behaviour, &mut reply).ok_or(INITIATOR_ERROR)?;

        if login.stage == SECURITY {
            let target = (&self.setup, &self.behaviour);
            login.authentication.take(security, request.transit, target, &mut reply)?;
            login.may_leave = login.authentication.is_settled(&self.setup);
        } else if login.authentication.is_settled(&self.setup) {
            let offers = login.negotiation.propose(&self.behaviour, request.transit, &mut reply);
            login.may_leave = !offers && login.extra_rounds == 0;
            login.extra_rounds = login.extra_rounds.saturating_sub(request.transit.into());
        } else {
            return Err(AUTHENTICATION_FAILED);
        }

        let moved = self.connection(id).portal.port() == self.setup.second_port;
        let redirect = self.behaviour.redirect.filter(|_| !moved && !login.is_discovery());
        if let Some(status) =
            self.behaviour.refuse.or(redirect.filter(|_| login.stage == OPERATIONAL))
        {
            return Err(status);
        }
        self.pad(id, &mut reply);
        Ok(reply)
    }

    /// Fills a reply with the one key that a target may repeat and that needs no answer.
    fn pad(&mut self, id: ConnectionId, reply: &mut Text) {
        let address = format!("{},{PORTAL_GROUP}", self.connection(id).portal);
        let pair_length = "TargetAddress=\0".len() + address.len();
        while reply.as_bytes().len() + pair_length <= self.behaviour.login_text_length.into() {
            reply.push("TargetAddress", &address);
        }
    }

    fn identify(&mut self, id: ConnectionId, login: &Login) -> Result<Identity, u16> {
        let initiator = login.declared("InitiatorName").ok_or(MISSING_KEY)?.to_lowercase();
        let longest = if self.breaks("7143-4.2.7.1-a") { 128 } else { MAX_NAME };
        if initiator.is_empty() || initiator.len() > longest {
            return Err(INITIATOR_ERROR);
        }
        if !matches!(login.declared("SessionType"), None | Some("Normal" | "Discovery")) {
            return Err(UNSUPPORTED_SESSION_TYPE);
        }
        let unnamed_portal = match login.declared("TargetName") {
            Some(name) if name.eq_ignore_ascii_case(&self.setup.name) => None,
            Some(_) => return Err(NO_SUCH_TARGET),
            None if login.is_discovery() => Some(self.connection(id).portal),
            None => return Err(MISSING_KEY),
        };
        let identity = Identity { initiator, isid: login.first.isid, unnamed_portal };
        if login.first.tsih != 0 {
            self.session_to_join(&identity, &login.first)?;
        }
        Ok(identity)
    }

    fn session_to_join(&self, identity: &Identity, first: &LoginRequest) -> Result<&Session, u16> {
        let session = self.sessions.get(&first.tsih).filter(|known| known.identity == *identity);
        let session = session.ok_or(NO_SUCH_SESSION)?;
        let counts_all = self.breaks("7143-6.3.4-b") || self.breaks("7143-6.3.4-c");
        let others = self.members(first.tsih).filter(|(_, it)| it.cid != first.cid || counts_all);
        let limit = if session.discovery { 1 } else { session.agreed.max_connections };
        if others.count() < limit { Ok(session) } else { Err(TOO_MANY_CONNECTIONS) }
    }

    /// Takes the connection into full feature phase, and returns its session's TSIH.
    fn admit(&mut self, id: ConnectionId, login: &Login) -> Result<u16, u16> {
        let identity = login.identity.clone().ok_or(MISSING_KEY)?;
        let LoginRequest { mut tsih, cid, cmd_sn, .. } = login.first;
        let mut replaced = None;
        let agreed = if tsih == 0 {
            if !login.is_discovery() && !login.negotiation.is_consistent() {
                return Err(INITIATOR_ERROR);
            }
            let mut agreed = login.negotiation.agreed(None);
            let is_same = |old: &Identity| *old == identity || self.confuses(old, &identity);
            let old = self.sessions.iter().find(|(_, session)| is_same(&session.identity));
            if let Some((&old, session)) = old.filter(|_| !self.breaks("7143-6.3.5-a")) {
                if self.breaks("7143-4.2.8-a") {
                    agreed.send_limit = session.agreed.send_limit;
                }
                self.end_session(old);
            }
            tsih = self.new_tsih();
            self.sessions
                .insert(tsih, Session::new(identity, login.is_discovery(), agreed, cmd_sn));
            agreed
        } else {
            replaced = self.connection_with(tsih, cid).filter(|_| !self.breaks("7143-6.3.4-a"));
            login.negotiation.agreed(Some(self.session_to_join(&identity, &login.first)?.agreed))
        };
        self.connection(id).phase = Phase::Active(Member { tsih, cid, agreed, exchange: None });
        // Only now, or the session would end with its last connection.
        replaced.into_iter().for_each(|old| self.close(old));
        Ok(tsih)
    }

    fn new_tsih(&mut self) -> u16 {
        loop {
            let tsih = self.behaviour.tsih.wrapping_add(self.sessions_made);
            self.sessions_made = self.sessions_made.wrapping_add(1);
            if tsih != 0 && !self.sessions.contains_key(&tsih) {
                return tsih;
            }
        }
    }

    fn refuse(&mut self, id: ConnectionId, request: &LoginRequest, status: u16) {
        let LoginRequest { isid, tsih, itt, .. } = *request;
        let mut text = Text::default();
        if status >> 8 == MOVED_TEMPORARILY >> 8 {
            let address = SocketAddr::new(self.connection(id).portal.ip(), self.setup.second_port);
            text.push("TargetAddress", &address.to_string());
        }
        let response = LoginResponse { isid, tsih, itt, status, ..Default::default() };
        self.send(id, Pdu::new(response).with_data(text));
        self.close(id);
    }
}

impl Login {
    fn check(&mut self, request: &LoginRequest, data: &[u8]) -> Result<(), u16> {
        self.exchanges += 1;
        let names = |request: &LoginRequest| (request.isid, request.tsih, request.itt);
        let goes_forward = request.nsg > request.csg && request.nsg != 2;
        let legal = names(request) == names(&self.first)
            && request.csg == self.stage
            && request.csg <= OPERATIONAL
            && (!request.transit || (goes_forward && !request.continues))
            && (self.outgoing.is_empty() || data.is_empty())
            && data.len() <= MAX_SEGMENT;
        if request.version_min > 0 {
            Err(UNSUPPORTED_VERSION)
        } else if self.incoming.len() + data.len() > MAX_TEXT || self.exchanges > MAX_EXCHANGES {
            Err(OUT_OF_RESOURCES)
        } else if legal {
            Ok(())
        } else {
            Err(INITIATOR_ERROR)
        }
    }

    /// The pairs of the text that has just ended. None may have come before (7143-6.3-g).
    fn new_pairs(&mut self, allow_repeats: bool) -> Result<Vec<(String, String)>, u16> {
        const MAX_KEYS: usize = 4096;
        let mut pairs = Vec::new();
        for (name, value) in
            keys::pairs(&std::mem::take(&mut self.incoming)).ok_or(INITIATOR_ERROR)?
        {
            match self.seen.insert(name.clone(), value.clone()) {
                None if self.seen.len() > MAX_KEYS => return Err(OUT_OF_RESOURCES),
                None => pairs.push((name, value)),
                Some(_) if allow_repeats => {}
                Some(_) => return Err(INITIATOR_ERROR),
            }
        }
        Ok(pairs)
    }

    fn declared(&self, name: &str) -> Option<&str> {
        self.seen.get(name).map(String::as_str)
    }

    fn is_discovery(&self) -> bool {
        self.declared("SessionType") == Some("Discovery")
    }
}
