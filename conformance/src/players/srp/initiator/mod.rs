//! The scripted SRP initiator: plays steps against a target, one at a time.

mod buffers;
mod expect;
mod login;
mod task;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabricheck_codec::srp::{AsyncResponse, CreditResponse, InitiatorLogout, Iu};
use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, Party, Rule};

use self::task::Task;
pub(super) use self::task::function_code;
use crate::case::rdma::{Layout, Srp};
use crate::case::{Closing, Name, Overrides, RuleId, Step};
use crate::engine::record::Record;
use crate::engine::writes::Writes;
use crate::engine::{Deadlines, Halt, Outcome, Stop};
use crate::interrupt::interrupted;
use crate::net;
use crate::net::verbs::{Channel, Fabric, Incoming};
use crate::scsi::Area;
use crate::stands::address::srp_url::Url;

const TICK: Duration = Duration::from_millis(50);
/// How many IUs are taken from one channel before the clock is looked at again.
const BATCH: usize = 256;

/// The target, and the way to it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub fabric: Arc<dyn Fabric>,
    pub url: Url,
    /// The one initiator port that the target admits. Otherwise we make up our own.
    pub initiator_port: Option<u128>,
}

pub(crate) struct Player<'a> {
    endpoint: &'a Endpoint,
    deadlines: Deadlines,
    pub record: Record,
    /// A missed move is then the caller's to judge, and no finding.
    is_probing: bool,
    lines: Vec<Line>,
    /// By tag.
    tasks: BTreeMap<u64, Task>,
    last_tag: u64,
    /// The task that is a line's last again once the ping behind it is over.
    kept_task: Option<u64>,
    /// The line of the last login or request.
    last_used: Option<usize>,
    layout: Layout,
    alteration: Overrides,
    /// Our blocks, or why the LUN has none to offer.
    pub(super) area: Result<Area, String>,
    /// How a `close` step closes, unless it says otherwise.
    pub(super) closing: Option<Closing>,
    writes: Writes,
    /// What a failed `expect` breaks, unless it says otherwise.
    pub(super) rule: Option<RuleId>,
}

/// One login, and the channel that it led to.
struct Line {
    id: ConnectionId,
    name: Option<Name>,
    port: u128,
    /// SRP_LOGIN_RSP or SRP_LOGIN_REJ, if the target's answer was either.
    answer: Option<Iu>,
    /// `None` once it is over, or if it was refused.
    channel: Option<Box<dyn Channel>>,
    state: State,
    credits: i32,
    granted: i32,
    longest_iu: usize,
    indirect: bool,
    immediate_offset: Option<u16>,
    /// The tags of requests that wait for credit.
    queue: VecDeque<u64>,
    last_task: Option<u64>,
    /// Why the queue pair failed, if it did.
    failure: Option<String>,
    /// No unit attention is known to wait.
    is_ready: bool,
    /// The status of a command that failed with nobody waiting for it.
    bad_status: Option<u8>,
}

#[derive(Clone, Copy, Eq, PartialEq)]
enum State {
    Up,
    /// We have logged out, and only listen.
    LoggedOut,
    Leaving,
    Silent,
    Ended,
}

impl<'a> Player<'a> {
    pub(super) fn new(
        endpoint: &'a Endpoint,
        deadlines: &Deadlines,
        area: Result<Area, String>,
    ) -> Self {
        Self {
            endpoint,
            deadlines: deadlines.clone(),
            record: Record::new(Party::Target),
            is_probing: false,
            lines: Vec::new(),
            tasks: BTreeMap::new(),
            last_tag: 0,
            kept_task: None,
            last_used: None,
            layout: Layout::default(),
            alteration: Overrides::default(),
            area,
            closing: None,
            writes: Writes::new(),
            rule: None,
        }
    }

    pub fn perform(&mut self, step: &Step) -> Result<(), Halt> {
        let played = self.play(step);
        self.record.end_step(played)
    }

    fn play(&mut self, step: &Step) -> Result<(), Halt> {
        if !matches!(step, Step::Read(_) | Step::Write(_) | Step::Command(_) | Step::Tmf(_)) {
            self.wait(Duration::ZERO, |_| true)?;
        }
        match step {
            Step::Login(login) => self.login_as_asked(login)?,
            Step::Srp(Srp::Login(login)) => self.login(login)?,
            Step::Logout(logout) => self.logout(self.line(&logout.on)?, logout.background)?,
            Step::Close(close) => {
                self.close(self.line(&close.on)?, close.by.or(self.closing).unwrap_or_default())
            }
            Step::Resume(_) => self.settle()?,
            Step::Pause(pause) => {
                self.wait(Duration::from_millis(pause.milliseconds.into()), |_| false)?;
            }
            Step::Expect(expect) => self.expect(expect)?,
            Step::Srp(Srp::Expect(expect)) => self.expect_iu(expect)?,
            Step::Srp(Srp::Describe(layout)) => self.layout = *layout,
            Step::Srp(Srp::Alter(set)) => self.alteration = set.clone(),
            Step::Srp(Srp::Send(message)) => {
                self.send(self.line(&message.on)?, message.bytes.0.clone())
            }
            _ => self.request(step)?,
        }
        Ok(())
    }

    /// Waits for what is owed, leaves, and shows that the target still serves a stranger.
    /// `halt` is why the steps ended early, if they did.
    pub fn finish(mut self, halt: Option<Halt>) -> Outcome {
        let mut halt = halt.or_else(|| self.wind_down().err());
        self.close_all(Closing::Rst);
        let mut wedged = false;
        if !interrupted() {
            match self.probe(self.deadlines.longest()) {
                // A prompt refusal is no hang: the administrator may have taken our access away.
                Err(Halt::Refused(got)) if self.was_turned_away() => {
                    self.record.findings.retain(|it| it.is_missed_deadline());
                    let cause = format!("the target has begun to refuse our plain login: {got}");
                    (halt, wedged) = (Some(Halt::unsure(cause)), true);
                }
                Err(Halt::Refused(got)) => {
                    let expected = "a fresh login to work once our channels had closed";
                    self.record.blame(Rule::named("progress-isolation"), false, expected, got);
                    wedged = true;
                }
                served => halt = halt.or(served.err()),
            }
        }
        Outcome { wedged, ..self.record.into_outcome(halt.and_then(Halt::into_stop)) }
    }

    /// Whether the last login was answered with SRP_LOGIN_REJ.
    pub fn was_turned_away(&self) -> bool {
        self.lines.last().is_some_and(|line| matches!(line.answer, Some(Iu::LoginReject(_))))
    }

    fn wind_down(&mut self) -> Result<(), Halt> {
        self.settle()?;
        self.close_all(Closing::Fin);
        self.settle()
    }

    pub fn close_all(&mut self, how: Closing) {
        (0..self.lines.len()).for_each(|line| self.close(line, how));
    }

    /// The line of that name, or the last one.
    fn line(&self, name: &Option<Name>) -> Result<usize, Halt> {
        let found = self.lines.iter().rposition(|line| name.is_none() || line.name == *name);
        found.ok_or_else(|| Halt::Refused("there is no such channel".into()))
    }

    fn logout(&mut self, line: usize, stay: bool) -> Result<(), Halt> {
        self.send(line, InitiatorLogout::default().encode());
        if self.lines[line].state == State::Up {
            self.lines[line].state = State::LoggedOut;
        }
        if !stay {
            self.close(line, Closing::Fin);
            self.wait_for_debt(|it| it.lines[line].state != State::Leaving)?;
        }
        Ok(())
    }

    fn close(&mut self, index: usize, how: Closing) {
        let line = &mut self.lines[index];
        let Some(channel) = &mut line.channel else { return };
        match (how, line.state) {
            (Closing::Fin, State::Up | State::LoggedOut) => {
                self.record.closed(line.id, Party::Initiator, false);
                channel.disconnect();
                line.state = State::Leaving;
            }
            (Closing::Fin, _) => {}
            (Closing::Silence, _) => {
                self.record.deafen(line.id);
                line.state = State::Silent;
            }
            (Closing::Rst, _) => {
                self.record.deafen(line.id);
                self.end(index);
            }
        }
    }

    fn end(&mut self, index: usize) {
        let line = &mut self.lines[index];
        (line.channel, line.state) = (None, State::Ended);
        line.queue.clear();
        self.tasks.retain(|&tag, task| {
            task.line != index
                || task.name.is_some()
                || [line.last_task, self.kept_task].contains(&Some(tag))
        });
    }

    fn send(&mut self, index: usize, bytes: Vec<u8>) {
        let line = &mut self.lines[index];
        if let (Some(channel), State::Up) = (&mut line.channel, line.state) {
            self.record.sent(line.id, Party::Initiator, Message::send(bytes.clone()));
            // `receive` goes on to report a broken connection.
            if self.record.was_withheld(&channel.send(&bytes, None)) {
                self.close(index, Closing::Rst);
            }
        }
    }

    /// Waits until the target owes nothing.
    pub fn settle(&mut self) -> Result<(), Halt> {
        self.wait_for_debt(|_| false)
    }

    /// Waits for `done` for as long as the target owes us a move.
    fn wait_for_debt(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), Halt> {
        // A target that always owes something new must not hold us for ever.
        match self
            .wait(self.deadlines.longest() * 10, |it| done(it) || it.record.owed().is_empty())?
        {
            true => Ok(()),
            false => Err(Halt::unsure("the target never came to rest")),
        }
    }

    /// Keeps the channels going until `done`. False if `limit` passes first.
    fn wait(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<bool, Halt> {
        let deadline = Instant::now() + limit;
        loop {
            let mut busy = false;
            for line in 0..self.lines.len() {
                busy |= self.take_in(line)?;
                self.send_queued(line)?;
            }
            if done(self) {
                return Ok(true);
            }
            if interrupted() {
                return Err(Halt::Stop(Stop::interrupted()));
            }
            if let Some((owed, waited)) = self.record.overdue(&self.deadlines) {
                if self.is_probing {
                    return Err(Halt::Refused("no answer".into()));
                }
                self.record.give_up(&owed, waited);
                return Err(Halt::Hang);
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            if !busy {
                let heard = self.lines.iter().filter(|line| line.state != State::Silent);
                let wakers =
                    heard.flat_map(|line| &line.channel).flat_map(|channel| channel.wakers());
                net::wait(wakers, left.min(TICK));
            }
        }
    }

    /// Handles what has come on a line. True if there may be more.
    fn take_in(&mut self, index: usize) -> Result<bool, Halt> {
        for _ in 0..BATCH {
            let line = &mut self.lines[index];
            let channel = line.channel.as_mut().filter(|_| line.state != State::Silent);
            match channel.and_then(|channel| channel.receive()) {
                None => return Ok(false),
                Some(Incoming::Message { bytes, .. }) => {
                    self.record.sent(line.id, Party::Target, Message::send(bytes.clone()));
                    if let Ok(iu) = Iu::parse(&bytes) {
                        self.react(index, iu)?;
                    }
                }
                Some(Incoming::Disconnected) => {
                    self.record.closed(line.id, Party::Target, true);
                    self.end(index);
                }
                Some(Incoming::Failed(words)) => {
                    self.record.closed(line.id, Party::Target, true);
                    line.failure = Some(words);
                    self.end(index);
                }
            }
        }
        Ok(true)
    }

    fn react(&mut self, line: usize, iu: Iu) -> Result<(), Halt> {
        let (delta, reply) = match iu {
            Iu::CreditRequest(it) => {
                (it.delta, CreditResponse { tag: it.tag, ..Default::default() }.encode())
            }
            Iu::AsyncRequest(it) => {
                (it.delta, AsyncResponse { tag: it.tag, ..Default::default() }.encode())
            }
            Iu::Response(response) => {
                self.lines[line].credits = self.lines[line].credits.saturating_add(response.delta);
                return self.complete(line, response);
            }
            Iu::TargetLogout(_) => {
                self.close(line, Closing::Fin);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.lines[line].credits = self.lines[line].credits.saturating_add(delta);
        self.send(line, reply);
        Ok(())
    }
}
