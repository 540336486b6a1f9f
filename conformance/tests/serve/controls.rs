//! A case passes only if its situation came about, and blames only what a plain target does not bring out.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpStream;

use serde_json::Value;

use crate::serving::{findings, report, serve};
use crate::toy::Flaw;
use crate::{Waiting, against_toy};

/// Each would be passed or skipped by an initiator that gives up.
const GIVING_UP_IS_RIGHT: [&str; 6] = [
    "initiator/chap/wrong-proof@wrong",
    "initiator/chap/other-hashes@sha-1",
    "initiator/discovery/send-targets",
    "initiator/keys/rejected",
    "initiator/login/refused@not-found",
    "initiator/logout/cleanup-failed",
];

fn verdicts(report: &Value) -> BTreeSet<&str> {
    report["cases"].as_array().unwrap().iter().map(|it| it["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_command_that_always_fails_or_never_logs_in_is_inconclusive() {
    let only_connects = r#"bash -c ': <>"/dev/tcp/${FABRICHECK_PORTAL/://}"'"#;
    for exec in ["true", only_connects, "sh -c 'iscsi-inq $0; exit 1'"] {
        let mut command = serve(&GIVING_UP_IS_RIGHT);
        let output = command.args(["initiator/plain", "--exec", exec]).output().unwrap();
        let report = report(&output);
        assert_eq!(verdicts(&report), ["inconclusive"].into(), "{exec}: {report:#}");
        assert_eq!(output.status.code(), Some(3));
    }
}

#[test]
fn a_baseline_does_not_excuse_a_command_that_does_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let baseline = folder.path().join("baseline.json");
    for earlier in ["true", "iscsi-inq"] {
        let cases = ["initiator/plain", "initiator/login/refused"];
        fs::write(&baseline, serve(&cases).args(["--exec", earlier]).output().unwrap().stdout)
            .unwrap();
        let output = serve(&cases).args(["--exec", "true", "--baseline"]).arg(&baseline).output();
        assert_eq!(output.unwrap().status.code(), Some(3), "{earlier}");
    }
}

#[test]
fn leaving_a_false_target_proves_nothing_if_a_true_one_is_left_too() {
    let exec = "sh -c 'iscsi-inq $0 && test -z \"$FABRICHECK_TARGET_CHAP_SECRET\"'";
    for (exec, verdict) in [(exec, "inconclusive"), ("iscsi-inq", "passed")] {
        let output = serve(&[GIVING_UP_IS_RIGHT[0], "--exec", exec]).output().unwrap();
        assert_eq!(verdicts(&report(&output)), [verdict].into());
    }
}

#[test]
fn a_case_whose_stimulus_was_never_sent_is_skipped() {
    for (case, flaw) in [
        ("read/status-in-data", Some(Flaw::DoesNoIo)),
        ("read/empty-data-in", Some(Flaw::DoesNoIo)),
        ("framing/reserved-bits@data-in", Some(Flaw::DoesNoIo)),
        ("numbering/stat-sn-wraps@zero", None),
        ("read/small-sequences", None),
    ] {
        let report = against_toy(&format!("initiator/{case}"), flaw, "45");
        assert_eq!(verdicts(&report), ["skipped"].into(), "{report:#}");
    }
}

#[test]
fn a_close_is_laid_to_the_stimulus_only_if_a_plain_target_gets_a_logout() {
    for case in
        ["data-in", "scsi-response"].map(|pdu| format!("initiator/framing/reserved-bits@{pdu}"))
    {
        let always = against_toy(&case, Some(Flaw::NeverLogsOut), "45");
        assert_eq!(verdicts(&always), ["passed"].into(), "{always:#}");
        let provoked = against_toy(&case, Some(Flaw::LeavesAfterReservedBits), "45");
        assert_eq!(findings(&provoked), [format!("{case} 7143-11-b warned")].into());
    }
}

#[test]
fn a_plain_target_that_nobody_logged_in_to_has_judged_nothing() {
    let server = Waiting::start(&[]);
    drop(TcpStream::connect(server.portal()).unwrap());
    let stranger = format!("iscsi://{}/iqn.2026-01.invalid.example:other/1", server.portal());
    std::process::Command::new("iscsi-inq").arg(stranger).output().unwrap();
    let output = server.interrupt();
    assert_eq!(report(&output)["cases"][0]["reason"], "no initiator logged in");
    assert_eq!(output.status.code(), Some(3));
}

#[test]
fn an_initiator_that_is_slow_to_read_is_not_cut_off() {
    let report = against_toy("initiator/read/status-in-data", Some(Flaw::Slow), "45");
    assert_eq!(verdicts(&report), ["passed"].into(), "{report:#}");
}
