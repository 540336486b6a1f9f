//! The flags of daily use.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use fabricheck_codec::iscsi::{Body, Pdu};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::{Target, fabricheck, json};
use crate::{SECRETS, broken, command, run, stderr};

fn list(arguments: &[&str]) -> Vec<String> {
    let listed =
        json(&fabricheck().args(["run", "--list", "--json"]).args(arguments).output().unwrap());
    let id = |case: &Value| case["id"].as_str().unwrap().to_owned();
    listed["cases"].as_array().unwrap().iter().map(id).collect()
}

#[test]
fn a_url_in_place_of_a_case_is_not_quoted() {
    let url = "iscsi://tester%sixteen-byte-key@127.0.0.1:1/iqn.2026-12.invalid:x/0";
    let output = run(url, &[url]);
    assert_eq!(output.status.code(), Some(2));
    assert!(!stderr(&output).contains("sixteen-byte-key"), "{output:?}");
}

#[test]
fn a_mistyped_lun_or_target_secret_accuses_nobody() {
    let target = crate::support::Target::start("tgt");
    let output = run(&format!("{}/7", target.url.rsplit_once('/').unwrap().0), &["read/"]);
    assert!(output.status.code() == Some(3) && stderr(&output).contains("no LUN 7"), "{output:?}");

    let target = OwnTarget::start(true);
    let mut mistyped = crate::command(&target.url, &["chap/mutual@usual"]);
    let output =
        mistyped.env("FABRICHECK_TARGET_CHAP_SECRET", "another-16-bites").output().unwrap();
    let report = json(&output);
    assert_eq!((output.status.code(), crate::broken(&report)), (Some(3), vec![]));
    assert!(report["cases"][0]["reason"].as_str().unwrap().contains("check that secret"));
}

#[test]
fn selectors_pick_by_id_prefix_and_rule() {
    assert_eq!(list(&["logout/connection@seven", "logout/connection@seven"]).len(), 1);
    assert_eq!(list(&["logout/session"]).len(), 8);
    assert!(list(&["logout/sess"]).contains(&"logout/session-ignores-cid".into()));
    assert!(list(&["7143-11.15.1-b"]).contains(&"logout/recovery-at-level-0".into()));

    let output = run(&OwnTarget::start(false).url, &["no-such-case"]);
    assert!(stderr(&output).contains("no-such-case") && output.status.code() == Some(2));
}

#[test]
fn shards_share_out_every_case_once() {
    let mut all = list(&[]);
    let mut shards = ["1/3", "2/3", "3/3"].map(|shard| list(&["--shard", shard])).concat();
    all.sort();
    shards.sort();
    assert!(all.len() >= 300);
    assert_eq!(shards, all);
}

#[test]
fn nothing_writes_or_resets_without_leave() {
    let target = OwnTarget::start(false);
    let (seen, harmful) = std::sync::mpsc::channel();
    let watch = move |_, pdu: &mut Pdu| {
        match pdu.body() {
            Body::ScsiCommand(it) if it.write => seen.send(pdu.to_string()).unwrap(),
            Body::TmfRequest(it) if (4..=7).contains(&it.function) => {
                seen.send(pdu.to_string()).unwrap()
            }
            _ => {}
        }
        Fate::Pass
    };
    let url = in_front_of(&target.url, Box::new(watch));
    let report = json(
        &fabricheck().args(["run", &url, "--json", "write/", "tmf/", "exit/wr"]).output().unwrap(),
    );

    assert_eq!(harmful.try_recv().ok(), None);
    let reasons: Vec<_> =
        report["cases"].as_array().unwrap().iter().map(|it| &it["reason"]).collect();
    assert!(reasons.contains(&&json!("needs --allow-writes")));
    assert!(reasons.contains(&&json!("needs --allow-disruptive")));
    assert!(report["summary"]["passed"].as_u64().unwrap() > 0);
}

#[test]
fn a_target_that_admits_one_name_only_skips_the_cases_with_two() {
    let target = OwnTarget::start(false);
    let url = in_front_of(
        &target.url,
        Box::new(|_, pdu| {
            let is_other =
                pdu.text().get("InitiatorName").is_some_and(|it| it != "iqn.2026-12.invalid:me");
            if is_other { Fate::Close } else { Fate::Pass }
        }),
    );
    let cases =
        ["login/long-name", "reinstatement/other-", "--initiator-name", "iqn.2026-12.invalid:me"];
    let summary = &json(&run(&url, &cases))["summary"];
    assert_eq!(
        *summary,
        json!({"passed": 1, "failed": 0, "warned": 0, "skipped": 3, "inconclusive": 0})
    );
}

#[test]
fn a_baseline_hides_known_failures_and_tells_of_those_that_are_gone() {
    let (target, folder) = (Target::start("tgt"), tempfile::tempdir().unwrap());
    let path = folder.path().join("baseline.json");
    let cases = ["logout/unknown-cid", "logout/in-order"];
    let first = run(&target.url, &cases);
    assert_eq!(first.status.code(), Some(1));
    std::fs::write(&path, &first.stdout).unwrap();

    let again = |url, more: &[&str]| {
        run(url, &[&cases, more, &["--baseline", path.to_str().unwrap()]].concat())
    };
    assert_eq!(again(&target.url, &[]).status.code(), Some(0));
    assert_eq!(again(&target.url, &["logout/recovery-at-level-0"]).status.code(), Some(1));

    let mended = OwnTarget::start(false);
    let gone = json!([{"case": "logout/unknown-cid", "rule": "7143-11.15.1-a"}]);
    assert_eq!(json(&again(&mended.url, &[]))["gone"], gone);
}

#[test]
fn strict_turns_a_warning_into_a_failure() {
    let target = Target::start("tgt");
    let status =
        |more: &[&str]| run(&target.url, &[&["login/identity-changes@isid"], more].concat()).status;
    assert_eq!([status(&[]).code(), status(&["--strict"]).code()], [Some(0), Some(1)]);
}

#[test]
fn a_failure_comes_with_a_command_a_case_and_a_capture_that_show_it_again() {
    let (target, folder) = (Target::start("tgt"), tempfile::tempdir().unwrap());
    let out = folder.path().to_str().unwrap();
    let report = json(&run(&target.url, &["logout/reserved-reason@three", "--out", out]));
    assert_eq!(broken(&report), ["7143-11-c"]);

    let words = shlex::split(report["cases"][0]["rerun"].as_str().unwrap()).unwrap();
    let rerun = fabricheck().args(&words[1..]).arg("--json").output().unwrap();
    assert_eq!(broken(&json(&rerun)), ["7143-11-c"]);

    let file =
        |index: usize| format!("{out}/{}", report["findings"][0]["files"][index].as_str().unwrap());
    assert_eq!(broken(&json(&run(&target.url, &[&file(0)]))), ["7143-11-c"]);
    let audit = fabricheck().args(["audit", &file(1), "--json"]).output().unwrap();
    assert!(broken(&json(&audit)).contains(&"7143-11-c"));
}

#[test]
fn the_reproducers_of_the_findings_page_are_cases() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/findings"));
    let files: Vec<_> =
        folder.unwrap().map(|it| it.unwrap().path().display().to_string()).collect();
    assert!(!files.is_empty());
    let runs = list(&files.iter().map(String::as_str).collect::<Vec<_>>());
    let cases = std::collections::BTreeSet::from_iter(runs.iter().map(|id| id.split('@').next()));
    assert_eq!(cases.len(), files.len());
}

#[test]
fn a_failure_in_a_login_shows_its_keys() {
    let fault = |_, pdu: &mut Pdu| {
        if pdu.opcode() == 0x23 {
            *pdu = pdu.clone().with_data([&pdu.data[..], b"TaskReporting=Odd\0"].concat());
        }
        Fate::Pass
    };
    let target = OwnTarget::start(false);
    let url = in_front_of(&target.url, Box::new(fault));
    let output = crate::support::fabricheck().args(["run", &url, "login/routes"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let shows = |key| text.lines().any(|line| line.starts_with("     ") && line.contains(key));
    assert!(shows("InitiatorName=iqn.") && shows("TaskReporting=Odd"), "{text}");
}

#[test]
fn secrets_reach_no_output() {
    let (target, folder) = (OwnTarget::start(true), tempfile::tempdir().unwrap());
    let url = target.url.replace("tester@", &format!("tester%{}@", SECRETS[0].1));
    let fault = |_, pdu: &mut Pdu| if pdu.opcode() == 0 { Fate::Close } else { Fate::Pass };
    let url = in_front_of(&url, Box::new(fault));
    let failed = run(&url, &["chap/one-way", "--out", folder.path().to_str().unwrap()]);
    assert!(json(&failed)["cases"][0]["rerun"].is_string());
    let mistyped = run(&url.replace("/1?", "/one?"), &[]);
    assert_eq!(mistyped.status.code(), Some(2));

    let misplaced = [&["explore", &url, &url][..], &["audit", &url], &[&url]].map(|words| {
        let output = crate::support::fabricheck().args(words).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains("<URL>"), "{output:?}");
        output.stderr
    });

    let page = std::fs::read(folder.path().join("report.html")).unwrap();
    let all = [failed.stdout, failed.stderr, mistyped.stderr, page, misplaced.concat()].concat();
    assert!(SECRETS.iter().all(|(_, secret)| !String::from_utf8_lossy(&all).contains(secret)));
}

#[test]
fn an_interrupted_run_still_reports() {
    let target = OwnTarget::start(false);
    let mut command = command(&target.url, &["logout/in-order", "ping/idle", "--slow"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    progress.read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();

    let output = child.wait_with_output().unwrap();
    let summary = &json(&output)["summary"];
    assert_eq!((&summary["passed"], &summary["inconclusive"]), (&json!(1), &json!(1)));
    assert_eq!(output.status.code(), Some(3));
}
