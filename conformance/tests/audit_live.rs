//! The captures that a live run saves tell `audit` what they told the run.

mod support;

use std::collections::BTreeSet;

use fabricheck_model::{Judge, Rule};
use serde_json::Value;
use support::{Target, fabricheck, json};

fn against_target(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["blame"] == "target")
}

#[test]
fn auditing_a_saved_capture_gives_the_findings_of_the_run() {
    let (target, folder) = (Target::start("tgt"), tempfile::tempdir().unwrap());
    let mut run = fabricheck();
    run.args(["run", &target.url, "login/", "logout/", "--patience", "5", "--json", "--out"]);
    let live = json(&run.arg(folder.path()).output().unwrap());

    let is_capture = |file: &&str| file.ends_with(".pcapng");
    let capture = |finding: &Value| {
        let files = finding["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
        files.into_iter().find(is_capture).map(String::from)
    };
    let files: BTreeSet<_> = against_target(&live).filter_map(capture).collect();
    let mut agreed = 0;
    for file in files {
        let audit = fabricheck().args(["audit", "--json"]).arg(folder.path().join(&file)).output();
        let audit = json(&audit.unwrap());
        let rule = |finding: &Value| finding["rule"].as_str().unwrap().to_owned();
        let audited: BTreeSet<_> = against_target(&audit).map(rule).collect();

        let of_run = || against_target(&live).filter(|it| capture(it).as_ref() == Some(&file));
        let rests_on_deadline =
            |it: &Value| it["got"].as_str().is_some_and(|got| got.starts_with("nothing"));
        let is_on_the_wire = |it: &&Value| {
            Rule::find(&rule(it)).unwrap().judge == Judge::Monitor && !rests_on_deadline(it)
        };
        assert!(audited.is_subset(&of_run().map(rule).collect()), "{file}: {audited:?}");
        for finding in of_run().filter(is_on_the_wire) {
            assert!(audited.contains(&rule(finding)), "{file}: {audited:?} lacks {finding:#}");
            agreed += 1;
        }
    }
    assert!(
        agreed >= 3,
        "tgt breaks several rules of login and logout, but {agreed} were compared"
    );
}
