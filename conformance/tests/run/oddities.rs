//! What a sound target may do draws no blame. A proxy gives our own target each oddity in turn.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fabricheck_codec::SerialNumber;
use fabricheck_codec::iscsi::codes::scsi_status::{BUSY, CHECK_CONDITION, TASK_SET_FULL};
use fabricheck_codec::iscsi::{Body, Pdu, ScsiCommand};
use serde_json::Value;

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, Fault, in_front_of};
use crate::support::json;
use crate::{cases_with, run};

pub const UNIT_ATTENTION: (u8, u32) = (CHECK_CONDITION, 0x06_2a_01);
pub const WRITE_PROTECTED: (u8, u32) = (CHECK_CONDITION, 0x07_27_00);

/// Ends the commands that `picks` picks with a status and sense code. The target gets an unknown
/// command in their place, so it carries nothing out and keeps all numbers right.
pub fn turning_down(
    (status, sense): (u8, u32),
    mut picks: impl FnMut(usize, &ScsiCommand) -> bool + Send + 'static,
) -> Fault {
    const UNKNOWN_COMMAND: [u8; 2] = [0x05, 0x20];
    let mut picked = HashSet::new();
    Box::new(move |connection, pdu| {
        let is_intact = pdu.header_digest_holds() && pdu.data_digest_holds();
        match pdu.body() {
            Body::ScsiCommand(command) if is_intact && picks(connection, &command) => {
                picked.insert((connection, command.itt));
                pdu.header[32] = 0xff;
            }
            Body::ScsiResponse(response)
                if picked.remove(&(connection, response.itt))
                    && [pdu.data[4], pdu.data[14]] == UNKNOWN_COMMAND =>
            {
                let (mut data, [_, key, asc, ascq]) = (pdu.data.to_vec(), sense.to_be_bytes());
                (data[4], data[14], data[15]) = (key, asc, ascq);
                data.truncate(if status == CHECK_CONDITION { data.len() } else { 0 });
                *pdu = pdu.clone().with_data(data);
                pdu.set("status", status);
            }
            _ => {}
        }
        Fate::Pass
    })
}

/// Picks one command in `period`, and on each connection first another one.
fn now_and_then(period: usize) -> impl FnMut(usize, &ScsiCommand) -> bool + Send {
    let mut counts = HashMap::new();
    move |connection, command| {
        let count = counts.entry(connection).or_insert(connection);
        *count += 1;
        // INQUIRY and REPORT LUNS pass a unit attention and an absent LUN by, and a command in their place would not.
        count.is_multiple_of(period) && ![0x12, 0xa0].contains(&command.cdb[0])
    }
}

/// Takes all but `size` places out of the target's window of 32, and drops what comes past the rest.
fn window_of(size: u32) -> Fault {
    let (mut isids, mut ends) = (HashMap::new(), HashMap::<u64, SerialNumber>::new());
    Box::new(move |connection, pdu| {
        if let Body::LoginRequest(login) = pdu.body() {
            isids.insert(connection, login.isid);
        }
        let Some(&isid) = isids.get(&connection) else { return Fate::Pass };
        if let (Some(expected), Some(max)) = (pdu.serial("exp_cmd_sn"), pdu.serial("max_cmd_sn")) {
            let end = (max - (32 - size)).later(expected - 1);
            pdu.set("max_cmd_sn", end.0);
            match pdu.body() {
                Body::LoginResponse(it) if it.nsg != 3 => {}
                Body::LoginResponse(_) => _ = ends.insert(isid, end),
                // An older PDU may come later, on another connection. A window never shrinks.
                _ => _ = ends.entry(isid).and_modify(|known| *known = known.later(end)),
            }
        }
        let number = pdu.serial("cmd_sn").filter(|_| pdu.get("immediate") == Some(0));
        match number.zip(ends.get(&isid)) {
            Some((number, &end)) if number.is_after(end) => Fate::Drop,
            _ => Fate::Pass,
        }
    })
}

/// Runs the whole suite, and returns its report once that is seen to have no finding.
#[track_caller]
fn assert_blameless(oddity: Fault, timeout: &str, least_passed: usize) -> Value {
    let target = OwnTarget::start(false);
    let report =
        json(&run(&in_front_of(&target.url, oddity), &["--jobs", "4", "--timeout", timeout]));
    assert_eq!(report["findings"], serde_json::json!([]), "{:#}", report["findings"]);
    let passed = cases_with("passed", &report).len();
    assert!(passed >= least_passed, "{passed} passed; {:#?}", cases_with("inconclusive", &report));
    report
}

#[test]
#[ignore = "runs the whole suite"]
fn busy_now_and_then() {
    assert_blameless(turning_down((BUSY, 0), now_and_then(3)), "3", 430);
}

#[test]
#[ignore = "runs the whole suite"]
fn a_task_set_that_is_often_full() {
    assert_blameless(turning_down((TASK_SET_FULL, 0), now_and_then(2)), "3", 430);
}

#[test]
#[ignore = "runs the whole suite"]
fn unit_attentions() {
    assert_blameless(turning_down(UNIT_ATTENTION, now_and_then(3)), "3", 430);
}

#[test]
#[ignore = "runs the whole suite"]
fn a_read_only_lun() {
    let report = assert_blameless(turning_down(WRITE_PROTECTED, |_, it| it.write), "3", 340);
    let open = cases_with("inconclusive", &report);
    assert!(open.iter().all(|(_, reason)| *reason == "the LUN is read-only"), "{open:#?}");
    for id in ["write/empty-data-pdu@solicited", "framing/reserved-bits@write"] {
        assert!(open.contains_key(id), "{id}");
    }
}

#[test]
#[ignore = "runs the whole suite"]
fn answers_that_come_after_the_timeout() {
    let mut counts = HashMap::new();
    let slow = move |connection: usize, pdu: &mut Pdu| {
        let count = counts.entry(connection).or_insert(0);
        *count += usize::from(pdu.has_target_opcode());
        let is_late = pdu.has_target_opcode() && *count == 1 + connection % 7;
        if is_late { Fate::Delay(Duration::from_millis(40)) } else { Fate::Pass }
    };
    assert_blameless(Box::new(slow), "0.02", 430);
}

#[test]
fn a_window_of_one() {
    let report = assert_blameless(window_of(1), "0.2", 420);
    let reason = cases_with("skipped", &report)["numbering/gap"];
    assert_eq!(reason, "the target's command window is too small for it");
}

#[test]
fn a_command_that_a_closed_window_keeps_back_is_owed_no_answer() {
    let target = OwnTarget::start(false);
    let arguments = ["read/scan@flat", "--timeout", "0.2", "--patience", "0.5"];
    let report = json(&run(&in_front_of(&target.url, window_of(0)), &arguments));
    assert!(!crate::broken(&report).contains(&"progress-service"), "{:#}", report["findings"]);
    assert_ne!(report["cases"][0]["verdict"], "passed");
}
