//! `pair`: Linux's initiator against Linux's target, in the lab.

mod guests;

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Runs outside the checkout, as an installed binary does.
fn command(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    command.current_dir(folder).arg("pair").args(args);
    command
}

fn report(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(&output.stderr)))
}

/// The exit status and the report.
fn pair(folder: &TempDir, args: &[&str]) -> (i32, Value) {
    let _turn = guests::turn();
    let output = command(folder, args).arg("--json").output().unwrap();
    (output.status.code().unwrap(), report(&output))
}

/// Asserts that `count` cases ran to their end, and that none failed.
fn survives(args: &[&str], count: u64) {
    let (status, report) = pair(&TempDir::new().unwrap(), args);
    let ended = ["passed", "warned"].map(|verdict| report["summary"][verdict].as_u64().unwrap());
    assert_eq!(
        (status, ended[0] + ended[1]),
        (0, count),
        "{:#} {:#}",
        report["findings"],
        report["summary"]
    );
}

fn finding<'a>(report: &'a Value, rule: &str) -> &'a Value {
    let found =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["rule"] == rule);
    found.unwrap_or_else(|| panic!("no {rule} in {:#}", report["findings"]))
}

fn breaks(report: &Value, case: &str, rule: &str) -> bool {
    report["findings"].as_array().unwrap().iter().any(|it| it["case"] == case && it["rule"] == rule)
}

const CORE: [&str; 4] =
    ["pair/clean-life", "pair/cable-pull", "pair/reinstatement", "pair/logout-under-load"];

#[test]
fn iser_survives_a_cable_pull_a_reinstatement_and_a_logout_under_load() {
    survives(&[&["--transport", "iser"], &CORE[..]].concat(), 4);
}

/// After a reinstatement, the closing logout sometimes hangs Linux's initiator. `docs/findings.md` has that.
#[test]
fn srp_survives_the_same_but_for_a_removal_that_meets_a_reconnect() {
    let (_, report) =
        pair(&TempDir::new().unwrap(), &[&["--transport", "srp"], &CORE[..]].concat());
    for failure in
        report["findings"].as_array().unwrap().iter().filter(|it| it["verdict"] == "failed")
    {
        let stacks = failure["details"].as_str().unwrap_or_default();
        let is_known = ["srp_remove_work", "sd_sync_cache"].iter().all(|it| stacks.contains(it));
        assert!(failure["case"] == "pair/reinstatement" && is_known, "{failure:#}");
    }
    let ended = ["passed", "warned", "failed"].map(|it| report["summary"][it].as_u64().unwrap());
    assert!(ended.iter().sum::<u64>() == 4 && ended[2] <= 1, "{:#}", report["summary"]);
}

#[test]
#[ignore = "takes half a minute"]
fn tcp_survives_a_cable_pull_and_a_power_cut() {
    survives(&["--transport", "tcp", "pair/cable-pull", "pair/power-off"], 2);
}

#[test]
#[ignore = "takes half a minute"]
fn a_sample_of_the_sweep_runs_by_the_ids_of_its_points() {
    let point = "pair/data-modes@data=unsolicited,fault=cut-from-target,at=2.";
    survives(&["--transport", "iser", "--sweep", point, "--shard", "2/2"], 2);
}

#[test]
#[ignore = "takes a minute"]
fn linux_fails_over_and_back_and_keeps_its_reservation() {
    survives(
        &["--transport", "tcp", "pair/multipath-failback", "pair/reservation-reinstatement"],
        2,
    );
}

#[test]
#[ignore = "takes a minute"]
fn what_waits_for_our_disk_or_our_administrator_is_not_late_however_long() {
    let folder = TempDir::new().unwrap();
    let case = "title: t\nsteps: [login: {}, disk: {hold: writes}, write: {blocks: 8}, admin: {action: remove-acl},
        pause: {milliseconds: 260000}, disk: {release: true}, read: {blocks: 8}]";
    fs::write(folder.path().join("held.yaml"), case).unwrap();
    let (status, report) = pair(&folder, &["--transport", "tcp", "--emulate", "held.yaml"]);
    assert_eq!(status, 0, "{report:#}");
    assert_eq!(report["about"]["idle time"], "skipped");
}

/// The cases with two paths, a reservation or a command in the backend, but for one that stock Linux fails.
const BEYOND_THE_LINK: [&str; 5] = [
    "pair/multipath-",
    "pair/reservation-",
    "pair/held-logout",
    "pair/held-administrator",
    "pair/failed-write",
];

#[test]
#[ignore = "runs 33 cases"]
fn the_cases_beyond_the_link_pass_over_each_transport() {
    for transport in ["tcp", "iser", "srp"] {
        survives(&[&["--transport", transport], &BEYOND_THE_LINK[..]].concat(), 11);
    }
}

#[test]
#[ignore = "builds four modules"]
fn such_cases_find_the_faults_that_are_put_into_the_kernel() {
    let patch = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/pair-faults.diff");
    let expected = [
        ("pair/multipath-failover", "progress-recovery"),
        ("pair/multipath-failback", "progress-recovery"),
        ("pair/multipath-both-cut", "progress-recovery"),
        ("pair/held-reinstatement", "data-fence"),
        ("pair/held-administrator@remove-lun", "data-fence"),
        ("pair/failed-write", "data-integrity"),
        ("pair/reservation-reinstatement", "data-reservation"),
    ];
    let args = [&["--transport", "tcp", "--patch", patch], &expected.map(|it| it.0)[..]].concat();
    let (_, report) = pair(&TempDir::new().unwrap(), &args);
    for (case, rule) in expected {
        assert!(breaks(&report, case, rule), "{case}: {:#}", report["findings"]);
    }
}

#[test]
#[ignore = "waits out leaks and a hang, twice"]
fn the_known_faults_of_a_sweep_show_whether_or_not_idle_time_is_skipped() {
    let known = [
        ("delay,at=1.cm-rtu.1", "host-leak"),
        ("cut,at=4.logout-response.1", "host-kernel-warning"),
        ("remove-target-device,at=1.cm-rep.1", "host-hung-task"),
        ("power-off,at=4.logout-response.1", "host-leak"),
    ];
    let points = known.map(|(point, _)| format!("pair/data-modes@data=unsolicited,fault={point}"));
    for time in ["--emulate", "--real-time"] {
        let args =
            [&["--transport", "iser", "--sweep", time], &points.each_ref().map(String::as_str)[..]];
        let (_, report) = pair(&TempDir::new().unwrap(), &args.concat());
        for (point, (_, rule)) in points.iter().zip(known) {
            assert!(breaks(&report, point, rule), "{point} {time}");
        }
    }
}

#[test]
#[ignore = "unpacks the kernel's source, and builds a module"]
fn the_models_counterexample_hangs_the_faulty_kernel_and_not_the_stock_one() {
    let folder = TempDir::new().unwrap();
    let (status, report) =
        pair(&folder, &["--inject", "unsolicited-write-kept", "--patience", "24", "--out", "."]);
    assert_eq!(status, 1);
    assert_eq!(finding(&report, "host-hung-task")["blame"], "target");

    let hang = finding(&report, "progress-recovery");
    let details = hang["details"].as_str().unwrap();
    let is_seen = |function| {
        details.lines().any(|line| line.starts_with("  seen:") && line.contains(function))
    };
    assert!(
        is_seen("isert_wait_conn") && is_seen("iscsi_check_for_session_reinstatement"),
        "{details}"
    );

    let case = folder.path().join(hang["files"][0].as_str().unwrap());
    survives(&["--transport", "iser", case.to_str().unwrap()], 1);
}

#[test]
#[ignore = "builds modules for ten kernels, and boots each"]
fn each_fault_of_the_small_models_shows_as_predicted_and_its_control_passes() {
    for fault in [
        "credit-starvation",
        "send-queue-only-drain",
        "drain-gives-up",
        "dead-adapter-no-flush",
        "check-before-post",
    ] {
        let (_, report) = pair(&TempDir::new().unwrap(), &["--inject", fault, "--repeat", "2"]);
        let counts = &report["repeats"][0];
        let control = serde_json::json!({"runs": 2, "failed": 0, "inconclusive": 0});
        assert!(counts["as_predicted"] == 2 && counts["before"] == control, "{fault}: {counts}");
    }
}

#[test]
fn a_trigger_that_never_fires_is_inconclusive_and_a_scripted_step_is_skipped() {
    let folder = TempDir::new().unwrap();
    for (name, step) in [("never", "cut: {before: r2t}"), ("scripted", "ping: {}")] {
        let case = format!("title: t\ntransports: [srp]\nsteps:\n  - login: {{}}\n  - {step}\n");
        fs::write(folder.path().join(format!("{name}.yaml")), case).unwrap();
    }
    let (status, report) = pair(&folder, &["--transport", "srp", "never.yaml", "scripted.yaml"]);
    assert_eq!(status, 3);
    assert_eq!(report["cases"][0]["reason"], "the trigger of `cut: {before: r2t}` never fired");
    assert_eq!(report["cases"][1]["verdict"], "skipped");
}

#[test]
fn a_failed_step_ends_the_case_unless_it_keeps_going_or_an_expect_judges_it() {
    let folder = TempDir::new().unwrap();
    // With no session, the write fails.
    let case = "title: t\nsteps: [cut: {milliseconds: 1}, write: {}, cut: {}]";
    fs::write(folder.path().join("late.yaml"), case).unwrap();
    let case = "title: t\nrules: [data-integrity]\nkeep_going: true\nsteps: [login: {}, expect: {success: true},
        logout: {}, read: {}, write: {}, expect: {success: true, warn: true}]";
    fs::write(folder.path().join("going.yaml"), case).unwrap();
    let (status, report) = pair(&folder, &["--transport", "tcp", "late.yaml", "going.yaml"]);
    assert_eq!(finding(&report, "data-integrity")["verdict"], "warned");
    assert!(finding(&report, "data-integrity")["got"].as_str().unwrap().starts_with("a failure"));
    let reason = report["cases"][0]["reason"].as_str().unwrap_or_default();
    assert!(status == 3 && reason.contains("never reached"), "{report:#}");
}

#[test]
#[ignore = "waits out a removal"]
fn a_removal_that_waits_for_a_reconnect_over_our_cut_accuses_nobody() {
    let point = "pair/clean-life@fault=remove-initiator-device,at=1.cm-req.1";
    let args = ["--transport", "srp", "--sweep", point, "--patience", "10"];
    let (status, report) = pair(&TempDir::new().unwrap(), &args);
    assert_eq!((status, &report["findings"]), (3, &serde_json::json!([])), "{report:#}");
    assert!(report["cases"][0]["reason"].as_str().unwrap().contains("still trying to reconnect"));
}

#[test]
fn no_guest_outlives_a_signal() {
    let (_turn, folder) = (guests::turn(), TempDir::new().unwrap());
    fs::write(
        folder.path().join("long.yaml"),
        "title: t\nsteps:\n  - pause: {milliseconds: 900000}\n",
    )
    .unwrap();
    for signal in [Signal::INT, Signal::KILL] {
        let mut run = command(&folder, &["--transport", "tcp", "--json", "long.yaml"]);
        let child = run
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .env("FABRICHECK_TEST_MARK", folder.path())
            .spawn()
            .unwrap();
        wait_until(|| marked_guests(folder.path()) == 2);

        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        wait_until(|| marked_guests(folder.path()) == 0);
        if signal == Signal::INT {
            assert_eq!(report(&output)["summary"]["inconclusive"], 1);
        }
    }
}

/// How many QEMU processes have inherited this mark in their environment.
fn marked_guests(mark: &Path) -> usize {
    let has = |process: &fs::DirEntry, file, text: &str| {
        fs::read(process.path().join(file))
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|it| has(it, "comm", "qemu-system") && has(it, "environ", mark.to_str().unwrap()))
        .count()
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(600));
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn what_is_missing_is_named_with_what_to_do() {
    let folder = TempDir::new().unwrap();
    let complaint = |command: &mut Command| {
        let output = command.output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };

    let (status, text) =
        complaint(command(&folder, &["--transport", "tcp"]).env("PATH", folder.path()));
    assert!(status == 3 && text.contains("apt-get install qemu-system-x86"), "{text}");

    fs::write(folder.path().join("junk.deb"), "junk\n").unwrap();
    for (kernel, advice) in
        [("gone.deb", "no file or folder"), (".", "make bzImage"), ("junk.deb", "not a Debian")]
    {
        let (status, text) =
            complaint(&mut command(&folder, &["--transport", "tcp", "--kernel", kernel]));
        assert!(status == 2 && text.contains(advice), "{text}");
    }
}

#[test]
#[ignore = "boots two more kernels"]
fn a_deb_file_and_a_build_folder_boot() {
    let folder = TempDir::new().unwrap();
    // The package's files, laid out as a build leaves them.
    let script = "
        apt-get download -qq $(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: //p')
        mv ./*.deb kernel.deb
        dpkg-deb -x kernel.deb unpacked
        mv unpacked/lib/modules/* build
        mkdir -p build/arch/x86/boot
        mv unpacked/boot/vmlinuz-* build/arch/x86/boot/bzImage";
    assert!(
        Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success()
    );
    for kernel in ["kernel.deb", "build"] {
        let (status, report) =
            pair(&folder, &["--transport", "iser", "--kernel", kernel, "pair/clean-life"]);
        assert_eq!((status, &report["summary"]["passed"]), (0, &1.into()), "{report:#}");
    }
}
