//! How long an owed move is waited for. The RFCs set few deadlines, so slow is not wrong.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabricheck_model::Rule;

const TIMEOUT: &str = "3";
const PATIENCE: &str = "45";

/// Clones share the record of which waits have been spent.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Deadlines {
    /// How long a prompt answer may take
    #[arg(long, value_name = "SECONDS", default_value = TIMEOUT, value_parser = seconds)]
    pub timeout: Duration,
    /// How long to wait before a missing answer or close counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = PATIENCE, value_parser = seconds)]
    pub patience: Duration,
    #[arg(skip)]
    spent: Arc<Mutex<HashSet<&'static str>>>,
}

/// What it means that a move did not come within [`Deadlines::limit`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Miss {
    /// It was given all our patience: a finding.
    Hang,
    /// An earlier miss under the same rule used up the patience: inconclusive.
    Unproven,
}

impl Deadlines {
    pub fn new(timeout: Duration, patience: Duration) -> Self {
        Self { timeout, patience, spent: Arc::default() }
    }

    /// How long to wait for a move that `rule` asks for.
    pub fn limit(&self, rule: &Rule) -> Duration {
        if self.spent().contains(rule.id) { self.timeout } else { self.longest() }
    }

    /// Records that a move which `rule` asks for had not come after `waited`.
    pub fn missed(&self, rule: &Rule, waited: Duration) -> Miss {
        self.spent().insert(rule.id);
        if waited >= self.longest() { Miss::Hang } else { Miss::Unproven }
    }

    /// Forgets which waits have been spent.
    pub fn renew(&self) {
        self.spent().clear();
    }

    /// For a report's `about`.
    pub fn about(&self) -> [(String, String); 2] {
        [("timeout", self.timeout), ("patience", self.patience)]
            .map(|(name, limit)| (name.to_owned(), format!("{} s", limit.as_secs_f64())))
    }

    /// The flags that give these deadlines.
    pub fn flags(&self) -> impl Iterator<Item = String> {
        [("timeout", self.timeout, TIMEOUT), ("patience", self.patience, PATIENCE)]
            .into_iter()
            .filter(|(_, limit, default)| seconds(default) != Ok(*limit))
            .flat_map(|(name, limit, _)| [format!("--{name}"), limit.as_secs_f64().to_string()])
    }

    pub fn longest(&self) -> Duration {
        self.patience.max(self.timeout)
    }

    fn spent(&self) -> std::sync::MutexGuard<'_, HashSet<&'static str>> {
        self.spent.lock().expect("nothing panics while it holds the lock")
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 86400")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_is_spent_once_for_each_rule() {
        let (short, long) = (Duration::from_secs(1), Duration::from_secs(9));
        let deadlines = Deadlines::new(short, long);
        let (login, logout) = (Rule::named("progress-login"), Rule::named("progress-logout"));

        assert_eq!(deadlines.missed(login, deadlines.limit(login)), Miss::Hang);
        assert_eq!(deadlines.missed(login, deadlines.limit(login)), Miss::Unproven);
        assert_eq!([deadlines.limit(login), deadlines.limit(logout)], [short, long]);
    }
}
