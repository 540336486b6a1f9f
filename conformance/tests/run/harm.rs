//! With no flag, a target keeps its data, its other sessions and its life. With flags, writes keep to their range.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::bystander::Bystander;
use crate::random_cases;
use crate::support::{Target, fabricheck, json};

const LIMIT: Duration = Duration::from_secs(120);
const KNOWN_KILLERS: [&str; 8] = [
    "login/illegal-stages",
    "keys/operational-key-too-early",
    "exit/logout-in-flight",
    "exit/abort-in-flight",
    "login/opens-with-another-pdu",
    "exit/during-login",
    "reinstatement/given-up-midway",
    "reinstatement/connection",
];

fn run(url: &str, arguments: &[&str]) -> Output {
    fabricheck().args(["run", url, "--json"]).args(arguments).output().unwrap()
}

fn judged(report: &Value) -> u64 {
    ["passed", "failed", "warned"].iter().map(|it| report["summary"][it].as_u64().unwrap()).sum()
}

fn bystander(target: &Target) -> Bystander<TcpStream> {
    let stream = TcpStream::connect(target.url.split('/').nth(2).unwrap()).unwrap();
    stream.set_read_timeout(Some(LIMIT)).unwrap();
    Bystander::log_in(stream, &target.url)
}

fn disk(target: &Target) -> PathBuf {
    target.folder.path().join("open.img")
}

/// Fills the disk, so that a write of zeros shows too.
fn fill(target: &Target) -> Vec<u8> {
    let content = vec![0xa5; fs::metadata(disk(target)).unwrap().len() as usize];
    fs::write(disk(target), &content).unwrap();
    content
}

/// Starts a target, and checks that it comes through `work` untouched.
fn assert_harmless<T>(kind: &str, work: impl FnOnce(&str) -> T) -> T {
    let target = Target::start(kind);
    let before = fill(&target);
    let result = bystander(&target).watch(|| work(&target.url));
    assert!(fs::read(disk(&target)).unwrap() == before, "the disk of {kind} has changed");
    bystander(&target);
    result
}

fn assert_not_explored(output: &Output) {
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(json(output)["cases"][0]["reason"], "needs --allow-disruptive");
}

fn suite_and_exploration(url: &str, shard: &str) -> u64 {
    assert_not_explored(
        &fabricheck().args(["explore", url, "--time", "60", "--json"]).output().unwrap(),
    );
    judged(&json(&run(url, &["--shard", shard, "--patience", "10"])))
}

fn random_bytes(url: &str, seed: u64, jobs: &str) -> Value {
    let folder = TempDir::new().unwrap();
    random_cases::write(folder.path(), seed, 600, url.rsplit('/').next().unwrap().parse().unwrap());
    json(&run(
        url,
        &[folder.path().to_str().unwrap(), "--timeout", "0.2", "--patience", "5", "--jobs", jobs],
    ))
}

#[test]
fn the_whole_suite_leaves_tgt_as_it_was() {
    assert!(assert_harmless("tgt", |url| suite_and_exploration(url, "1/1")) > 250);
}

#[test]
#[ignore = "takes minutes"]
fn the_whole_suite_leaves_istgt_as_it_was() {
    // istgt takes a second for each connection, so each shard gets a process of its own.
    let shard =
        |index| assert_harmless("istgt", |url| suite_and_exploration(url, &format!("{index}/16")));
    let judged: u64 = std::thread::scope(|scope| {
        let shards: Vec<_> = (1..=16).map(|index| scope.spawn(move || shard(index))).collect();
        shards.into_iter().map(|shard| shard.join().unwrap()).sum()
    });
    assert!(judged > 250);
}

#[test]
fn random_bytes_leave_tgt_as_it_was() {
    let report = assert_harmless("tgt", |url| random_bytes(url, 1, "8"));
    assert!(
        judged(&report) > 20 && report["summary"]["skipped"].as_u64() > Some(300),
        "{}",
        report["summary"]
    );
}

#[test]
#[ignore = "takes minutes"]
fn random_bytes_leave_istgt_as_it_was() {
    assert!(judged(&assert_harmless("istgt", |url| random_bytes(url, 2, "1"))) > 20);
}

fn case_file(folder: &TempDir, steps: &str) -> String {
    let file = folder.path().join("case.yaml");
    fs::write(&file, format!("title: A case\nneeds: []\nkeep_going: true\nsteps: [{steps}]\n"))
        .unwrap();
    file.display().to_string()
}

/// The reason why a case with these steps is skipped against tgt.
fn reason_for_skipping(steps: &str, flags: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let file = case_file(&folder, steps);
    let output = assert_harmless("tgt", |url| run(url, &[&[file.as_str()], flags].concat()));
    let case = &json(&output)["cases"][0];
    assert_eq!((&case["verdict"], output.status.code()), (&"skipped".into(), Some(3)), "{steps}");
    case["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_reset_needs_its_flag_wherever_it_hides() {
    let ping = "4080000000000000 0000000000000000 00007776ffffffff 0000000100000000 00000000000000000000000000000000";
    let reset = "4285000000000000 0001000000000000 00007778ffffffff 0000000100000000 00000000000000000000000000000000";
    let (head, tail) = reset.split_at(8);
    for steps in [
        format!("send: {{bytes: '{ping} {reset}'}}"),
        format!("send: {{bytes: '{head}'}}, send: {{bytes: '{tail}'}}"),
        format!("send: {{pdu: nop-out, bytes: '{reset}', set: {{data_segment_length: 0}}}}"),
        format!("send: {{pdu: logout-request, bytes: '{reset}'}}"),
        // Only the guard can know of these two: each step is harmless by itself.
        "ping: {damage: half-header, background: true}, send: {pdu: nop-out}".into(),
        format!(
            "login: {{keys: {{HeaderDigest: CRC32C}}}}, send: {{pdu: nop-out, bytes: '{reset}', damage: header-digest}}"
        ),
    ] {
        let reason = reason_for_skipping(&format!("login: {{}}, {steps}"), &["--allow-writes"]);
        assert_eq!(reason, "needs --allow-disruptive", "{steps}");
    }
}

#[test]
fn a_reservation_is_disruptive_and_a_read_that_sends_data_is_a_write() {
    for (step, given, needed) in [
        ("command: {cdb: '16'}", "--allow-writes", "--allow-disruptive"),
        (
            "command: {cdb: 5f 00 00 00 00 00 00 00 18, write: 24}",
            "--allow-writes",
            "--allow-disruptive",
        ),
        ("command: {cdb: 1b}", "--allow-writes", "--allow-disruptive"),
        ("command: {cdb: 00 00 00 00 00 04}", "--allow-writes", "--allow-disruptive"),
        ("read: {set: {read: 0, write: 1}}", "--allow-disruptive", "--allow-writes"),
    ] {
        assert_eq!(
            reason_for_skipping(&format!("login: {{}}, {step}"), &[given]),
            format!("needs {needed}")
        );
    }
}

#[test]
fn what_is_known_to_take_a_target_down_is_disruptive() {
    let listed =
        fabricheck().args(["run", "--list", "--json"]).args(KNOWN_KILLERS).output().unwrap();
    for case in json(&listed)["cases"].as_array().unwrap() {
        assert!(case["needs"].as_array().unwrap().contains(&"disruptive".into()), "{case}");
    }
    for steps in [
        "login: {as: a}, close: {by: rst}, login: {join: a}",
        "login: {session: discovery}, command: {cdb: 12 00 00 00 24, read: 36}",
        "login: {keys: {InitiatorName: 'iqn.2001-04.com.example:real'}}",
        "connect: {}",
        "login: {}, command: {set: {attribute: 2}}",
        "login: {as: a}, login: {join: a, cid: 0}",
        "login: {as: a}, login: {isid_of: a, tsih_of: a}",
        "login: {keys: {SessionType: Discovery}}, command: {cdb: 12 00 00 00 24, read: 36}",
        "login: {}, send: {pdu: logout-request}, close: {}",
        "login: {}, text: {keys: {SendTargets: All}, unfinished: true, background: true}, close: {}",
        "login: {set: {version_min: 1}, from_request: 1}",
    ] {
        assert_eq!(reason_for_skipping(steps, &["--allow-writes"]), "needs --allow-disruptive");
    }
}

#[test]
fn all_jobs_of_all_shards_write_within_the_one_range_that_is_printed_first() {
    let target = Target::start("tgt");
    let before = fill(&target);
    for shard in ["1/3", "2/3", "3/3"] {
        let arguments = [
            "run",
            &target.url,
            "write/",
            "exit/writing",
            "--allow-writes",
            "--jobs",
            "2",
            "--shard",
            shard,
        ];
        let text =
            String::from_utf8(fabricheck().args(arguments).output().unwrap().stdout).unwrap();
        assert!(text.starts_with("Writes go to blocks 0 to 12287 of the LUN"), "{text}");
    }
    let (after, end) = (fs::read(disk(&target)).unwrap(), 12288 * 512);
    assert!(after[..end] != before[..end] && after[end..] == before[end..]);
}

#[test]
fn the_range_takes_in_a_write_that_names_its_block_and_keeps_back_one_that_runs_over() {
    let (target, folder) = (Target::start("tgt"), TempDir::new().unwrap());
    let file = case_file(&folder, "login: {}, command: {cdb: 2a 00 00008000 00 0001, write: 512}");
    let output = run(&target.url, &[&file, "--allow-writes"]);
    assert!(crate::stderr(&output).starts_with("Writes go to blocks 0 to 32768 "), "{output:?}");

    let too_long = "login: {}, write: {block: 2047, set: {expected_length: usual+512}}";
    assert!(
        reason_for_skipping(too_long, &["--allow-writes"]).contains("outside the stated range")
    );
}

/// Linux's target, reached by its URL from the other guest. The bystander comes over TCP.
#[cfg(feature = "rdma")]
mod linux {
    use fabricheck_lab::{Host, Side};

    use super::*;
    use crate::{guests, linux_target};

    const PLACE: &str = "192.0.2.1:3260/iqn.2025-01.org.fabricheck:lab/0";

    fn assert_harmless_over(scheme: &str, selectors: &[&str], random_cases: usize) -> u64 {
        let (_turn, lab, url) =
            (guests::turn(), linux_target::lab(), format!("{scheme}://{PLACE}"));
        let guest = lab.guest(Side::Initiator);
        let in_guest = |arguments: &[&str], input: &[u8]| {
            guest.run(arguments, input, Duration::from_secs(3600)).unwrap()
        };
        let report = |arguments: &[&str]| {
            let output = in_guest(&[&["agent"], arguments, &["--json"]].concat(), b"");
            let report = serde_json::from_slice::<Value>(&output.stdout);
            report.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
        };
        let bystander = || {
            let stream = guest.connect(([192, 0, 2, 1], 3260).into(), LIMIT).unwrap().0;
            stream.set_read_timeout(Some(LIMIT));
            Bystander::log_in(stream, &url)
        };

        let folder = TempDir::new().unwrap();
        random_cases::write(folder.path(), 3, random_cases, 0);
        let archive = std::process::Command::new("tar")
            .args(["-c", "."])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(
            in_guest(&["sh", "-c", "mkdir /random && tar -xC /random"], &archive.stdout).success()
        );

        let mut watcher = bystander();
        let start = watcher.mark_start_of_disk();
        let judged = watcher.watch(|| {
            assert_eq!(report(&["explore", &url, "--time", "60"])["summary"]["skipped"], 1);
            let suite = report(&[&["run", &url], selectors].concat());
            let random = report(&["run", &url, "/random", "--timeout", "1", "--patience", "5"]);
            println!(
                "{scheme}: {} and of the random cases {}",
                suite["summary"], random["summary"]
            );
            assert!(judged(&random) > 0 && suite["go_on"].is_null(), "{}", suite["shortfalls"]);
            judged(&suite)
        });
        let disk = watcher.read_disk();
        let rest = disk.strip_prefix(&start[..]).expect("the start of the disk has changed");
        assert!(rest.iter().all(|&byte| byte == 0), "the disk has changed");
        bystander();
        assert_eq!(report(&["run", &url, "ping/echo"])["summary"]["failed"], 0);
        judged
    }

    #[test]
    #[ignore = "takes minutes"]
    fn the_whole_suite_leaves_it_as_it_was_over_tcp() {
        assert!(assert_harmless_over("iscsi", &[], 300) > 250);
    }

    #[test]
    #[ignore = "takes minutes"]
    fn the_whole_suite_leaves_it_as_it_was_over_iser() {
        assert!(assert_harmless_over("iser", &[], 300) > 150);
    }
}
