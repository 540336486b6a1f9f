//! Feeds the monitors, and files what they say under the session that it concerns.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::time::Duration;

use fabricheck_model::{ConnectionId, Due, Finding, Obligation, Party};

use super::Options;
use super::sessions::{Debt, Sessions};
use crate::report::{Output, nothing_within};
use crate::wire::{Monitors, Observed, Observer};

/// How many events are kept, over all connections, to show what led up to a finding.
const RECENT: usize = 64;
/// How many events pass between two collections from the monitors.
const BATCH: usize = 16;
/// How much of a listing is gathered before it is written.
const LISTING_BYTES: usize = 32 << 10;

pub(super) struct Auditor<'a> {
    options: &'a Options,
    output: &'a Output,
    monitors: Monitors,
    results: Results,
    recent: VecDeque<Observed>,
    uncollected: usize,
    /// The time of the first frame.
    origin: Option<Duration>,
    listing: String,
}

#[derive(Default)]
pub(super) struct Results {
    pub sessions: Sessions,
    pub unjudged: BTreeMap<&'static str, u64>,
    pub departures: Vec<Finding>,
}

impl<'a> Auditor<'a> {
    pub(super) fn new(options: &'a Options, output: &'a Output, is_whole_run: bool) -> Self {
        Self {
            options,
            output,
            monitors: if is_whole_run { Monitors::default() } else { Monitors::partial_view() },
            results: Results::default(),
            recent: VecDeque::with_capacity(RECENT),
            uncollected: 0,
            origin: None,
            listing: String::new(),
        }
    }

    pub(super) fn start_at(&mut self, at: Duration) {
        self.origin.get_or_insert(at);
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Observed) {
        if event.is_delivery() {
            return self.monitors.observe(&event);
        }
        let (connection, close) = (event.connection(), event.closes());
        if let Some(portal) = event.opens() {
            self.results.sessions.open(connection, portal, event.frame(), self.seconds(event.at()));
        }
        if let Some((by, _)) = close {
            self.note_unanswered(&event, by);
        }
        if self.options.decode {
            self.list(&event);
        }
        self.monitors.observe(&event);

        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(event.without_bulk());
        self.uncollected += 1;
        if self.uncollected == BATCH || close.is_some() {
            self.collect();
        }
        if let Some((by, reset)) = close {
            self.results.sessions.close(connection, by, reset);
        }
    }

    /// Settles what is still owed at the end of the capture.
    pub(super) fn finish(mut self, observer: &Observer) -> Results {
        self.collect();
        self.flush_listing();
        let heard = observer.heard_until();
        for owed in self.monitors.owed() {
            let waited = observer.now().saturating_sub(owed.since);
            // Only a later packet of the debtor shows that its move is not just missing from the capture.
            let heard = heard.get(&owed.connection).map(|heard| heard[owed.party as usize]);
            let proven = heard.unwrap_or_default().saturating_sub(owed.since);
            let is_proven = proven >= self.options.patience && !proven.is_zero();
            // A channel without credit falls silent, so the capture's own length has to do.
            if is_proven || owed.due == Due::Credit && waited >= self.options.patience {
                let seconds = if is_proven { proven } else { waited }.as_secs_f64();
                let mut finding = owed.missed(nothing_within(Duration::from_secs_f64(seconds)));
                // A command, such as a rewind, may take any time.
                finding.lenient |= !is_proven || owed.due == Due::Answer;
                self.results.sessions.add_finding(finding, &self.recent);
            }
            let debt = self.debt(&owed, waited, "the capture ended".to_owned());
            self.results.sessions.add_debt(owed.connection, debt);
        }
        self.results.sessions.finish();
        self.results
    }

    fn collect(&mut self) {
        self.uncollected = 0;
        for note in self.monitors.take_notes() {
            let seconds = self.seconds(note.at);
            self.results.sessions.add_note(note, seconds);
        }
        for finding in self.monitors.take_findings() {
            self.results.sessions.add_finding(finding, &self.recent);
        }
        for reason in self.monitors.take_unjudged() {
            *self.results.unjudged.entry(reason).or_default() += 1;
        }
        self.results.departures.extend(self.monitors.iser.take_departures());
    }

    /// A close cancels what was owed, so this is the last chance to see it.
    fn note_unanswered(&mut self, close: &Observed, by: Party) {
        if self.results.sessions.is_closing(close.connection()) {
            return;
        }
        self.collect();
        for owed in self.monitors.owed() {
            if owed.connection == close.connection() && owed.due != Due::Close {
                let until = format!("the {by} closed in frame {}", close.frame());
                let debt = self.debt(&owed, close.at().saturating_sub(owed.since), until);
                self.results.sessions.add_debt(owed.connection, debt);
            }
        }
    }

    fn debt(&self, owed: &Obligation, waited: Duration, until: String) -> Debt {
        let window = self.monitors.iscsi.window(owed.connection);
        Debt {
            party: owed.party,
            what: owed.what.clone(),
            connection: owed.connection.0,
            frame: owed.frame,
            seconds: waited.as_secs_f64(),
            until,
            srp_credits: self.monitors.srp.credits(owed.connection),
            exp_cmd_sn: window.map(|(expected, _)| expected),
            max_cmd_sn: window.map(|(_, most)| most),
        }
    }

    fn list(&mut self, event: &Observed) {
        let Some(exchange) = event.exchange() else { return };
        let arrow = if exchange.from == Party::Initiator { "I->T" } else { "I<-T" };
        let (frame, seconds, ConnectionId(id)) =
            (event.frame(), self.seconds(event.at()), event.connection());
        let _ = write!(
            self.listing,
            "{frame:>7} {seconds:>11.6} #{id:<3} {arrow} {}",
            exchange.summary
        );
        for (key, value) in exchange.keys() {
            let _ = write!(self.listing, " {}={}", key.escape_debug(), value.escape_debug());
        }
        self.listing.push('\n');
        if self.listing.len() > LISTING_BYTES {
            self.flush_listing();
        }
    }

    fn flush_listing(&mut self) {
        if self.listing.pop().is_some() {
            self.output.say(&self.listing);
            self.listing.clear();
        }
    }

    fn seconds(&self, at: Duration) -> f64 {
        at.saturating_sub(self.origin.unwrap_or_default()).as_secs_f64()
    }
}
