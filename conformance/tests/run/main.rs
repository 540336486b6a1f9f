//! `fabricheck run`, against real targets, our own, and peers that misbehave.

#[path = "../guests/mod.rs"]
mod guests;
#[cfg(feature = "rdma")]
#[path = "../guests/linux_target.rs"]
mod linux_target;
#[path = "../pinned/mod.rs"]
mod pinned;
#[path = "../support/mod.rs"]
mod support;

mod bystander;
mod checks;
mod gate;
mod harm;
mod hostile;
mod own_target;
mod proxy;
mod races;
mod random_cases;
mod real_targets;
mod usage;

use std::process::{Command, Output};

use serde_json::Value;

/// The secrets of `scripts/target.sh`, which our own target is given too.
const SECRETS: [(&str, &str); 2] = [
    ("FABRICHECK_CHAP_SECRET", "sixteen-byte-key"),
    ("FABRICHECK_TARGET_CHAP_SECRET", "another-16-bytes"),
];

/// `run --json` with leave to do anything.
fn command(url: &str, arguments: &[&str]) -> Command {
    let mut command = support::fabricheck();
    command.args(["run", url, "--json", "--allow-writes", "--allow-disruptive"]);
    command.args(arguments).envs(SECRETS);
    command
}

fn run(url: &str, arguments: &[&str]) -> Output {
    command(url, arguments).output().unwrap()
}

fn with_accounts(url: &str) -> String {
    url.replace("://", "://tester@") + "?target_user=target"
}

/// The rules of a report's findings.
fn broken(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}
