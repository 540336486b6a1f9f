//! The record of a conversation, and the monitor that reads along.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fabricheck_codec::iscsi::Pdu;
use fabricheck_model::{ConnectionId, Event, EventKind, Monitor, Party, Rule};

use crate::capture::Recording;
use crate::report::{self, Exchange};

/// Older events are forgotten past either limit.
const MAX_EVENTS: usize = 20_000;
const MAX_DATA_BYTES: usize = 32 << 20;
/// How many events before the first finding a report gets, and how many in all.
const SHOWN_BEFORE: u64 = 100;
const SHOWN: usize = 300;

pub(super) struct Journal {
    pub monitor: Monitor,
    /// Against the target. The list only grows.
    pub findings: Vec<report::Finding>,
    events: VecDeque<Event<Pdu>>,
    /// Messages that are no PDU, which the monitor does not read.
    asides: Vec<(u64, usize, Party, String)>,
    data_bytes: usize,
    frame: u64,
    start: Instant,
}

impl Journal {
    pub fn new(monitor: Monitor) -> Self {
        let (findings, events, asides) = Default::default();
        Self { monitor, findings, events, asides, data_bytes: 0, frame: 0, start: Instant::now() }
    }

    /// The number of the last event.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Records an event. What is sent or closed counts as delivered, since nothing is lost on an open link.
    pub fn record(&mut self, connection: usize, kind: EventKind<Pdu>) {
        self.frame += 1;
        let (connection, frame, at) = (ConnectionId(connection as u32), self.frame, self.now());
        let event = Event { connection, frame, at, kind };
        self.monitor.observe(&event);
        if let Some(delivery) = crate::transport::delivery(&event) {
            self.monitor.observe(&delivery);
        }
        for finding in self.monitor.take_findings() {
            if finding.blame != Some(Party::Initiator) {
                self.add(finding.into());
            }
        }
        self.monitor.take_notes();
        self.monitor.take_unjudged();

        self.data_bytes += data_length(&event);
        self.events.push_back(event);
        while self.events.len() > MAX_EVENTS || self.data_bytes > MAX_DATA_BYTES {
            self.data_bytes -= self.events.pop_front().as_ref().map_or(0, data_length);
        }
    }

    /// Records a message of the transport's own, for the report.
    pub fn aside(&mut self, connection: usize, by: Party, summary: String) {
        self.frame += 1;
        if self.asides.len() < SHOWN {
            self.asides.push((self.frame, connection, by, summary));
        }
    }

    /// Takes a finding that is graver than any before it under its rule.
    pub fn add(&mut self, finding: report::Finding) {
        let covers =
            |it: &report::Finding| it.rule == finding.rule && it.verdict >= finding.verdict;
        if !self.findings.iter().any(covers) {
            self.findings.push(finding);
        }
    }

    /// Adds a finding that takes more than the traffic to see.
    pub fn accuse(&mut self, rule: &'static Rule, frame: u64, expected: String, got: String) {
        self.add(accusation(rule, frame, expected, got));
    }

    /// The frame of `pdu`, or else of the target's close, or else of the connection's last event.
    pub fn frame_of(&self, connection: usize, pdu: Option<&Pdu>) -> u64 {
        let is_it = |event: &&Event<Pdu>| match (&event.kind, pdu) {
            (EventKind::Sent { message, .. }, Some(pdu)) => message.header == pdu.header,
            (EventKind::Closed { by, .. }, None) => *by == Party::Target,
            _ => false,
        };
        let events =
            || self.events.iter().rev().filter(|it| it.connection.0 as usize == connection);
        events().find(is_it).or(events().next()).map_or(self.frame, |event| event.frame)
    }

    pub fn recording(&self) -> Recording {
        let mut recording = Recording::default();
        self.events.iter().for_each(|event| recording.iscsi(event));
        recording
    }

    /// The part of the conversation around the first finding, or else its end.
    pub fn exchanges(&self, name: impl Fn(usize) -> String) -> Vec<Exchange> {
        let first = self.findings.iter().filter_map(|finding| finding.frame).min();
        let from = first.unwrap_or(self.frame).saturating_sub(SHOWN_BEFORE);
        let shown = self.events.iter().filter(|event| event.frame >= from).take(SHOWN);
        let pdus = shown.filter_map(|event| exchange(event, name(event.connection.0 as usize)));
        let asides = self.asides.iter().filter(|aside| aside.0 >= from).cloned();
        let asides = asides.map(|(frame, connection, from, summary)| {
            let (connection, fields) = (name(connection), Vec::new());
            Exchange { frame, connection, from, summary, fields, dropped: false }
        });
        let mut exchanges: Vec<_> = pdus.chain(asides).collect();
        exchanges.sort_by_key(|exchange| exchange.frame);
        exchanges
    }
}

pub(super) fn accusation(
    rule: &'static Rule,
    frame: u64,
    expected: String,
    got: String,
) -> report::Finding {
    report::Finding {
        frame: Some(frame),
        ..report::Finding::breach(rule, Party::Target, expected, got)
    }
}

fn exchange(event: &Event<Pdu>, connection: String) -> Option<Exchange> {
    let (from, summary) = match &event.kind {
        EventKind::Sent { by, message } => {
            return Some(Exchange::of_pdu(event.frame, connection, *by, message));
        }
        EventKind::Opened { .. } => (Party::Initiator, "connect".into()),
        EventKind::Closed { by, reset } => (*by, if *reset { "reset" } else { "close" }.into()),
        EventKind::Gap { .. } => (Party::Initiator, "(falls silent)".into()),
        EventKind::Garbled { by, reason } => (*by, reason.clone()),
        _ => return None,
    };
    let (frame, fields) = (event.frame, Vec::new());
    Some(Exchange { frame, connection, from, summary, fields, dropped: false })
}

fn data_length(event: &Event<Pdu>) -> usize {
    match &event.kind {
        EventKind::Sent { message, .. } => message.data.len(),
        _ => 0,
    }
}
