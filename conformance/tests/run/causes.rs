//! A run's causes, and their reproducers as a maintainer would run them.

use std::path::Path;
use std::process::{Command, Output};

use fabricheck_codec::iscsi::{Body, Pdu, Text};
use serde_json::Value;
use tempfile::TempDir;

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::{Target, fabricheck, free_port, json};
use crate::{SECRETS, guests, run, with_accounts};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn stored(folder: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap()
}

fn python(script: &Path, url: &str) -> Output {
    Command::new("python3").arg("-IS").arg(script).arg(url).envs(SECRETS).output().unwrap()
}

/// The causes whose reproducer is lacking, or does not end with `status` against the target.
fn mistold(folder: &Path, url: &str, status: i32) -> Vec<String> {
    let try_out = |cause: &Value| {
        let Some(path) = cause["reproducer"].as_str() else {
            let bug = folder.join(cause["folder"].as_str().unwrap()).join("bug.md");
            return Some(std::fs::read_to_string(bug).unwrap());
        };
        let mut command = Command::new(folder.join(path));
        let output = command
            .arg(url)
            .envs(SECRETS)
            .envs(["DMESG", "DISK_HOLD", "DISK_RELEASE", "ADMIN"].map(|it| (it, "true")))
            .output()
            .unwrap();
        (output.status.code() != Some(status)).then(|| format!("{path}: {output:?}"))
    };
    list(&stored(folder)["causes"]).iter().filter_map(try_out).collect()
}

fn reproducers_tell_on_tgt(selectors: &[&str]) -> Value {
    let (target, out) = (Target::start("tgt"), TempDir::new().unwrap());
    let report =
        json(&run(&target.url, &[selectors, &["--out", out.path().to_str().unwrap()]].concat()));
    assert_eq!(mistold(out.path(), &OwnTarget::start(false).url, 0), [""; 0]);
    // The run may have left its own target dead, and so may the reproducer of a crash.
    for cause in list(&report["causes"]) {
        let fresh = Target::start("tgt");
        let output = python(&out.path().join(cause["reproducer"].as_str().unwrap()), &fresh.url);
        assert_eq!(output.status.code(), Some(1), "{}: {output:?}", cause["rule"]);
    }
    report
}

#[test]
fn a_sample_of_reproducers_on_tgt() {
    let cases = [
        "reinstatement/late-data-does-not-land@r2t,route=skip-security",
        "logout/unknown-cid",
        "read/sizes@smallest",
    ];
    let report = reproducers_tell_on_tgt(&cases);
    let rules =
        Vec::from_iter(list(&report["causes"]).iter().map(|it| it["rule"].as_str().unwrap()));
    assert_eq!(rules, ["data-fence", "7143-6.3.5-a", "7143-11.7.1-a", "7143-11.15.1-a"]);
    let logout = &report["causes"][3];
    assert_eq!(logout["got"], "Logout Response response=0 (closed)");
    assert!(logout["expected"].as_str().unwrap().starts_with("response 1 (CID not found)"));
}

#[test]
#[ignore = "takes minutes"]
fn every_cause_on_tgt_has_a_reproducer() {
    reproducers_tell_on_tgt(&[]);
}

#[test]
#[ignore = "takes half an hour"]
fn every_cause_on_istgt_has_a_reproducer() {
    // Its recipe starts it afresh whenever a case or a script has brought it down.
    let recipe = concat!(env!("CARGO_MANIFEST_DIR"), "/../recipes/istgt/recipe.yaml");
    let url = format!("iscsi://127.0.0.1:{}/iqn.2026-12.invalid.fabricheck:istgt/0", free_port());
    all_are_confirmed(&url, &["--recipe", recipe, "--jobs", "8"]);
}

fn reproducers_tell_on_linux(selectors: &[&str]) {
    let _turn = guests::turn();
    all_are_confirmed("lab:tcp", selectors);
}

/// For a target that only lives as long as the run. This goes by the run's own two trials of each script.
fn all_are_confirmed(url: &str, arguments: &[&str]) {
    let out = TempDir::new().unwrap();
    let report = json(&run(url, &[arguments, &["--out", out.path().to_str().unwrap()]].concat()));
    let shown =
        list(&report["findings"]).iter().map(|it| &it["reproduction"]).filter(|it| it.is_object());
    let notes = Vec::from_iter(shown.filter(|it| it["confirmed"] != true).map(|it| &it["note"]));
    assert!(!list(&report["causes"]).is_empty() && notes.is_empty(), "{notes:#?}");
}

/// These need the lab's target with CHAP, digests that it offers itself, the size of a block, and the T bit of a response.
#[test]
#[ignore = "takes half a minute in the lab"]
fn a_sample_of_reproducers_on_linux() {
    reproducers_tell_on_linux(&[
        "chap/late-transit",
        "login/names-only@route=full",
        "write/failure-waits-for-data",
        "keys/first-burst-above-max@by-default",
    ]);
}

#[test]
#[ignore = "takes half an hour"]
fn every_cause_on_linux_has_a_reproducer() {
    reproducers_tell_on_linux(&[]);
}

/// Holds a whole run against tgt to what its reader is promised.
pub fn assert_brief(report: &Value) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("report.json"), report.to_string()).unwrap();
    let text =
        String::from_utf8(fabricheck().arg("report").arg(folder.path()).output().unwrap().stdout)
            .unwrap();
    let causes = list(&report["causes"]);
    assert!(text.lines().count() <= 100 && causes.len() <= 25, "{text}");
    assert_eq!(causes[0]["rule"], "data-fence");
    for case in list(&report["cases"])
        .iter()
        .filter(|it| it["verdict"] == "failed" || it["verdict"] == "warned")
    {
        assert!(causes.iter().any(|it| list(&it["cases"]).contains(&case["id"])), "{case}");
    }
}

/// The reference target, but that it never gives its portal group tag.
fn without_group_tag(url: &str) -> String {
    in_front_of(
        url,
        Box::new(|_, pdu: &mut Pdu| {
            if matches!(pdu.body(), Body::LoginResponse(_))
                && pdu.text().get("TargetPortalGroupTag").is_some()
            {
                let text = pdu.text();
                let rest = text.pairs().filter(|it| it.key != "TargetPortalGroupTag");
                *pdu = pdu.clone().with_data(Text::from_iter(
                    rest.map(|it| (it.key, it.value.unwrap_or_default())),
                ));
            }
            Fate::Pass
        }),
    )
}

#[test]
fn a_fault_of_every_login_is_one_cause_and_still_fails_the_run() {
    let (target, out) = (OwnTarget::start(false), TempDir::new().unwrap());
    let (url, folder) = (without_group_tag(&target.url), out.path().to_str().unwrap());
    let output = run(&url, &["ping/", "logout/unknown-cid", "--out", folder]);
    let report = json(&output);
    let [cause] = list(&report["causes"]) else { panic!("{:#}", report["causes"]) };
    assert_eq!(
        (&cause["rule"], &cause["cases"]),
        (&"7143-6.3.1-e".into(), &serde_json::json!(["first-login"]))
    );
    assert_eq!((output.status.code(), &report["summary"]["failed"]), (Some(1), &1.into()));
    assert!(report["summary"]["passed"].as_u64() > Some(5));
    assert!(std::fs::read_to_string(out.path().join("report.xml")).unwrap().contains("<failure "));
    assert_eq!(run(&url, &["logout/unknown-cid", "--baseline", folder]).status.code(), Some(0));

    assert_eq!(
        [mistold(out.path(), &url, 1), mistold(out.path(), &target.url, 0)].concat(),
        [""; 0]
    );
    // Neither a wrong name nor a missing address is a verdict.
    for elsewhere in [target.url.replace("iqn.", "iqn.other."), String::new()] {
        assert_eq!(mistold(out.path(), &elsewhere, 2), [""; 0]);
    }
}

#[test]
fn a_wrong_first_stat_sn_in_every_session_is_one_cause_too() {
    let target = OwnTarget::start(false);
    let one_too_low = |_, pdu: &mut Pdu| {
        let number = pdu.get("stat_sn").filter(|_| pdu.get("csg").is_none());
        number.into_iter().for_each(|it| pdu.set("stat_sn", (it as u32).wrapping_sub(1)));
        Fate::Pass
    };
    let report = json(&run(&in_front_of(&target.url, Box::new(one_too_low)), &["ping/echo"]));
    assert_eq!(report["causes"][0]["cases"], serde_json::json!(["first-login"]));
    assert_eq!((list(&report["causes"]).len(), &report["summary"]["passed"]), (1, &12.into()));
}

/// After such a login the monitor does not know the session's limits, and must not go by made-up ones.
#[test]
fn a_faulty_login_draws_no_second_cause() {
    let target = OwnTarget::start(false);
    let unterminated = |_, pdu: &mut Pdu| {
        if matches!(pdu.body(), Body::LoginResponse(it) if it.nsg == 3) {
            *pdu = pdu.clone().with_data(pdu.data.slice(..pdu.data.len().saturating_sub(1)));
        }
        Fate::Pass
    };
    let report = json(&run(
        &in_front_of(&target.url, Box::new(unterminated)),
        &["connections/past-the-limit"],
    ));
    assert_eq!(crate::broken(&report), ["7143-6.1-a"]);
}

#[test]
#[ignore = "takes a minute"]
fn beside_a_fault_of_every_login_the_other_cases_pass() {
    let target = OwnTarget::start(false);
    let report = json(&run(&without_group_tag(&target.url), &["--jobs", "4"]));
    let count = |verdict: &str| report["summary"][verdict].as_u64().unwrap();
    assert_eq!(list(&report["causes"]).len(), 1, "{:#}", report["causes"]);
    assert!(
        count("passed") >= 19 * (count("failed") + count("warned") + count("inconclusive")),
        "{}",
        report["summary"]
    );
}

#[test]
fn a_reproducer_logs_in_with_chap_and_holds_no_secret() {
    let (target, out) = (Target::start("tgt"), TempDir::new().unwrap());
    let url = with_accounts(&target.url.replace(":tgt/", ":tgt-chap/"));
    run(&url, &["logout/unknown-cid", "--out", out.path().to_str().unwrap()]);
    let reference = OwnTarget::start(true);
    let told = [(url, 1), (target.url.clone(), 1), (reference.url.clone(), 0)];
    assert_eq!(
        Vec::from_iter(told.iter().flat_map(|(url, status)| mistold(out.path(), url, *status))),
        [""; 0]
    );
    for file in out.path().join("causes/7143-11.15.1-a").read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(SECRETS.iter().all(|(_, secret)| !text.contains(secret)));
    }
}

#[test]
fn a_reproducer_reads_the_url_of_its_run_and_sends_no_secret_as_a_name() {
    let (target, out) = (Target::start("tgt"), TempDir::new().unwrap());
    let open = target.url.replace(":tgt/", ":tgt-chap/");
    run(&with_accounts(&open), &["logout/unknown-cid", "--out", out.path().to_str().unwrap()]);
    let script = out.path().join("causes/7143-11.15.1-a/reproduce.py");
    let told = |account: &str, url: &str| {
        let url = url.replace("://", &format!("://{account}@"));
        let output = Command::new("python3").arg("-IS").arg(&script).arg(url).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(told("tester%sixteen-byte-key", &open).0, 1);
    assert_eq!(told("tester:sixteen-byte-key", &open.replace("/iqn", ",1/iqn")).0, 1);
    let (status, why) = told("tester:hidden/key", &open);
    assert!(status == 2 && why.contains("refuses a plain login"), "{why}");
    let (status, why) = told("tester%sixteen-byte-key", &format!("{open}?force_usn=1"));
    assert!(status == 2 && why.contains("force_usn"), "{why}");
}

#[test]
fn a_case_id_holds_no_absolute_path() {
    let folder = TempDir::new().unwrap();
    let mine = folder.path().join("mine");
    std::fs::create_dir(&mine).unwrap();
    std::fs::write(mine.join("a.yaml"), "title: A\nsteps: [login: {}]").unwrap();
    for (selector, id) in [(mine.join("a.yaml"), "a"), (mine, "mine/a")] {
        let output = fabricheck().args(["run", "--list", "--json"]).arg(selector).output().unwrap();
        assert_eq!(json(&output)["cases"][0]["id"], id);
    }
}
