//! Bugs from public reports on real targets. A proxy gives each to our own target, and the suite has to name it.

mod changelogs;
mod data;
mod framing;
mod kinds;
mod session;

use std::collections::HashMap;
use std::process::Command;

use fabricheck_codec::iscsi::{Body, Pdu, ScsiCommand, Text, text};
use serde_json::Value;

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of, watching_cuts};
use crate::support::{Target, fabricheck, json};
use crate::{broken, cases_with, run};

const NOP_OUT: u8 = 0x00;
const COMMAND: u8 = 0x01;
const TMF_REQUEST: u8 = 0x02;
const LOGIN_REQUEST: u8 = 0x03;
const DATA_OUT: u8 = 0x05;
const NOP_IN: u8 = 0x20;
const RESPONSE: u8 = 0x21;
const LOGIN_RESPONSE: u8 = 0x23;
const TEXT_RESPONSE: u8 = 0x24;
const DATA_IN: u8 = 0x25;

struct Bug {
    source: &'static str,
    /// Selectors of cases that meet it.
    cases: &'static str,
    /// The rule of the finding, and a part of its message.
    finding: (&'static str, &'static str),
    imitation: fn(&mut Seen, &mut Pdu) -> Fate,
}

/// What the proxy knows of a connection, up to and including the PDU at hand.
#[derive(Default)]
struct Seen {
    login_text: Vec<u8>,
    /// The requests that have no answer yet, each with the lengths of the write data that has come for it.
    open: HashMap<u32, (Pdu, Vec<usize>)>,
    /// The same for the task of this PDU.
    task: Option<(Pdu, Vec<usize>)>,
    /// The offsets in this PDU at which a TCP segment ended.
    cuts: Vec<usize>,
    /// For an imitation's own use.
    memo: u32,
}

impl Seen {
    fn follow(&mut self, pdu: &Pdu, cuts: &[usize]) {
        let (itt, length) = (pdu.itt(), pdu.data.len());
        match pdu.body() {
            Body::DataOut(_) => self
                .open
                .entry(itt)
                .and_modify(|it| it.1.push(length))
                .or_insert((pdu.clone(), vec![length])),
            _ if pdu.has_target_opcode() => return self.follow_answer(pdu, cuts),
            _ => self
                .open
                .entry(itt)
                .insert_entry((pdu.clone(), Vec::from_iter((length > 0).then_some(length))))
                .into_mut(),
        };
        if matches!(pdu.body(), Body::LoginRequest(_)) {
            self.login_text.extend(&pdu.data);
        }
        (self.task, self.cuts) = (self.open.get(&itt).cloned(), cuts.into());
    }

    fn follow_answer(&mut self, pdu: &Pdu, cuts: &[usize]) {
        (self.task, self.cuts) = (self.open.get(&pdu.itt()).cloned(), cuts.into());
        if pdu.get("has_status") != Some(0) && !matches!(pdu.body(), Body::R2t(_)) {
            self.open.remove(&pdu.itt());
        }
    }

    /// A field of the request that began this PDU's task.
    fn asked(&self, field: &str) -> Option<u128> {
        self.task.as_ref()?.0.get(field)
    }

    fn command(&self) -> Option<ScsiCommand> {
        match self.task.as_ref()?.0.body() {
            Body::ScsiCommand(command) => Some(command),
            _ => None,
        }
    }

    fn write_data(&self) -> &[usize] {
        self.task.as_ref().map_or(&[], |(_, lengths)| lengths)
    }

    fn offered(&self, key: &str) -> Option<String> {
        Text::parse(&self.login_text).get(key).map(Into::into)
    }

    fn is_discovery(&self) -> bool {
        self.offered("SessionType").is_some_and(|it| it == "Discovery")
    }

    /// The most data that the initiator takes in a PDU.
    fn segment_limit(&self) -> usize {
        self.offered("MaxRecvDataSegmentLength").and_then(|it| text::number(&it)).unwrap_or(8192)
            as usize
    }
}

fn close_if(condition: bool) -> Fate {
    if condition { Fate::Close } else { Fate::Pass }
}

fn drop_if(condition: bool) -> Fate {
    if condition { Fate::Drop } else { Fate::Pass }
}

fn set_if(condition: bool, pdu: &mut Pdu, fields: &[(&str, u128)]) -> Fate {
    fields.iter().filter(|_| condition).for_each(|&(name, value)| pdu.set(name, value));
    Fate::Pass
}

fn edit_data(condition: bool, pdu: &mut Pdu, edit: impl FnOnce(&mut Vec<u8>)) -> Fate {
    if condition {
        let mut data = pdu.data.to_vec();
        edit(&mut data);
        *pdu = pdu.clone().with_data(data);
    }
    Fate::Pass
}

/// Keeps the pairs that `edit` returns a value for.
fn edit_keys(condition: bool, pdu: &mut Pdu, edit: impl Fn(&str, &str) -> Option<String>) -> Fate {
    edit_data(condition, pdu, |data| {
        let old = Text::parse(data);
        let pairs = old.pairs().filter_map(|it| Some((it.key.clone(), edit(&it.key, &it.value?)?)));
        *data = pairs.collect::<Text>().as_bytes().into();
    })
}

/// Turns a SCSI Response into CHECK CONDITION with this sense key and ASC.
fn fail_if(condition: bool, pdu: &mut Pdu, [key, asc]: [u8; 2]) -> Fate {
    let condition = condition && matches!(pdu.body(), Body::ScsiResponse(_));
    set_if(condition, pdu, &[("status", 2)]);
    edit_data(condition, pdu, |data| {
        *data = vec![0, 18, 0x70, 0, key, 0, 0, 0, 0, 10, 0, 0, 0, 0, asc, 0, 0, 0, 0, 0];
    })
}

impl Bug {
    fn in_front_of(&self, url: &str) -> String {
        let (imitation, mut connections) = (self.imitation, HashMap::<usize, Seen>::new());
        watching_cuts(url, move |connection, pdu, cuts| {
            let seen = connections.entry(connection).or_default();
            seen.follow(pdu, cuts);
            imitation(seen, pdu)
        })
    }

    fn report(&self, url: &str) -> Value {
        let is_hang = self.finding.1.contains("nothing within");
        let deadlines = ["--timeout", "0.5", "--patience", "1"].into_iter().filter(|_| is_hang);
        json(&run(&self.in_front_of(url), &Vec::from_iter(self.cases.split(' ').chain(deadlines))))
    }

    /// What is wrong with the report on it.
    fn complaint(&self, report: &Value) -> Option<String> {
        let (rule, words) = self.finding;
        let findings = report["findings"].as_array().unwrap();
        let names_it =
            |it: &Value| it["rule"] == rule && it["message"].as_str().unwrap().contains(words);
        let is_right =
            findings.iter().any(names_it) && findings.iter().all(|it| it["blame"] == "target");
        let shown = findings
            .iter()
            .map(|it| format!("\n  {} {} {}", it["case"], it["rule"], it["message"]));
        (!is_right).then(|| {
            format!("{}: {}{}", self.source, report["summary"], String::from_iter(shown.take(4)))
        })
    }
}

fn assert_named(bugs: &[Bug]) {
    let complaint = |bug: &Bug| {
        let target = OwnTarget::start(bug.cases.starts_with("chap/"));
        bug.complaint(&bug.report(&target.url))
    };
    let complaints = Vec::from_iter(bugs.iter().filter_map(complaint));
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

fn find(bugs: &'static [Bug], source: &str) -> &'static Bug {
    bugs.iter().find(|bug| bug.source == source).unwrap()
}

#[test]
fn bugs_in_residuals() {
    assert_named(data::RESIDUALS);
}

#[test]
#[ignore = "many runs"]
fn bugs_in_transfers() {
    assert_named(data::TRANSFERS);
}

#[test]
#[ignore = "many runs"]
fn bugs_in_framing_and_numbers() {
    assert_named(framing::BUGS);
}

#[test]
#[ignore = "many runs"]
fn bugs_in_logins_and_logouts() {
    assert_named(session::LOGINS);
}

#[test]
#[ignore = "many runs"]
fn bugs_in_text_and_discovery() {
    assert_named(session::TEXT);
}

#[test]
#[ignore = "many runs"]
fn bugs_in_task_management() {
    assert_named(session::MANAGEMENT);
}

#[test]
#[ignore = "many runs"]
fn kinds_of_bug_in_fields() {
    assert_named(kinds::FIELDS);
}

#[test]
#[ignore = "many runs"]
fn kinds_of_bug_in_keys() {
    assert_named(kinds::KEYS);
}

#[test]
#[ignore = "many runs"]
fn kinds_of_bug_in_sizes_and_orders() {
    assert_named(kinds::SIZES_AND_ORDERS);
}

#[test]
#[ignore = "many runs"]
fn kinds_of_bug_in_scsi() {
    assert_named(kinds::SCSI);
}

#[test]
#[ignore = "many runs"]
fn bugs_from_change_logs() {
    assert_named(changelogs::BUGS);
}

#[test]
fn a_fault_of_tgt_hides_no_other_under_the_same_rule() {
    let target = Target::start("tgt");
    for bug in kinds::BESIDE_TGTS_OWN {
        let plain = json(&run(&target.url, &Vec::from_iter(bug.cases.split(' '))));
        let report = bug.report(&target.url);
        assert_eq!(bug.complaint(&report), None);
        let count = |it: &Value| it["causes"].as_array().unwrap().len();
        assert_eq!([&plain, &report].map(count), [1, 2], "{}", bug.source);
    }
}

#[test]
#[ignore = "many runs"]
fn a_target_that_never_aborts_passes_no_case_on_aborts() {
    let bug = Bug {
        cases: "tmf/abort- exit/abort-in-flight",
        ..*find(session::MANAGEMENT, "spdk/spdk issue 2001")
    };
    let report = bug.report(&OwnTarget::start(false).url);
    assert_eq!(
        Vec::from_iter(cases_with("passed", &report).into_keys()),
        ["tmf/abort-spares-others@other-set"]
    );
    assert!(cases_with("failed", &report).contains_key("tmf/abort-finished-task"));
}

#[test]
fn a_run_with_no_flag_finds_a_close_at_an_additional_header_and_at_a_late_digest() {
    let target = OwnTarget::start(false);
    for source in ["SPDK e283c385e7", "SPDK eb739d0364, for any data"] {
        let bug = find(framing::BUGS, source);
        let output =
            fabricheck().args(["run", &bug.in_front_of(&target.url), "--json", bug.cases]).output();
        assert_eq!(bug.complaint(&json(&output.unwrap())), None);
    }
}

#[test]
fn audit_finds_an_overflow_that_is_not_reported() {
    let (target, folder) = (OwnTarget::start(false), tempfile::tempdir().unwrap());
    let url = find(data::RESIDUALS, "kin of the two above").in_front_of(&target.url);
    let out = folder.path().to_str().unwrap();
    run(&url, &["read/residual@expects-less", "write/overflow", "--out", out]);

    let found = Command::new("find").args([out, "-name", "*.pcapng"]).output().unwrap().stdout;
    let captures = String::from_utf8(found).unwrap();
    let audit = |path| json(&fabricheck().args(["audit", "--json", path]).output().unwrap());
    let blames = |path| broken(&audit(path)).contains(&"7143-11.4.5.2-a");
    assert_eq!(Vec::from_iter(captures.lines().map(blames)), [true; 2]);
}

#[test]
fn a_close_that_does_not_come_again_is_no_fault() {
    let (target, mut is_first) = (OwnTarget::start(false), true);
    let once = move |_, pdu: &mut Pdu| {
        close_if(matches!(pdu.body(), Body::NopOut(_)) && std::mem::take(&mut is_first))
    };
    let report = json(&run(&in_front_of(&target.url, Box::new(once)), &["ping/many"]));
    assert_eq!((broken(&report), cases_with("inconclusive", &report).len()), (vec![], 1));
}

#[test]
fn tgt_continues_a_long_list_of_targets() {
    let target = Target::start("tgt");
    for number in 10..30 {
        let name = format!("iqn.2026-12.invalid.fabricheck:one-of-many-{number}");
        for operation in
            [["new", "--targetname", &name], ["bind", "--initiator-address", "127.0.0.1"]]
        {
            let words =
                ["--lld", "iscsi", "--mode", "target", "--tid", &number.to_string(), "--op"];
            target.administer(&[&words[..], &operation].concat());
        }
    }
    let report = json(&run(&target.url, &["discovery/long-answer"]));
    assert!(
        cases_with("passed", &report).contains_key("discovery/long-answer@smallest"),
        "{report:#}"
    );
    // It writes the padding of each piece over the start of the next.
    assert!(cases_with("failed", &report).contains_key("discovery/long-answer@odd"));
}
