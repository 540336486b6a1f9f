//! The observer on real recordings: beside tshark, under an altered specification, and as a cable.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use fabricheck_codec::iscsi::Pdu;
use fabricheck_codec::{iser, srp};
use fabricheck_model::iscsi::spec::Spec;
use fabricheck_model::iser::{Message, enclosed_pdu};
use fabricheck_model::{Event, EventKind, Monitor};

use super::*;
use crate::case::fault::Message::{CmRep, CmReq, CmRtu};
use crate::wire::capture::CaptureFile;

/// tshark's name for each of our fields.
const FIELDS: [(&str, &str); 24] = [
    ("iscsi.opcode", "opcode"),
    ("iscsi.datasegmentlength", "data_segment_length"),
    ("iscsi.initiatortasktag", "itt"),
    ("iscsi.targettransfertag", "ttt"),
    ("iscsi.cmdsn", "cmd_sn"),
    ("iscsi.expstatsn", "exp_stat_sn"),
    ("iscsi.statsn", "stat_sn"),
    ("iscsi.expcmdsn", "exp_cmd_sn"),
    ("iscsi.maxcmdsn", "max_cmd_sn"),
    ("iscsi.datasn", "data_sn"),
    ("iscsi.r2tsn", "r2t_sn"),
    ("iscsi.bufferOffset", "offset"),
    ("iscsi.desireddatalength", "length"),
    ("iscsi.scsicommand.expecteddatatransferlength", "expected_length"),
    ("iscsi.scsiresponse.status", "status"),
    ("iscsi.login.status", "status"),
    ("iscsi.isid", "isid"),
    ("iscsi.tsih", "tsih"),
    ("iscsi.cid", "cid"),
    ("iser.flags", "iser flags"),
    ("iser.write_stag", "iser write_stag"),
    ("iser.write_va", "iser write_base"),
    ("iser.read_stag", "iser read_stag"),
    ("iser.read_va", "iser read_base"),
];

type Fields = BTreeMap<String, u128>;

fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/captures/{name}.pcap.gz"))
}

fn each_frame(path: &Path, mut visit: impl FnMut(&Frame<'_>)) {
    let visit = |frame: &Frame<'_>| {
        visit(frame);
        ControlFlow::Continue(())
    };
    CaptureFile::open(File::open(path).unwrap()).unwrap().read(visit);
}

fn events(path: &Path) -> Vec<Observed> {
    let mut observer = Observer::for_capture();
    each_frame(path, |frame| _ = observer.see(frame));
    observer.finish();
    std::iter::from_fn(|| observer.next_event()).collect()
}

fn our_pdus(path: &Path) -> Vec<Fields> {
    let of_pdu = |pdu: &Pdu| -> Fields {
        pdu.fields().map(|field| (field.name.to_owned(), field.read(&pdu.header))).collect()
    };
    let fields = |event| match event {
        Observed::Tcp(Event { kind: EventKind::Sent { message, .. }, .. }) => {
            Some(of_pdu(&message))
        }
        Observed::Iser(Event {
            kind: EventKind::Sent { message: Message::Send { data, .. }, .. },
            ..
        }) => {
            let header = iser::Control::parse(&data).unwrap();
            let mut fields = of_pdu(&enclosed_pdu(&data).unwrap());
            let values = [
                ("flags", header.flags.into()),
                ("write_stag", header.write_stag.into()),
                ("write_base", header.write_base.into()),
                ("read_stag", header.read_stag.into()),
                ("read_base", header.read_base.into()),
            ];
            fields.extend(values.map(|(name, value)| (format!("iser {name}"), value)));
            Some(fields)
        }
        _ => None,
    };
    events(path).into_iter().filter_map(fields).collect()
}

fn tshark_pdus(path: &Path) -> Vec<Fields> {
    let output = Command::new("tshark")
        .args(["-n", "-Y", "iscsi", "-T", "pdml", "-J", "iscsi iser"])
        .args([
            "-o",
            "tcp.reassemble_out_of_order:TRUE",
            "-o",
            "iscsi.target_ports:3260,32600-32699",
        ])
        .arg("-r")
        .arg(path)
        .output()
        .expect("tshark is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut pdus: Vec<Fields> = Vec::new();
    let mut follows_iser = false;
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let attribute = |name: &str| line.split(&format!(" {name}=\"")).nth(1)?.split('"').next();
        let name = attribute("name").unwrap_or_default();
        if line.contains("<proto ") && matches!(name, "iscsi" | "iser") {
            if !follows_iser {
                pdus.push(Fields::new());
            }
            follows_iser = name == "iser";
        } else if let Some((_, ours)) = FIELDS.iter().find(|(theirs, _)| *theirs == name) {
            let value = u128::from_str_radix(attribute("value").unwrap(), 16).unwrap();
            pdus.last_mut().unwrap().entry((*ours).to_owned()).or_insert(value);
        }
    }
    pdus.retain(|pdu| pdu.contains_key("opcode"));
    pdus
}

/// `has_gaps` excuses tshark, which drops a PDU whose data has one.
fn compare_with_tshark(path: &Path, has_gaps: bool) {
    let (mut ours, theirs) = (our_pdus(path), tshark_pdus(path));
    assert!(theirs.len() > 20, "{path:?}: tshark found {}", theirs.len());
    for pdu in &theirs {
        let agrees = |own: &Fields| pdu.iter().all(|(name, value)| own.get(name) == Some(value));
        let place = ours.iter().position(agrees);
        ours.remove(place.unwrap_or_else(|| panic!("{path:?}: only tshark has {pdu:x?}")));
    }
    assert!(has_gaps || ours.is_empty(), "{path:?}: only we have {ours:x?}");
}

#[test]
fn tshark_agrees_on_every_iscsi_and_iser_pdu() {
    for name in ["tgt", "istgt", "iser-clean", "iser-reinstate"] {
        compare_with_tshark(&recording(name), false);
    }
}

/// These files are not ours to ship.
mod shared {
    use super::*;

    #[test]
    #[ignore = "needs ../shared"]
    fn tshark_agrees_on_its_own_samples() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/captures");
        compare_with_tshark(&folder.join("iscsi-tapel.pcap"), false);
        compare_with_tshark(&folder.join("iscsi-scsi-data-cdrom.pcap"), true);
    }
}

#[test]
fn altering_one_transition_changes_the_verdict_on_a_real_conversation() {
    let failures = |name, spec| {
        let mut monitors = Monitors { iscsi: Monitor::with_spec(spec), ..Monitors::default() };
        events(&recording(name)).iter().for_each(|event| drop(monitors.observe(event)));
        monitors.take_findings().into_iter().filter(|finding| finding.fails()).count()
    };
    // T13 ends a logout, and N3 lets a new session replace a live one.
    for (name, transition) in [("tgt", "T13"), ("iser-reinstate", "N3")] {
        assert_eq!(failures(name, Spec::rfc7143()), 0, "{name}");
        assert!(
            failures(name, Spec::rfc7143().without(transition)) > 0,
            "{name} without {transition}"
        );
    }
}

/// What a cable learns from a recording in which every frame comes twice.
fn completed(name: &str) -> Vec<(ConnectionId, Unit)> {
    let (mut observer, mut units) = (Observer::for_cable(), Vec::new());
    let (mut started, mut number) = (0, 0);
    each_frame(&recording(name), |frame| {
        let [first, again] =
            [1, 2].map(|step| observer.see(&Frame { number: number + step, ..*frame }));
        number += 2;
        let (Some(first), Some(again)) = (first, again) else { return };
        assert_eq!(first.connection, again.connection);
        assert!(
            again.completes.iter().all(|unit| matches!(unit, Unit::Cm(_) | Unit::Syn)),
            "{again:?}"
        );
        started += first.starts.len();
        units.extend(first.completes.iter().map(|&unit| (first.connection, unit)));
    });
    assert_eq!(started, units.len());
    units
}

#[test]
fn a_cable_learns_of_each_step_once_and_of_its_connection() {
    let srp = completed("srp-reconnect");
    let (old, new) = (srp[0].0, srp[srp.len() - 1].0);
    assert_eq!(srp[..3], [CmReq, CmRep, CmRtu].map(|name| (old, Unit::Cm(name))));
    assert!(old != new && srp.contains(&(new, Unit::Iu(srp::Command::KIND))));

    for name in ["tgt", "iser-reinstate"] {
        let is_pdu = |(_, unit): &(_, Unit)| matches!(unit, Unit::Pdu(_));
        assert_eq!(
            completed(name).into_iter().filter(is_pdu).count(),
            our_pdus(&recording(name)).len()
        );
    }
}
