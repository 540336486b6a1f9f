//! The captures that a live run saves tell `audit` what they told the run.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;
use support::{Target, fabricheck, json};

fn rules<'a>(findings: impl IntoIterator<Item = &'a Value>) -> BTreeSet<&'a str> {
    findings.into_iter().map(|finding| finding["rule"].as_str().unwrap()).collect()
}

/// Runs the command and audits its captures. Returns how many findings against `peer` agree, and the
/// rules of those that `audit` could only quote.
fn compare(command: &mut Command, peer: &str) -> (usize, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let live = json(&command.args(["--json", "--out"]).arg(folder.path()).output().unwrap());
    let against_peer = |report: &Value| -> Vec<Value> {
        let findings = report["findings"].as_array().unwrap().iter();
        findings.filter(|finding| finding["blame"] == peer).cloned().collect()
    };

    let mut by_capture = BTreeMap::<String, Vec<Value>>::new();
    for finding in against_peer(&live) {
        let mut files = finding["files"].as_array().unwrap().iter().filter_map(Value::as_str);
        let capture = files.find(|file| file.ends_with(".pcapng")).unwrap().to_owned();
        by_capture.entry(capture).or_default().push(finding);
    }
    let (mut agreed, mut quoted) = (0, Vec::new());
    for (file, of_run) in by_capture {
        let audit = fabricheck().args(["audit", "--json"]).arg(folder.path().join(&file)).output();
        let audit = json(&audit.unwrap());
        let audited = against_peer(&audit);
        let (found, noted) = (rules(&audited), rules(audit["noted_by_run"].as_array().unwrap()));
        assert_eq!(&found | &noted, rules(&of_run), "{file}");
        agreed += found.len();
        quoted.extend(noted.into_iter().map(String::from));
    }
    (agreed, quoted)
}

fn compare_run(kind: &str, selectors: &[&str]) -> (usize, Vec<String>) {
    let target = Target::start(kind);
    let twin = format!("{}-chap", target.url.split('/').nth(3).unwrap());
    let mut run = fabricheck();
    run.args(["run", &target.url.replace("://", "://tester@"), "--chap-target", &twin]);
    run.env("FABRICHECK_CHAP_SECRET", "sixteen-byte-key").arg("--allow-writes").args(selectors);
    compare(&mut run, "target")
}

#[test]
#[ignore = "takes a minute"]
fn every_finding_against_tgt_is_found_again() {
    let (agreed, quoted) = compare_run("tgt", &[]);
    // Wrong data takes the disk's contents to see, and a close at a legal request counts only if it comes in every play.
    let beyond_a_capture = ["data-fence", "data-integrity", "7143-11.10-b"];
    let is_explained = quoted.iter().all(|rule| beyond_a_capture.contains(&rule.as_str()));
    assert!(agreed >= 50 && is_explained, "{agreed} agree, and not {quoted:?}");
}

#[test]
#[ignore = "takes a minute"]
fn so_is_istgts_giving_up_on_what_is_legal() {
    let cases = [
        "keys/hex-numbers@lower",
        "text/in-pieces",
        "login/unknown-target",
        "chap/failed-reinstatement@wrong-response",
        "chap/base64@one-way",
    ];
    let (agreed, quoted) = compare_run("istgt", &cases);
    assert!(agreed >= 6 && quoted.is_empty(), "{agreed} agree, and not {quoted:?}");
}

#[test]
fn so_is_an_initiators() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/initiators/libiscsi.sh");
    let cases = [
        "initiator/keys/continued-text",
        "initiator/login/redirected@temporary",
        "initiator/reinstatement/after-loss",
    ];
    let mut serve = fabricheck();
    serve.args(["serve", "--exec", &shlex::try_quote(script).unwrap()]).args(cases);
    let (agreed, quoted) = compare(&mut serve, "initiator");
    assert!(agreed >= 5 && quoted.is_empty(), "{agreed} agree, and not {quoted:?}");
}

#[test]
fn what_only_the_case_knows_is_quoted_and_is_no_finding() {
    let folder = tempfile::tempdir().unwrap();
    let (target, case) = (Target::start("tgt"), folder.path().join("case.yaml"));
    let steps = "[login: {}, expect: {keys: {TargetAlias: unheard-of}}]";
    std::fs::write(&case, format!("title: t\nrules: [7143-6.2-c]\nsteps: {steps}")).unwrap();
    let (agreed, quoted) = compare(fabricheck().args(["run", &target.url]).arg(case), "target");
    assert_eq!((agreed, quoted), (0, vec!["7143-6.2-c".to_owned()]));
}
