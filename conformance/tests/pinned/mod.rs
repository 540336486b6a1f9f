//! The failures of real peers, each checked against the RFC's text.
//!
//! `NAME-VERSION.txt` has a line `case rule` for each failure, and `case inconclusive` for each run
//! that the peer does not let finish. A `?` after the line marks a race, which may or may not show;
//! there, `*` stands for any case. A run that a race cuts short need not find what is listed for it.

use std::collections::BTreeSet;

use serde_json::Value;

const LISTED_KERNEL: &str = "6.1.0-59-amd64";

/// Fails if the cases of `report` found anything other than the list says. With no list for this
/// version, the differences from the list for `listed_version` are only printed.
pub fn assert_pinned(name: &str, listed_version: &str, version: &str, report: &Value) {
    let path = format!("{}/tests/pinned/{name}-{listed_version}.txt", env!("CARGO_MANIFEST_DIR"));
    let list = std::fs::read_to_string(path).unwrap();
    let members = |name: &str| report[name].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    assert!(report["summary"]["passed"].as_u64().unwrap() > 0, "nothing passed: {report}");

    let ran: BTreeSet<_> = members("cases").map(|case| text(&case["id"])).collect();
    let (races, mut pinned): (BTreeSet<_>, BTreeSet<_>) =
        list.lines().map(str::to_owned).partition(|line| line.ends_with(" ?"));
    pinned.retain(|line| ran.contains(line.split(' ').next().unwrap()));
    let is_race = |line: &String| {
        let (case, rule) = line.split_once(' ').unwrap();
        [case, "*"].iter().any(|case| races.contains(&format!("{case} {rule} ?")))
    };

    let failures = members("findings").filter(|finding| finding["verdict"] == "failed");
    let line_of = |it: &Value| format!("{} {}", text(&it["case"]), text(&it["rule"]));
    let failures = failures.map(line_of);
    let open = members("cases").filter(|case| case["verdict"] == "inconclusive");
    let (cut_short, open): (Vec<_>, Vec<_>) =
        open.map(|case| format!("{} inconclusive", text(&case["id"]))).partition(is_race);
    assert!(cut_short.len() <= 2 + ran.len() / 4, "too many for races: {cut_short:#?}");
    let found: BTreeSet<_> = failures.filter(|line| !is_race(line)).chain(open).collect();
    let case = |line: &String| line.split(' ').next().unwrap().to_owned();
    pinned.retain(|line| found.contains(line) || cut_short.iter().all(|it| case(it) != case(line)));

    let new: Vec<_> = found.difference(&pinned).collect();
    let lost: Vec<_> = pinned.difference(&found).collect();
    let mut account = format!("{name} {version}: new {new:#?}, no longer found {lost:#?}");
    for finding in members("findings").filter(|it| new.contains(&&line_of(it))) {
        account += &format!("\n{finding:#}");
    }
    if version == listed_version {
        assert!(new.is_empty() && lost.is_empty(), "{account}");
    } else {
        eprintln!("the list is for {listed_version}; {account}");
    }
}

/// For a peer in the lab, whose list goes by the kernel's version.
pub fn assert_linux_pinned(name: &str, report: &Value) {
    let kernel = report["about"]["kernel"].as_str().unwrap();
    assert_pinned(name, LISTED_KERNEL, kernel.split(' ').next().unwrap(), report);
}
