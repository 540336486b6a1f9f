//! Does one step at a time, over any number of connections.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::codes::logout_reason;
use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu};
use fabricheck_model::{ConnectionId, EventKind, Party};
use rustc_hash::FxHashMap;

use super::situation::Situation;
use super::state::{Connection, Phase, Session, Task, Work};
use crate::case::{
    Closing, Damage, Name, Overrides, Route, RuleId, SessionKind, Setting, Step, Transport,
    spelling,
};
use crate::engine::record::Record;
use crate::engine::writes::{Nexus, Writes};
use crate::engine::{Cue, Deadlines, Halt, Operating, Operator, Played, Player, Turn, Waiter};
use crate::net::{Connector, Pipe};
use crate::players::conversation::Miss;
use crate::players::conversation::Reservations;
use crate::report::Finding;
use crate::scsi::Area;
use crate::stands::address::Endpoint;

/// One conversation with a target. Dropping it closes its connections.
pub(crate) struct IscsiInitiator<'a> {
    pub(super) endpoint: &'a Endpoint,
    pub(super) deadlines: Deadlines,
    pub(super) setting: Setting,
    /// What a failed `expect` breaks, unless it says otherwise.
    pub(super) rule: Option<RuleId>,
    /// For each LUN, our blocks or why it has none to offer.
    pub(super) areas: [Result<Area, String>; 2],
    pub(super) operator: Operator,
    pub(super) reservations: Reservations,
    pub(super) writes: Writes,
    pub record: Record,
    pub(super) sessions: Vec<Session>,
    pub(super) connections: Vec<Connection>,
    pub(super) tasks: Vec<Task>,
    pub(super) by_tag: FxHashMap<u32, usize>,
    pub(super) task_names: FxHashMap<Name, usize>,
    /// The connection of the last step, and its task if it got as far as one.
    pub(super) latest: Option<(usize, Option<usize>)>,
    /// How many PDUs have come for no open task.
    pub(super) strays: usize,
    pub(super) situation: Situation,
    /// The `expect` that did not hold.
    pub(super) miss: Option<Miss>,
    /// The frame in which the target first closed a connection or turned a login down.
    pub(super) first_rebuff: Option<u64>,
    /// The first task of the latest probe.
    pub(super) probe_start: usize,
    /// Only on an errand.
    pub(super) care: Option<super::errand::Care>,
    /// When the last step other than an `expect` began.
    pub(super) step_began: Instant,
    /// How long the current step may take, if the `expect` behind it has `within`.
    pub(super) time_allowed: Option<Duration>,
    /// An `expect` may look at the data of a `read`.
    pub(super) keeps_reads: bool,
}

/// The options that every step with a request has.
pub(super) struct Manner<'s> {
    pub name: Option<&'s Name>,
    pub set: &'s Overrides,
    pub damage: Option<Damage>,
}

impl Manner<'_> {
    pub const USUAL: Manner<'static> =
        Manner { name: None, set: &crate::case::Ordered(Vec::new()), damage: None };
}

macro_rules! manner {
    ($step:expr) => {
        $crate::players::initiator::player::Manner {
            name: $step.name.as_ref(),
            set: &$step.set,
            damage: $step.damage,
        }
    };
}
pub(super) use manner;

impl Player for IscsiInitiator<'_> {
    fn cannot(step: &Step, transport: Transport) -> Option<String> {
        use Step::*;
        let is_foreign =
            matches!(step, Cut(_) | Restore(_) | Failback(_) | Fault(_) | Target(_) | Srp(_))
                || (matches!(step, Iser(_)) && transport != Transport::Iser);
        is_foreign.then(|| format!("`run` has no `{}` step over {transport}", step.verb()))
    }

    fn perform(&mut self, step: &Step) -> Played {
        let (known, first_frame) = (self.tasks.len(), self.record.frame() + 1);
        let played = match self.play(step) {
            Err(Halt::LeftOpen) if self.has_done_its_part(step, known) => Ok(()),
            Err(Halt::LeftOpen) => Err(Halt::Refused(Halt::WAITS_FOR_US.into())),
            played => played,
        };
        let (frames, subject) = (first_frame..=self.record.frame(), self.subject_of(step));
        self.record.cues.steps.push(Cue { step: step.clone(), frames, subject });
        self.record.end_step(played)
    }

    fn findings(&self) -> &[Finding] {
        &self.record.findings
    }

    fn take_turn(&mut self, turn: &Turn) -> Played {
        self.time_allowed = turn.time_allowed().filter(|_| !matches!(turn.step, Step::Expect(_)));
        let played = self.perform(turn.step);
        self.time_allowed = None;
        let Err(Halt::Refused(why)) = &played else { return played };
        self.note_refusal(turn.is_judged(), why);
        if turn.is_judged() && self.latest.is_some() { Ok(()) } else { played }
    }

    /// A target may insist on the security stage, and the other two routes each have one case that judges them.
    fn give_up(&mut self, turn: &Turn, why: String) -> Halt {
        let route = turn.case.with.route;
        let is_optional =
            matches!(route, Some(Route::SkipSecurity | Route::Continued | Route::Lingering));
        if is_optional && matches!(turn.step, Step::Login(login) if login.route.is_none()) {
            return Halt::skip(format!(
                "the target takes no login by the route {}",
                spelling(&route)
            ));
        }
        turn.refusal(&why)
    }
}

impl Operating for IscsiInitiator<'_> {
    fn operator(&mut self) -> &mut Operator {
        &mut self.operator
    }

    fn accuse(&mut self, finding: Finding) {
        self.record.add(finding);
    }
}

impl<'a> IscsiInitiator<'a> {
    pub(super) fn new(endpoint: &'a Endpoint, deadlines: &Deadlines) -> Self {
        let mut record = Record::new(Party::Target);
        record.keep_time_by(&endpoint.controls.clock);
        endpoint.tell_secrets(&mut record.monitors.iscsi);
        Self {
            endpoint,
            deadlines: deadlines.clone(),
            setting: Setting::default(),
            rule: None,
            areas: std::array::from_fn(|_| Err("the LUN has not been looked at".into())),
            reservations: Reservations::default(),
            operator: Operator::new(&endpoint.controls, deadlines),
            writes: Writes::new(),
            record,
            sessions: Vec::new(),
            connections: Vec::new(),
            tasks: Vec::new(),
            by_tag: FxHashMap::default(),
            task_names: FxHashMap::default(),
            latest: None,
            strays: 0,
            situation: Situation::default(),
            miss: None,
            first_rebuff: None,
            probe_start: 0,
            care: None,
            step_began: endpoint.controls.clock.now(),
            time_allowed: None,
            keeps_reads: false,
        }
    }

    fn play(&mut self, step: &Step) -> Played {
        // Whether an answer has come just before we close is luck, and must not decide a verdict.
        if !matches!(step, Step::Close(_)) {
            self.pump();
        }
        if !matches!(step, Step::Expect(_) | Step::Disk(_) | Step::Admin(_)) {
            self.latest = None;
        }
        if !matches!(step, Step::Expect(_)) {
            self.step_began = self.now();
        }
        match step {
            Step::Connect(it) => self.connect(it.name.as_ref(), 0).map(drop),
            Step::Login(it) => self.login(it),
            Step::Logout(it) => self.logout(it),
            Step::Close(it) => {
                let connection = self.pick(&it.on)?;
                self.close(connection, it.by.or(self.setting.close).unwrap_or_default());
                Ok(())
            }
            Step::Ping(it) => self.ping(it),
            Step::Read(it) => self.read_or_write(it, false),
            Step::Write(it) => self.read_or_write(it, true),
            Step::Command(it) => self.command(it),
            Step::Reservation(it) => self.reserve(it),
            Step::Load(it) => self.load(it),
            Step::Text(it) => self.negotiate(it),
            Step::Tmf(it) => self.manage(it),
            Step::Snack(it) => self.snack(it),
            Step::Resume(it) => self.resume(it),
            Step::Send(it) => self.send_raw(it),
            Step::Expect(it) => self.expect(it),
            Step::Pause(it) => self.pause(Duration::from_millis(it.milliseconds.into())),
            Step::Disk(it) => {
                self.writes.watch();
                self.disk(*it)
            }
            Step::Admin(it) => self.administer(it),
            Step::Iser(it) => self.iser(it),
            other => Err(Halt::skip(format!("`run` has no `{}` step", other.verb()))),
        }
    }

    /// Whether a step that is left open has sent its request. There were `known` tasks before it.
    fn has_done_its_part(&self, step: &Step, known: usize) -> bool {
        match step {
            Step::Admin(_) | Step::Resume(_) => true,
            Step::Expect(_) => false,
            _ => self.latest.is_some_and(|(_, task)| task >= Some(known)),
        }
    }

    pub(super) fn note(&mut self, connection: usize, kind: EventKind<Pdu>) {
        self.record.iscsi(id(connection), kind);
    }

    /// The connection with this name, or with none the last one opened.
    pub(super) fn find(&self, name: &Option<Name>) -> Played<usize> {
        let is_meant = |it: &Connection| name.as_ref().is_none_or(|name| *name == it.name);
        (self.connections.iter().rposition(is_meant))
            .ok_or_else(|| Halt::Refused("there is no such connection".into()))
    }

    pub(super) fn find_task(&self, name: &Name) -> Played<usize> {
        let task = self.task_names.get(name).copied();
        task.ok_or_else(|| Halt::Refused(format!("the task `{name}` was never started")))
    }

    /// As `find`, for the connection that a step acts on.
    pub(super) fn pick(&mut self, name: &Option<Name>) -> Played<usize> {
        let connection = self.find(name)?;
        self.latest = Some((connection, None));
        Ok(connection)
    }

    pub(super) fn pick_logged_in(&mut self, name: &Option<Name>) -> Played<usize> {
        let connection = self.pick(name)?;
        // Its login may have been left open behind the disk.
        if let Some(login) = self.connections[connection].login.filter(|&it| self.is_pending(it)) {
            self.wait(|player| !player.is_pending(login))?;
        }
        self.require(connection, Connection::is_logged_in).map(|()| connection)
    }

    pub(super) fn require(&self, connection: usize, state: fn(&Connection) -> bool) -> Played {
        match &self.connections[connection] {
            it if state(it) => Ok(()),
            it => Err(Halt::Refused(format!("the connection `{}` {}", it.name, it.condition()))),
        }
    }

    pub(super) fn session_of(&mut self, connection: usize) -> &mut Session {
        &mut self.sessions[self.connections[connection].session]
    }

    pub(super) fn nexus_of(&self, connection: usize) -> Nexus {
        let session = &self.sessions[self.connections[connection].session];
        (session.initiator.clone(), session.isid)
    }

    /// The connections of the same session, itself included.
    pub(super) fn siblings(&self, connection: usize) -> Vec<usize> {
        let session = self.connections[connection].session;
        (0..self.connections.len()).filter(|&it| self.connections[it].session == session).collect()
    }

    pub(super) fn connect(&mut self, name: Option<&Name>, portal: u8) -> Played<usize> {
        let connector = self.endpoint.connector_to(portal);
        self.adopt(name, connector, connector.connect(self.deadlines.longest()))
    }

    pub(super) fn adopt(
        &mut self,
        name: Option<&Name>,
        connector: &dyn Connector,
        pipe: std::io::Result<Box<dyn Pipe>>,
    ) -> Played<usize> {
        let portal = connector.portal();
        let refusal = |error| Halt::Refused(format!("cannot connect to {portal}: {error}"));
        // Once the administrator has acted, a portal that takes no connection is an answer that `expect` can judge.
        let pipe = match pipe {
            Err(error) if !self.operator.has_administered() => return Err(refusal(error)),
            pipe => pipe.map_err(refusal),
        };

        let connection = self.connections.len();
        self.connections.push(Connection {
            name: name.cloned().unwrap_or_else(|| format!("#{}", connection + 1)),
            phase: if pipe.is_ok() { Phase::Login } else { Phase::ClosedByTarget },
            session: self.sessions.len(),
            segment_limit: 8192,
            ..Connection::default()
        });
        self.sessions.push(Session {
            initiator: self.endpoint.initiator.clone(),
            isid: fresh_isid(),
            tsih: 0,
            kind: SessionKind::Normal,
            cmd_sn: SerialNumber(1),
            max_cmd_sn: SerialNumber(1),
            stuck_at: None,
            next_cid: 1,
            agreed: Default::default(),
            may_need_attention: true,
        });
        self.record.name_next(Some(&self.connections[connection].name));
        self.latest = Some((connection, None));
        self.connections[connection].pipe = Some(pipe?);
        let transport = connector.transport().into();
        self.note(connection, EventKind::Opened { transport, portal });
        Ok(connection)
    }

    pub(super) fn close(&mut self, connection: usize, how: Closing) {
        let it = &mut self.connections[connection];
        let is_due = how == Closing::Rst || it.can_send();
        let Some(pipe) = it.pipe.as_mut().filter(|_| is_due) else { return };
        pipe.close(how);
        let by = Party::Initiator;
        let event = match how {
            Closing::Fin => {
                it.half_closed = true;
                EventKind::Closed { by, reset: false }
            }
            Closing::Rst => {
                (it.phase, it.pipe) = (Phase::ClosedByUs, None);
                EventKind::Closed { by, reset: true }
            }
            Closing::Silence => {
                it.phase = Phase::Silent;
                EventKind::Gap { by: Party::Target }
            }
        };
        self.session_of(connection).may_need_attention = true;
        self.note(connection, event);
    }

    pub(super) fn next_tag(&self) -> u32 {
        self.tasks.len() as u32 + 1
    }

    pub(super) fn add_task(&mut self, connection: usize, itt: u32, work: Work) -> usize {
        let (task, cmd_sn) = (self.tasks.len(), self.session_of(connection).cmd_sn);
        self.tasks.push(Task {
            connection,
            itt,
            cmd_sn,
            work,
            answer: None,
            interim: None,
            text: Vec::new(),
            held: false,
            abandoned: itt == NO_TAG,
            is_past_window: false,
            sent: self.now(),
            heard: None,
            ends_writes: Vec::new(),
        });
        if itt != NO_TAG {
            self.by_tag.insert(itt, task);
        }
        self.connections[connection].last_task = Some(task);
        self.latest = Some((connection, Some(task)));
        task
    }

    /// Sends the first PDU of a new task, once the window has room for it.
    pub(super) fn start(
        &mut self,
        connection: usize,
        mut pdu: Pdu,
        work: Work,
        manner: &Manner,
    ) -> Played<usize> {
        let mut trial = pdu.clone();
        manner.set.apply(&mut trial, 0);
        if takes_a_number(&trial) && manner.set.get("cmd_sn").is_none() {
            self.wait_for_window(connection)?;
        }
        self.number(connection, &mut pdu, manner.set);
        let ends_the_session = matches!(pdu.body(), Body::LogoutRequest(it) if it.reason == logout_reason::CLOSE_SESSION);
        let is_out_of_place = self.session_of(connection).kind != SessionKind::Normal
            && !(ends_the_session || matches!(work, Work::Text(_)));
        self.connections[connection].is_provoked |= is_out_of_place;

        let write_data =
            if let Work::Scsi(it) = &work { Some((it.outgoing.clone(), it.unasked)) } else { None };
        let task = self.add_task(connection, pdu.itt(), work);
        let cmd_sn = pdu.serial("cmd_sn").unwrap_or_default();
        self.tasks[task].cmd_sn = cmd_sn;
        self.tasks[task].is_past_window =
            takes_a_number(&pdu) && cmd_sn.is_after(self.session_of(connection).max_cmd_sn);
        self.task_names.extend(manner.name.map(|name| (name.clone(), task)));
        self.transmit(connection, pdu, manner.damage, write_data);
        Ok(task)
    }

    /// Sends a further PDU of a task.
    pub(super) fn send(&mut self, connection: usize, mut pdu: Pdu, manner: &Manner) {
        self.number(connection, &mut pdu, manner.set);
        self.transmit(connection, pdu, manner.damage, None);
    }

    /// Fills in the sequence numbers, and then what the step sets itself.
    fn number(&mut self, connection: usize, pdu: &mut Pdu, set: &Overrides) {
        let acknowledged = self.connections[connection].acknowledged();
        let session = self.session_of(connection);
        pdu.set("cmd_sn", session.cmd_sn.0);
        pdu.set("exp_stat_sn", acknowledged.0);
        set.apply(pdu, session.max_cmd_sn.0);
    }

    fn transmit(
        &mut self,
        connection: usize,
        pdu: Pdu,
        damage: Option<Damage>,
        data: Option<(Bytes, usize)>,
    ) {
        if !self.connections[connection].can_send() {
            return;
        }
        let pdu = Damage::seal(damage, pdu, self.connections[connection].digests);
        if let Some(fragment) = damage.and_then(|damage| damage.fragment(&pdu)) {
            return self.send_bytes(connection, &fragment);
        }
        let session = self.session_of(connection);
        let is_next = pdu.serial("cmd_sn") == Some(session.cmd_sn);
        if takes_a_number(&pdu) && is_next && pdu.header_digest_holds() {
            session.cmd_sn += 1;
        }

        self.note(connection, EventKind::Sent { by: Party::Initiator, message: pdu.clone() });
        let Connection { pipe: Some(pipe), cuts, .. } = &mut self.connections[connection] else {
            return;
        };
        let sent = match (cuts, data) {
            (Some((cuts, gap)), _) => {
                let (pieces, frame) = (cuts.pieces(&pdu), self.record.frame());
                let ends =
                    (1..pieces.len()).map(|count| pieces[..count].iter().map(Bytes::len).sum());
                self.record.cues.cuts.insert(frame, ends.collect());
                pipe.send_in_pieces(&pieces, *gap)
            }
            (None, Some((data, unasked))) => pipe.send_command(&pdu, &data, unasked),
            (None, None) => pipe.send(&pdu),
        };
        self.drop_if_withheld(connection, &sent);
        // After any other error the pipe reports the close itself, behind what the target still sent.
        if sent.is_err_and(|error| error.kind() == std::io::ErrorKind::TimedOut) {
            self.spoil(connection, "a PDU that the target did not take in whole");
        }
    }

    pub(super) fn send_bytes(&mut self, connection: usize, bytes: &[u8]) {
        self.spoil(connection, &format!("{} bytes that are not a whole PDU", bytes.len()));
        let frame = self.record.frame();
        self.record.cues.bytes.insert(frame, Bytes::copy_from_slice(bytes));
        if let Some(pipe) = &mut self.connections[connection].pipe {
            // A target may well close before it has read them all.
            let sent = pipe.send_bytes(bytes);
            self.drop_if_withheld(connection, &sent);
        }
    }

    pub(super) fn drop_if_withheld(&mut self, connection: usize, sent: &std::io::Result<()>) {
        if self.record.was_withheld(sent) {
            self.close(connection, Closing::Rst);
        }
    }

    fn spoil(&mut self, connection: usize, reason: &str) {
        self.connections[connection].phase = Phase::Spent;
        let reason = reason.to_owned();
        self.note(connection, EventKind::Garbled { by: Party::Initiator, reason });
    }
}

/// The monitor's name for one of a player's connections.
pub(super) fn id(connection: usize) -> ConnectionId {
    ConnectionId(connection as u32)
}

fn takes_a_number(pdu: &Pdu) -> bool {
    pdu.get("immediate") == Some(0) && pdu.field("csg").is_none()
}

/// An ISID of the random type that no other session of this process has had.
fn fresh_isid() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(fastrand::u64(..1 << 39)));
    0x80 << 40 | NEXT.fetch_add(1, Ordering::Relaxed)
}
