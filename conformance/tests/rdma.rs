//! The scripted iSER and SRP peers against Linux's, over soft-RoCE in the lab.

#![cfg(feature = "rdma")]

mod guests;

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

/// Runs one command line in the lab, and gives its report.
fn report(line: &str) -> Value {
    let _turn = guests::turn();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    let output = command.args(line.split_whitespace()).arg("--json").output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&output.stderr)))
}

/// Asserts that `passed` cases passed and that the others found just `known`, as `case rule`.
/// Those are the findings of Linux 6.1; on another kernel a difference is only shown.
fn assert_verdicts(report: &Value, passed: u64, known: &[&str]) {
    let name =
        |it: &Value| format!("{} {}", it["case"].as_str().unwrap(), it["rule"].as_str().unwrap());
    let found: BTreeSet<_> = report["findings"].as_array().unwrap().iter().map(name).collect();
    let known: BTreeSet<_> = known.iter().map(|&it| it.to_owned()).collect();
    let summary = &report["summary"];
    assert!(
        summary["passed"].as_u64().unwrap() >= passed && summary["inconclusive"] == 0,
        "{summary} {found:#?}"
    );
    if report["about"]["kernel"].as_str().unwrap().starts_with("6.1.") {
        assert_eq!(found, known);
    } else {
        eprintln!("differences from 6.1: {:#?}", found.symmetric_difference(&known));
    }
}

#[test]
fn ib_isert_moves_our_data_and_each_departure_is_reported_once() {
    let report = report(
        "run lab:iser iser/transfer/write iser/transfer/read@one-block iser/transfer/base-offset iser/cm/invalidation \
         iser/hello/unannounced iser/keys/understood iser/keys/declares-its-limit \
         iser/disconnect/awaiting-unsolicited-data reinstatement/new-numbers",
    );
    let known = [
        "iser/hello/unannounced 7145-5.1.3-b",
        "iser/keys/declares-its-limit 7145-6.7-a",
        "iser/keys/understood 7145-3.3-a",
        "iser/transfer/base-offset data-integrity",
    ];
    assert_verdicts(&report, 8, &known);
}

#[test]
#[ignore = "six of its cases each hold the portal for 15 s"]
fn ib_isert_is_blamed_only_for_an_unannounced_hello() {
    assert_verdicts(
        &report("run lab:iser iser/hello"),
        2,
        &["iser/hello/unannounced 7145-5.1.3-b"],
    );
}

#[test]
fn ib_srpt_moves_our_data_and_returns_our_credit() {
    let report = report(
        "run lab:srp srp/descriptor/direct srp/descriptor/indirect@four srp/descriptor/immediate@as-linux \
         srp/credit/full-depth srp/credit/aborted-commands srp/login/unknown-target-port srp/login/required-formats \
         srp/multichannel/replace srp/multichannel/first-of-many",
    );
    let known = [
        "srp/login/required-formats@unassigned srp-login-e",
        "srp/multichannel/first-of-many srp-multi-b",
    ];
    assert_verdicts(&report, 9, &known);
}

#[test]
#[ignore = "it boots guests of its own"]
fn ib_iser_is_served_and_survives_breaks_in_bursts_of_responses() {
    let report = report(
        "serve --transport iser --lab iser/initiator/data@data=both iser/initiator/burst-and-break",
    );
    assert_verdicts(&report, 2, &[]);
}

#[test]
#[ignore = "takes a minute"]
fn ib_srp_is_served_starved_of_credit_and_released() {
    let report =
        report("serve --transport srp --lab srp/initiator/plain srp/initiator/starved@cred-req");
    assert_verdicts(&report, 2, &[]);
}

#[test]
#[ignore = "it boots guests of its own"]
fn tgt_moves_our_data_over_iser() {
    let report = report("run lab:tgt-iser iser/transfer/read@one-block");
    // Each of its logins has the wrong ExpCmdSN.
    assert_verdicts(&report, 1, &["first-login 7143-11.12.8-a"]);
}

#[test]
#[ignore = "takes a minute"]
fn ib_srpt_is_walked() {
    let report = report("explore lab:srp --seed 1 --walks 4 --first-hang --outlast 5");
    assert_eq!(report["cases"][0]["verdict"], "passed", "{report:#}");
    assert!(report["coverage"]["moves"]["covered"].as_u64() >= Some(8), "{report:#}");
}

#[test]
#[ignore = "takes a minute"]
fn quick_srp_logins_do_not_exhaust_the_guest() {
    let report = report("run lab:srp srp/credit srp/login srp/logout srp/multichannel srp/tmf");
    assert_eq!(report["summary"]["failed"], 0, "{:#}", report["findings"]);
    assert_eq!(report["summary"]["inconclusive"], 0);
}

#[test]
#[ignore = "builds soft-iWARP"]
fn over_iwarp_linuxs_targets_move_our_data_and_refuse_as_over_roce() {
    let iser = "iser/transfer/write iser/transfer/read@one-block iser/transfer/base-offset iser/keys/understood";
    assert_verdicts(
        &report(&format!("run lab:iser --adapter siw {iser}")),
        4,
        &["iser/keys/understood 7145-3.3-a", "iser/transfer/base-offset data-integrity"],
    );
    let srp = "srp/descriptor/direct srp/descriptor/indirect@four srp/credit/full-depth srp/login/unknown-target-port";
    assert_verdicts(&report(&format!("run lab:srp --adapter siw {srp}")), 4, &[]);
}

#[test]
#[ignore = "builds soft-iWARP"]
fn over_iwarp_linuxs_initiators_are_served() {
    for case in ["iser/initiator/data@data=both", "srp/initiator/plain"] {
        let transport = case.split('/').next().unwrap();
        let report = report(&format!("serve --transport {transport} --lab --adapter siw {case}"));
        assert_verdicts(&report, 1, &[]);
    }
}

#[test]
#[ignore = "builds soft-iWARP"]
fn over_iwarp_a_pair_survives_a_cable_pull_but_ib_srpt_keeps_each_closed_channel() {
    let iser = report("pair --transport iser --adapter siw pair/cable-pull");
    assert!(matches!(iser["cases"][0]["verdict"].as_str(), Some("passed" | "warned")), "{iser:#}");
    let srp = report("pair --transport srp --adapter siw pair/clean-life");
    assert_verdicts(&srp, 0, &["pair/clean-life host-leak"]);
}
