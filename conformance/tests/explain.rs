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

/// A portal thread behind a closer that waits for commands.
fn stuck_close() -> String {
    let closer = thread("trx", 'D', &format!("target_wait_for_sess_cmds isert_wait_conn {CLOSER}"));
    thread("np", 'D', PORTAL) + &closer
}

#[test]
fn a_closer_that_waits_for_commands_has_three_possible_causes() {
    let (status, report, text) = explain(stuck_close());
    let causes = json!(["abort-leaks-reference", "failed-post-ignored", "unsolicited-write-kept"]);
    assert_eq!((status, &report["candidates"]), (1, &causes));
    assert_eq!(parts(&report), ["suspect trx", "victim np"]);
    assert_eq!(report["findings"][0]["trace"], report["traces"]["abort-leaks-reference"]);
    assert!(text.contains("held up by trx:7") && text.contains("InitialR2T=No"), "{text}");
    assert!(text.contains("Only a patched kernel") && text.contains("a stuck disk"), "{text}");
    assert!(!text.contains("Root cause"), "{text}");
}

#[test]
fn a_stuck_disk_is_no_fault_of_iser() {
    let backend = thread("kworker", 'D', "io_schedule vfs_fsync_range fd_execute_rw");
    for (sign, expected) in [
        (&*backend, &["suspect kworker", "victim trx", "victim np"][..]),
        ("sd 2:0:0:0: timing out\n> command, waited 180s", &["suspect trx", "victim np"]),
    ] {
        let (status, report, text) = explain(stuck_close() + sign);
        assert_eq!((status, &report["candidates"]), (3, &json!([])), "{text}");
        let mut parts = parts(&report);
        parts[1..].sort_by(|a, b| b.cmp(a));
        assert_eq!(parts, expected);
        assert!(text.contains("disk may be stuck"), "{text}");
    }
}

#[test]
fn a_waiting_portal_says_nothing_of_the_transport() {
    let abort = thread("kworker", 'D', "target_put_cmd_and_wait core_tmr_abort_task");
    for other in ["", &abort] {
        let (status, report, text) = explain(thread("np", 'D', PORTAL) + other);
        assert_eq!((status, &report["candidates"]), (3, &json!([])), "{text}");
        assert!(!text.contains("isert") && !text.contains("drain"), "{text}");
    }
}

#[test]
fn a_message_in_the_log_ranks_its_fault_first_and_is_not_asked_for() {
    let asked = |report: &Value| report["collect"].to_string();
    let without = asked(&explain(stuck_close()).1);
    for (message, fault) in [
        ("ABORT_TASK: Found referenced", "abort-leaks-reference"),
        ("ib_post_send failed", "failed-post-ignored"),
    ] {
        let (_, report, _) = explain(format!("[ 8.0] {message} 12\n{}", stuck_close()));
        assert_eq!(report["candidates"][0], fault);
        assert!(without.contains(message) && !asked(&report).contains(message), "{report:#}");
    }
}

#[test]
fn a_fault_that_the_logs_kernel_no_longer_has_is_ruled_out() {
    for (taint, status, candidates) in [
        ("Not tainted 4.10.3 #1", 1, json!(["failed-post-ignored", "unsolicited-write-kept"])),
        ("Tainted: G  W  5.15.0-9-generic #1", 3, json!([])),
    ] {
        let (got, report, text) = explain(format!("[ 8.0] {taint}\n{}", stuck_close()));
        assert_eq!((got, &report["candidates"]), (status, &candidates), "{text}");
        assert_eq!(parts(&report), ["suspect trx", "victim np"]);
        assert!(text.contains("Ruled out"), "{text}");
    }
}

#[test]
fn the_transport_is_not_cleared_by_a_log_that_implicates_it() {
    let writer = thread("dd", 'D', "io_schedule blkdev_direct_IO");
    let dump = "PID: 5  TASK: ffff800000001000  CPU: 1  COMMAND: \"scsi_eh_1\"\n\
                #0 [ffff800000002000] schedule at ffff800000003000\n\
                #1 [ffff800000002010] iscsi_eh_session_reset at ffff800000004000 [libiscsi]";
    let lockup = "watchdog: BUG: soft lockup - CPU#0 stuck for 22s!\nCall Trace:\n\
                  iscsit_get_cmd+0x1/0x2";
    for (more, says) in [
        (dump, "scsi_eh_1:5 waits in iscsi_eh_session_reset"),
        (lockup, "spins in iscsit_get_cmd"),
        ("connection1:0: detected conn error (1022)", "it has logged errors"),
    ] {
        let (status, _, text) = explain(writer.clone() + more);
        assert!(status == 3 && text.contains(says), "{text}");
    }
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
    let (_, report, text) =
        explain("[<0>] down_interruptible+0x4/0x5\n[<0>] iscsit_access_np+0xe/0x16");
    assert_eq!(report["candidates"], json!(["login-holds-portal"]));
    assert!(!text.contains("frees the portal"), "{text}");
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

/// Reports that are not ours to ship, and that lie beside the checkout.
mod shared {
    use super::explain;

    #[test]
    #[ignore = "needs ../shared"]
    fn each_log_gets_only_what_it_supports() {
        for (name, status, likeliest) in [
            ("isert-drain-poller-stuck", 1, Some("poller-sleeps-for-tag")),
            ("isert-tag-starvation", 1, Some("poller-sleeps-for-tag")),
            ("lab-poller-stock-6.1", 1, Some("poller-sleeps-for-tag")),
            ("lio-login-semaphore", 1, Some("login-holds-portal")),
            ("made-up-with-abort", 1, Some("abort-leaks-reference")),
            ("made-up-stuck-disk", 3, None),
            ("made-up-tcp-portal", 3, None),
            ("isert-portal-delete-deadlock", 3, None),
            ("negative-btrfs-commit", 0, None),
            ("public/ini-shutdown-sync-cache", 3, None),
            ("public/isert-clearconfig", 3, None),
            ("public/isert-sq-overflow", 1, Some("failed-post-ignored")),
            ("public/lio-abort-out-of-order-crash-bt", 3, None),
            ("public/lio-esxi-write-pending", 3, None),
            ("public/lio-lun-reset-close", 3, None),
        ] {
            let path = format!("{}/../../shared/logs/{name}.txt", env!("CARGO_MANIFEST_DIR"));
            let (got, report, _) = explain(std::fs::read(&path).expect(&path));
            assert_eq!((got, report["candidates"][0].as_str()), (status, likeliest), "{name}");
        }
    }
}
