//! Bugs that the change logs and fix commits of real targets tell of.

use super::*;

/// Gives the key this value, if the PDU has that key.
fn with_value(condition: bool, pdu: &mut Pdu, wanted: &str, new: &str) -> Fate {
    let condition = condition && pdu.text().get(wanted).is_some();
    edit_keys(condition, pdu, |key, old| Some(if key == wanted { new } else { old }.into()))
}

/// Spoils a Login Request, so that the target refuses it.
fn refuse_if(condition: bool, pdu: &mut Pdu) -> Fate {
    edit_data(condition && pdu.opcode() == LOGIN_REQUEST, pdu, |data| data.extend(b"no-value\0"))
}

/// The target seems to agree to the initiator's offer, and goes by its own value.
fn ignoring(seen: &Seen, pdu: &mut Pdu, key: &str, own: &str) -> Fate {
    with_value(pdu.opcode() == LOGIN_REQUEST, pdu, key, own);
    with_value(pdu.opcode() == LOGIN_RESPONSE, pdu, key, &seen.offered(key).unwrap_or_default())
}

pub const BUGS: &[Bug] = &[
    Bug {
        source: "istgt's log, 2010-07-07: the lesser DefaultTime2Wait wins",
        cases: "keys/numbers",
        finding: ("7143-13-a", "no less than was offered"),
        imitation: |_, pdu| {
            with_value(pdu.opcode() == LOGIN_RESPONSE, pdu, "DefaultTime2Wait", "2")
        },
    },
    Bug {
        source: "tgt f2784d169c: a number out of range is agreed to",
        cases: "keys/out-of-range",
        finding: ("7143-6.2.2-a", "the key's range"),
        imitation: |seen, pdu| {
            let offer = seen.offered("MaxBurstLength").unwrap_or_default();
            with_value(
                pdu.opcode() == LOGIN_RESPONSE && offer.len() == 3,
                pdu,
                "MaxBurstLength",
                &offer,
            )
        },
    },
    Bug {
        source: "IET: its own MaxBurstLength holds for an initiator that offers none",
        cases: "write/defaults",
        finding: ("7143-13-c", "MaxBurstLength"),
        imitation: |seen, pdu| {
            // Two bursts of the default length become one.
            let is_left_out = seen.offered("MaxBurstLength").is_none();
            let rest = seen
                .asked("expected_length")
                .unwrap_or(0)
                .saturating_sub(pdu.get("offset").unwrap_or(0));
            set_if(is_left_out && pdu.get("r2t_sn") == Some(0), pdu, &[("length", rest)])
        },
    },
    Bug {
        source: "Linux, 'match the login keys exactly': a key is known by its start",
        cases: "keys/longer-than-a-known-one",
        finding: ("progress-service", "expected success"),
        // A discovery session serves no ping.
        imitation: |seen, pdu| {
            let mut pairs = Vec::from_iter(
                Text::parse(&seen.login_text)
                    .pairs()
                    .map(|it| (it.key.to_string(), it.value.unwrap_or_default().to_string())),
            );
            pairs.retain(|(key, _)| key.starts_with("SessionType"));
            close_if(
                pdu.opcode() == NOP_OUT
                    && pairs.last().is_some_and(|(_, value)| value == "Discovery"),
            )
        },
    },
    Bug {
        source: "the same: InitiatorName may be declared twice",
        cases: "login/repeated-key",
        finding: ("7143-6.3-g", ""),
        imitation: |_, pdu| {
            let is_first = std::cell::Cell::new(true);
            let has_two = pdu.opcode() == LOGIN_REQUEST
                && pdu.text().pairs().filter(|it| it.key == "InitiatorName").count() > 1;
            edit_keys(has_two, pdu, |key, value| {
                (key != "InitiatorName" || is_first.replace(false)).then(|| value.into())
            })
        },
    },
    Bug {
        source: "open-iscsi/open-iscsi issue 180: CHAP_A may not be a list",
        cases: "chap/algorithms",
        finding: ("7143-12.1.3-b", "CHAP_A"),
        imitation: |_, pdu| {
            refuse_if(pdu.text().get("CHAP_A").is_some_and(|it| it.contains(',')), pdu)
        },
    },
    Bug {
        source: "Linux 86784c6bdeee: a CHAP name may go on after the right one",
        cases: "chap/wrong-credentials",
        finding: ("7143-12.1.3-c", "no success"),
        imitation: |_, pdu| {
            let begins_well = pdu.opcode() == LOGIN_REQUEST
                && pdu.text().get("CHAP_N").is_some_and(|it| it.starts_with("tester"));
            with_value(begins_well, pdu, "CHAP_N", "tester")
        },
    },
    Bug {
        source: "Linux 1d2b60a55459: a reflected challenge is answered",
        cases: "chap/reflected-challenge",
        finding: ("7143-9.2.1-d", ""),
        imitation: |seen, pdu| {
            let sum = |text: &str| {
                text.to_lowercase()
                    .bytes()
                    .fold(0, |sum: u32, it| sum.rotate_left(5) ^ u32::from(it))
            };
            let Some(challenge) = pdu.text().get("CHAP_C").map(|it| sum(&it)) else {
                return Fate::Pass;
            };
            let is_reflected = std::mem::replace(&mut seen.memo, challenge) == challenge;
            with_value(is_reflected, pdu, "CHAP_C", "0x00112233445566778899aabbccddeeff")
        },
    },
    Bug {
        source: "istgt's log, 2011-10-08: an empty SendTargets lists nothing",
        cases: "discovery/own-target",
        finding: ("7143-C-b", "TargetName"),
        imitation: |seen, pdu| {
            edit_data(pdu.opcode() == TEXT_RESPONSE && !seen.is_discovery(), pdu, Vec::clear)
        },
    },
    Bug {
        source: "istgt's log, 2009-03-25: the address in a list of targets is the wildcard",
        cases: "discovery/all",
        finding: ("7143-C-c", "can be connected to"),
        imitation: |_, pdu| {
            with_value(pdu.opcode() == TEXT_RESPONSE, pdu, "TargetAddress", "0.0.0.0:3260,1")
        },
    },
    Bug {
        source: "istgt's log, 2009-04-12: an echo is as long as its ping",
        cases: "ping/longer-than-our-segments",
        finding: ("7143-13.12-a", "NOP-In"),
        imitation: |seen, pdu| {
            let ping = seen.task.as_ref().map(|(ping, _)| ping.data.to_vec()).unwrap_or_default();
            edit_data(pdu.opcode() == NOP_IN, pdu, |data| *data = ping)
        },
    },
    Bug {
        source: "IET 0.3.5: a ping with padding loses the framing",
        cases: "ping/echo",
        finding: ("7143-11.19-a", "a close"),
        imitation: |_, pdu| close_if(pdu.opcode() == NOP_OUT && pdu.data.len() % 4 != 0),
    },
    Bug {
        source: "istgt's log, 2009-11-24: every ping is taken for an immediate one",
        cases: "ping/many",
        finding: ("7143-4.2.2.1-f", "ExpCmdSN"),
        imitation: |_, pdu| set_if(pdu.opcode() == NOP_OUT, pdu, &[("immediate", 1)]),
    },
    Bug {
        source: "Linux 5a4c8666c6d5: task management has to be immediate",
        cases: "tmf/in-order",
        finding: ("7143-11.5.1-a", "a close"),
        imitation: |_, pdu| {
            close_if(pdu.opcode() == TMF_REQUEST && pdu.get("immediate") == Some(0))
        },
    },
    Bug {
        source: "istgt's log, 2009-03-18: a LUN reset ends its own connection",
        cases: "tmf/carried-out@lun-reset",
        finding: ("progress-service", "a close"),
        imitation: |seen, pdu| {
            let has_reset = seen.memo > 0;
            seen.memo += u32::from(pdu.has_target_opcode() && seen.asked("function") == Some(5));
            close_if(has_reset)
        },
    },
    Bug {
        source: "FreeBSD r272613: an R2T asks for more than MaxBurstLength",
        cases: "write/small-bursts@smallest",
        finding: ("7143-11.8.4-a", "MaxBurstLength"),
        imitation: |seen, pdu| ignoring(seen, pdu, "MaxBurstLength", "262144"),
    },
    Bug {
        source: "istgt's log, 2010-05-25: a write gets one R2T at most",
        cases: "write/small-bursts@smallest",
        finding: ("progress-command", "nothing within"),
        imitation: |_, pdu| drop_if(pdu.get("r2t_sn") > Some(0)),
    },
    Bug {
        source: "istgt's log, 2011-01-02: more R2Ts are open than was agreed",
        cases: "write/open-r2ts",
        finding: ("7143-13.17-a", "R2Ts open"),
        imitation: |seen, pdu| ignoring(seen, pdu, "MaxOutstandingR2T", "4"),
    },
    Bug {
        source: "istgt's log, 2009-04-16: an R2T has no LUN",
        cases: "write/read-back@data=solicited,digests=none",
        finding: ("7143-11.8.4-a", "LUN"),
        imitation: |_, pdu| set_if(pdu.get("r2t_sn").is_some(), pdu, &[("lun", 0)]),
    },
    Bug {
        source: "openebs-archive/gotgt issue 8: read data is not cut to the initiator's length",
        cases: "read/sizes",
        finding: ("7143-13.12-a", "Data-In"),
        imitation: |_, pdu| {
            with_value(pdu.opcode() == LOGIN_REQUEST, pdu, "MaxRecvDataSegmentLength", "262144")
        },
    },
    Bug {
        source: "Linux 4454b66cb67f: a direction without a length is an error",
        cases: "framing/direction-without-length",
        finding: ("progress-service", "a close"),
        imitation: |seen, _| {
            close_if(
                seen.command().is_some_and(|it| (it.read || it.write) && it.expected_length == 0),
            )
        },
    },
    Bug {
        source: "tgt 400be0bb5e: a write has no residual",
        cases: "write/residual write/overflow",
        finding: ("7143-11.4.5.2-a", "no residual"),
        imitation: |seen, pdu| {
            let ends_a_write = pdu.opcode() == RESPONSE && seen.asked("write") == Some(1);
            set_if(ends_a_write, pdu, &[("underflow", 0), ("overflow", 0), ("residual", 0)])
        },
    },
    Bug {
        source: "openebs-archive/gotgt issue 2: CHECK CONDITION has no sense data",
        cases: "read/failure-has-sense",
        finding: ("7143-11.4.7-a", "sense data"),
        imitation: |_, pdu| edit_data(pdu.opcode() == RESPONSE, pdu, Vec::clear),
    },
    Bug {
        source: "istgt's log, 2009-02-24: an immediate request takes a number",
        cases: "numbering/immediate --timeout=0.5 --patience=1",
        finding: ("7143-4.2.2.1-b", "ExpCmdSN"),
        imitation: |seen, pdu| {
            seen.memo += u32::from(pdu.opcode() == NOP_OUT && pdu.get("immediate") == Some(1));
            let expected = pdu.get("exp_cmd_sn").unwrap_or_default() + u128::from(seen.memo);
            set_if(pdu.has_target_opcode(), pdu, &[("exp_cmd_sn", expected)])
        },
    },
    Bug {
        source: "istgt's log, 2009-04-28: numbers are compared without their wrap",
        cases: "numbering/across-the-wrap",
        finding: ("progress-command", "nothing within"),
        imitation: |seen, pdu| {
            let number = pdu.get("cmd_sn").map(|it| it as u32);
            seen.memo = seen.memo.max(number.unwrap_or_default());
            drop_if(number.is_some_and(|it| seen.memo - it > 1 << 31))
        },
    },
];
