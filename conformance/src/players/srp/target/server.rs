//! An SRP target with a disk in memory. It serves whatever has come each time that it is polled.

use std::io;
use std::os::fd::BorrowedFd;

use bytes::Bytes;
use fabricheck_codec::iscsi::codes::scsi_status;
use fabricheck_codec::srp::{
    AsyncRequest, Command, CreditRequest, Iu, LoginReject, LoginRequest, LoginResponse,
    RdmaLoginRequest, Response, TargetLogout, TaskManagement,
};
use fabricheck_model::srp::{Channel as Specification, Message};
use fabricheck_model::{ConnectionId, Party};

use super::transfer::execute;
use crate::case::Closing;
use crate::case::rdma::{Grant, Milestone, SrpBehaviour};
use crate::case::serving::Direction;
use crate::engine::record::Record;
use crate::net::verbs::{Channel, Incoming, Listener, Offer};
use crate::players::target::disk::{self, Disk, Sense};
use crate::stands::address::srp_url::Url;

const FORMATS: u16 = LoginRequest::DIRECT | LoginRequest::INDIRECT;
/// What Linux asks for when it wants immediate data, with room to spare.
const LONGEST_IU: u16 = 9 << 10;
const MAX_CHANNELS: usize = 256;
/// How many IUs are taken from one channel before the others, and the clock, get their turn.
const BATCH: usize = 64;
/// Sense data for an asynchronous event: the mode parameters have changed.
const EVENT: Sense = Sense(0x06, 0x2a, 0x01);

pub(in crate::players::srp) struct Server<'a> {
    pub record: Record,
    pub behaviour: SrpBehaviour,
    /// How many logins have come, and how many channels have ended.
    pub logins: usize,
    pub ended: usize,
    /// Whether any login has succeeded, and whether any blocks were read or written.
    pub admitted: bool,
    pub read: bool,
    pub wrote: bool,
    /// A case waits for this. Once it is reached, no command runs until the case goes on.
    awaited: Option<Milestone>,
    reached: bool,
    listener: &'a mut (dyn Listener + 'static),
    target_port: u128,
    disk: Disk,
    peers: Vec<Peer>,
    last_tag: u64,
}

struct Peer {
    id: ConnectionId,
    channel: Box<dyn Channel>,
    request: RdmaLoginRequest,
    immediate_offset: u16,
    /// The initiator's request limit, and what we have yet to add to it.
    credits: i32,
    kept: i32,
    waiting: Vec<Command>,
    leaving: bool,
    silent: bool,
}

impl<'a> Server<'a> {
    pub fn new(
        listener: &'a mut (dyn Listener + 'static),
        Url { target_port, lun, .. }: Url,
    ) -> Self {
        let (behaviour, logins, ended, awaited, reached, peers, last_tag) = Default::default();
        let (record, disk) = (Record::new(Party::Initiator), Disk::new(lun));
        Self {
            record,
            behaviour,
            logins,
            ended,
            admitted: false,
            read: false,
            wrote: false,
            awaited,
            reached,
            listener,
            target_port,
            disk,
            peers,
            last_tag,
        }
    }

    /// Serves what has come, without blocking. True if there may be more.
    pub fn poll(&mut self) -> io::Result<bool> {
        let mut busy = false;
        // Channels that we know come first: a disconnect must be seen before the login that follows it.
        for index in (0..self.peers.len()).rev() {
            busy |= self.serve(index);
        }
        if self.peers.len() < MAX_CHANNELS
            && let Some(private_data) = self.listener.request()?
        {
            self.login(private_data);
            busy = true;
        }
        Ok(busy)
    }

    pub fn wakers(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let listener = (self.peers.len() < MAX_CHANNELS).then(|| self.listener.waker());
        self.peers.iter().flat_map(|peer| peer.channel.wakers()).chain(listener)
    }

    pub fn await_milestone(&mut self, milestone: Option<Milestone>) {
        (self.awaited, self.reached) = (milestone, false);
    }

    pub fn has_reached(&self) -> bool {
        self.reached || (self.awaited == Some(Milestone::Starved) && self.is_starving())
    }

    fn is_starving(&self) -> bool {
        let starves = |peer: &Peer| {
            peer.credits < Specification::CREDITS_FOR_A_COMMAND && peer.waiting.is_empty()
        };
        self.peers.iter().any(|peer| !peer.leaving && starves(peer))
    }

    /// Sends a request that carries credit, on each channel.
    pub fn grant(&mut self, grant: Grant) {
        for index in 0..self.peers.len() {
            self.last_tag += 1;
            let (peer, tag) = (&mut self.peers[index], self.last_tag);
            let delta = grant.delta.unwrap_or(peer.kept);
            (peer.credits, peer.kept) =
                (peer.credits.saturating_add(delta), peer.kept.saturating_sub(delta));
            let sense = Bytes::copy_from_slice(&EVENT.to_bytes());
            let (lun, sense_length) = (self.disk.lun(), sense.len() as u32);
            let request = match grant.with_event {
                true => AsyncRequest { tag, delta, lun, sense_length, sense, ..Default::default() }
                    .encode(),
                false => CreditRequest { tag, delta, ..Default::default() }.encode(),
            };
            self.send(index, request);
        }
    }

    pub fn log_out(&mut self) {
        self.send_to_all(&TargetLogout::default().encode());
        self.peers.iter_mut().for_each(|peer| peer.silent = true);
    }

    pub fn send_to_all(&mut self, bytes: &[u8]) {
        (0..self.peers.len()).for_each(|index| self.send(index, bytes.to_vec()));
    }

    pub fn close_all(&mut self, how: Closing) {
        (0..self.peers.len()).for_each(|index| self.close(index, how));
    }

    /// Tears down the channel that owes the oldest move, and waits for no answer.
    pub fn drop_debtor(&mut self) {
        let Some(owed) = self.record.owed().into_iter().next() else { return };
        self.peers.retain(|peer| peer.id != owed.connection);
        self.record.deafen(owed.connection);
    }

    fn close(&mut self, index: usize, how: Closing) {
        let peer = &mut self.peers[index];
        if how == Closing::Silence {
            peer.silent = true;
        } else if !std::mem::replace(&mut peer.leaving, true) {
            self.record.closed(peer.id, Party::Target, false);
            peer.channel.disconnect();
        }
    }

    fn send(&mut self, index: usize, bytes: Vec<u8>) {
        let peer = &mut self.peers[index];
        if !peer.leaving && !peer.silent {
            self.record.sent(peer.id, Party::Target, Message::send(bytes.clone()));
            // A send fails only on a broken connection, which `receive` goes on to report.
            let _ = peer.channel.send(&bytes, None);
        }
    }

    fn login(&mut self, private_data: Bytes) {
        self.logins += 1;
        self.pass(Milestone::Login);
        let id = self.record.open(None, self.listener.address().to_string());
        let request = RdmaLoginRequest::parse(&private_data).unwrap_or_default();
        self.record.sent(id, Party::Initiator, Message::Connect { private_data, rdma_cm: true });
        if let Some(reason) = self.objection(&request) {
            let reject =
                LoginReject { reason, tag: request.tag, formats: FORMATS, ..Default::default() }
                    .encode();
            // It fails only if the initiator has given up.
            let _ = self.listener.reject(&reject);
            self.record.sent(
                id,
                Party::Target,
                Message::Reject { private_data: Some(reject.into()) },
            );
            return self.record.closed(id, Party::Target, true);
        }

        let is_sibling =
            |peer: &Peer| !peer.leaving && peer.request.initiator_port == request.initiator_port;
        let siblings: Vec<_> =
            (0..self.peers.len()).filter(|&index| is_sibling(&self.peers[index])).collect();
        let replaces = request.flags & LoginRequest::ACTION_MASK == LoginRequest::SINGLE_CHANNEL;
        let result = match (siblings.is_empty(), replaces) {
            (true, _) => LoginResponse::NO_EARLIER_CHANNEL,
            (false, true) => LoginResponse::EARLIER_ENDED,
            (false, false) => LoginResponse::EARLIER_KEPT,
        };
        let immediate = if self.behaviour.no_immediate_data {
            0
        } else {
            request.flags & LoginRequest::IMMEDIATE_DATA
        };
        let credits = self.behaviour.credits.map_or(32, |credits| credits.get().into());
        let response = LoginResponse {
            delta: credits,
            tag: request.tag,
            max_iu_to_target: request.max_iu_length,
            max_iu_to_initiator: 256,
            formats: FORMATS,
            flags: result | immediate,
            ..Default::default()
        };
        // An initiator that oversteps its limits is to be reported, so its IUs must find room.
        let (private_data, receives) = (Bytes::from(response.encode()), credits as u32 + 16);
        let offer = Offer {
            private_data,
            receives,
            longest_message: (LONGEST_IU + 1024).into(),
            windows: false,
        };
        let Ok(channel) = self.listener.accept(&offer) else { return self.record.deafen(id) };
        self.record.sent(id, Party::Target, Message::Accept { private_data: offer.private_data });
        self.admitted = true;

        siblings.into_iter().filter(|_| replaces).for_each(|index| self.close(index, Closing::Fin));
        let immediate_offset = if immediate == 0 { 0 } else { request.immediate_offset };
        let (kept, waiting, leaving, silent) = Default::default();
        self.peers.push(Peer {
            id,
            channel,
            request,
            immediate_offset,
            credits,
            kept,
            waiting,
            leaving,
            silent,
        });
    }

    fn objection(&self, request: &RdmaLoginRequest) -> Option<u32> {
        let longest = self.behaviour.iu_length.unwrap_or(LONGEST_IU).min(LONGEST_IU);
        let objections = [
            (request.kind != LoginRequest::KIND, LoginReject::UNSPECIFIED),
            (request.max_iu_length > longest.into(), LoginReject::IU_TOO_LARGE),
            (request.target_port != self.target_port.to_be_bytes(), LoginReject::CANNOT_JOIN_NEXUS),
            (request.formats & !FORMATS != 0, LoginReject::FORMAT_UNSUPPORTED),
            (request.max_iu_length < LoginRequest::LENGTH as u32, LoginReject::UNSPECIFIED),
        ];
        self.behaviour
            .refuse
            .or(objections.into_iter().find_map(|(holds, reason)| holds.then_some(reason)))
    }

    /// Takes in a batch of IUs, and then runs the commands. True if there may be more.
    fn serve(&mut self, index: usize) -> bool {
        let mut taken = 0;
        while taken < BATCH
            && let Some(incoming) = self.peers[index].channel.receive()
        {
            let id = self.peers[index].id;
            let Incoming::Message { bytes, .. } = incoming else {
                self.record.closed(id, Party::Initiator, true);
                self.peers.remove(index);
                self.ended += 1;
                return false;
            };
            self.record.sent(id, Party::Initiator, Message::send(bytes.clone()));
            self.react(index, Iu::parse(&bytes).ok());
            taken += 1;
        }

        let (stall, peer) = (self.behaviour.stall, &mut self.peers[index]);
        let is_quiet = peer.silent || peer.leaving || self.reached;
        let can_run =
            |command: &mut Command| !(is_quiet || stall && disk::direction(&command.cdb).is_some());
        for command in peer.waiting.extract_if(.., can_run).collect::<Vec<_>>() {
            let peer = &mut self.peers[index];
            match execute(
                &mut self.disk,
                &mut *peer.channel,
                &command,
                peer.immediate_offset,
                &mut self.record,
            ) {
                Ok(response) => {
                    self.respond(index, response, disk::direction(&command.cdb).is_some())
                }
                Err(_) => self.close(index, Closing::Fin),
            }
        }
        taken == BATCH
    }

    fn react(&mut self, index: usize, iu: Option<Iu>) {
        let peer = &mut self.peers[index];
        match iu {
            Some(Iu::Command(command)) if peer.waiting.len() < 1024 => {
                peer.credits = peer.credits.saturating_sub(1);
                let direction = disk::direction(&command.cdb);
                peer.waiting.push(command);
                self.read |= direction == Some(Direction::Read);
                self.wrote |= direction == Some(Direction::Write);
                direction
                    .into_iter()
                    .for_each(|direction| self.pass(Milestone::Command(direction)));
            }
            Some(Iu::TaskManagement(request)) => {
                peer.credits = peer.credits.saturating_sub(1);
                let code = peer.manage(&request);
                let response =
                    Response { tag: request.tag, status: scsi_status::GOOD, ..Default::default() };
                self.respond(index, response.with_data(&[0, 0, 0, code], &[]), false);
            }
            Some(Iu::CreditResponse(_) | Iu::AsyncResponse(_)) => {}
            _ => self.close(index, Closing::Fin),
        }
    }

    fn respond(&mut self, index: usize, response: Response, moves_blocks: bool) {
        let peer = &mut self.peers[index];
        peer.kept = peer.kept.saturating_add(1);
        let delta = if self.behaviour.keep_credit { i32::from(!moves_blocks) } else { peer.kept };
        (peer.credits, peer.kept) = (peer.credits.saturating_add(delta), peer.kept - delta);
        self.send(index, Response { delta, ..response }.encode());
    }

    fn pass(&mut self, milestone: Milestone) {
        self.reached |= self.awaited == Some(milestone);
    }
}

impl Peer {
    /// Does a task management function, and gives its response code.
    fn manage(&mut self, request: &TaskManagement) -> u8 {
        let before = self.waiting.len();
        match request.function {
            TaskManagement::ABORT_TASK => {
                self.waiting.retain(|command| command.tag != request.task_tag)
            }
            TaskManagement::ABORT_TASK_SET
            | TaskManagement::CLEAR_TASK_SET
            | TaskManagement::LOGICAL_UNIT_RESET => {
                self.waiting.clear();
            }
            _ => return TaskManagement::UNSUPPORTED,
        }
        self.kept = self.kept.saturating_add((before - self.waiting.len()) as i32);
        TaskManagement::COMPLETE
    }
}
