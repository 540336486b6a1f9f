//! What this machine can do, and what to install where it cannot.

mod lab;
mod rdma;

use std::fmt;

use serde::Serialize;

pub(crate) use lab::boot;

#[derive(Debug, Serialize)]
pub(crate) struct Check {
    name: &'static str,
    pub ok: bool,
    /// What was found, a line each.
    found: Vec<String>,
    /// What to do, if it is not ok.
    advice: Option<String>,
}

pub(crate) fn examine() -> Vec<Check> {
    let tcp =
        Check::new("iSCSI over TCP", ["needs nothing more; nor do check, audit and explain"], None);
    [tcp].into_iter().chain(rdma::examine()).chain(lab::examine()).collect()
}

impl Check {
    fn new(
        name: &'static str,
        found: impl IntoIterator<Item: ToString>,
        advice: Option<&str>,
    ) -> Self {
        let found = found.into_iter().map(|line| line.to_string()).collect();
        Self { name, ok: advice.is_none(), found, advice: advice.map(str::to_owned) }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice =
            self.advice.iter().flat_map(|advice| advice.lines()).map(|line| format!("-> {line}"));
        let lines: Vec<_> = self.found.iter().cloned().chain(advice).collect();
        let state = if self.ok { "ok" } else { "no" };
        write!(f, "{state}  {:<16}{}", self.name, lines.join(&format!("\n{:20}", "")))
    }
}
