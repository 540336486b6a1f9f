//! Recipes: the shipped ones and a user's own, on loopback and in the lab.
//!
//! Each case in `data/administrator` shows that one action has its effect, and that its opposite undoes it.

mod guests;
#[allow(dead_code, reason = "these targets are started by their recipes")]
mod support;

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use serde_json::Value;
use support::{Target, fabricheck, free_port, json};
use tempfile::TempDir;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/administrator");
const PING: &str = "ping/echo@empty,digests=none";
const ALLOW: [&str; 2] = ["--allow-writes", "--allow-disruptive"];
/// A dead target is otherwise waited for at length.
const IMPATIENT: [&str; 4] = ["--timeout", "2", "--patience", "3"];

/// A shipped recipe as a user's file, and a free port for its target.
struct Own {
    folder: TempDir,
    portal: String,
    url: String,
}

impl Own {
    fn new(name: &str, edit: impl FnOnce(String) -> String) -> Self {
        let printed = fabricheck().args(["generate", "recipe", name]).output().unwrap().stdout;
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("mine.yaml"), edit(String::from_utf8(printed).unwrap()))
            .unwrap();
        let portal = format!("127.0.0.1:{}", free_port());
        let lun = u8::from(name == "tgt");
        let url = format!("iscsi://{portal}/iqn.2026-12.invalid.fabricheck:mine/{lun}");
        Self { folder, portal, url }
    }

    fn command(&self, verb: &str, url: &str) -> Command {
        let mut command = fabricheck();
        command.args([verb, url, "--recipe", "mine.yaml", "--json"]).current_dir(&self.folder);
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        let output = self.command("run", &self.url).args(args).output().unwrap();
        assert!(TcpStream::connect(&self.portal).is_err(), "the target was left running");
        output
    }
}

/// Asserts that the cases named were skipped, and that all others passed.
fn assert_all_pass_but(report: &Value, skipped: &[&str]) {
    let cases = report["cases"].as_array().unwrap();
    assert!(cases.len() > skipped.len(), "{report:#}");
    for case in cases {
        let name = case["id"].as_str().unwrap().rsplit('/').next().unwrap();
        // A target should warn before it closes a connection, and none of these does.
        let verdicts: &[_] =
            if skipped.contains(&name) { &["skipped"] } else { &["passed", "warned"] };
        assert!(
            verdicts.iter().any(|it| case["verdict"] == *it),
            "{case:#}\n{:#}",
            report["findings"]
        );
    }
}

/// tgt's recipe, in which `drop-session` kills the daemon.
fn with_a_deadly_action(recipe: String) -> String {
    recipe + "  do_drop_session() { is_alive && kill -KILL \"$pid\" && await_exit; }\n"
}

fn in_lab(url: &str) -> Value {
    let _turn = guests::turn();
    json(&fabricheck().args(["run", url, CASES, "--json"]).output().unwrap())
}

#[test]
fn tgts_recipe_as_a_file_starts_administers_and_stops_a_tgt_on_loopback() {
    let own = Own::new("tgt", |it| it);
    let portal = own.portal.replace("127.0.0.1", "127.0.0.2");
    let report = json(
        &own.run(&[&[CASES, "--second-lun", "2", "--second-portal", &portal], &ALLOW[..]].concat()),
    );
    assert_all_pass_but(&report, &["disk"]);
    assert!(report["about"]["peer"].as_str().unwrap().starts_with("tgt 1."));
}

#[test]
fn an_action_that_istgt_lacks_skips_its_case_with_that_reason() {
    let own = Own::new("istgt", |it| it);
    let report = json(&own.run(&[&[&format!("{CASES}/acl.yaml"), PING], &ALLOW[..]].concat()));
    assert_all_pass_but(&report, &["acl"]);
    assert!(report.to_string().contains("has no action for `remove-acl`"));
}

#[test]
fn on_a_users_host_the_administrator_needs_the_flag() {
    let own = Own::new("tgt", |it| it + "  do_drop_session() { : >\"$folder/dropped\"; }\n");
    let report = json(&own.run(&[&format!("{CASES}/drop.yaml"), PING]));
    assert_all_pass_but(&report, &["drop"]);
    assert!(!own.folder.path().join("dropped").exists());
}

#[test]
fn a_dead_daemon_is_a_finding_and_is_started_afresh() {
    let own = Own::new("tgt", with_a_deadly_action);
    let cases = ["drop", "acl"].map(|name| format!("{CASES}/{name}.yaml"));
    let report = json(
        &own.run(&[&[&*cases[0], &cases[1], "--second-lun", "2"], &ALLOW[..], &IMPATIENT].concat()),
    );
    let verdicts =
        Vec::from_iter(report["cases"].as_array().unwrap().iter().map(|it| &it["verdict"]));
    assert!(
        verdicts[0] == "failed" && (verdicts[1] == "passed" || verdicts[1] == "warned"),
        "{report:#}"
    );
    assert!(report["findings"].as_array().unwrap().iter().any(|it| it["rule"] == "host-unhealthy"));
}

#[test]
fn a_target_that_serves_already_is_neither_set_up_nor_stopped() {
    let target = Target::start("tgt");
    let own = Own::new("tgt", |it| {
        it + "  do_setup() { exit 1; }\n  do_stop() { : >\"$folder/stopped\"; }\n  do_health() { :; }\n"
    });
    let output = own.command("run", &target.url).arg(PING).output().unwrap();
    assert_all_pass_but(&json(&output), &[]);
    assert!(!own.folder.path().join("stopped").exists());
}

#[test]
fn with_over_ssh_the_commands_go_through_ssh() {
    let own =
        Own::new("tgt", |it| it.replace("own_host: {}", "own_host: {over_ssh: {ssh: me@there}}"));
    // It stands in for a server: ssh hands its last argument to the remote shell.
    let ssh = "#!/bin/sh\nuntil [ $1 = -- ]; do shift; done\necho $2 >>called\nexec sh -c \"$3\"\n";
    let file = own.folder.path().join("ssh");
    fs::write(&file, ssh).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", own.folder.path().display(), std::env::var("PATH").unwrap());
    let mut command = own.command("run", &own.url);
    command.env("PATH", path).arg(format!("{CASES}/drop.yaml")).args(ALLOW);
    assert_all_pass_but(&json(&command.output().unwrap()), &[]);
    assert!(
        fs::read_to_string(own.folder.path().join("called")).unwrap().starts_with("me@there\n")
    );
}

#[test]
fn a_recipe_for_the_lab_alone_never_runs_on_a_users_host() {
    let output = Own::new("tgt", |it| it.replace("own_host: {}", "")).run(&[PING]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the recipe has no `own_host`"));
}

#[test]
fn our_disk_is_offered_to_a_users_host_by_nbd() {
    let setup = "  do_setup() {\n    qemu-io -f raw -c 'write -P 7 0 512' \"$second_disk\"\n    \
        qemu-io -f raw -c 'read -P 7 0 512' \"$second_disk\"\n    echo 'it read back' >&2; exit 1\n  }\n";
    let own = Own::new("tgt", |it| it.replace("own_host: {}", "own_host: {disk: true}") + setup);
    assert!(String::from_utf8_lossy(&own.run(&[PING]).stderr).contains("it read back"));
}

#[test]
fn each_action_of_lios_recipe_has_its_effect_over_tcp() {
    assert_all_pass_but(&in_lab("lab:tcp"), &[]);
}

#[test]
#[ignore = "takes a minute"]
fn each_action_of_lios_recipe_has_its_effect_over_rdma() {
    assert_all_pass_but(&in_lab("lab:iser"), &[]);
    assert_all_pass_but(&in_lab("lab:srp"), &["depth", "identity"]);
}

#[test]
#[ignore = "boots three labs"]
fn tgt_and_istgt_stand_on_our_disk_in_the_lab() {
    assert_all_pass_but(&in_lab("lab:tgt-tcp"), &[]);
    assert_all_pass_but(&in_lab("lab:tgt-iser"), &["portal"]);
    let lacking = ["acl", "depth", "disable", "drop", "group", "lun", "portal"];
    assert_all_pass_but(&in_lab("lab:istgt"), &lacking);
}

#[test]
#[ignore = "boots a lab"]
fn a_users_programs_and_files_go_into_the_guest() {
    let own = Own::new("tgt", |it| {
        let it = it.replace("tgtadm: tgt}", "tgtadm: tgt, mine: ./bin/mine}\nfiles: [data]");
        with_a_deadly_action(it) + "  do_version() { mine \"$folder/data/name\"; }\n"
    });
    for folder in ["bin", "data"] {
        fs::create_dir(own.folder.path().join(folder)).unwrap();
    }
    fs::copy("/bin/cat", own.folder.path().join("bin/mine")).unwrap();
    fs::write(own.folder.path().join("data/name"), "my target").unwrap();
    let _turn = guests::turn();
    let report = json(
        &own.command("run", "lab:tcp")
            .arg(format!("{CASES}/drop.yaml"))
            .args(IMPATIENT)
            .output()
            .unwrap(),
    );
    assert_eq!(report["about"]["peer"], "my target");
    assert!(report["findings"].as_array().unwrap().iter().any(|it| it["rule"] == "host-unhealthy"));
}
