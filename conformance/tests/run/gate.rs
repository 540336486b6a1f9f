//! Exit status 0 means that what was asked for was judged.

use std::fs;
use std::process::Output;
use std::sync::{Arc, Mutex};

use fabricheck_codec::iscsi::{Body, Pdu};
use serde_json::Value;
use tempfile::TempDir;

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::{Target, fabricheck, json};
use crate::{broken, stderr};

fn run(url: &str, arguments: &[&str]) -> Output {
    fabricheck().args(["run", url, "--json"]).args(arguments).output().unwrap()
}

fn ids_with<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let cases = report["cases"].as_array().unwrap().iter();
    cases.filter(|it| it["verdict"] == verdict).map(|it| it["id"].as_str().unwrap()).collect()
}

#[test]
fn a_selector_or_a_shard_with_nothing_judged_is_incomplete() {
    let target = OwnTarget::start(false);
    for (arguments, complaint) in [
        (&["write/"][..], "no case of write/ was judged (needs --allow-writes)"),
        (&["logout/in-order", "write/"], "no case of write/ was judged"),
        (&["logout/in-order", "--shard", "2/2"], "no case was judged"),
        (&["write/", "--shard", "1/2"], "no case of write/ was judged"),
        (&["ping/echo", "write/", "--shard", "1/2"], "no case of write/ was judged"),
    ] {
        let folder = TempDir::new().unwrap();
        let out = folder.path().to_str().unwrap();
        let output = run(&target.url, &[arguments, &["--out", out]].concat());
        assert!(
            output.status.code() == Some(3) && stderr(&output).contains(complaint),
            "{output:?}"
        );
        assert!(fs::read_to_string(folder.path().join("report.xml")).unwrap().contains("<error"));
        assert_eq!(fabricheck().args(["report", out]).output().unwrap().status.code(), Some(3));
    }
    assert_eq!(run(&target.url, &["logout/"]).status.code(), Some(0));
}

#[test]
fn the_summary_says_how_many_cases_each_flag_would_add() {
    let target = OwnTarget::start(false);
    let skipped = |flags: &[&str]| {
        let output = run(&target.url, &[&["tmf/"], flags].concat());
        let report = json(&output);
        let cases = report["cases"].as_array().unwrap().iter();
        (cases.filter(|it| it["missing_flags"].is_array()).count(), stderr(&output))
    };
    let (without, text) = skipped(&[]);
    for flag in ["--allow-writes", "--allow-disruptive"] {
        let added = without - skipped(&[flag]).0;
        assert!(
            added > 1 && text.contains(&format!("\n{flag} would add {added} cases.")),
            "{text}"
        );
    }
}

#[test]
fn a_case_that_the_baseline_judged_must_be_judged_again() {
    let (target, folder) = (OwnTarget::start(false), TempDir::new().unwrap());
    let baseline = folder.path().join("baseline.json");
    fs::write(&baseline, run(&target.url, &["logout/", "--allow-writes"]).stdout).unwrap();

    let again = |flags: &[&str]| {
        run(&target.url, &[&["logout/", "--baseline", baseline.to_str().unwrap()], flags].concat())
    };
    assert_eq!(again(&["--allow-writes"]).status.code(), Some(0));
    let output = again(&[]);
    assert!(
        output.status.code() == Some(3) && stderr(&output).contains("was judged in the baseline"),
        "{output:?}"
    );
}

#[test]
fn a_run_that_fails_to_start_leaves_no_green_report_and_loses_no_baseline() {
    let (target, folder) = (OwnTarget::start(false), TempDir::new().unwrap());
    let (url, out) = (target.url.clone(), folder.path().to_str().unwrap());
    let files = || {
        let mut names: Vec<_> =
            fs::read_dir(out).unwrap().map(|it| it.unwrap().file_name()).collect();
        names.sort();
        names
    };
    let nobody_listens = "iscsi://127.0.0.1:1/iqn.2026-12.invalid:x/0";
    for (bad_url, selector, status) in
        [(nobody_listens, "logout/in-order", 3), (&url, "no-such-case", 2)]
    {
        let green = run(&url, &["logout/in-order", "--out", out]);
        assert_eq!(files(), ["report.html", "report.json", "report.xml"]);

        let output = run(bad_url, &[selector, "--out", out, "--baseline", out]);
        assert_eq!((output.status.code(), files()), (Some(status), vec!["report.json.old".into()]));
        assert_eq!(fs::read(folder.path().join("report.json.old")).unwrap(), green.stdout);
    }
}

/// Runs `cases` against a tgt that is killed at the first PDU for which `is_fatal` holds.
fn until_death(
    cases: &[&str],
    mut is_fatal: impl FnMut(&Pdu) -> bool + Send + 'static,
) -> (String, Output) {
    let target = Target::start("tgt");
    let (url, target) = (target.url.clone(), Arc::new(Mutex::new(Some(target))));
    let victim = Arc::clone(&target);
    let fault = move |_, pdu: &mut Pdu| {
        if is_fatal(pdu) {
            victim.lock().unwrap().take();
        }
        Fate::Pass
    };
    let url = in_front_of(&url, Box::new(fault));
    let output = run(&url, &[cases, &["--timeout", "0.5", "--patience", "1"]].concat());
    target.lock().unwrap().take();
    (url, output)
}

#[test]
fn the_case_after_which_a_target_dies_is_named_with_the_command_that_goes_on() {
    let cases =
        ["login/late-transit", "logout/in-order", "login/beside-others", "login/version-range"];
    let is_logout = |pdu: &Pdu| matches!(pdu.body(), Body::LogoutRequest(_));
    // This one dies only once it has served the login that follows the case.
    let mut has_seen_logout = false;
    let soon_after = move |pdu: &Pdu| {
        has_seen_logout |= is_logout(pdu);
        has_seen_logout
            && matches!(pdu.body(), Body::LoginResponse(it) if it.transit && it.nsg == 3)
    };

    for (url, output) in [until_death(&cases, is_logout), until_death(&cases, soon_after)] {
        let report = json(&output);
        assert_eq!(
            (ids_with(&report, "failed"), broken(&report)),
            (vec![cases[1]], vec!["progress-isolation"]),
            "{report:#}"
        );
        assert_eq!(ids_with(&report, "inconclusive"), cases[2..]);

        let (command, restarted) = (report["go_on"].as_str().unwrap(), OwnTarget::start(false));
        assert!(stderr(&output).contains(command));
        let words = shlex::split(&command.replace(&url, &restarted.url)).unwrap();
        let rest = json(&fabricheck().args(&words[1..]).arg("--json").output().unwrap());
        assert_eq!(ids_with(&rest, "passed"), cases[2..]);
    }
}

#[test]
fn a_warning_on_the_way_does_not_hide_that_a_case_was_skipped() {
    let target = Target::start("tgt");
    let output = run(&target.url, &["tmf/level-2-functions@task"]);
    let case = &json(&output)["cases"][0];
    assert!(case["verdict"] == "warned" && case["reason"].is_string(), "{case}");
    assert_eq!(output.status.code(), Some(3));
}
