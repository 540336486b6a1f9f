//! Exploration of a real tgt, and of one behind a proxy with a hang that no move is aimed at.

mod guests;
mod support;

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fabricheck_codec::iscsi::codes::{stage, tmf};
use fabricheck_codec::iscsi::{Body, Digests, HEADER_LENGTH, Pdu};
use serde_json::Value;
use support::{Target, fabricheck, json};
use tempfile::TempDir;

const ALL_MOVES: &str = "--allow-writes --allow-disruptive";

fn explore(url: &str, flags: &str, folder: &Path) -> Output {
    let mut command = fabricheck();
    command.args(["explore", url, "--json", "--out", "out", "--restore", "rm -f hung"]);
    command.args(flags.split_whitespace()).current_dir(folder).output().unwrap()
}

fn findings<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    let all = report["findings"].as_array().unwrap().iter();
    all.filter(|it| it["symptom"]["kind"] == kind && it["verdict"] == "failed").collect()
}

fn steps(finding: &Value) -> Vec<&str> {
    finding["steps"].as_array().unwrap().iter().map(|step| step.as_str().unwrap()).collect()
}

/// Whether `run` finds that the saved case breaks a rule that starts so.
fn run_breaks(url: &str, finding: &Value, folder: &Path, rule: &str) -> bool {
    let case = folder.join("out").join(finding["files"][0].as_str().unwrap());
    let flags = format!("--json --patience 3 {ALL_MOVES}");
    let report =
        json(&fabricheck().args(["run", url]).arg(case).args(flags.split(' ')).output().unwrap());
    let mut rules =
        report["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap());
    rules.any(|broken| broken.starts_with(rule))
}

/// A target that hangs when a session that has seen a QUERY TASK SET and then a write is reinstated.
/// It then serves nobody for as long as the file `hung` exists.
struct Saboteur {
    upstream: String,
    hung: PathBuf,
    /// The ISIDs of such sessions.
    primed: Mutex<HashSet<u64>>,
    opcodes: Mutex<HashSet<&'static str>>,
}

impl Saboteur {
    /// Returns its URL too.
    fn start(target: &Target, folder: &Path) -> (Arc<Self>, String) {
        let upstream = target.url.split('/').nth(2).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = target.url.replace(&upstream, &listener.local_addr().unwrap().to_string());
        let (primed, opcodes) = Default::default();
        let saboteur = Arc::new(Self { upstream, hung: folder.join("hung"), primed, opcodes });
        let shared = saboteur.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let saboteur = shared.clone();
                thread::spawn(move || saboteur.serve(client));
            }
        });
        (saboteur, url)
    }

    fn serve(&self, client: TcpStream) -> io::Result<()> {
        let server = TcpStream::connect(&self.upstream)?;
        [&client, &server].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = io::copy(&mut &server, &mut &client);
                client.shutdown(Shutdown::Write)
            });
            let _ = self.forward(&client, &server);
            server.shutdown(Shutdown::Write)
        })
    }

    fn forward(&self, mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
        let (mut isid, mut was_queried) = (0, false);
        loop {
            let mut header = [0; HEADER_LENGTH];
            client.read_exact(&mut header)?;
            let mut rest = vec![0; Pdu::wire_length(&header, Digests::NONE) - HEADER_LENGTH];
            client.read_exact(&mut rest)?;
            let pdu = Pdu::from_header(header);
            self.opcodes.lock().unwrap().insert(match pdu.body() {
                Body::ScsiCommand(it) if it.write => "write",
                _ => pdu.name(),
            });

            match pdu.body() {
                Body::LoginRequest(login) => {
                    isid = login.isid;
                    let ends = login.transit && login.nsg == stage::FULL_FEATURE;
                    if ends && login.tsih == 0 && self.primed.lock().unwrap().contains(&isid) {
                        std::fs::write(&self.hung, "")?;
                    }
                    if self.hung.exists() {
                        return io::copy(&mut client, &mut io::sink()).map(drop);
                    }
                    // Hide the offer of digests, so that all PDUs keep one layout.
                    rest =
                        String::from_utf8_lossy(&rest).replace("CRC32C,None", "X-none,None").into();
                }
                Body::TmfRequest(it) => was_queried |= it.function == tmf::QUERY_TASK_SET,
                Body::ScsiCommand(it) if it.write && std::mem::take(&mut was_queried) => {
                    self.primed.lock().unwrap().insert(isid);
                    // Longer than a walk waits, so that shrinking has a pause to get rid of.
                    thread::sleep(Duration::from_millis(130));
                }
                _ => {}
            }
            server.write_all(&[&header[..], &rest].concat())?;
        }
    }
}

#[test]
fn a_hang_behind_common_findings_is_found_shrunk_and_saved_as_a_case_that_run_fails() {
    let (target, folder) = (Target::start("tgt"), TempDir::new().unwrap());
    let (_, url) = Saboteur::start(&target, folder.path());
    let output = explore(
        &url,
        &format!("--seed 1 --time 300 --first-hang --outlast 2 {ALL_MOVES}"),
        folder.path(),
    );

    let report = json(&output);
    let [hang] = findings(&report, "wedge")[..] else { panic!("{report:#}") };
    let mut found = steps(hang);
    // The login that reinstates may also have begun first, and be resumed last. No step of that can go either.
    let begins_first = found[0].starts_with("login: {as: a, stop_after:");
    let (first, on, last) = match begins_first {
        true => ("login: {as: b, isid_of: a}", "b", "resume: {on: a}"),
        false => ("login: {as: a}", "a", "login: {as: b, isid_of: a}"),
    };
    found.drain(..usize::from(begins_first));
    // A load writes too, and is no longer.
    let write = match found[2].starts_with("load") {
        true => format!("load: {{on: {on}, count: 12}}"),
        false => format!("write: {{on: {on}}}"),
    };
    let query = format!("tmf: {{on: {on}, function: query-task-set}}");
    assert_eq!((output.status.code(), found), (Some(1), vec![first, &query, &write, last]));
    assert!(run_breaks(&url, hang, folder.path(), "progress-"));
}

#[test]
fn a_target_that_cannot_be_restored_ends_the_walks_with_the_whole_walk_as_its_case() {
    let (target, folder) = (Target::start("tgt"), TempDir::new().unwrap());
    let (_, url) = Saboteur::start(&target, folder.path());
    let flags =
        format!("explore {url} --json --seed 2 --time 300 --first-hang --outlast 2 {ALL_MOVES}");
    let report = json(&fabricheck().args(flags.split(' ')).output().unwrap());

    let [hang] = findings(&report, "wedge")[..] else { panic!("{report:#}") };
    assert!(steps(hang).iter().any(|step| step.contains("query-task-set")), "{hang:#}");
    assert_eq!(report["cases"][0]["verdict"], "inconclusive");
}

#[test]
#[ignore = "takes most of a minute"]
fn tgts_breaches_are_shrunk_to_cases_that_run_fails_and_a_baseline_passes_them_over() {
    let (target, folder) = (Target::start("tgt"), TempDir::new().unwrap());
    let flags = "--seed 1 --walks 25 --time 1000 --timeout 1 --patience 1 --allow-writes --allow-disruptive";
    let report = json(&explore(&target.url, flags, folder.path()));
    assert!(report["coverage"]["transitions"]["covered"].as_u64() >= Some(20), "{report:#}");
    assert!(report["coverage"]["pairs"]["covered"].as_u64() >= Some(15), "{report:#}");

    let is_hasty = |it: &&Value| it["got"].as_str().unwrap().starts_with("nothing within 0.");
    assert_eq!(findings(&report, "breach").into_iter().find(is_hasty), None);

    // tgt grants a logout for recovery that it cannot honour.
    let breaches = findings(&report, "breach");
    let logout = breaches.iter().find(|it| it["rule"] == "7143-11.15.1-b").unwrap();
    assert_eq!(steps(logout), ["login: {as: a}", "logout: {on: a, reason: recovery}"]);
    assert!(run_breaks(&target.url, logout, folder.path(), "7143-11.15.1-b"));
    assert!(folder.path().join("out").join(logout["files"][1].as_str().unwrap()).exists());

    let again =
        json(&explore(&target.url, &format!("{flags} --baseline out/report.json"), folder.path()));
    assert!(findings(&again, "breach").iter().all(|it| it["symptom"] != logout["symptom"]));
    assert!(again["walks"]["known_symptoms_seen"].as_u64() > Some(0));
}

#[test]
fn nothing_is_written_without_leave() {
    let (target, folder) = (Target::start("tgt"), TempDir::new().unwrap());
    let (saboteur, url) = Saboteur::start(&target, folder.path());
    let report = json(&explore(
        &url,
        "--seed 3 --walks 30 --time 1000 --first-hang --allow-disruptive",
        folder.path(),
    ));

    let seen = saboteur.opcodes.lock().unwrap();
    assert!(seen.contains("TMF Request") && seen.contains("SCSI Command"), "{seen:?}");
    assert!(["write", "Data-Out"].iter().all(|it| !seen.contains(it)), "{seen:?}");
    assert_eq!(report["summary"]["skipped"], 1);
}

#[test]
#[ignore = "it boots guests of its own"]
fn linuxs_target_is_walked_in_the_lab() {
    let (_turn, folder) = (guests::turn(), TempDir::new().unwrap());
    // With one processor it starts from the snapshot of the other tests, and saves a boot.
    let flags = "explore lab:tcp --json --seed 1 --walks 12 --first-hang --outlast 5 --cpus 1";
    let report = json(&fabricheck().args(flags.split(' ')).current_dir(&folder).output().unwrap());
    assert_eq!(report["cases"][0]["verdict"], "passed", "{report:#}");
    assert!(report["coverage"]["transitions"]["covered"].as_u64() >= Some(15), "{report:#}");
}
