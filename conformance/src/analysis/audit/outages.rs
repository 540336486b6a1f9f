//! Hangs that outlive their connections: an initiator gives up long before we would, and tries again.

use std::time::Duration;

use fabricheck_model::{Due, Finding, Obligation};
use rustc_hash::FxHashMap;

use super::waits::Wait;
use crate::report::nothing_within;

const MAX_OUTAGES: usize = 4096;

#[derive(Default)]
pub(super) struct Outages {
    by_portal: FxHashMap<String, Outage>,
}

/// Waits that were given up one after the other, while no login at their portal got its answer.
struct Outage {
    first: Obligation,
    until: Duration,
    /// For how much of that time something was waited for.
    waited: Duration,
    logins: u32,
    /// A login on a later connection was ignored too. One cut cable cannot explain both.
    again: bool,
    is_reported: bool,
}

impl Outages {
    pub(super) fn end(&mut self, portal: &str) {
        self.by_portal.remove(portal);
    }

    /// Adds a wait for the target. `was_ignored` says that it had the request, and time to answer.
    pub(super) fn prolong(
        &mut self,
        portal: &str,
        wait: &Wait,
        was_ignored: bool,
        patience: Duration,
    ) -> Option<Finding> {
        let (owed, is_login) = (&wait.owed, wait.owed.due == Due::Login);
        if self.by_portal.get(portal).is_some_and(|it| owed.since > it.until + patience) {
            self.end(portal);
        }
        if was_ignored && self.by_portal.len() < MAX_OUTAGES {
            self.by_portal.entry(portal.to_owned()).or_insert_with(|| Outage::new(owed));
        }
        let outage = self.by_portal.get_mut(portal).filter(|_| is_login || was_ignored)?;
        outage.waited += wait.until.saturating_sub(outage.until.max(owed.since));
        outage.until = outage.until.max(wait.until);
        outage.logins += u32::from(is_login);
        outage.again |= is_login && was_ignored && owed.connection != outage.first.connection;

        let Outage { first, until, waited, logins, again, is_reported } = outage;
        let length = until.saturating_sub(first.since);
        let is_hang = is_login && *again && length >= patience && *waited >= length / 2;
        if !is_hang || std::mem::replace(is_reported, true) {
            return None;
        }
        let (nothing, what, frame) = (nothing_within(length), &first.what, first.frame);
        let got = format!(
            "{nothing} of frame {frame}, when it came to owe {what}; this is attempt {logins} to log in since"
        );
        Some(owed.missed(got))
    }
}

impl Outage {
    fn new(first: &Obligation) -> Self {
        let (waited, logins, again, is_reported) = Default::default();
        Self { first: first.clone(), until: first.since, waited, logins, again, is_reported }
    }
}
