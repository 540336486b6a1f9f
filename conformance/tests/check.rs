//! `fabricheck check`.

mod findings_page;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

fn command(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.arg("check").args(args.split_whitespace()).current_dir(folder);
    command
}

/// The exit status, and all that was printed.
fn text_in(folder: &Path, args: &str) -> (i32, String) {
    let output = command(folder, args).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn text(args: &str) -> (i32, String) {
    text_in(Path::new("."), args)
}

fn report(args: &str) -> (i32, Value) {
    let output = command(Path::new("."), args).arg("--json").output().unwrap();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn strings<'a>(list: &'a Value, member: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().filter_map(|item| item[member].as_str()).collect()
}

#[test]
fn every_model_and_every_claimed_fix_verifies() {
    let (status, report) = report("");
    assert_eq!(status, 0, "{report:#}");
    assert_eq!(report["findings"], json!([]));
    assert_eq!(report["summary"]["passed"], 43);
    let fixes = strings(&report["searches"], "fix");
    assert!(fixes.contains(&"never-sleep-in-poller") && fixes.contains(&"cred-req"), "{fixes:?}");
    let titles = strings(&report["cases"], "title");
    for linux in ["Linux 6.1 with 10 fixes of ours", "Linux 6.12 with 10 fixes of ours"] {
        assert!(titles.iter().any(|title| title.contains(linux)), "{titles:?}");
    }
}

#[test]
fn the_fixes_that_only_look_right_still_hang() {
    for fix in ["separate-pollers", "window-follows-tag"] {
        let (status, report) = report(&format!("--fix {fix}"));
        assert_eq!(
            (status, &report["findings"][0]["waits"][0]["at"]),
            (1, &json!("iscsit_wait_for_tag"))
        );
    }
}

/// `proofs.rs` holds the same table to the lab.
#[test]
fn linux_as_it_is_has_the_faults_of_the_findings_page_and_no_others() {
    for release in ["6.1", "6.12"] {
        let (status, report) = report(&format!("--linux {release}"));
        let findings = report["findings"].as_array().unwrap();
        let found = findings.iter().map(|it| it["cause"].as_str().unwrap_or("one with no name"));
        let listed = findings_page::all_faults_of(release);
        assert_eq!(BTreeSet::from_iter(found), BTreeSet::from_iter(listed), "{release}");
        assert_eq!(status, 1);
    }
}

/// A fault's model, the rule that it breaks first, the steps that it takes, and where the cause waits.
#[rustfmt::skip]
const FAULTS: [(&str, &str, &str, usize, Option<&str>); 43] = [
    ("dead-adapter-no-flush", "device-removal", "progress-removal", 2, None),
    ("check-before-post", "device-removal", "progress-removal", 3, None),
    ("abort-leaks-reference", "iser-target", "progress-close", 40, Some("target_wait_for_cmds")),
    ("failed-post-ignored", "iser-target", "progress-close", 35, Some("target_wait_for_cmds")),
    ("unsolicited-write-kept", "iser-target", "progress-close", 35, Some("target_wait_for_cmds")),
    ("failed-accept-leaks-qp", "iser-target", "model-leak", 2, None),
    ("poller-sleeps-for-tag", "iser-target", "progress-close", 33, Some("iscsit_wait_for_tag")),
    ("reset-qp-skip-waits", "iser-target", "model-use-after-free", 29, None),
    ("login-holds-portal", "iser-target", "progress-isolation", 11, None),
    ("response-left-queued", "iser-target", "progress-close", 36, Some("target_wait_for_cmds")),
    ("early-command-kept", "iser-target", "progress-close", 34, Some("target_wait_for_cmds")),
    ("fetched-write-dropped", "iser-target", "model-use-after-free", 27, None),
    ("disconnect-in-login-lost", "iser-target", "progress-isolation", 27, None),
    ("half-open-kept", "iser-target", "model-leak", 17, None),
    ("removal-awaits-half-open", "iser-target", "progress-removal", 7, Some("isert_cma_handler")),
    ("logout-freed-twice", "iser-target", "model-use-after-free", 40, None),
    ("poller-sleeps-for-mutex", "iser-target", "progress-isolation", 26, Some("__ib_drain_sq")),
    ("send-queue-only-drain", "iser-initiator", "model-use-after-unbind", 8, None),
    ("drain-gives-up", "iser-initiator", "model-use-after-unbind", 7, None),
    ("credit-starvation", "srp-credits", "progress-credit", 15, None),
    ("srp-half-open-kept", "srp-target", "progress-administrator", 11, None),
    ("srp-early-disconnect-lost", "srp-target", "progress-administrator", 12, None),
    ("srp-relogin-overtakes-write", "srp-target", "data-fence", 7, None),
    ("aborted-write-awaits-data", "lio-tasks", "progress-command", 9, Some("target_put_cmd_and_wait")),
    ("reset-awaits-unstarted-abort", "lio-tasks", "progress-command", 6, Some("target_put_cmd_and_wait")),
    ("resets-wait-for-each-other", "lio-tasks", "progress-command", 10, Some("target_put_cmd_and_wait")),
    ("aborted-status-left-unsent", "lio-tasks", "progress-command", 12, Some("target_wait_for_cmds")),
    ("last-command-keeps-lun", "lio-tasks", "progress-administrator", 5, Some("transport_clear_lun_ref")),
    ("acknowledged-status-kept", "lio-tasks", "progress-command", 9, Some("target_put_cmd_and_wait")),
    ("second-abort-misses-task", "lio-tasks", "data-fence", 10, None),
    ("reset-passes-closing-write", "lio-tasks", "data-fence", 13, None),
    ("preempt-waits-for-reset", "lio-tasks", "progress-command", 11, Some("core_tmr_lun_reset")),
    ("aborted-write-completed-twice", "lio-tasks", "model-use-after-free", 12, None),
    ("closer-frees-in-turn", "lio-tasks", "progress-command", 14, Some("core_tmr_lun_reset")),
    ("session-ended-twice", "lio-sessions", "progress-administrator", 21, Some("iscsit_stop_session")),
    ("failed-session-kept", "lio-sessions", "progress-administrator", 20, Some("core_tpg_del_initiator_node_acl")),
    ("close-overtakes-logout", "lio-sessions", "progress-administrator", 17, Some("core_tpg_del_initiator_node_acl")),
    ("logout-answered-early", "lio-sessions", "data-fence", 3, None),
    ("login-overtakes-close", "lio-sessions", "data-fence", 9, None),
    ("group-freed-under-session", "lio-sessions", "model-use-after-free", 20, None),
    ("login-timer-cancelled", "lio-portal", "progress-isolation", 10, Some("iscsit_access_np")),
    ("rebind-without-stop", "iscsi-initiator", "progress-recovery", 14, None),
    ("blocked-disk-cancelled", "srp-initiator", "progress-removal", 16, Some("sd_sync_cache")),
];

#[test]
fn every_fault_breaks_its_property_in_a_trace_that_shows_the_fault() {
    let listed = report("--list").1["models"].as_array().unwrap().clone();
    for name in listed.iter().flat_map(|model| strings(&model["faults"], "name")) {
        assert!(FAULTS.iter().any(|(fault, ..)| *fault == name), "{name} is not tested");
    }

    for (fault, model, rule, steps, cause) in FAULTS {
        let (status, report) = report(&format!("--fault {fault}"));
        let finding = &report["findings"][0];
        let trace = finding["trace"].as_array().unwrap();
        let lead_up = finding["repeats_from"].as_u64().map_or(trace.len(), |it| it as usize);
        assert_eq!(
            (status, &finding["case"], &finding["rule"], lead_up),
            (1, &json!(model), &json!(rule), steps),
            "{fault}"
        );
        assert!(trace.iter().any(|step| step["faulty"] == true), "{fault}");
        assert_eq!(finding["waits"][0]["at"].as_str(), cause, "{fault}");
    }
}

#[test]
fn the_reinstatement_hang_is_told_with_its_cause_apart_from_its_victims() {
    let run = || text("--fault poller-sleeps-for-tag --connections 2");
    let (status, printed) = run();
    assert_eq!(status, 1);
    let (_, waits) = printed.split_once("Root cause:").unwrap();
    let (cause, victims) = waits.split_once("Victims:").unwrap();
    assert!(cause.contains("CQ poller waits in iscsit_wait_for_tag"), "{printed}");
    assert!(victims.contains("closer waits in __ib_drain_sq"), "{printed}");
    assert!(victims.contains("iscsi_np waits in __ib_drain_sq"), "{printed}");
    assert_eq!(run().1, printed);
    // With a CQ to itself, the new login gets as far as the old session.
    let (_, printed) = text("--fault poller-sleeps-for-tag --processors 3");
    assert!(
        printed.contains("iscsi_np waits in iscsi_check_for_session_reinstatement"),
        "{printed}"
    );
}

#[test]
fn without_one_transition_the_lifecycle_deadlocks_and_the_trace_is_printed() {
    let (status, printed) = text("iscsi-lifecycle --failures 0 --without T13");
    assert_eq!(status, 1);
    for line in [
        "Broken: every logout ends.",
        "1  initiator  logs in with TSIH 0",
        "4  initiator  asks to close the session",
        "target waits for a transition out of LoggedIn",
    ] {
        assert!(printed.contains(line), "{line} is not in {printed}");
    }
    assert_eq!(text("iscsi-lifecycle --failures 0").0, 0);
}

#[test]
fn a_saved_trace_is_replayed_to_see_whether_a_fix_closes_it() {
    let folder = TempDir::new().unwrap();
    let run = |args: &str| text_in(folder.path(), args);
    assert_eq!(run("--fault credit-starvation --out .").0, 1);
    let diagram = fs::read_to_string(folder.path().join("credit-starvation.mmd")).unwrap();
    assert!(diagram.starts_with("sequenceDiagram\n") && diagram.contains("a0->>a1: 1. sends"));

    let trace = folder.path().join("credit-starvation.trace.json");
    let as_mailed =
        format!("\u{feff}{}", fs::read_to_string(&trace).unwrap().replace('\n', "\r\n"));
    fs::write(&trace, as_mailed).unwrap();
    for (options, status, says) in [
        ("", 1, "All 15 steps of the trace are possible, and a property still breaks"),
        ("--fix cred-req-target-only", 1, "still breaks"),
        ("--fix cred-req", 0, "All 15 steps of the trace are possible, and nothing can break"),
        ("--fix hold-response", 0, "Step 9 of the trace's 15 is not possible"),
        ("--no-fault", 0, "the trace is closed"),
        ("--fix separate-pollers", 2, "is a fix for poller-sleeps-for-tag"),
    ] {
        let (got, printed) = run(&format!("--replay credit-starvation.trace.json {options}"));
        assert!(got == status && printed.contains(says), "{options}: {got} {printed}");
    }
    assert_eq!(run("--replay report.json").0, 2);
}

#[test]
fn a_trace_is_not_closed_by_bounds_that_leave_no_room_for_it() {
    let folder = TempDir::new().unwrap();
    let run = |args: &str| text_in(folder.path(), args);
    assert_eq!(run("--fault unsolicited-write-kept --connections 2 --out .").0, 1);
    for change in ["", "--no-fault"] {
        let (status, printed) =
            run(&format!("--replay unsolicited-write-kept.trace.json --failures 0 {change}"));
        assert!(status == 3 && !printed.contains("is closed"), "{change}: {printed}");
    }
}

#[test]
fn a_trace_becomes_a_case_where_a_peer_can_cause_it() {
    let folder = TempDir::new().unwrap();
    let case_of = |fault: &str, bounds: &str| {
        let (_, printed) = text_in(folder.path(), &format!("--fault {fault} {bounds} --out ."));
        fs::read_to_string(folder.path().join(format!("{fault}.yaml"))).map_err(|_| printed)
    };
    let steps_of = |fault, bounds| {
        let case = case_of(fault, bounds).unwrap();
        let steps = case.split_once("steps:\n").unwrap().1.lines();
        steps.map(|line| line.trim_start_matches("  - ").to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        steps_of("unsolicited-write-kept", "--connections 2"),
        [
            "login: {keys: {InitialR2T: No, ImmediateData: No}}",
            "cut: {before: data-out}",
            "write: {blocks: 8, background: true}",
            "restore: {}",
            "resume: {}"
        ]
    );
    assert_eq!(
        steps_of("login-holds-portal", "--connections 1"),
        [
            "login: {as: c1, stop_after: response}",
            "pause: {milliseconds: 2000}",
            "login: {initiator: 1}",
            "expect: {success: true}"
        ]
    );
    assert!(steps_of("credit-starvation", "")[1].contains("hold-acks"));
    assert_eq!(
        steps_of("poller-sleeps-for-tag", "")[2..],
        ["fault: {hold-acks: {milliseconds: 1500}}", "load: {count: 256}"]
    );
}

#[test]
fn a_search_that_is_cut_short_or_tests_nothing_is_inconclusive() {
    for (args, reason) in [
        ("iser-target --max-states 1000", "hit its state limit"),
        ("iser-target --max-memory 1", "hit its memory limit"),
        ("iser-target --time 0", "hit its time limit"),
        ("iscsi-lifecycle --connections 1", "is not put to the test"),
    ] {
        let (status, report) = report(args);
        assert_eq!((status, &report["summary"]["passed"]), (3, &json!(0)), "{args}");
        assert!(report["cases"][0]["reason"].as_str().unwrap().contains(reason), "{report:#}");
    }
    assert_eq!(text("--fault failed-accept-leaks-qp --max-states 1000").0, 1);
    let (status, printed) = text("iser-target --linux 6.1 --max-states 3000");
    assert!(status == 1 && printed.contains("cut short by the state limit"), "{printed}");
}

#[test]
fn bad_usage_names_its_cause() {
    for (args, cause) in [
        ("iser", "iser-target"),
        ("--fault credit-starvaton", "credit-starvation"),
        ("srp-credits --fault login-holds-portal", "srp-credits cannot have the fault"),
        ("srp-credits --credits 99", "from 2 to 10 credits"),
        ("srp-credits --tags 2", "no chosen model has a bound on tags"),
        ("--linux 6.120", "the models follow Linux 6.1 and 6.12"),
        ("iscsi-tasks --linux 6.1.195", "iscsi-tasks is no model of Linux"),
        ("--without T99", "no transition T99"),
        ("--replay nowhere.json", "nowhere.json"),
        ("--explore", "one model"),
    ] {
        let (status, printed) = text(args);
        assert!(status == 2 && printed.contains(cause), "{args}: {status} {printed}");
    }
}

#[test]
fn the_explorer_serves_the_model_on_loopback() {
    let mut explorer =
        command(Path::new("."), "iser-initiator --explore").stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(explorer.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let get = |path: &str| {
        let address = line.split('/').nth(2).filter(|it| it.starts_with("127.0.0.1:"))?;
        let mut stream = (0..600).find_map(|_| {
            TcpStream::connect(address)
                .map_err(|_| std::thread::sleep(Duration::from_millis(50)))
                .ok()
        })?;
        stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        let mut page = String::new();
        stream.read_to_string(&mut page).ok().map(|_| page)
    };
    let pages = [get("/.status"), get("/.states/0")];
    explorer.kill().unwrap();
    explorer.wait().unwrap();

    let [status, moves] = pages.map(Option::unwrap);
    assert!(status.contains("no use after unbind"), "{status}");
    assert!(moves.contains("ConnectionFails"), "{moves}");
}

#[test]
fn an_interrupted_check_still_reports() {
    let folder = TempDir::new().unwrap();
    let mut check = command(folder.path(), "lio-tasks --failures 3 --json");
    let mut child = check.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A long search says where it is every few seconds.
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    progress.read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();

    let output = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(report["cases"][0]["reason"].as_str().unwrap().contains("interrupted"), "{report}");
}
