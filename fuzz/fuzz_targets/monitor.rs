//! Any events on three iSCSI connections, two of which have logged in.
#![no_main]

use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::{LoginRequest, LoginResponse, Pdu, Text};
use fabricheck_model::{ConnectionId, Event, EventKind, Monitor, Party, Transport};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, mut rest)) = input.split_first() else { return };
    let mut monitor = if choice & 4 == 0 { Monitor::new() } else { Monitor::partial_view() };
    let mut frame = 0;
    let mut see = |connection: u8, kind: EventKind<Pdu>| {
        frame += 1;
        let (connection, at) = (ConnectionId(connection.into()), Duration::from_secs(frame));
        monitor.observe(&Event { connection, frame, at, kind });
        for to in [Party::Initiator, Party::Target] {
            let kind = EventKind::Delivered { to, through: frame };
            monitor.observe(&Event { connection, frame, at, kind });
        }
        let _ = (monitor.take_findings(), monitor.take_notes(), monitor.owed());
    };

    for connection in 0..3 {
        see(connection, EventKind::Opened { transport: Transport::Tcp, portal: String::new() });
    }
    for connection in 0..2 {
        for (by, message) in login(connection, choice % 3) {
            see(connection, EventKind::Sent { by, message });
        }
    }
    while let Some((&tag, tail)) = rest.split_first() {
        rest = tail;
        let by = if tag & 4 == 0 { Party::Initiator } else { Party::Target };
        let kind = match tag >> 3 {
            31 => EventKind::Gap { by },
            code @ 29..=30 => EventKind::Closed { by, reset: code == 30 },
            words => {
                let Some((header, tail)) = rest.split_first_chunk() else { return };
                let Some((data, tail)) = tail.split_at_checked(4 * usize::from(words)) else {
                    return;
                };
                rest = tail;
                let message = Pdu::from_header(*header).with_ahs(&[]).with_data(data.to_vec());
                EventKind::Sent { by, message }
            }
        };
        see(tag & 3, kind);
    }
});

/// The first connection starts a session, and the second joins it.
fn login(cid: u8, recovery_level: u8) -> [(Party, Pdu); 2] {
    let level = recovery_level.to_string();
    let terms = [("MaxConnections", "4"), ("InitialR2T", "No"), ("ErrorRecoveryLevel", &level)];
    let text = |own: &[(&'static str, &'static str)]| -> Text {
        own.iter().chain(terms.iter().filter(|_| cid == 0)).copied().collect()
    };
    let (transit, csg, nsg, cid) = (true, 1, 3, u16::from(cid));
    let request =
        LoginRequest { immediate: true, transit, csg, nsg, cid, tsih: cid, ..Default::default() };
    let max_cmd_sn = SerialNumber(32);
    let response = LoginResponse { transit, csg, nsg, tsih: 1, max_cmd_sn, ..Default::default() };
    let names = [("InitiatorName", "i"), ("TargetName", "t")];
    [
        (Party::Initiator, Pdu::new(request).with_data(text(&names))),
        (Party::Target, Pdu::new(response).with_data(text(&[("TargetPortalGroupTag", "1")]))),
    ]
}
