//! Tells the monitor of each event, and keeps what a report needs.

use std::collections::VecDeque;
use std::time::Instant;

use fabricheck_codec::iscsi::Pdu;
use fabricheck_model::{ConnectionId, Event, EventKind, Monitor, Obligation, Party, Rule};

use crate::capture::Recording;
use crate::report::{Exchange, Finding, Verdict, nothing_within};
use crate::suite::{Deadlines, Miss, Outcome, Stop};
use crate::target::Setup;
use crate::wire::Observed;

/// How many events are kept from before the first finding, or from the end if there is none.
const HISTORY: usize = 200;

pub(super) struct Witness {
    monitor: Monitor,
    start: Instant,
    frame: u64,
    recent: VecDeque<Event<Pdu>>,
    recording: Recording,
    /// What led up to each finding.
    exchanges: Vec<Exchange>,
    /// One for each rule, and how often it was broken.
    findings: Vec<(Finding, u64)>,
    /// Nothing is held against an initiator that we have told to stop.
    pub judging: bool,
}

impl Witness {
    pub fn new(setup: &Setup) -> Self {
        let mut monitor = Monitor::new();
        let accounts =
            [(Party::Initiator, &setup.initiator_account), (Party::Target, &setup.target_account)];
        for (owner, account) in accounts {
            account.iter().for_each(|account| monitor.set_secret(owner, account.secret.as_bytes()));
        }
        Self {
            monitor,
            start: Instant::now(),
            frame: 0,
            recent: VecDeque::new(),
            recording: Recording::default(),
            exchanges: Vec::new(),
            findings: Vec::new(),
            judging: true,
        }
    }

    /// Records an event. What either end sends or closes has reached the other at once.
    pub fn see(&mut self, connection: ConnectionId, kind: EventKind<Pdu>) {
        if !self.judging {
            return;
        }
        self.frame += 1;
        let (frame, at) = (self.frame, self.start.elapsed());
        let event = Event { connection, frame, at, kind };
        self.monitor.observe(&event);
        if let Some(delivery) = crate::transport::delivery(&event) {
            self.monitor.observe(&delivery);
        }
        self.recording.iscsi(&event);
        self.recent.push_back(event);
        self.recent.drain(..self.recent.len().saturating_sub(HISTORY));

        self.monitor.take_notes();
        self.monitor.take_unjudged();
        for finding in self.monitor.take_findings() {
            if finding.blame != Some(Party::Target) {
                self.add(finding.into());
            }
        }
    }

    /// Holds something against the initiator that the monitor cannot know. True if that adds a finding.
    pub fn blame(
        &mut self,
        rule: &'static Rule,
        lenient: bool,
        expected: String,
        got: String,
    ) -> bool {
        let (before, finding) =
            (self.findings.len(), Finding::breach(rule, Party::Initiator, expected, got));
        self.add(if lenient { Finding { verdict: Verdict::Warned, ..finding } } else { finding });
        self.findings.len() > before
    }

    pub fn has_seen_failure(&self) -> bool {
        self.findings.iter().any(|(finding, _)| finding.verdict == Verdict::Failed)
    }

    /// Whether nothing has been found.
    pub fn is_content(&self) -> bool {
        self.findings.is_empty()
    }

    /// The moves that the initiator owes, oldest first.
    pub fn owed(&self) -> impl Iterator<Item = Obligation> + use<> {
        self.monitor.owed().into_iter().filter(|owed| owed.party == Party::Initiator)
    }

    /// A move that has been waited for long enough. It is a finding if it had all our patience.
    pub fn overdue(&mut self, deadlines: &Deadlines) -> Option<(Obligation, Miss)> {
        let age = |owed: &Obligation| self.start.elapsed().saturating_sub(owed.since);
        let owed =
            self.owed().find(|owed| self.judging && age(owed) > deadlines.limit(owed.rule))?;
        let waited = age(&owed);
        let miss = deadlines.missed(owed.rule, waited);
        if miss == Miss::Hang {
            self.add(owed.missed(nothing_within(waited)).into());
        }
        Some((owed, miss))
    }

    pub fn into_outcome(mut self, stop: Option<Stop>) -> Outcome {
        if self.findings.is_empty() {
            self.keep_history();
        }
        let counted = |(mut finding, count): (Finding, u64)| {
            finding.extra.extend((count > 1).then(|| ("count".to_owned(), count.into())));
            finding
        };
        let findings = self.findings.into_iter().map(counted).collect();
        let mut outcome = Outcome {
            findings,
            stop,
            exchanges: self.exchanges,
            recording: self.recording,
            wedged: false,
        };
        outcome.drop_superseded();
        outcome
    }

    pub fn add(&mut self, finding: Finding) {
        let kind = |finding: &Finding| (finding.rule, finding.verdict);
        match self.findings.iter_mut().find(|(known, _)| kind(known) == kind(&finding)) {
            Some((_, count)) => *count += 1,
            None => {
                self.findings.push((finding, 1));
                self.keep_history();
            }
        }
    }

    fn keep_history(&mut self) {
        self.exchanges
            .extend(self.recent.drain(..).filter_map(|event| Observed::Tcp(event).exchange()));
    }
}
