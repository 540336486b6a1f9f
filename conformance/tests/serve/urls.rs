//! `run` reads a URL as libiscsi does, and no slip in one shows a secret.

use std::io::Read;
use std::net::TcpListener;
use std::process::{Command, Output};
use std::{fs, thread};

use crate::serving::{report, serve};
use crate::{SECRETS, Waiting};

const FABRICHECK: &str = env!("CARGO_BIN_EXE_fabricheck");
const USER: &str = "iqn.2026-01.invalid.example:host:1";
const OURS: &str = SECRETS[0].1;
const THEIRS: &str = SECRETS[1].1;
/// libiscsi repeats a key in a CHAP login.
const LENIENT_TARGET: &str = "title: t\nagainst: initiator\nsteps:
  - target: {behave: {allow_repeats: true}}
  - pause: {milliseconds: 1}\n";

fn run(url: &str, case: &str) -> Command {
    let mut command = Command::new(FABRICHECK);
    command.args(["run", url, case, "--json"]);
    command
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// `form`, with a waiting target's portal and name, and the secrets, in place of their marks.
fn fill(form: &str, server: &Waiting) -> String {
    let name = server.url.split('/').nth(3).unwrap();
    let marks = [
        ("PORTAL", server.portal()),
        ("ESCAPED", &name.replace(':', "%3a").replace('.', "%2E")),
        ("NAME", name),
        ("USER", USER),
        ("OURS", OURS),
        ("THEIRS", THEIRS),
    ];
    marks.iter().fold(form.to_owned(), |url, (mark, value)| url.replace(mark, value))
}

#[test]
fn run_gets_in_just_where_libiscsi_does() {
    let folder = tempfile::tempdir().unwrap();
    let lenient = folder.path().join("lenient.yaml");
    fs::write(&lenient, LENIENT_TARGET).unwrap();
    let [name, password] = [("LIBISCSI_CHAP_USERNAME", USER), ("LIBISCSI_CHAP_PASSWORD", OURS)];
    for (user, form, variables, gets_in) in [
        (Some(USER), "USER%OURS@PORTAL/NAME/1", &[][..], true),
        (Some(USER), "USER%OURS@PORTAL/NAME/1?target_password=THEIRS&target_user=it", &[], true),
        (Some(USER), "USER:OURS@PORTAL/NAME/1", &[], false),
        (Some(USER), "PORTAL/NAME/1", &[name, password], true),
        (Some(USER), "USER%wrong@PORTAL/NAME/1", &[name, password], false),
        (Some("me"), "me:OURS@PORTAL/NAME/1", &[], true),
        (Some("me"), "me@PORTAL/NAME/1", &[name, password], true),
        (Some("me"), "m%65%OURS@PORTAL/NAME/1", &[], false),
        (Some("me"), "me@PORTAL/NAME/1", &[], false),
        (None, "me@PORTAL/NAME/1", &[], true),
        (None, "PORTAL,1/ESCAPED/+01?", &[], true),
        (None, "PORTAL/NAME/1?header_digest=crc32c&&unheard-of=a@b/c", &[], true),
        (None, "PORTAL/NAME/1?target_user=it&header_digest=none", &[], true),
        (None, "PORTAL/NAME/1?target_user=it@example.com", &[], true),
        (None, "PORTAL/NAME/1?header_digest=CRC", &[], false),
        (None, "PORTAL/NAME/1/", &[], false),
    ] {
        let accounts = user.map(|user| ["--user", user, "--target-user", "it"]);
        let accounts = accounts.as_ref().map_or(&[][..], |words| words);
        let server = Waiting::start(&[accounts, &[lenient.to_str().unwrap()]].concat());
        let url = fill(&format!("iscsi://{form}"), &server);
        let theirs = Command::new("iscsi-inq").arg(url).envs(variables.to_vec()).output().unwrap();
        assert_eq!(theirs.status.success(), gets_in, "libiscsi, {form}: {}", text(&theirs));

        let server = Waiting::start(accounts);
        let url = fill(&format!("iscsi://{form}"), &server);
        let ours = run(&url, "read/short-inquiry").envs(variables.to_vec()).output().unwrap();
        assert_eq!(ours.status.success(), gets_in, "{form}: {}", text(&ours));
    }
}

#[test]
fn the_url_of_a_report_leads_back_to_a_user_with_colons() {
    let server = Waiting::start(&["--user", USER, "--target-user", "it"]);
    let url = "iscsi://USER%OURS@PORTAL/ESCAPED/1?target_user=it&target_password=THEIRS";
    let first = report(&run(&fill(url, &server), "chap/mutual@usual").output().unwrap());
    let without_mark = fill("iscsi://USER@PORTAL/NAME/1?target_user=it", &server);
    for url in [first["about"]["url"].as_str().unwrap(), &without_mark] {
        let again = report(&run(url, "chap/mutual@usual").envs(SECRETS).output().unwrap());
        assert_eq!((&again["summary"]["passed"], &again["about"]), (&1.into(), &first["about"]));
    }
}

#[test]
fn run_and_libiscsi_read_the_url_that_serve_hands_over() {
    for script in [
        r#"iscsi-inq "$0""#,
        r#"iscsi-inq "$FABRICHECK_URL""#,
        r#""$FABRICHECK" run "$0" read/short-inquiry"#,
        r#""$FABRICHECK" run "$FABRICHECK_URL" read/short-inquiry"#,
    ] {
        let exec = shlex::try_join(["sh", "-c", script]).unwrap();
        for secret in [OURS, "a?b@c%d:e/f&g-secret"] {
            let mut command = serve(&["initiator/chap/one-way", "--exec", &exec, "--user", USER]);
            command.env(SECRETS[0].0, secret).env("FABRICHECK", FABRICHECK);
            let report = report(&command.output().unwrap());
            assert!(report["cases"][0]["reason"].is_null(), "{report:#}");
            assert_eq!(report["summary"]["failed"], 0, "{report:#}");
        }
    }
}

#[test]
fn the_arguments_of_a_url_take_effect() {
    let folder = tempfile::tempdir().unwrap();
    let case = folder.path().join("case.yaml");
    let server = Waiting::start(&["--user", "me"]);
    let run = |arguments: &str, keys: &str| {
        let steps = format!("[login: {{}}, expect: {{keys: {keys}}}, read: {{}}]");
        fs::write(&case, format!("title: t\nrules: [7143-13.1-a]\nsteps: {steps}\n")).unwrap();
        let url = fill(&format!("iscsi://me@PORTAL/NAME/1?{arguments}"), &server);
        (run(&url, case.to_str().unwrap()).envs(SECRETS).output().unwrap(), url)
    };
    for (arguments, keys) in [
        ("auth=sha1&force_usn=fabricheck0", "{CHAP_A: 6}"),
        ("header_digest=crc32c", "{HeaderDigest: CRC32C, DataDigest: None}"),
        ("header_digest=none&data_digest=crc32c", "{HeaderDigest: None, DataDigest: CRC32C}"),
    ] {
        let (output, url) = run(arguments, keys);
        let report = report(&output);
        assert_eq!(
            (&report["summary"]["passed"], &report["about"]["url"]),
            (&1.into(), &url.into())
        );
    }
    let (output, _) = run("force_usn=another", "{CHAP_A: 5}");
    assert!(output.status.code() == Some(3) && text(&output).contains("serial"), "{output:?}");
}

/// A target that asks for no CHAP lets these through to the report and its rerun line.
#[test]
fn a_user_that_may_hold_a_secret_is_left_out_of_the_report() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Waiting::start(&[]));
    let case = folder.path().join("fails.yaml");
    let steps = "[login: {}, expect: {keys: {HeaderDigest: Other}}]";
    fs::write(&case, format!("title: t\nrules: [7143-13.1-a]\nsteps: {steps}\n")).unwrap();
    for slip in [
        "iscsi://me:hush%1@PORTAL/NAME/1",
        "iscsi://me;hush@PORTAL/NAME/1",
        "iscsi://PORTAL/NAME/1?target_user=iqn.2001-04.com.example:t:hush",
        "iscsi://PORTAL/NAME/1?target_user=it@hush",
        "iscsi://PORTAL/NAME/1?target_user=it:hush&target_password=1",
    ] {
        let mut command = run(&fill(slip, &server), case.to_str().unwrap());
        let output = command.args(["--out", "out"]).current_dir(&folder).output().unwrap();
        let search = Command::new("grep").args(["-ra", "hush", "."]).current_dir(&folder).output();
        assert_eq!(report(&output)["summary"]["failed"], 1, "{slip}");
        assert!(!text(&output).contains("hush"), "{slip}: {}", text(&output));
        assert_eq!(text(&search.unwrap()), "", "{slip}");
    }
}

#[test]
fn no_slip_shows_the_secret_or_sends_it() {
    const SECRET: &str = "Hush-hush-hush-hush";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let portal = listener.local_addr().unwrap().to_string();
    let (sender, heard) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for socket in listener.incoming() {
            let (mut socket, mut request) = (socket.unwrap(), [0; 4096]);
            let length = socket.read(&mut request).unwrap_or(0);
            sender.send(request[..length].to_vec()).unwrap();
        }
    });

    let slips = [
        "iscsi://me%SECRET@PORTAL/t/1?target_user=it%SECRET",
        "iscsi://me@PORTAL/t/1?target_user=it%SECRET",
        "iscsi://me@PORTAL/t/1?target_user=it:SECRET",
        "iscsi://me@PORTAL/t/1?target_user=it?target_password=SECRET",
        "iscsi://me@PORTAL/t/1?target_user=it&target_pasword=SECRET",
        "iscsi://me@PORTAL/t/1?header_digest=SECRET",
        "iscsi://me@PORTAL/t/1&target_password=SECRET",
        "iscsi://me@PORTAL/t&target_password=SECRET/1",
        "iscsi://me;SECRET@PORTAL/t/1?target_user=it",
        "iscsi://me@SECRET@PORTAL/t/1",
        "iscsi://iqn.a:b:SECRET@PORTAL/t/1",
        "iscsi://me%SECRET/t/1",
        "iscsi://PORTAL/t%SECRET/1",
        "iscsi:/me%\"SECRET@PORTAL/t/1",
        "srp://PORTAL/505400fffe000001/1?target_password=SECRET",
        "srp://PORTAL/me%SECRET/1",
    ];
    let places = [
        "run SLIP ping/echo --out out",
        "run URL SLIP",
        "explore URL SLIP",
        "audit SLIP",
        "run URL --baseline=SLIP",
    ];
    let everywhere = places.iter().flat_map(|place| slips.map(|slip| place.replace("SLIP", slip)));
    let others = [
        "run URL ping/echo --initiator-name iscsi://me%SECRET@PORTAL/t/1",
        "run URL ping/echo --chap-target=iscsi://me%SECRET@PORTAL/t/1",
        "run URL ping/echo --out iscsi://me%SECRET@PORTAL/t/1",
        "run iscsi://me@PORTAL/t/1 --chap-secret-file SECRET",
        "explore iscsi://me% SECRET@PORTAL/t/1",
        "serve initiator/plain --exec true --user me%SECRET",
        "serve initiator/plain --exec 'echo iscsi://me%SECRET@PORTAL/t/1'",
        "serve initiator/plain --exec 'echo SECRET' --user me",
    ];
    let folder = tempfile::tempdir().unwrap();
    for line in everywhere.chain(others.map(String::from)) {
        let line = line.replace("URL", "iscsi://PORTAL/t/1").replace('"', "\\\"");
        let line = line.replace("PORTAL", &portal).replace("SECRET", SECRET);
        let mut command = Command::new(FABRICHECK);
        command.args(shlex::split(&line).unwrap()).current_dir(&folder);
        let output = command.envs(SECRETS.map(|(name, _)| (name, SECRET))).output().unwrap();
        let saved =
            Command::new("sh").args(["-c", "find .; grep -ra '' ."]).current_dir(&folder).output();
        let sent = heard.try_iter().flatten().collect::<Vec<_>>();
        let all = [text(&output), text(&saved.unwrap()), String::from_utf8_lossy(&sent).into()];
        assert!(!output.status.success() && !all.concat().contains("hush"), "{line}: {all:#?}");
    }
}
