//! `fabricheck serve`: its command line, the plain target, and proof that a case's checks can fail.

mod controls;
#[path = "../guests/mod.rs"]
mod guests;
#[path = "../pinned/mod.rs"]
mod pinned;
mod real_initiators;
mod serving;
mod step_options;
mod toy;
mod urls;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use serving::{findings, report, serve};
use toy::{Flaw, Invitation};

const SECRETS: [(&str, &str); 2] = [
    ("FABRICHECK_CHAP_SECRET", "the-first-secret"),
    ("FABRICHECK_TARGET_CHAP_SECRET", "a-second-secret!"),
];

/// Runs one case against the toy initiator. The command only passes its variables to this process
/// through one named pipe, and ends as another tells it to.
fn against_toy(case: &str, flaw: Option<Flaw>, patience: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let [asks, answers] = ["asks", "answers"].map(|name| folder.path().join(name));
    assert!(Command::new("mkfifo").args([&asks, &answers]).status().unwrap().success());
    let script = r#"echo "$FABRICHECK_PORTAL $FABRICHECK_TARGET $FABRICHECK_CHAP_SECRET" >"$0/asks"
        read -r status <"$0/answers"; exit "$status""#;
    let exec = shlex::try_join(["sh", "-c", script, folder.path().to_str().unwrap()]).unwrap();

    let open = |path| fs::OpenOptions::new().read(true).write(true).open(path).unwrap();
    let (asks, mut answers) = (open(&asks), open(&answers));
    thread::spawn(move || {
        for line in BufReader::new(asks).lines() {
            let words: Vec<_> = line.unwrap().split(' ').map(str::to_owned).collect();
            let [portal, target, secret] = words.try_into().unwrap();
            let result = toy::work(Invitation { portal, target, secret }, flaw);
            // A command that `serve` has given up on is no longer there to be told.
            let refused = |error: &anyhow::Error| error.is::<std::io::Error>();
            if !result.as_ref().is_err_and(refused) {
                writeln!(answers, "{}", u8::from(result.is_err())).unwrap();
            }
        }
    });
    let args = [case, "--exec", &exec, "--timeout", "1", "--patience", patience];
    report(&serve(&args).output().unwrap())
}

#[test]
fn each_check_of_a_case_passes_a_sound_initiator_and_catches_a_flawed_one() {
    for (case, flaw, rule) in [
        ("framing/reserved-bits@data-in", Flaw::MindsReservedBits, "7143-11-b"),
        ("login/redirected@permanent", Flaw::IgnoresRedirection, "7143-11.13.5-c"),
        ("login/longest-name", Flaw::CutsNames, "7143-4.2.7.1-a"),
        ("login/stretched@five", Flaw::Impatient, "7143-6.2-i"),
        ("keys/long-text", Flaw::SmallTextBuffer, "7143-6.1-b"),
        ("keys/continued-text@in-many", Flaw::ForgetsContinuedText, "7143-6.1-c"),
        ("chap/one-way", Flaw::CutsSecrets, "7143-9.2.1-a"),
        ("chap/challenge-forms@base64", Flaw::ReadsOnlyHex, "7143-12.1.3-f"),
        ("read/status-in-data", Flaw::NoStatusInData, "7143-11.7-a"),
        ("read/empty-data-in", Flaw::NoEmptyData, "7143-11.7.7-a"),
        ("digests/lost-data-in@second", Flaw::IgnoresDataSn, "7143-7.8-d"),
        ("reinstatement/after-loss@rst", Flaw::ChangesIsid, "7143-6.3.5-c"),
        ("nop/ping@large", Flaw::IgnoresPings, "7143-11.18-a"),
        ("reinstatement/second-failure", Flaw::NeverRecovers, "progress-recovery"),
    ] {
        let case = format!("initiator/{case}");
        let sound = against_toy(&case, None, "45");
        assert_eq!(sound["summary"]["passed"], 1, "{sound:#}");

        let flawed =
            against_toy(&case, Some(flaw), if flaw == Flaw::NeverRecovers { "4" } else { "45" });
        let found = flawed["findings"].as_array().unwrap();
        assert!(found.iter().any(|finding| finding["rule"] == rule), "{flaw:?}: {flawed:#}");
        assert!(found.iter().all(|finding| finding["blame"] == "initiator"), "{flawed:#}");
    }
}

#[test]
fn a_command_that_fails_whatever_the_target_does_is_not_blamed() {
    for exec in ["false", "sh -c 'iscsi-inq \"$FABRICHECK_URL\"; exit 1'"] {
        let cases = ["initiator/plain", "initiator/read/status-in-data"];
        let output = serve(&cases).args(["--exec", exec]).output().unwrap();
        let report = report(&output);
        assert!(!findings(&report).iter().any(|line| line.contains("11.7-a")), "{report:#}");
        assert_eq!(report["summary"]["passed"], 0, "{report:#}");
    }
}

#[test]
fn a_case_about_work_that_the_initiator_does_not_do_is_skipped() {
    let cases = [
        "initiator/write/odd-segment-length",
        "initiator/discovery/send-targets",
        "initiator/nop/many-pings",
    ];
    let report = report(&serve(&cases).args(["--exec", "iscsi-inq"]).output().unwrap());
    let reasons: Vec<_> =
        report["cases"].as_array().unwrap().iter().map(|case| &case["reason"]).collect();
    let lacks = ["wrote no blocks", "made no discovery session", "read no blocks"];
    assert_eq!(reasons, lacks.map(|lack| Value::from(format!("the initiator {lack}"))).each_ref());
}

#[test]
fn the_url_is_one_argument_and_the_secret_stays_out_of_it_and_of_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let script =
        r#"printf '%s\n' "$@" >arguments; echo "$FABRICHECK_URL $FABRICHECK_CHAP_SECRET"; exit 1"#;
    let exec = shlex::try_join(["sh", "-c", script, "sh", "a b", "{url}", "$HOME"]).unwrap();
    let output = serve(&["initiator/plain", "--exec", &exec, "--user", "me", "--out", "out"])
        .env("FABRICHECK_CHAP_SECRET", "hush;$(touch x)")
        .current_dir(&folder)
        .output()
        .unwrap();

    let arguments = fs::read_to_string(folder.path().join("arguments")).unwrap();
    let [first, url, last] = arguments.lines().collect::<Vec<_>>()[..] else {
        panic!("{arguments}")
    };
    assert_eq!((first, last), ("a b", "$HOME"));
    assert!(url.starts_with("iscsi://127.0.0.1:"), "{url}");
    assert_eq!(output.status.code(), Some(3));

    let saved = fs::read_dir(folder.path().join("out"))
        .unwrap()
        .flat_map(|file| fs::read(file.unwrap().path()));
    let shown: Vec<_> = saved.chain([output.stdout, output.stderr]).flatten().collect();
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("me%***@") && !shown.contains("hush"), "{shown}");
}

#[test]
fn a_command_that_never_ends_is_ended_with_all_that_it_started() {
    // Each process of the command holds the far end of this socket.
    let (mut near, far) = UnixStream::pair().unwrap();
    let server = r#"exec "$@" 3<&0"#;
    let exec = "sh -c 'trap \"\" TERM; sleep 600 & sleep 600'";
    let status = Command::new("sh")
        .args(["-c", server, "sh", env!("CARGO_BIN_EXE_fabricheck"), "serve", "initiator/plain"])
        .args(["--exec", exec, "--timeout", "0.2", "--patience", "0.2"])
        .stdin(OwnedFd::from(far))
        .output()
        .unwrap()
        .status;
    assert_eq!(status.code(), Some(3));
    near.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    assert_eq!(near.read(&mut [0]).unwrap(), 0);
}

#[test]
fn bad_usage_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let case = folder.path().join("case.yaml");
    fs::write(&case, "title: t\nsteps:\n  - target: {behave: {keys: {MaxBurstLength: 0}}}\n")
        .unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (args, message) in [
        (&["--exec", "no-such-initiator"][..], "no program"),
        (&["--exec", "sh -c 'iscsi-inq {url}'"], "an argument of its own"),
        (&["--exec", "iscsi-inq 'x"], "quote"),
        (&["--exec", "true", "no/such-case"], "is not a case"),
        (&["--exec", "true", case.to_str().unwrap()], "case.yaml:3"),
        (&["--listen", &taken], "cannot listen"),
        (&["--user", "me"], "FABRICHECK_CHAP_SECRET"),
        (&["--name", "a b"], "letters"),
    ] {
        let output = serve(args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(message), "{args:?}: {stderr}");
    }
}

/// A `serve` that waits for initiators, and ends with this value.
struct Waiting {
    child: Option<Child>,
    url: String,
}

impl Waiting {
    fn start(args: &[&str]) -> Self {
        let mut command = serve(args);
        command.args(["--listen", "127.0.0.1:0"]).envs(SECRETS);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { child: Some(child), url: line.trim().strip_prefix("Serving ").unwrap().to_owned() }
    }

    fn portal(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    fn finish(mut self) -> Output {
        self.child.take().unwrap().wait_with_output().unwrap()
    }

    fn interrupt(self) -> Output {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), Signal::INT).unwrap();
        self.finish()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| drop(child.kill()));
    }
}

fn visit(server: &Waiting, flaw: Option<Flaw>) -> anyhow::Result<()> {
    let (portal, target) = (server.portal().into(), server.url.split('/').nth(3).unwrap().into());
    toy::work(Invitation { portal, target, secret: String::new() }, flaw)
}

#[test]
fn a_case_waits_for_an_initiator_that_comes_by_itself() {
    let server = Waiting::start(&["initiator/nop/ping@zero"]);
    visit(&server, Some(Flaw::IgnoresPings)).unwrap();
    let expected = "initiator/nop/ping@zero 7143-11.18-a failed".to_owned();
    assert_eq!(findings(&report(&server.finish())), [expected].into());
}

#[test]
fn a_plain_target_outlasts_garbage_and_silence_and_reports_at_ctrl_c() {
    let server = Waiting::start(&[]);
    let _silent = TcpStream::connect(server.portal()).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for length in [1, 47, 48, 1000, 100_000] {
        let garbage: Vec<_> = (0..length).map(|_| random.u8(..)).collect();
        // The target may close before it has taken all of it.
        let _ = TcpStream::connect(server.portal()).unwrap().write_all(&garbage);
    }
    visit(&server, None).unwrap();
    assert_eq!(report(&server.interrupt())["cases"].as_array().unwrap().len(), 1);
}

#[test]
fn a_plain_target_finds_nothing_in_a_sound_initiator() {
    let server = Waiting::start(&[]);
    (0..3).for_each(|_| visit(&server, None).unwrap());
    let output = server.interrupt();
    assert_eq!(output.status.code(), Some(0), "{:#}", report(&output));
    assert_eq!(report(&output)["summary"]["passed"], 1);
}
