//! `fabricheck explain`. The stacks in this file are made up from function names.

#[path = "../findings_page/mod.rs"]
mod findings_page;
#[path = "../guests/mod.rs"]
mod guests;
mod lab;
mod live;
mod shared;

use std::io::Write;
use std::process::{Command, Stdio};

use fabricheck_model::linux::Fault;
use fabricheck_model::linux::known::KNOWN;
use serde_json::{Value, json};

const PORTAL: &str = "iscsi_check_for_session_reinstatement iscsi_target_do_login";
const CLOSER: &str = "iscsit_close_connection iscsi_target_rx_thread";

/// The exit status, the JSON and the text.
fn explain(log: impl AsRef<[u8]>) -> (i32, Value, String) {
    explain_with(log, &[])
}

fn explain_with(log: impl AsRef<[u8]>, flags: &[&str]) -> (i32, Value, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.args(["explain", "--json", "-"]).args(flags);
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

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

/// Threads in D state, written as `name: innermost ... outermost`, with `;` between them.
fn blocked(threads: &str) -> String {
    let threads = threads.split(';').map(|it| it.trim().split_once(": ").unwrap());
    threads.map(|(name, functions)| thread(name, 'D', functions)).collect()
}

/// For each thread, its name and who holds it up: `!` for a suspect and `?` for one that is not placed.
fn graph(report: &Value) -> String {
    let edge = |it: &Value| {
        let name = it["name"].as_str().or(it["function"].as_str()).unwrap();
        assert_eq!(it["waits_for"].is_null(), it["part"] == "unexplained", "{it}");
        match it["part"].as_str().unwrap() {
            "suspect" => format!("{name}!"),
            "victim" => {
                let holder = it["waits_for"].as_str().unwrap();
                let is_unseen = holder.ends_with("does not show");
                format!(
                    "{name}>{}",
                    if is_unseen { "unseen" } else { holder.rsplit(' ').next().unwrap() }
                )
            }
            _ => format!("{name}?"),
        }
    };
    report["threads"].as_array().unwrap().iter().map(edge).collect::<Vec<_>>().join(" ")
}

/// A portal thread behind a closer that waits for commands.
fn stuck_close() -> String {
    let closer = thread("trx", 'D', &format!("target_wait_for_sess_cmds isert_wait_conn {CLOSER}"));
    thread("np", 'D', PORTAL) + &closer
}

#[test]
fn a_closer_that_waits_for_commands_has_five_possible_causes() {
    let (status, report, text) = explain(stuck_close());
    let causes = json!([
        "response-left-queued",
        "early-command-kept",
        "abort-leaks-reference",
        "failed-post-ignored",
        "unsolicited-write-kept"
    ]);
    assert_eq!((status, &report["candidates"]), (1, &causes));
    assert_eq!(parts(&report), ["suspect trx", "victim np"]);
    assert_eq!(report["findings"][0]["trace"], report["traces"]["response-left-queued"]);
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
        ("ABORT_TASK: Found referenced", "response-left-queued"),
        ("ib_post_send failed", "failed-post-ignored"),
    ] {
        let (_, report, _) = explain(format!("[ 8.0] {message} 12\n{}", stuck_close()));
        assert_eq!(report["candidates"][0], fault);
        assert!(without.contains(message) && !asked(&report).contains(message), "{report:#}");
    }
}

#[test]
fn a_fault_that_the_logs_kernel_no_longer_has_is_ruled_out() {
    let (queued, early, kept) =
        ("response-left-queued", "early-command-kept", "unsolicited-write-kept");
    for (taint, candidates) in [
        ("Not tainted 4.10.3 #1", json!([queued, early, "failed-post-ignored", kept])),
        ("Tainted: G  W  5.15.0-9-generic #1", json!([queued, early, kept])),
    ] {
        let (status, report, text) = explain(format!("[ 8.0] {taint}\n{}", stuck_close()));
        assert_eq!((status, &report["candidates"]), (1, &candidates), "{text}");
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
    assert_eq!(report["candidates"], json!(["login-holds-portal", "login-timer-cancelled"]));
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
fn where_no_model_fits_none_of_its_faults_is_named() {
    let closer_elsewhere = thread("trx", 'D', &format!("transport_generic_free_cmd {CLOSER}"));
    for (log, status) in [
        (thread("np", 'D', PORTAL) + &closer_elsewhere, 3),
        (thread("rmmod", 'D', "__mutex_lock rdma_destroy_id cma_remove_one"), 3),
        (format!("WARNING: CPU: 1 PID: 9 at x.c:1 mcast_remove_one+0x1/0x2\n{CLOSER}"), 0),
    ] {
        let (got, report, _) = explain(&log);
        assert_eq!((got, &report["candidates"]), (status, &json!([])), "{log}");
    }
}

#[test]
fn each_thread_is_held_up_by_one_that_owes_what_it_waits_for() {
    for (threads, expected, expected_status) in [
        // A reset and a closer wait side by side, and neither for the other.
        (
            "np: iscsit_stop_session; tmf: target_put_cmd_and_wait core_tmr_lun_reset; \
             trx: transport_generic_free_cmd iscsit_close_connection; second: mutex_lock core_tmr_lun_reset",
            "tmf! trx! np>trx:7 second>tmf:7",
            1,
        ),
        (
            "np: iscsit_stop_session; tmf: target_put_cmd_and_wait core_tmr_abort_task",
            "tmf! np>unseen",
            3,
        ),
        (
            "ttx: kthread_stop iscsit_close_connection iscsi_target_tx_thread; \
             trx: cv_wait_common zvol_request iblock_submit_bios iscsi_target_rx_thread",
            "trx! ttx>trx:7",
            3,
        ),
        (
            "ls: down_read configfs_readdir; rm: core_tpg_del_initiator_node_acl target_fabric_nacl_base_release; \
             release: target_wait_for_sess_cmds srpt_release_channel_work",
            "release! ls>rm:7 rm>release:7",
            3,
        ),
        (
            "iscsid: __flush_work iscsi_remove_session iscsi_if_rx; \
             unbind: mutex_lock scsi_remove_device __iscsi_unbind_session worker_thread; \
             scan: blk_execute_rq scsi_probe_and_add_lun",
            "scan! iscsid>unbind:7 unbind>scan:7",
            3,
        ),
        (
            "dd: io_schedule blkdev_direct_IO; eh: mutex_lock srp_reconnect_rport scsi_error_handler; \
             again: handle_drain_completion mlx5_ib_drain_sq srp_destroy_qp srp_reconnect_rport; nfs: rpc_wait",
            "again! dd>again:7 eh>again:7 nfs?",
            3,
        ),
    ] {
        let (status, report, text) = explain(blocked(threads));
        assert_eq!((status, graph(&report).as_str()), (expected_status, expected), "{text}");
    }
}

#[test]
fn threads_that_wait_for_each_other_are_all_suspects() {
    let (_, report, text) = explain(blocked(
        "cm: mutex_lock isert_cma_handler cma_ib_handler; admin: mutex_lock rdma_destroy_id isert_free_np; \
         late: mutex_lock isert_connect_request",
    ));
    assert_eq!(graph(&report), "cm! admin! late>admin:7");
    assert_eq!(names(&report["explanations"]), ["portal-removal-holds-mutex"]);
    assert!(text.contains("Fixed by 691b0480933f") && text.contains("only a reboot"), "{text}");
}

#[test]
fn frames_that_were_never_seen_are_placed_by_their_module_and_their_way_of_sleeping() {
    let log = blocked(
        "a: mutex_lock new_x new_y; b: flush_work new_z; c: wait_for_completion new_w worker_thread",
    );
    let tagged = log
        .lines()
        .map(|it| format!("{it} {}\n", if it.contains("new_") { "[ib_srpt]" } else { "" }));
    let (status, report, text) = explain(tagged.collect::<String>());
    assert_eq!((status, graph(&report).as_str()), (3, "c! a>c:7 b>c:7"), "{text}");
    assert!(text.contains("for a lock of ib_srpt, perhaps held up by c:7"), "{text}");
    assert_eq!(report["explanations"], json!([]));
    assert_eq!(explain(log).0, 0);
}

#[test]
fn the_hangs_of_others_are_left_alone() {
    for (threads, status) in [
        ("a: io_schedule jbd2_journal_commit_transaction", 0),
        ("a: blk_execute_rq sd_sync_cache; b: ata_exec_internal scsi_error_handler", 0),
        ("a: mutex_lock transport_remove_device; b: down_write configfs_rmdir", 0),
        ("a: __ib_drain_sq ib_drain_qp nvme_rdma_stop_queue; b: mutex_lock cma_ib_handler", 3),
        ("a: target_put_cmd_and_wait core_tmr_lun_reset; b: mutex_lock fc_lport_recv", 3),
    ] {
        let (got, report, text) = explain(blocked(threads));
        assert_eq!((got, &report["explanations"]), (status, &json!([])), "{text}");
        assert!(graph(&report).split(' ').all(|it| it.ends_with('?')), "{text}");
    }
}

#[test]
fn a_target_at_rest_has_no_suspect() {
    let idle = [
        "inet_csk_accept iscsit_accept_np iscsi_target_login_thread",
        "sk_wait_data tcp_recvmsg rx_data iscsi_target_rx_thread",
        "iscsi_target_tx_thread",
    ];
    let (status, report, text) = explain(idle.map(|it| thread(&it[..4], 'S', it)).concat());
    assert_eq!((status, &report["threads"]), (0, &json!([])), "{text}");
}

#[test]
fn a_fault_is_named_only_for_its_picture_and_its_kernels() {
    let reset = blocked("tmf: target_put_cmd_and_wait core_tmr_lun_reset");
    let unknown_tag = format!("Unable to locate RefTaskTag: 0x05 on CID: 0.\n{reset}");
    let unlink = blocked("rm: transport_clear_lun_ref");
    let (disk, kept) = ("disk-not-answering", "acknowledged-status-kept");
    for (kernel, log, expected) in [
        ("6.1.0", &reset, &[disk, kept][..]),
        ("6.1.0", &unknown_tag, &["reset-awaits-unstarted-abort", disk, kept]),
        ("6.8.0", &unknown_tag, &[disk, kept]),
        ("5.3.0", &unlink, &[disk, kept, "last-command-keeps-lun"]),
        ("4.18.0", &unlink, &[disk, kept]),
        ("4.18.0-193.el8.x86_64", &unlink, &[disk, kept, "last-command-keeps-lun"]),
    ] {
        let (status, report, text) = explain(format!("Not tainted {kernel} #1\n{log}"));
        assert_eq!((status, &*names(&report["explanations"])), (1, expected), "{text}");
        assert!(report["collect"][0].as_str().unwrap().contains("inflight"), "{text}");
    }
}

#[test]
fn each_case_that_a_candidate_names_exists() {
    let all = Fault::all().map(Fault::about).chain(KNOWN.iter().map(|known| &known.about));
    // A sweep or an injection needs the lab even for its list.
    for arguments in all
        .filter_map(|about| about.case)
        .filter(|it| !it.contains("--sweep") && !it.contains("--inject"))
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        let output = command.args(arguments.split(' ')).arg("--list").output().unwrap();
        assert!(output.status.success() && !output.stdout.is_empty(), "{arguments}: {output:?}");
    }
}

#[test]
fn a_capture_narrows_the_candidates() {
    let with = |name: &str, log: &str| {
        let path = format!("{}/tests/captures/{name}.pcap.gz", env!("CARGO_MANIFEST_DIR"));
        explain_with(log, &["--capture", &path])
    };
    // All its data came, so the write is not one that awaits any.
    let log = blocked(&format!(
        "tmf: target_put_cmd_and_wait core_tmr_abort_task; trx: iscsit_free_cmd {CLOSER}"
    ));
    let both = ["disk-not-answering", "aborted-write-awaits-data"];
    assert_eq!(names(&explain(&log).1["explanations"]), both);
    let (_, report, text) = with("stuck-write", &log);
    assert_eq!(
        [names(&report["explanations"]), names(&report["ruled_out"])],
        both.map(|it| [it]),
        "{text}"
    );

    let (_, report, text) = with("iser-hang", &stuck_close());
    let left = json!(["early-command-kept", "failed-post-ignored", "response-left-queued"]);
    assert_eq!(report["candidates"], left, "{text}");
    assert!(text.contains("abort-leaks-reference: the capture shows no abort"), "{text}");

    let (_, report, text) = with("tgt", &log);
    assert_eq!(names(&report["explanations"]), both);
    assert!(text.contains("narrows nothing"), "{text}");
    assert_eq!(with("absent", &log).0, 2);
}

#[test]
fn text_without_a_stack_is_bad_input_and_a_name_stays_text() {
    for log in [&b""[..], b"hello", b"\xff\xfe\x00 +0x/0x task: blocked"] {
        let (status, _, text) = explain(log);
        assert!(
            status == 2 && text.contains("no kernel stack") && text.contains("sysrq"),
            "{text}"
        );
    }
    let (_, report, text) = explain(thread("a\u{1b}[2J", 'D', "mcast_remove_one"));
    assert_eq!(report["candidates"], json!(["dead-adapter-no-flush", "check-before-post"]));
    assert!(!text.contains('\u{1b}'), "{text}");
}
