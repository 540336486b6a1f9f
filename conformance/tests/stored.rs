//! What users stored with an earlier release still opens. The files in `data/version-1` are never rewritten.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/version-1")
}

fn fabricheck(line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.args(line.split(' ')).current_dir(folder()).output().unwrap()
}

/// A trace names its moves as the model's source does, so a rename there would break this.
#[test]
fn traces_replay_to_their_end() {
    let names =
        folder().read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let traces: Vec<_> = names.filter(|name| name.ends_with(".trace.json")).collect();
    assert_eq!(traces.len(), 5);
    for trace in traces {
        let output = fabricheck(&format!("check --replay {trace}"));
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(
            output.status.code() == Some(1) && text.contains("steps of the trace are possible"),
            "{trace}: {text}"
        );
    }
}

#[test]
fn a_case_and_a_hosts_file_load() {
    for line in [
        "pair --transport iser --list case.yaml",
        "pair --transport iser --hosts hosts.yaml --dry-run",
    ] {
        let output = fabricheck(line);
        assert!(output.status.success(), "{output:?}");
    }
}
