//! Times the moves that are waited for, since a monitor forgets one as soon as anything ends it.

use std::time::Duration;

use fabricheck_model::{ConnectionId, Obligation, Standing};
use rustc_hash::FxHashMap;

use crate::wire::Monitors;

/// The monitors are asked this often by the capture's clock, so a busy capture pays little for it.
const INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Waits {
    open: FxHashMap<(ConnectionId, u64, String), Wait>,
    looked: Duration,
    oldest: Option<Duration>,
}

/// A move that had not come when it was last looked for.
pub(super) struct Wait {
    pub owed: Obligation,
    pub until: Duration,
    /// For how long it could be demanded.
    pub demanded: Duration,
    /// A later request has taken its place, so that its end is no sign of an answer.
    pub is_overtaken: bool,
    pub srp_credits: Option<i32>,
    pub window: Option<(u32, u32)>,
}

impl Waits {
    #[inline]
    pub(super) fn is_due(&self, now: Duration) -> bool {
        now >= self.looked + INTERVAL
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn has_any_since(&self, time: Duration) -> bool {
        self.oldest.is_some_and(|oldest| oldest <= time)
    }

    /// Takes the monitors' state to have held since the last look. Returns the waits that are over.
    /// `follows_request` says that nothing has happened since but a request that may end others.
    pub(super) fn look(
        &mut self,
        now: Duration,
        monitors: &Monitors,
        follows_request: bool,
    ) -> Vec<Wait> {
        let now = now.max(self.looked);
        let mut earlier = std::mem::take(&mut self.open);
        for owed in monitors.awaited() {
            let key = (owed.connection, owed.frame, owed.what.clone());
            if self.open.contains_key(&key) {
                continue;
            }
            let before = earlier.remove(&key);
            let mut demanded = before.as_ref().map_or(Duration::ZERO, |wait| wait.demanded);
            let gave_way = |it: Wait| it.is_overtaken || follows_request && it.owed.is_owed();
            let is_overtaken = owed.standing == Standing::Overtaken
                || !owed.is_owed() && before.is_some_and(gave_way);
            if matches!(owed.standing, Standing::Owed | Standing::Overtaken) {
                demanded += now.saturating_sub(self.looked.max(owed.since));
            }
            let srp_credits = monitors.srp.credits(owed.connection);
            let window = monitors.iscsi.window(owed.connection);
            self.open.insert(
                key,
                Wait { owed, until: now, demanded, is_overtaken, srp_credits, window },
            );
        }
        self.looked = now;
        self.oldest = self.open.values().map(|wait| wait.owed.since).min();
        oldest_first(earlier.into_values().collect())
    }

    pub(super) fn take_all(&mut self) -> Vec<Wait> {
        oldest_first(self.open.drain().map(|(_, wait)| wait).collect())
    }
}

impl Wait {
    pub(super) fn length(&self) -> Duration {
        self.until.saturating_sub(self.owed.since)
    }
}

fn oldest_first(mut waits: Vec<Wait>) -> Vec<Wait> {
    waits.sort_by(|a, b| (a.owed.frame, &a.owed.what).cmp(&(b.owed.frame, &b.owed.what)));
    waits
}
