//! For tests that run `fabricheck serve`.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use serde_json::Value;

pub fn serve(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.args(["serve", "--json"]).args(args);
    command
}

pub fn report(output: &Output) -> Value {
    let stderr = String::from_utf8_lossy(&output.stderr);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {stderr}"))
}

/// Each finding as `case rule verdict`.
pub fn findings(report: &Value) -> BTreeSet<String> {
    let line = |finding: &Value| {
        ["case", "rule", "verdict"].map(|key| finding[key].as_str().unwrap()).join(" ")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}
