//! How long an owed move is waited for. The RFCs set few deadlines, so slow is not wrong.

use std::time::Duration;

const TIMEOUT: &str = "3";
const PATIENCE: &str = "45";

/// Every miss gets all the patience, so that no verdict depends on the cases before it.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Deadlines {
    /// How long a prompt answer may take
    #[arg(long, value_name = "SECONDS", default_value = TIMEOUT, value_parser = seconds)]
    pub timeout: Duration,
    /// How long to wait before a missing answer or close counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = PATIENCE, value_parser = seconds)]
    pub patience: Duration,
}

impl Deadlines {
    pub fn new(timeout: Duration, patience: Duration) -> Self {
        Self { timeout, patience }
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

    /// How long to wait for a move that the peer owes.
    pub fn longest(&self) -> Duration {
        self.patience.max(self.timeout)
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, from 0.001 to 86400")
}
