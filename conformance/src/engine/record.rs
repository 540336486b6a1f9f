//! A scripted end's judged conversation. It adds to the [`Recorder`] what only a script knows: who
//! is being tested, what the connections are called, and what the guard kept back.

use std::collections::BTreeMap;
use std::io;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use fabricheck_codec::iscsi::Pdu;
use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, Event, EventKind, Obligation, Party, Rule};

use crate::engine::{Cues, Deadlines, Halt, Outcome, Stop};
use crate::net::guard::Withheld;
use crate::report::{Clue, Exchange, Finding, Verdict};
use crate::wire::capture::Recording;
use crate::wire::{Monitors, Observed, Recorder, add_once};

/// How many events are kept around each finding, and from the end. A report shows fewer.
const BEFORE: u64 = 60;
const AFTER: u64 = 10;
const MOST_ASIDES: usize = 300;

pub(crate) struct Record {
    /// Who is being tested. Findings against the other end are our own doing.
    pub peer: Party,
    /// Where our own end has broken a rule, and which. That gives the peer cause to close.
    pub provoked: Vec<(ConnectionId, &'static Rule)>,
    /// Nothing is held against a peer that we have told to stop.
    pub judging: bool,
    pub cues: Cues,
    recorder: Recorder,
    names: Vec<String>,
    /// What led up to the findings, since a long recording loses its middle.
    history: BTreeMap<u64, Observed>,
    asides: Vec<Exchange>,
    /// In this step.
    withheld: Option<Withheld>,
    has_withheld: bool,
}

impl Deref for Record {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.recorder
    }
}

impl DerefMut for Record {
    fn deref_mut(&mut self) -> &mut Recorder {
        &mut self.recorder
    }
}

impl Record {
    pub fn new(peer: Party) -> Self {
        Self {
            peer,
            provoked: Vec::new(),
            judging: true,
            cues: Cues::default(),
            // The recording holds every event, so none needs remembering beside it.
            recorder: Recorder::new(Monitors::default(), 0),
            names: Vec::new(),
            history: BTreeMap::new(),
            asides: Vec::new(),
            withheld: None,
            has_withheld: false,
        }
    }

    /// The id of a new connection, which reports call by `name`.
    pub fn name_next(&mut self, name: Option<&str>) -> ConnectionId {
        let id = ConnectionId(self.names.len() as u32);
        self.names.push(name.map_or_else(|| format!("#{}", id.0 + 1), str::to_owned));
        id
    }

    pub fn iscsi(&mut self, connection: ConnectionId, kind: EventKind<Pdu>) {
        self.see(connection, kind, Observed::Tcp);
    }

    pub fn srp(&mut self, connection: ConnectionId, kind: EventKind<Message>) {
        self.see(connection, kind, Observed::Srp);
    }

    /// Records a message of the transport's own, which no monitor reads.
    pub fn aside(&mut self, connection: ConnectionId, from: Party, summary: String) {
        let frame = self.next_frame();
        if self.asides.len() < MOST_ASIDES {
            self.asides.push(Exchange::bare(frame, self.name(connection), from, summary));
        }
    }

    /// Counts a repeat, and drops a warning under a rule that has failed. True if the finding is new.
    pub fn add(&mut self, mut finding: Finding) -> bool {
        let is_graver = |it: &Finding| it.rule == finding.rule && it.verdict > finding.verdict;
        if self.withheld.is_some() || self.findings.iter().any(is_graver) {
            return false;
        }
        let frame = *finding.frame.get_or_insert(self.frame());
        if let Clue::Debt { until, .. } = &mut finding.clue {
            *until = self.frame();
        }
        let is_new = add_once(&mut self.findings, finding);
        if is_new {
            self.history.extend(around(&self.recorder.recording, frame));
        }
        is_new
    }

    /// Holds something against the peer that no monitor can know. True if the finding is new.
    pub fn blame(
        &mut self,
        rule: &'static Rule,
        only_warns: bool,
        expected: impl Into<String>,
        got: impl Into<String>,
    ) -> bool {
        let finding = Finding::breach(rule, self.peer, expected.into(), got.into());
        let verdict = if only_warns { Verdict::Warned } else { finding.verdict };
        self.add(Finding { verdict, ..finding })
    }

    /// The moves that the peer owes, oldest first.
    pub fn owed(&self) -> Vec<Obligation> {
        let mut owed = self.monitors.owed();
        owed.retain(|it| it.party == self.peer);
        owed
    }

    /// The oldest move that has been waited for long enough, and for how long.
    pub fn overdue(&self, deadlines: &Deadlines) -> Option<(Obligation, Duration)> {
        let aged = |owed: Obligation| {
            let waited = self.now().saturating_sub(owed.since);
            (self.judging && waited > deadlines.longest()).then_some((owed, waited))
        };
        self.owed().into_iter().find_map(aged)
    }

    /// Gives up on an overdue move, which is a finding.
    pub fn give_up(&mut self, owed: &Obligation, waited: Duration) {
        self.add(Finding::missed(owed, waited));
    }

    /// Why some of the traffic could not be judged, if so.
    pub fn unjudged(&self) -> Option<Stop> {
        self.unjudged.first().map(|(reason, _)| Stop::unjudged(reason))
    }

    /// Takes note if a send failed because the guard kept it back. True if so: the sender must then
    /// drop the connection, and what follows in this step is no fault of the peer's.
    pub fn was_withheld(&mut self, sent: &io::Result<()>) -> bool {
        let withheld = Withheld::of(sent);
        self.withheld = self.withheld.or(withheld);
        self.has_withheld |= withheld.is_some();
        withheld.is_some()
    }

    /// How a step ends: as it was `played`, unless the guard kept a part of it back.
    pub fn end_step(&mut self, played: Result<(), Halt>) -> Result<(), Halt> {
        self.withheld.take().map_or(played, |why| Err(Halt::Stop(Stop::Skipped(why.to_string()))))
    }

    /// The frame of `pdu`, or else of the peer's close, or else of the connection's last event.
    pub fn frame_of(&self, connection: ConnectionId, pdu: Option<&Pdu>) -> u64 {
        let is_it = |event: &Observed| match (event, pdu) {
            (Observed::Tcp(Event { kind: EventKind::Sent { message, .. }, .. }), Some(pdu)) => {
                message.header == pdu.header
            }
            _ => pdu.is_none() && event.closes().is_some_and(|(by, _)| by == self.peer),
        };
        let events = || self.recording.events(..).rev().filter(|it| it.connection() == connection);
        events().find(is_it).or_else(|| events().next()).map_or(self.frame(), |event| event.frame())
    }

    /// What was said, with no verdict.
    pub fn evidence(&self) -> Outcome {
        let (exchanges, recording) = (self.exchanges(), self.recording.clone());
        Outcome { exchanges, recording, cues: self.cues.clone(), ..Outcome::default() }
    }

    pub fn into_outcome(self, stop: Option<Stop>) -> Outcome {
        let exchanges = self.exchanges();
        let withheld = self.withheld.map(|why| Stop::Skipped(why.to_string()));
        let stop = withheld.or(stop).or(self.unjudged());
        let Recorder { mut findings, recording, .. } = self.recorder;
        let failures = findings.iter().filter(|it| it.verdict == Verdict::Failed);
        let broken: Vec<_> = failures.map(|it| it.rule).collect();
        findings.retain(|it| it.verdict == Verdict::Failed || !broken.contains(&it.rule));
        Outcome {
            findings,
            stop,
            exchanges,
            recording,
            cues: self.cues,
            has_withheld: self.has_withheld,
            ..Outcome::default()
        }
    }

    fn see<M>(
        &mut self,
        connection: ConnectionId,
        kind: EventKind<M>,
        protocol: fn(Event<M>) -> Observed,
    ) {
        if !self.judging {
            return;
        }
        let event = self.judge_live(connection, kind, protocol);
        let is_login = matches!(&event, Observed::Tcp(Event { kind: EventKind::Sent { message, .. }, .. }) if message.field("csg").is_some());
        self.recording.event(event);
        for finding in self.take_breaches() {
            if finding.blame != Some(self.peer.peer()) {
                let clue = if is_login { Clue::Login } else { Clue::Event };
                self.add(Finding { clue, ..finding.into() });
            } else if !self.provoked.contains(&(finding.connection, finding.rule)) {
                self.provoked.push((finding.connection, finding.rule));
            }
        }
    }

    fn exchanges(&self) -> Vec<Exchange> {
        let mut shown = self.history.clone();
        for frame in self.findings.iter().filter_map(|it| it.frame).chain([self.frame()]) {
            shown.extend(around(&self.recording, frame));
        }
        let arrows = shown.values().filter_map(|event| self.exchange(event));
        let mut exchanges: Vec<_> = arrows.chain(self.asides.iter().cloned()).collect();
        exchanges.sort_by_key(|exchange| exchange.frame);
        exchanges
    }

    /// Unlike a capture, a script also shows its connects, its silences and bytes that are no PDU.
    fn exchange(&self, event: &Observed) -> Option<Exchange> {
        let connection = self.name(event.connection());
        let Observed::Tcp(Event { kind, frame, .. }) = event else {
            return Some(Exchange { connection, ..event.exchange()? });
        };
        let (from, summary) = match kind {
            EventKind::Opened { .. } => (Party::Initiator, "connect"),
            EventKind::Closed { by, reset } => (*by, if *reset { "reset" } else { "close" }),
            EventKind::Gap { by } if *by == self.peer => (by.peer(), "(falls silent)"),
            EventKind::Garbled { by, reason } => (*by, reason.as_str()),
            _ => return Some(Exchange { connection, ..event.exchange()? }),
        };
        Some(Exchange::bare(*frame, connection, from, summary))
    }

    fn name(&self, ConnectionId(id): ConnectionId) -> String {
        self.names.get(id as usize).cloned().unwrap_or_else(|| format!("#{id}"))
    }
}

fn around(recording: &Recording, frame: u64) -> impl Iterator<Item = (u64, Observed)> {
    let events = recording.events(frame.saturating_sub(BEFORE)..=frame + AFTER);
    events.map(|event| (event.frame(), event.without_bulk()))
}

#[cfg(test)]
mod tests {
    use fabricheck_codec::iscsi::DataIn;

    use super::*;

    #[test]
    fn a_rule_has_one_finding_which_is_its_gravest_and_is_counted() {
        let (mut record, rule) = (Record::new(Party::Target), Rule::named("data-integrity"));
        let news = [true, false, false, true].map(|warns| record.blame(rule, warns, "a", "b"));
        assert_eq!(news, [true, true, false, false]);

        let [finding] = &record.into_outcome(None).findings[..] else { panic!("not one") };
        assert_eq!((finding.verdict, &finding.extra["count"]), (Verdict::Failed, &2.into()));
    }

    #[test]
    fn what_led_up_to_a_finding_outlasts_the_recording() {
        let mut record = Record::new(Party::Target);
        let id = record.name_next(Some("a"));
        let message = Pdu::new(DataIn::default()).with_data(vec![0; 32 << 10]);
        for frame in 1..=1200 {
            record.iscsi(id, EventKind::Sent { by: Party::Initiator, message: message.clone() });
            if frame == 600 {
                record.blame(Rule::named("data-integrity"), false, "a", "b");
            }
        }
        assert_eq!(record.recording.events(600..=600).count(), 0);

        let exchanges = record.into_outcome(None).exchanges;
        let frames: Vec<_> = exchanges.iter().map(|exchange| exchange.frame).collect();
        assert_eq!(frames, (540..=600).chain(1140..=1200).collect::<Vec<_>>());
    }
}
