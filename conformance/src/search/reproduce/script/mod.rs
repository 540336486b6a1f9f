//! Writes a reproducer: a Python script that replays our side of a conversation and looks for one fault.
//!
//! The script takes its tags and numbers from the target at hand, so it works against any. It judges
//! nothing itself: `probe` gets from the monitor what marks the faulty PDU.

mod check;
mod expectation;
mod numbers;
mod probe;
mod python;
mod replay;
mod request;
mod transcript;

use std::time::Duration;

use anyhow::{Result, ensure};
use fabricheck_codec::iscsi::{Body, Pdu};

use super::parts::parts_for;
use crate::case::{DiskStep, Need, Step};
use crate::engine::Specimen;
use crate::harm::{Effect, effect_of_header};
use crate::players::conversation::Reservations;
use crate::report::{FIRST_LOGIN, with_names};
use crate::stands::address::Endpoint;
use transcript::Transcript;

const RUNTIME: &str = include_str!("runtime.py");
const MOST_LINES: usize = 600;
const USAGE: &str = "Usage: reproduce.py iscsi://HOST[:PORT]/TARGET/LUN. It needs only Python 3.7. It exits 1 \
                     while the fault is there, 0 once it is mended, and 2 if it cannot tell.";

const DISK_USAGE: &str = "It needs a slow disk under the target. DISK_HOLD must be a shell command that makes that disk hold \
    its requests, such as `ssh target dmsetup suspend --nolockfs NAME`, and DISK_RELEASE one that lets them go.";

const ADMIN_USAGE: &str = "It needs the target's administrator. ADMIN must be a shell command that does what its \
    argument says: see the calls of `admin` below. It may end with status 77 if that is done already.";

/// A reproducer, but for how long and how often it tries.
#[derive(Clone)]
pub(super) struct Script {
    head: Vec<String>,
    settings: Vec<String>,
    body: Vec<String>,
}

/// How long a script waits for an answer and for a move that is owed, and how often it plays.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub timeout: Duration,
    pub patience: Duration,
    pub rounds: u32,
}

impl Script {
    /// Its forms, the most demanding first. With `is_literal`, write data is cut just as it was.
    pub fn forms(specimen: &Specimen, endpoint: &Endpoint, is_literal: bool) -> Result<Vec<Self>> {
        let is_beyond = |step: &Step| match step {
            Step::Admin(it) => it.lun > 0 || it.portal > 0 || it.depth.is_some(),
            _ => matches!(step, Step::Disk(DiskStep::Fail(_))) || step.lun() > Some(0),
        };
        ensure!(
            !Step::walk(&specimen.case.steps).any(is_beyond),
            "it takes a second LUN, a disk that fails, or an administrator's action with arguments"
        );
        let transcript = Transcript::new(specimen, endpoint)?;
        let bodies = check::bodies(&transcript, is_literal)?;
        ensure!(
            bodies.iter().all(|it| it.len() <= MOST_LINES),
            "its conversation is too long for a script"
        );

        let (finding, notice) = (specimen.finding(), notice(&transcript));
        let words = |text: &Option<String>| {
            text.as_deref()
                .map(|it| with_names(it, &[it, finding.got.as_deref().unwrap_or_default()]))
        };
        let has = |test: fn(&Step) -> bool| Step::walk(&specimen.case.steps).any(test);
        let head = [
            Some(format!("A reproducer for {}, {}:", finding.rule.id, finding.rule.source())),
            Some(finding.rule.wording.into()),
            Some(String::new()),
            words(&finding.expected).map(|it| format!("Expected: {it}")),
            Some(format!("Got: {}", words(&finding.got).unwrap_or(finding.message.clone()))),
            Some(String::new()),
            Some(USAGE.into()),
            endpoint
                .initiator_account
                .as_ref()
                .map(|_| "For CHAP, the secret is taken from FABRICHECK_CHAP_SECRET.".into()),
            has(|it| matches!(it, Step::Disk(_))).then(|| DISK_USAGE.into()),
            has(|it| matches!(it, Step::Admin(_))).then(|| ADMIN_USAGE.into()),
            has(|it| it.portal() > Some(0)).then(|| {
                "SECOND_PORTAL must name another portal of the same group, as HOST:PORT.".into()
            }),
            Some(notice.clone().unwrap_or("It writes nothing to the disk.".into())),
        ];
        let head = Vec::from_iter(
            head.iter().flatten().flat_map(|it| python::comment(it)).map(|it| it.trim_end().into()),
        );
        let settings = settings(&transcript, notice);
        Ok(bodies
            .into_iter()
            .map(|body| Self { head: head.clone(), settings: settings.clone(), body })
            .collect())
    }

    pub fn text(&self, Effort { timeout, patience, rounds }: Effort) -> String {
        let (timeout, patience) = (timeout.as_secs_f64(), patience.as_secs_f64());
        let effort = format!(
            "TIMEOUT, PATIENCE, ROUNDS = {timeout}, {patience}, {rounds}  # seconds for an answer and for a hang; tries"
        );
        let settings = [&self.settings[..], &[effort]].concat().join("\n");
        let body = self.body.iter().flat_map(|it| it.lines()).map(|line| format!("\n    {line}"));
        let test = format!("def fault_shows() -> bool:{}", String::from_iter(body));

        // Measures of data come with the list of earlier PDUs.
        let mut own = format!("{settings}\n{test}");
        if own.contains("UNDOING") {
            own += ".write(";
        }
        if ["p.before", "p.burst"].iter().any(|it| own.contains(it)) {
            own += ".earlier";
        }
        if [".write(", "BLOCK_SIZE", ".senses"].iter().any(|it| own.contains(it)) {
            own += "SCSI_COMMAND";
        }
        let runtime = parts_for(RUNTIME, &own);
        let kinds = kinds(&format!("{runtime}{test}"));
        let fill = |line| match line {
            "# SETTINGS" => &*settings,
            "# TEST" => &test,
            "# KINDS" => &kinds,
            line => line,
        };
        let lines = self.head.iter().map(String::as_str).chain(runtime.lines().map(fill));
        format!("#!/usr/bin/env python3\n#\n{}\n", Vec::from_iter(lines).join("\n"))
    }
}

fn settings(transcript: &Transcript, notice: Option<String>) -> Vec<String> {
    let Transcript { endpoint, specimen, .. } = transcript;
    let user = endpoint.initiator_account.as_ref().map_or("", |it| &it.name);
    let [target, initiator, user] =
        [&endpoint.target, &endpoint.initiator, user].map(python::string);
    let truth = |it| if it { "True" } else { "False" };
    let needs_chap = specimen.case.has_need(Need::Chap) || specimen.case.has_need(Need::MutualChap);
    let settings = [
        Some(format!(
            "TARGET, LUN, USER = {target}, {}, {user}  # unless the address has others",
            endpoint.lun
        )),
        Some(format!("INITIATOR = {initiator}")),
        Some(format!("TRY_LOGIN_FIRST = {}", truth(specimen.id != FIRST_LOGIN))),
        (needs_chap || endpoint.initiator_account.is_some())
            .then(|| format!("NEEDS_CHAP = {}", truth(needs_chap))),
        block_size(transcript).map(|size| format!("BLOCK_SIZE = {size}")),
        undoing(transcript),
        notice.map(|it| format!("NOTICE = {}", python::string(&it))),
    ];
    settings.into_iter().flatten().collect()
}

/// The commands that remove the keys which the script registers, each as its CDB and its data.
fn undoing(transcript: &Transcript) -> Option<String> {
    let is_reservation = |it: &&transcript::Task| {
        matches!(transcript.step_at(it.request), Some(Step::Reservation(_)))
    };
    let tasks = transcript.tasks.iter().filter(is_reservation);
    let lists = tasks
        .flat_map(|it| [&it.request].into_iter().chain(&it.further))
        .map(|&at| &transcript.pdu(at).data);
    let keys = lists.filter_map(|list| Some(u64::from_be_bytes(*list.get(8..)?.first_chunk()?)));
    let commands =
        Reservations::with_keys(keys).removal().into_iter().filter_map(|step| match step {
            Step::Command(it) => Some(format!(
                "\n    (\"{}\", {}),",
                hex::encode(it.cdb.0),
                python::bytes(&it.data.0)
            )),
            _ => None,
        });
    let commands = String::from_iter(commands);
    (!commands.is_empty())
        .then(|| format!("UNDOING = [  # removes its reservation keys afterwards{commands}\n]"))
}

fn block_size(transcript: &Transcript) -> Option<u32> {
    transcript.tasks.iter().find_map(|task| {
        match (transcript.pdu(task.request).body(), transcript.step_at(task.request)?) {
            (_, Step::Read(io) | Step::Write(io))
                if io.set.get("expected_length").or(io.set.get("cdb")).is_some() =>
            {
                None
            }
            (Body::ScsiCommand(it), Step::Read(_) | Step::Write(_) | Step::Load(_))
                if it.expected_length > 0 =>
            {
                it.expected_length.checked_div(u16::from_be_bytes([it.cdb[7], it.cdb[8]]).into())
            }
            _ => None,
        }
    })
}

/// What harm the script can do.
fn notice(transcript: &Transcript) -> Option<String> {
    let case = &transcript.specimen.case;
    let effects = Vec::from_iter(
        transcript.tasks.iter().map(|it| effect_of_header(transcript.pdu(it.request))),
    );
    let extents = Vec::from_iter(effects.iter().filter_map(|effect| match effect {
        Effect::Write(it) => Some((it.first_block, it.end(block_size(transcript).unwrap_or(512)))),
        _ => None,
    }));
    let blocks = extents.iter().map(|it| it.0).min().zip(extents.iter().map(|it| it.1).max());
    let writes = match blocks.filter(|_| !effects.iter().any(|it| matches!(it, Effect::Unknown))) {
        Some((first, end)) => Some(format!(
            "It OVERWRITES blocks {first} to {} of the LUN.",
            end.saturating_sub(1).max(first)
        )),
        None => {
            case.has_need(Need::Writes).then(|| "It may CHANGE DATA anywhere on the LUN.".into())
        }
    };
    let is_disruptive = case.has_need(Need::Disruptive) || transcript.specimen.outcome.wedged;
    let disturbs = is_disruptive
        .then(|| "It may DISTURB other initiators, or hang or crash the target.".to_owned());
    Some(Vec::from_iter(writes.into_iter().chain(disturbs)).join(" ")).filter(|it| !it.is_empty())
}

/// The layouts of the PDUs that `code` names, with the fields that it names.
fn kinds(code: &str) -> String {
    let words = Vec::from_iter(code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let bare =
        |opcode| Pdu::from_header(std::array::from_fn(|at| if at == 0 { opcode } else { 0 }));
    let blanks = (0..64).map(|opcode| Pdu::new(bare(opcode).body()));
    // The script reads the answers to its requests, even where it does not name their kind.
    let is_answer = |it: &Pdu| {
        it.has_target_opcode() && ["status", "response"].iter().any(|name| it.field(name).is_some())
    };
    let line = |pdu: Pdu| {
        let fields = pdu.fields().skip(3).filter(|it| it.name != "itt" && words.contains(&it.name));
        let places = fields.map(|it| format!("{}={:?}", it.name, python::place(it)));
        let start = [format!("{:#04x}", pdu.opcode()), format!("{:#04x}", pdu.header[1])];
        python::call(
            &format!("{} = kind", python::kind(&pdu)),
            &Vec::from_iter(start.into_iter().chain(places)),
        )
    };
    Vec::from_iter(
        blanks.filter(|it| is_answer(it) || words.contains(&&*python::kind(it))).map(line),
    )
    .join("\n")
}
