//! `--probes` and `check --events`.

mod guests;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const RECORDINGS: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../model/src/linux/srp_target/recordings");

/// The exit status, the standard output and the standard error.
fn run(folder: impl AsRef<Path>, args: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricheck"));
    let output = command.args(args.split(' ')).current_dir(folder).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn report(folder: impl AsRef<Path>, args: &str) -> (i32, Value) {
    let (status, out, err) = run(folder, &format!("{args} --json"));
    (status, serde_json::from_str(&out).unwrap_or_else(|error| panic!("{error}: {err}")))
}

#[test]
fn saved_events_that_fit_pass_and_tell_which_moves_were_seen() {
    let args = "check --events acl-removal.txt relogin.txt";
    let (status, report) = report(RECORDINGS, args);
    let cases =
        ["accept", "wake-closer", "wake-remover"].map(|kind| report["moves"][kind].as_u64());
    assert_eq!((status, cases), (0, [Some(2), Some(1), Some(0)]), "{report:#}");
    let (_, text, _) = run(RECORDINGS, args);
    let unseen = text.lines().find(|line| line.contains("not seen:")).unwrap();
    assert!(unseen.contains("wake-remover") && !unseen.contains("wake-closer"), "{text}");
}

#[test]
fn a_departure_fails_and_names_the_last_step_the_event_and_what_was_allowed() {
    let (status, report) = report(RECORDINGS, "check --events no-wake-of-closer.txt");
    let finding = &report["findings"][0];
    assert_eq!((status, finding["rule"].as_str()), (1, Some("model-departure")), "{report:#}");
    let departure = &finding["departure"];
    for (told, part) in [
        (&departure["last"], "waits for the CM handler"),
        (&departure["event"], " destroy-qp "),
        (&departure["allowed"][0], "wakes the closer"),
    ] {
        assert!(told.as_str().unwrap().contains(part), "{departure:#}");
    }
}

#[test]
fn lost_events_are_inconclusive_and_a_bad_file_is_refused() {
    let (folder, good) = (TempDir::new().unwrap(), Path::new(RECORDINGS).join("relogin.txt"));
    for (from, to, expected, message) in [
        ("lost: 0", "lost: 1", 3, "lost 1 of the probes' events"),
        ("# fabricheck", "# other", 2, "its first line is not"),
        ("transport: srp", "transport: fc", 2, "no model of the target for fc"),
        ("kernel: 6.1", "kernel: 5.10", 2, "begin at Linux 6.1"),
        ("# lost: 0", "# fix: magic\n# lost: 0", 2, "know nothing of magic"),
        ("# quiet: true\n", "", 2, "its head has no `quiet`"),
        (" accept ", " except ", 2, "line 12: the model has no probe `except`"),
    ] {
        let text = fs::read_to_string(&good).unwrap().replacen(from, to, 1);
        fs::write(folder.path().join("events.txt"), text).unwrap();
        let (status, out, err) = run(&folder, "check --events events.txt");
        assert!(status == expected && (out.clone() + &err).contains(message), "{to}: {out}{err}");
    }
}

#[test]
fn probes_are_refused_where_there_is_no_model() {
    for (args, message) in [
        ("run lab:tgt-iser --probes", "for Linux's target in the lab"),
        ("check --events relogin.txt --commands 2", "cannot be used with"),
    ] {
        let (status, _, err) = run(RECORDINGS, args);
        assert!(status == 2 && err.contains(message), "{args}: {err}");
    }
}

#[test]
#[ignore = "boots guests"]
fn a_live_srp_target_fits_and_its_saved_events_say_the_same() {
    let (_turn, folder) = (guests::turn(), TempDir::new().unwrap());
    let (status, live) =
        report(&folder, "pair --transport srp pair/reinstatement --probes --out out");
    assert_eq!((status, live["moves"]["relogin"].as_u64()), (0, Some(1)), "{live:#}");
    let (status, saved) = report(&folder, "check --events out/events/pair_reinstatement.txt");
    assert_eq!((status, &saved["moves"]), (0, &live["moves"]));
}
