//! `fabricheck explain`. The stacks here are made up from function names.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const PORTAL: &str = "iscsi_check_for_session_reinstatement iscsi_target_do_login";
const CLOSER: &str = "iscsit_close_connection iscsi_target_rx_thread";

/// The exit status, the JSON and the text.
fn explain(log: impl AsRef<[u8]>) -> (i32, Value, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.args(["explain", "--json", "-"]);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    child.stdin.take().unwrap().write_all(log.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (output.status.code().unwrap(), report, String::from_utf8(output.stderr).unwrap())
}

fn thread(name: &str, state: char, functions: &str) -> String {
    let frames = format!("__schedule schedule {functions} kthread ret_from_fork");
    let frames: String = frames.split(' ').map(|it| format!("[ 9.1]  {it}+0x1d/0x90\n")).collect();
    format!("[ 9.0] task:{name} state:{state} stack:0 pid:7 ppid:2\n[ 9.0] Call Trace:\n{frames}")
}

fn parts(report: &Value) -> Vec<String> {
    let part = |it: &Value| format!("{} {}", it["part"], it["name"]).replace('"', "");
    report["threads"].as_array().unwrap().iter().map(part).collect()
}

#[test]
fn a_closer_that_waits_for_commands_has_three_possible_causes() {
    let closer = thread("trx", 'D', &format!("target_wait_for_sess_cmds isert_wait_conn {CLOSER}"));
    let (status, report, text) = explain(thread("np", 'D', PORTAL) + &closer);
    let causes = json!(["unsolicited-write-kept", "abort-leaks-reference", "failed-post-ignored"]);
    assert_eq!((status, &report["candidates"]), (1, &causes));
    assert_eq!(parts(&report), ["suspect trx", "victim np"]);
    assert_eq!(report["findings"][0]["trace"], report["traces"]["unsolicited-write-kept"]);
    assert!(text.contains("held up by trx:7") && text.contains("InitialR2T=No"), "{text}");
}

#[test]
fn the_pollers_stack_settles_why_a_drain_is_stuck() {
    let closer = thread("trx", 'D', &format!("__ib_drain_sq ib_drain_qp isert_wait_conn {CLOSER}"));
    let (_, report, text) = explain(&closer);
    assert_eq!(report["candidates"], json!(["poller-sleeps-for-tag", "dead-adapter-no-flush"]));
    assert!(text.contains("a thread in iscsit_wait_for_tag, which only `echo t"), "{text}");

    let poller = thread("kworker", 'S', "iscsit_allocate_cmd isert_recv_done __ib_process_cq");
    let idle = thread("np", 'S', "down_interruptible isert_accept_np");
    let (_, report, _) = explain(closer + &poller + &idle);
    assert_eq!(report["candidates"], json!(["poller-sleeps-for-tag"]));
    assert_eq!(parts(&report), ["suspect kworker", "victim trx"]);
}

#[test]
fn a_portal_that_waits_for_the_semaphore_needs_no_reinstatement() {
    let (_, report, _) =
        explain("[<0>] down_interruptible+0x4/0x5\n[<0>] iscsit_access_np+0xe/0x16");
    assert_eq!(report["candidates"], json!(["login-holds-portal"]));
}

#[test]
fn an_oops_in_the_response_handler_points_to_the_stop_path() {
    let (status, report, _) = explain(
        "BUG: kernel NULL pointer dereference\nOops: 0000 [#1] SMP\nCPU: 3 PID: 0 Comm: swapper/3\n\
         RIP: 0010:iscsi_verify_itt+0x1e/0x110 [libiscsi]\nCall Trace:\n <IRQ>\n \
         iscsi_itt_to_ctask+0x1a/0x80\n iser_task_rsp+0x95/0x360\n </IRQ>\n---[ end trace 01 ]---\n\
         RIP: 0010:iscsi_verify_itt+0x1e/0x110 [libiscsi]",
    );
    assert_eq!(report["candidates"], json!(["send-queue-only-drain", "drain-gives-up"]));
    assert_eq!((status, &report["findings"][0]["blame"]), (1, &json!("initiator")));
    assert_eq!(parts(&report), ["suspect swapper/3"]);
}

#[test]
fn where_no_model_fits_no_candidate_is_named() {
    let closer_elsewhere = thread("trx", 'D', &format!("transport_generic_free_cmd {CLOSER}"));
    for (log, status) in [
        (thread("np", 'D', PORTAL) + &closer_elsewhere, 3),
        (thread("nvme", 'D', "__ib_drain_sq ib_drain_qp nvme_rdma_stop_queue"), 3),
        (thread("rmmod", 'D', "__mutex_lock rdma_destroy_id cma_remove_one"), 3),
        (thread("jbd2", 'D', "io_schedule jbd2_journal_commit_transaction"), 0),
        (format!("WARNING: CPU: 1 PID: 9 at x.c:1 mcast_remove_one+0x1/0x2\n{CLOSER}"), 0),
    ] {
        let (got, report, text) = explain(&log);
        assert_eq!((got, &report["candidates"]), (status, &json!([])), "{log}");
        assert!(text.contains("No candidate"), "{text}");
    }
}

#[test]
fn text_without_a_stack_is_bad_input_and_a_name_stays_text() {
    for log in [&b""[..], b"hello", b"\xff\xfe\x00 +0x/0x task: blocked"] {
        let (status, _, text) = explain(log);
        assert!(status == 2 && text.contains("no kernel stack"), "{text}");
    }
    let (_, report, text) = explain(thread("a\u{1b}[2J", 'D', "mcast_remove_one"));
    assert_eq!(report["candidates"], json!(["dead-adapter-no-flush", "check-before-post"]));
    assert!(!text.contains('\u{1b}'), "{text}");
}

/// Real reports that are not ours to ship, if they lie beside the checkout.
#[test]
fn reports_from_the_mailing_lists_are_read_as_their_threads_read_them() {
    for (name, likeliest) in [
        ("isert-drain-poller-stuck", Some("poller-sleeps-for-tag")),
        ("isert-tag-starvation", Some("poller-sleeps-for-tag")),
        ("lab-unsolicited-write-kept", Some("unsolicited-write-kept")),
        ("lio-login-semaphore", Some("login-holds-portal")),
        ("isert-portal-delete-deadlock", None),
        ("negative-btrfs-commit", None),
    ] {
        let path = format!("{}/../../shared/logs/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let Ok(log) = std::fs::read(&path) else { return eprintln!("skipped: no {path}") };
        assert_eq!(explain(log).1["candidates"][0].as_str(), likeliest, "{name}");
    }
}
