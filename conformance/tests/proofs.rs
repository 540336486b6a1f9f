//! The models of Linux against Linux itself, in both directions.

mod findings_page;
mod guests;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const KERNELS: [(&str, &str); 2] =
    [("6.1", "linux-image-amd64"), ("6.12", "linux-image-6.12-amd64")];

/// The exit status and the report.
fn fabricheck(line: &str) -> (i32, Value) {
    let (_turn, folder) = (guests::turn(), TempDir::new().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    let output = command.current_dir(&folder).args(line.split(' ')).arg("--json").output().unwrap();
    let report = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{line}: {}", String::from_utf8_lossy(&output.stderr)));
    (output.status.code().unwrap(), report)
}

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    report["findings"].as_array().unwrap().iter()
}

fn details(report: &Value) -> String {
    findings(report).filter_map(|it| it["details"].as_str()).collect()
}

/// Each predicted root cause that has a place, and whether a thread was seen there.
fn root_causes(details: &str) -> Vec<(&str, bool)> {
    let lines = Vec::from_iter(details.lines());
    let causes = lines.windows(2).filter(|pair| {
        (pair[0].starts_with("predicted root cause") || pair[0].starts_with("predicted crash"))
            && pair[1].starts_with("  ")
    });
    causes.map(|pair| (pair[0], pair[1].starts_with("  seen:"))).collect()
}

#[test]
fn late_completions_hang_stock_linux_where_the_model_says_and_step_by_step_as_it_does() {
    let (status, report) = fabricheck("pair --inject poller-sleeps-for-tag --probes");
    let details = details(&report);
    assert_eq!(status, 1);
    assert!(
        matches!(root_causes(&details)[..], [(cause, true)] if cause.contains("iscsit_wait_for_tag"))
    );
    assert!(!details.contains("not seen"), "{details}");
    assert!(findings(&report).all(|it| it["rule"] != "model-departure"), "{report:#}");
    assert_eq!(report["moves"]["poller sleeps for a tag"], 1, "{:#}", report["moves"]);
}

#[test]
#[ignore = "hangs two kernels some twenty ways each"]
fn each_fault_of_the_model_happens_on_the_kernels_that_have_it() {
    for (release, kernel) in KERNELS {
        for fault in findings_page::all_faults_of(release) {
            let line = format!("pair --inject {fault} --kernel {kernel} --patience 20");
            let (status, report) = fabricheck(&line);
            let details = details(&report);
            assert_eq!(status, 1, "{line}");
            assert!(root_causes(&details).iter().all(|it| it.1), "{line}: {details}");
        }
    }
}

#[test]
#[ignore = "builds a module for two kernels"]
fn each_fix_lets_the_case_of_its_fault_pass() {
    for (_, kernel) in KERNELS {
        for ((_, transport), fixes) in findings_page::TABLES.into_iter().zip([11, 12, 3]) {
            let (status, report) =
                fabricheck(&format!("pair --transport {transport} --fix all --kernel {kernel}"));
            assert_eq!(
                (status, report["cases"].as_array().unwrap().len()),
                (0, fixes),
                "{report:#}"
            );
        }
    }
}

#[test]
#[ignore = "takes half a minute"]
fn a_preempt_and_a_reset_hang_each_other_as_the_checker_says() {
    let (status, report) = fabricheck("run lab:tcp --inject preempt-waits-for-reset --probes");
    assert_eq!((status, findings(&report).count()), (1, 1), "{report:#}");
    assert_eq!(report["findings"][0]["as_predicted"], true, "{report:#}");
}

#[test]
#[ignore = "builds modules for each"]
fn each_hang_from_a_public_report_happens_with_its_fix_taken_out() {
    for fault in [
        "aborted-write-awaits-data",
        "aborted-status-left-unsent",
        "reset-awaits-unstarted-abort",
        "resets-wait-for-each-other",
        "last-command-keeps-lun",
        "session-ended-twice",
        "login-timer-cancelled",
        "blocked-disk-cancelled",
    ] {
        let (status, report) = fabricheck(&format!("pair --inject {fault} --probes"));
        assert!(
            status == 1 && findings(&report).any(|it| it["as_predicted"] == true),
            "{report:#}"
        );
        assert!(findings(&report).all(|it| it["rule"] != "model-departure"), "{report:#}");
    }
}

/// With the model's faults mended, any hang, leak or crash that is left is one that the model lacks.
#[test]
#[ignore = "runs the cases with a disk and an administrator"]
fn over_tcp_the_lab_shows_nothing_that_the_models_lack() {
    let (_, report) = fabricheck("run lab:tcp --fix all backend admin reservations");
    let is_of_teardown = |it: &&Value| {
        ["progress-", "host-", "data-fence"]
            .iter()
            .any(|start| it["rule"].as_str().unwrap().starts_with(start))
    };
    // These need recovery level 2, or a second connection in a session.
    let is_modelled = |it: &&Value| {
        ["backend/task-reassign", "backend/logout-from-another"]
            .iter()
            .all(|id| !it["case"].as_str().unwrap().starts_with(id))
    };
    let left = findings(&report).filter(is_of_teardown).filter(is_modelled);
    assert_eq!(Vec::from_iter(left), [] as [&Value; 0]);
    assert!(report["summary"]["passed"].as_u64() > Some(0));
}

/// The same over iSER.
#[test]
#[ignore = "runs the built-in cases and a sweep"]
fn the_lab_shows_nothing_that_the_model_lacks() {
    for cases in ["pair/", "--sweep"] {
        let (_, report) = fabricheck(&format!("pair --transport iser --fix all --probes {cases}"));
        let is_of_teardown =
            |rule: &str| ["progress-", "host-", "model-"].iter().any(|it| rule.starts_with(it));
        let left = findings(&report).filter(|it| is_of_teardown(it["rule"].as_str().unwrap()));
        // Soft-RoCE resends that response for ever, and the model leaves such an adapter out.
        let left = left.filter(|it| {
            !it["case"].as_str().unwrap().ends_with("power-off,at=4.logout-response.1")
        });
        assert_eq!(Vec::from_iter(left), [] as [&Value; 0]);
        assert!(report["summary"]["passed"].as_u64() > Some(0));
    }
}
