//! The captures that a live run saves tell `audit` what they told the run.

mod support;

use std::collections::BTreeSet;

use serde_json::Value;
use support::{Target, fabricheck, json};

fn against_target(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["blame"] == "target")
}

#[test]
fn auditing_a_saved_capture_gives_the_findings_of_the_run() {
    let (target, folder) = (Target::start("tgt"), tempfile::tempdir().unwrap());
    let mut run = fabricheck();
    let url = target.url.replace("://", "://tester%sixteen-byte-key@");
    let twin = format!("{}-chap", target.url.split('/').nth(3).unwrap());
    run.args(["run", &url, "--chap-target", &twin, "--allow-writes", "--json", "--out"]);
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
        assert_eq!(audited, of_run().map(rule).collect(), "{file}");
        agreed += audited.len();
    }
    assert!(agreed >= 50, "tgt breaks many rules, but {agreed} findings were compared");
}
