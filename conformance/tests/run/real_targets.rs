//! tgt, istgt, SPDK, the crate `iscsi-target` and Linux's target fail just the cases that `pinned/` lists.

use std::process::Command;

use crate::pinned::{assert_linux_pinned, assert_pinned};
use crate::support::{Target, fabricheck, free_port, json};
use crate::{SECRETS, broken, guests, run, with_accounts};

/// istgt takes a second for each connection, so its cases are spread over this many processes.
const ISTGT_SHARDS: usize = 16;

fn version(program: &str) -> String {
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let output = Command::new(program).env("PATH", path).arg("-V").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines().next().unwrap().rsplit(' ').next().unwrap().to_owned()
}

fn check(kind: &str, listed_version: &str, arguments: &[&str]) -> serde_json::Value {
    let target = Target::start(kind);
    let twin = format!("{}-chap", target.url.split('/').nth(3).unwrap());
    let output = run(&with_accounts(&target.url), &[&["--chap-target", &twin], arguments].concat());
    let version = version(if kind == "tgt" { "tgtd" } else { kind });
    let report = json(&output);
    assert_pinned(kind, listed_version, &version, &report);
    report
}

fn check_istgt(shards: usize, selectors: &[&str]) {
    std::thread::scope(|scope| {
        for index in 1..=shards {
            let shard = format!("{index}/{shards}");
            scope.spawn(move || check("istgt", "0.4", &[selectors, &["--shard", &shard]].concat()));
        }
    });
}

fn example_recipe(kind: &str) -> String {
    format!("{}/../examples/recipes/{kind}.yaml", env!("CARGO_MANIFEST_DIR"))
}

/// For a peer that `scripts/build-peer.sh` builds, always in the same version. Its recipe restarts it after a crash.
fn check_built(kind: &str, version: &str, url: &str, arguments: &[&str]) {
    let recipe = example_recipe(kind);
    let output = run(url, &[&["--recipe", &recipe, "--patience", "4"], arguments].concat());
    assert_pinned(kind, version, version, &json(&output));
}

fn check_linux(selectors: &[&str]) {
    let _turn = guests::turn();
    assert_linux_pinned("linux", &json(&run("lab:tcp", selectors)));
}

#[test]
fn tgt() {
    crate::causes::assert_brief(&check("tgt", "1.0.85", &[]));
}

#[test]
fn a_sample_on_istgt() {
    check_istgt(
        4,
        &[
            "discovery/replaces-discovery",
            "connections/reinstate-one",
            "login/again-in",
            "login/repeated-key",
            "reinstatement/old-connection-closes",
            "chap/one-way",
            "read/sizes",
        ],
    );
}

#[test]
#[ignore = "takes several minutes"]
fn istgt() {
    check_istgt(ISTGT_SHARDS, &[]);
}

#[test]
#[ignore = "takes minutes, and a peer that is built from source"]
fn spdk() {
    let name = "iqn.2026-12.invalid.fabricheck:spdk";
    let url = with_accounts(&format!("iscsi://127.0.0.1:{}/{name}/0", free_port()));
    check_built("spdk", "20.07", &url, &["--chap-target", &format!("{name}-chap")]);

    // What crashes it must need a flag.
    let mut plain = fabricheck();
    plain.args(["run", &url, "--json", "--patience", "4", "--recipe", &example_recipe("spdk")]);
    let report = json(&plain.envs(SECRETS).output().unwrap());
    assert!(!broken(&report).contains(&"host-unhealthy"), "{:#}", report["causes"]);
}

#[test]
#[ignore = "takes minutes, and a peer that is built from source"]
fn the_crate_iscsi_target() {
    let url = format!("iscsi://127.0.0.1:{}/iqn.2025-12.local:storage.memory-disk/0", free_port());
    check_built("iscsi-target", "1.0.0", &url, &[]);
}

#[test]
fn a_sample_on_linux() {
    check_linux(&[
        "discovery/named",
        "discovery/all-in-normal-session",
        "logout/unknown-cid",
        "connections/attention",
        "connections/write-here",
        "reinstatement/waiting-write",
        "exit/idle",
        "chap/mutual@usual",
    ]);
}

#[test]
#[ignore = "takes minutes"]
fn linux() {
    check_linux(&["--jobs", "12"]);
}
