//! Kinds of bug that no one report stands for: each is a way to get a field, a size or an order wrong.

use fabricheck_codec::iscsi::Body;

use super::*;

/// Whether this is a PDU with that opcode, in a task whose CDB starts so.
fn is_of(seen: &Seen, pdu: &Pdu, opcode: u8, cdb: &[u8]) -> bool {
    pdu.opcode() == opcode && seen.command().is_some_and(|it| it.cdb.starts_with(cdb))
}

fn edit_sense(pdu: &mut Pdu, edit: impl FnOnce(&mut Vec<u8>)) -> Fate {
    edit_data(pdu.opcode() == RESPONSE && !pdu.data.is_empty(), pdu, edit)
}

pub const FIELDS: &[Bug] = &[
    Bug {
        source: "a status that is shifted by one bit",
        cases: "read/failure-has-sense",
        finding: ("7143-7.7-a", "the SCSI status"),
        imitation: |_, pdu| set_if(pdu.get("status") == Some(2), pdu, &[("status", 1)]),
    },
    Bug {
        source: "a function gets a response code that nobody has defined",
        cases: "tmf/abort-finished-task",
        finding: ("7143-7.7-a", "the task management response"),
        imitation: |_, pdu| set_if(pdu.opcode() == 0x22, pdu, &[("response", 0x7f)]),
    },
    Bug {
        source: "a login status of a class that nobody has defined",
        cases: "login/unknown-target",
        finding: ("7143-7.7-a", "the status class"),
        imitation: |_, pdu| set_if(pdu.get("status") > Some(0xff), pdu, &[("status", 0x0702)]),
    },
    Bug {
        source: "a response that stays in its stage names none",
        cases: "login/late-transit",
        finding: ("7143-6.3-d", "CSG 1"),
        imitation: |_, pdu| {
            let stays = pdu.opcode() == LOGIN_RESPONSE && pdu.get("transit") == Some(0);
            set_if(stays, pdu, &[("csg", 0)])
        },
    },
    Bug {
        source: "ExpDataSN is left at zero",
        cases: "read/allocation-length@digests=none",
        finding: ("7143-11.4.8-a", "the number of its Data-In PDUs"),
        imitation: |_, pdu| set_if(pdu.opcode() == RESPONSE, pdu, &[("exp_data_sn", 0)]),
    },
    Bug {
        source: "the first R2T overlooks the immediate data",
        cases: "write/less-than-allowed@only-immediate",
        finding: ("7143-11.7.6-a", "where the unsolicited data ends"),
        imitation: |_, pdu| set_if(pdu.get("r2t_sn") == Some(0), pdu, &[("offset", 0)]),
    },
    Bug {
        source: "sense data leaves its additional length at zero",
        cases: "read/failure-has-sense",
        finding: ("7143-11.4.7-a", "takes in the ASC"),
        imitation: |_, pdu| edit_sense(pdu, |data| data[9] = 0),
    },
    Bug {
        source: "SenseLength is that of the fixed part",
        cases: "read/failure-has-sense",
        finding: ("7143-11.4.7-a", "as much sense data"),
        imitation: |_, pdu| edit_sense(pdu, |data| data[1] = 8),
    },
    Bug {
        source: "every logout fails",
        cases: "logout/succeeds",
        finding: ("progress-service", "response=0x03"),
        imitation: |_, pdu| set_if(pdu.opcode() == 0x26, pdu, &[("response", 3)]),
    },
];

pub const KEYS: &[Bug] = &[
    Bug {
        source: "a key is declared twice",
        cases: "login/routes@route=full,session=normal",
        finding: ("7143-6.3-j", "TargetPortalGroupTag"),
        imitation: |_, pdu| {
            let has_tag =
                pdu.opcode() == LOGIN_RESPONSE && pdu.text().get("TargetPortalGroupTag").is_some();
            edit_data(has_tag, pdu, |data| data.extend(b"TargetPortalGroupTag=1\0"))
        },
    },
    Bug {
        source: "a length is declared as zero",
        cases: "login/routes@route=full,session=normal",
        finding: ("7143-6.2.2-a", "MaxRecvDataSegmentLength=0"),
        imitation: |_, pdu| {
            edit_keys(pdu.opcode() == LOGIN_RESPONSE, pdu, |key, value| {
                Some(if key.starts_with("MaxRecv") { "0" } else { value }.into())
            })
        },
    },
    Bug {
        source: "a key that always counts is called irrelevant",
        cases: "keys/numbers@max-burst-odd",
        finding: ("7143-13-a", "MaxBurstLength=Irrelevant"),
        imitation: |_, pdu| {
            edit_keys(pdu.opcode() == LOGIN_RESPONSE, pdu, |key, value| {
                Some(if key == "MaxBurstLength" { "Irrelevant" } else { value }.into())
            })
        },
    },
    Bug {
        source: "InitiatorName has to come first",
        cases: "login/order-of-names@initiator-last",
        finding: ("progress-service", "a close"),
        imitation: |seen, _| close_if(!seen.login_text.starts_with(b"InitiatorName")),
    },
    Bug {
        source: "a table of keys has 64 places",
        cases: "keys/many",
        finding: ("7143-6.1-b", "a close"),
        imitation: |_, pdu| close_if(pdu.opcode() == 3 && pdu.text().pairs().count() > 64),
    },
    Bug {
        source: "a value is cut at each equals sign",
        cases: "keys/unusual-values@equals-signs",
        finding: ("7143-6.2-b", "a close"),
        imitation: |seen, _| close_if(seen.login_text.ends_with(b"==\0")),
    },
    Bug {
        source: "an offer of markers is a target error",
        cases: "login/real-initiators@linux",
        finding: ("progress-service", "status=0x0300"),
        imitation: |seen, pdu| {
            let is_hit = pdu.opcode() == LOGIN_RESPONSE && seen.offered("IFMarker").is_some();
            let refusal = [("status", 0x0300), ("transit", 0), ("csg", 0), ("nsg", 0)];
            set_if(is_hit, pdu, &refusal)
        },
    },
];

pub const SIZES_AND_ORDERS: &[Bug] = &[
    Bug {
        source: "DataSN is kept in a byte",
        cases: "read/many-pdus",
        finding: ("7143-4.2.2.4-a", "number 256"),
        imitation: |_, pdu| set_if(pdu.get("data_sn") == Some(256), pdu, &[("data_sn", 0)]),
    },
    Bug {
        source: "unsolicited data is awaited although the command has the F bit",
        cases: "write/less-than-allowed@none",
        finding: ("progress-command", "nothing within"),
        imitation: |seen, pdu| {
            let may_send = seen.offered("InitialR2T").is_some_and(|it| it == "No");
            drop_if(may_send && matches!(pdu.body(), Body::R2t(_)))
        },
    },
    Bug {
        source: "only Data-Out may follow a Data-Out that is not final",
        cases: "write/others-within-a-burst@ping",
        finding: ("progress-service", "a close"),
        imitation: |seen, pdu| {
            if pdu.opcode() == DATA_OUT {
                seen.memo = u32::from(pdu.get("is_final") == Some(0));
            }
            close_if(seen.memo == 1 && pdu.opcode() == 0)
        },
    },
    Bug {
        source: "an ExpStatSN that lags ends the connection",
        cases: "numbering/late-acknowledgement",
        finding: ("progress-service", "a close"),
        imitation: |seen, pdu| {
            seen.memo = seen.memo.max(pdu.get("stat_sn").unwrap_or(0) as u32);
            close_if(pdu.get("exp_stat_sn").is_some_and(|it| it as u32 + 4 < seen.memo))
        },
    },
    Bug {
        source: "every read of many blocks is a hardware error",
        cases: "read/edges",
        finding: ("progress-service", "a legal read to be served"),
        imitation: |seen, pdu| {
            let is_large = seen.asked("expected_length") > Some(1 << 16);
            let is_status = pdu.has_target_opcode() && pdu.get("has_status") != Some(0);
            if is_large && is_status && pdu.opcode() == DATA_IN {
                let mut response = Pdu::new(fabricheck_codec::iscsi::ScsiResponse::default());
                for name in ["itt", "stat_sn", "exp_cmd_sn", "max_cmd_sn"] {
                    response.set(name, pdu.get(name).unwrap());
                }
                *pdu = response;
            }
            fail_if(is_large, pdu, [4, 0x44])
        },
    },
];

pub const SCSI: &[Bug] = &[
    Bug {
        source: "WRITE (16) loses the last bit of its block address",
        cases: "write/every-length-of-cdb@sixteen",
        finding: ("data-integrity", ""),
        imitation: |seen, pdu| {
            if is_of(seen, pdu, COMMAND, &[0x8a]) {
                pdu.header[41] &= !1;
            }
            Fate::Pass
        },
    },
    Bug {
        source: "only a WRITE can get its data by R2T",
        cases: "framing/other-commands-with-data",
        finding: ("progress-service", ""),
        imitation: |seen, pdu| {
            close_if(
                pdu.opcode() == COMMAND
                    && seen.command().is_some_and(|it| it.write && it.cdb[0] != 0x2a)
                    && pdu.data.is_empty(),
            )
        },
    },
    Bug {
        source: "a block address is cut to 32 bits",
        cases: "read/no-such-place@high-bits",
        finding: ("data-address", ""),
        imitation: |seen, pdu| {
            if is_of(seen, pdu, COMMAND, &[0x88]) {
                pdu.header[34..38].fill(0);
            }
            Fate::Pass
        },
    },
    Bug {
        source: "the list of LUNs counts its own header",
        cases: "read/what-every-disk-answers@luns",
        finding: ("data-description", "the 24 bytes"),
        imitation: |seen, pdu| edit_data(is_of(seen, pdu, DATA_IN, &[0xa0]), pdu, |it| it[3] += 8),
    },
    Bug {
        source: "sebastiangraf/jSCSI pull request 43: the capacity is one block too large",
        cases: "read/last-block",
        finding: ("data-description", "status=0x02"),
        imitation: |seen, pdu| {
            edit_data(is_of(seen, pdu, DATA_IN, &[0x25]), pdu, |it| {
                it[..4].copy_from_slice(&[0, 2, 0, 0])
            })
        },
    },
    Bug {
        source: "open-iscsi/tcmu-runner pull request 216: the list of pages ends in a stray byte",
        cases: "read/what-every-disk-answers@list-of-pages",
        finding: ("data-description", "rising order"),
        imitation: |seen, pdu| {
            edit_data(is_of(seen, pdu, DATA_IN, &[0x12, 1, 0]), pdu, |it| {
                *it.last_mut().unwrap() = 0x5a
            })
        },
    },
    Bug {
        source: "open-iscsi/tcmu-runner pull request 220: MODE SENSE fails with a short buffer",
        cases: "read/short-buffers@modes",
        finding: ("progress-service", "status=0x02"),
        imitation: |seen, pdu| fail_if(seen.asked("expected_length") == Some(4), pdu, [5, 0x24]),
    },
    Bug {
        source: "Linux 03e98c9eb916: every failure is one of the LUN",
        cases: "read/failure-tells-why",
        finding: ("7143-11.4.7-a", "sense=0x050000"),
        imitation: |_, pdu| {
            let is_illegal = pdu.opcode() == RESPONSE && pdu.data.get(4) == Some(&5);
            fail_if(is_illegal, pdu, [2, 0x08])
        },
    },
    Bug {
        source: "SCST pull request 223: no list of LUNs at a LUN 0 that is not there",
        cases: "read/list-of-luns",
        finding: ("progress-service", "status=0x02"),
        imitation: |seen, pdu| {
            fail_if(
                is_of(seen, pdu, RESPONSE, &[0xa0]) && seen.asked("lun") == Some(0),
                pdu,
                [5, 0x25],
            )
        },
    },
    Bug {
        source: "a page says that it is empty",
        cases: "read/pages",
        finding: ("data-description", "nothing behind the 4 bytes"),
        imitation: |seen, pdu| {
            edit_data(is_of(seen, pdu, DATA_IN, &[0x12, 1, 0x80]), pdu, |it| it[3] = 0)
        },
    },
    Bug {
        source: "a command that is not known gets no answer",
        cases: "framing/other-commands@supported-opcodes",
        finding: ("progress-command", "nothing within"),
        imitation: |seen, pdu| drop_if(is_of(seen, pdu, RESPONSE, &[0xa3])),
    },
];

/// Each breaks a rule that tgt breaks in another way.
pub const BESIDE_TGTS_OWN: &[Bug] = &[
    Bug {
        source: "no overflow",
        cases: "read/no-data read/residual",
        finding: ("7143-11.4.5.2-a", "overflow"),
        imitation: |_, pdu| {
            set_if(pdu.get("overflow") == Some(1), pdu, &[("overflow", 0), ("residual", 0)])
        },
    },
    Bug {
        source: "a response without its top bit",
        cases: "logout/reserved-reason read/failure-has-sense",
        finding: ("7143-7.7-a", "top bit"),
        imitation: |_, pdu| {
            pdu.header[1] &= if pdu.opcode() == RESPONSE { 0x7f } else { 0xff };
            Fate::Pass
        },
    },
    Bug {
        source: "a wrong logout response",
        cases: "logout/unknown-cid logout/connection@seven",
        finding: ("7143-11.15.1-a", ""),
        imitation: |seen, pdu| {
            set_if(pdu.opcode() == 0x26 && seen.asked("cid") == Some(7), pdu, &[("response", 1)])
        },
    },
];
