//! One case's traffic, as the SRP monitor judges it and as the report shows it.

use std::collections::VecDeque;
use std::time::Instant;

use fabricheck_model::srp::{Message, Monitor};
use fabricheck_model::{ConnectionId, Event, EventKind, Obligation, Party, Rule, Transport};

use crate::capture::Recording;
use crate::initiator::Halt;
use crate::report::{Exchange, Finding, Verdict, nothing_within};
use crate::suite::{Deadlines, Miss, Outcome, Stop, interrupted};
use crate::wire::Observed;

/// How many messages are kept ahead of each finding.
const HISTORY: usize = 200;

pub(crate) struct Record {
    /// Who is being tested. Findings against the other end are our own doing.
    peer: Party,
    /// A missed move is the caller's to judge, and no finding.
    pub lenient: bool,
    monitor: Monitor,
    start: Instant,
    frame: u64,
    names: Vec<String>,
    recent: VecDeque<Event<Message>>,
    exchanges: Vec<Exchange>,
    findings: Vec<Finding>,
    recording: Recording,
}

impl Record {
    pub fn new(peer: Party) -> Self {
        let (monitor, names, recent, exchanges, findings, recording) = Default::default();
        Self {
            peer,
            lenient: false,
            monitor,
            start: Instant::now(),
            frame: 0,
            names,
            recent,
            exchanges,
            findings,
            recording,
        }
    }

    pub fn open(&mut self, name: Option<&str>, portal: String) -> ConnectionId {
        let id = ConnectionId(self.names.len() as u32);
        self.names.push(name.map_or_else(|| format!("#{}", id.0 + 1), str::to_owned));
        self.see(id, EventKind::Opened { transport: Transport::Srp, portal });
        id
    }

    /// What either end sends has reached the other at once.
    pub fn sent(&mut self, id: ConnectionId, by: Party, message: Message) {
        self.see(id, EventKind::Sent { by, message });
    }

    /// With `both`, the other end has no disconnect left to make.
    pub fn closed(&mut self, id: ConnectionId, by: Party, both: bool) {
        self.see(id, EventKind::Closed { by, reset: both });
    }

    /// We have stopped listening to this channel.
    pub fn deafen(&mut self, id: ConnectionId) {
        self.closed(id, self.peer.peer(), true);
    }

    fn see(&mut self, connection: ConnectionId, kind: EventKind<Message>) {
        self.frame += 1;
        let (frame, at) = (self.frame, self.start.elapsed());
        let event = Event { connection, frame, at, kind };
        self.monitor.observe(&event);
        if let Some(delivery) = crate::transport::delivery(&event) {
            self.monitor.observe(&delivery);
        }
        self.recording.srp(&event);
        self.recent.push_back(event);
        self.recent.drain(..self.recent.len().saturating_sub(HISTORY));
        self.monitor.take_notes();
        self.monitor.take_unjudged();
        for finding in self.monitor.take_findings() {
            if finding.blame != Some(self.peer.peer()) {
                self.add(finding.into());
            }
        }
    }

    /// Holds something against the peer that the monitor cannot know.
    pub fn blame(
        &mut self,
        rule: &'static Rule,
        lenient: bool,
        expected: impl Into<String>,
        got: impl Into<String>,
    ) {
        let finding = Finding::breach(rule, self.peer, expected.into(), got.into());
        let verdict = if lenient { Verdict::Warned } else { finding.verdict };
        self.add(Finding { frame: Some(self.frame), verdict, ..finding });
    }

    /// The oldest move that the peer owes.
    pub fn owed(&self) -> Option<Obligation> {
        self.monitor.owed().into_iter().find(|owed| owed.party == self.peer)
    }

    /// Ends the case if it was interrupted, or if an owed move has been waited for long enough.
    pub fn check_time(&mut self, deadlines: &Deadlines) -> Result<(), Halt> {
        if interrupted() {
            return Err(Halt::Stop(Stop::interrupted()));
        }
        let Some(owed) = self.owed() else { return Ok(()) };
        let waited = self.start.elapsed().saturating_sub(owed.since);
        if waited < deadlines.limit(owed.rule) {
            return Ok(());
        }
        match deadlines.missed(owed.rule, waited) {
            Miss::Hang if self.lenient => Err(Halt::Refused("no answer".into())),
            Miss::Hang => {
                self.add(owed.missed(nothing_within(waited)).into());
                Err(Halt::Hang)
            }
            Miss::Unproven => {
                Err(unsure(format!("expected {}, got {}", owed.what, nothing_within(waited))))
            }
        }
    }

    /// The number of the last event.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What was said, whatever the verdict.
    pub fn evidence(&self) -> Outcome {
        let exchanges = self.exchanges.iter().cloned().chain(self.recent_exchanges()).collect();
        Outcome { exchanges, recording: self.recording.clone(), ..Outcome::default() }
    }

    pub fn into_outcome(mut self, halt: Option<Halt>) -> Outcome {
        let stop = halt.and_then(Halt::into_stop);
        if self.findings.is_empty() && matches!(stop, Some(Stop::Inconclusive(_))) {
            self.keep_history();
        }
        let Self { findings, exchanges, recording, .. } = self;
        Outcome { findings, stop, exchanges, recording, wedged: false }
    }

    fn add(&mut self, finding: Finding) {
        let kind = |finding: &Finding| (finding.rule, finding.verdict);
        match self.findings.iter_mut().find(|known| kind(known) == kind(&finding)) {
            Some(known) => {
                let count = known.extra.entry("count".to_owned()).or_insert(1.into());
                *count = (count.as_u64().unwrap_or(1) + 1).into();
            }
            None => {
                self.findings.push(finding);
                self.keep_history();
            }
        }
    }

    fn keep_history(&mut self) {
        self.exchanges.extend(self.recent_exchanges());
        self.recent.clear();
    }

    fn recent_exchanges(&self) -> Vec<Exchange> {
        let exchange = |event: &Event<Message>| {
            let connection = self.names[event.connection.0 as usize].clone();
            Some(Exchange { connection, ..Observed::Srp(event.clone()).exchange()? })
        };
        self.recent.iter().filter_map(exchange).collect()
    }
}

pub(super) fn unsure(reason: impl ToString) -> Halt {
    Halt::Stop(Stop::Inconclusive(reason.to_string()))
}
