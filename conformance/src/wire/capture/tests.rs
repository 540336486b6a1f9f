//! A recording, written and read back.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fabricheck_codec::iscsi::{DataOut, LoginRequest, Pdu};
use fabricheck_model::srp::Message;
use fabricheck_model::{ConnectionId, Event, EventKind, Party, Rule, Transport};

use super::{CaptureFile, Recording};
use crate::report::Finding;
use crate::wire::{Blindness, Frame, Observed, Observer};

fn observe(
    input: impl std::io::Read + Send,
    mut visit: impl FnMut(&Frame<'_>),
) -> (Vec<Observed>, Observer) {
    let mut observer = Observer::for_capture();
    let see = |frame: &Frame<'_>| {
        visit(frame);
        observer.see(frame);
        ControlFlow::Continue(())
    };
    CaptureFile::open(input).unwrap().read(see);
    observer.finish();
    (std::iter::from_fn(|| observer.next_event()).collect(), observer)
}

fn open(name: &str) -> File {
    File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/captures/{name}.pcap.gz")))
        .unwrap()
}

/// The messages that a scripted peer can see.
fn summaries(events: &[Observed]) -> Vec<String> {
    let all = events
        .iter()
        .filter_map(Observed::exchange)
        .map(|it| format!("{} {}", it.from, it.summary));
    all.filter(|summary| !summary.contains("RDMA ")).collect()
}

fn event(frame: u64, kind: EventKind<Pdu>) -> Event<Pdu> {
    Event { connection: ConnectionId(0), frame, at: Duration::from_millis(frame), kind }
}

fn recording_of(pdus: impl IntoIterator<Item = Pdu>) -> Recording {
    let mut recording = Recording::default();
    recording.event(Observed::Tcp(event(
        1,
        EventKind::Opened { transport: Transport::Tcp, portal: "a:1".into() },
    )));
    for (frame, message) in (2..).zip(pdus) {
        recording
            .event(Observed::Tcp(event(frame, EventKind::Sent { by: Party::Initiator, message })));
    }
    recording
}

fn holds(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn made_up_packets_carry_the_same_messages() {
    for name in ["tgt", "iser-reinstate", "srp-reconnect"] {
        let (events, _) = observe(open(name), |_| {});
        let mut recording = Recording::default();
        for event in events.iter().filter(|event| !event.is_delivery()).cloned() {
            match event {
                Observed::Srp(Event {
                    kind: EventKind::Sent { message: Message::Write(_), .. },
                    ..
                }) => {}
                event => recording.event(event),
            }
        }
        let (again, observer) = observe(&recording.pcapng(&mut []).unwrap()[..], |_| {});
        assert_eq!(summaries(&again), summaries(&events), "{name}");
        assert!(observer.blindness().is_empty(), "{name}: {:?}", observer.blindness());
    }
}

#[test]
fn wireshark_shows_a_finding_on_its_pdu() {
    let login = |itt| Pdu::new(LoginRequest { immediate: true, itt, ..Default::default() });
    let breach =
        Finding::breach(Rule::named("7143-11-a"), Party::Initiator, "zero".into(), "one".into());
    let mut findings = [Finding { frame: Some(3), ..breach }];
    let file = recording_of([login(7), login(8), login(9)]).pcapng(&mut findings);
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file.unwrap()).unwrap();

    let mut tshark = Command::new("tshark");
    tshark.args(["-Y", "frame.comment contains \"7143\"", "-T", "fields"]);
    tshark.args(["-e", "frame.number"]);
    tshark.args(["-e", "iscsi.initiatortasktag", "-e", "frame.comment", "-r"]).arg(saved.path());
    assert_eq!(
        String::from_utf8_lossy(&tshark.output().expect("tshark is installed").stdout),
        format!(
            "{}\t0x00000008\t7143-11-a failed (blame: initiator): expected zero, got one\n",
            findings[0].extra["capture_frame"]
        )
    );
}

#[test]
fn a_chap_response_is_replaced_even_across_pdus() {
    let parts = ["CHAP_N=me\0CHA", "P_R=0xfeedface", "deadbeef\0CHAP_R=0bZm9vYmFyIQ==\0"];
    let login = |text: &'static str| Pdu::new(LoginRequest::default()).with_data(text);
    let file = recording_of(parts.map(login)).pcapng(&mut []).unwrap();
    assert!(holds(&file, "CHAP_N=me") && holds(&file, "P_R=0x") && holds(&file, "A==\0"));
    assert!(!["feed", "face", "beef", "Zm9v"].iter().any(|part| holds(&file, part)));
}

#[test]
fn a_chap_response_is_replaced_in_the_frames_of_a_cable() {
    let (mut recording, mut responses) = (Recording::default(), Vec::new());
    observe(open("tgt"), |frame| {
        recording.frame(frame.number, frame.at, frame.data, false);
        let text = String::from_utf8_lossy(frame.data);
        responses.extend(
            text.split('\0').filter(|entry| entry.starts_with("CHAP_R=")).map(String::from),
        );
    });
    let file = recording.pcapng(&mut []).unwrap();
    assert!(responses.len() == 1 && holds(&file, "CHAP_R=0x") && !holds(&file, &responses[0]));
}

#[test]
fn a_long_run_loses_its_middle_and_an_audit_knows() {
    let block = bytes::Bytes::from(vec![0; 1 << 20]);
    let data = |itt| Pdu::new(DataOut { itt, ..Default::default() }).with_data(block.clone());
    let file = recording_of((1..=40).map(data)).pcapng(&mut []).unwrap();
    assert!(file.len() < 18 << 20);
    let (events, observer) = observe(&file[..], |_| {});
    let seen = summaries(&events);
    assert!(seen[0].contains("itt=0x1") && seen[seen.len() - 1].contains("itt=0x28"), "{seen:?}");
    assert!(observer.blindness().contains_key(&Blindness::Gap));
}
