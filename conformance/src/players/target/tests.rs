//! Random histories. What the target answers is tested by `run`, in `tests/serve`.

use fabricheck_codec::iscsi::{LoginRequest, Text};
use fastrand::Rng;

use super::*;

const NAME: &str = "iqn.2026-01.invalid.fabricheck:test";

fn login(random: &mut Rng, target: &Target) -> Pdu {
    let joined =
        random.choice(target.sessions.iter().collect::<Vec<_>>()).filter(|_| random.bool());
    let (isid, tsih) =
        joined.map_or((random.u64(..3), 0), |(&tsih, session)| (session.identity.isid, tsih));
    let mut text: Text =
        [("InitiatorName", "iqn.2026-01.invalid.fabricheck:i"), ("TargetName", NAME)]
            .into_iter()
            .collect();
    let offers = [
        ("MaxConnections", "3"),
        ("InitialR2T", "No"),
        ("ErrorRecoveryLevel", "1"),
        ("SessionType", "Discovery"),
    ];
    for (key, value) in offers.into_iter().take(random.usize(..=4)) {
        text.push(key, value);
    }
    let (transit, cid) = (random.u8(..4) > 0, random.u16(..3));
    Pdu::new(LoginRequest { transit, csg: 1, nsg: 3, isid, tsih, cid, ..Default::default() })
        .with_data(text)
}

/// A request whose fields are small numbers, so that it often names something that exists.
fn request(random: &mut Rng, target: &mut Target, id: ConnectionId) -> Pdu {
    let opcode = random.choice([0, 1, 1, 1, 1, 2, 2, 4, 5, 5, 5, 6, 0x10, 0x1c]).unwrap();
    let mut pdu = Pdu::new(Pdu::new(Body::Unknown(opcode)).body());
    let exp_cmd_sn = target.session_of(id).map_or(0, |session| session.exp_cmd_sn.0);
    for field in pdu.fields().skip(3) {
        let value = match field.name {
            "cmd_sn" | "ref_cmd_sn" => (exp_cmd_sn + random.u32(..3) / 2).into(),
            "ttt" => random.choice([NO_TAG, target.last_ttt]).unwrap().into(),
            "cdb" => random.choice([0x28, 0x2a]).unwrap() << 120 | random.u128(..3) << 56,
            "expected_length" | "offset" => random.u128(..3) * 512,
            "function" => random.u128(..10),
            "is_final" | "write" => (random.u8(..8) > 0).into(),
            "lun" | "attribute" => 0,
            _ => random.u128(..3),
        };
        field.write(&mut pdu.header, value);
    }
    let length = if [1, 5].contains(&opcode) { random.usize(..2) * 512 } else { 0 };
    pdu.with_data(vec![1; length])
}

#[test]
fn no_history_panics_or_leaves_anything_behind() {
    let mut opcodes = std::collections::BTreeSet::new();
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut target = Target::new(Setup { name: NAME.into(), ..Setup::default() });
        for step in 0..300 {
            let known = random.choice(target.connections.keys().copied().collect::<Vec<_>>());
            match (known, random.u8(..20)) {
                (None, _) | (_, 0) => {
                    target.accept(ConnectionId(step), ([127, 0, 0, 1], 3260).into());
                    let pdu = login(&mut random, &target);
                    target.receive(ConnectionId(step), &pdu);
                }
                (Some(id), 1) if random.bool() => target.disconnected(id),
                (_, 2) => target.behave(Behaviour { stall: random.bool(), ..Behaviour::default() }),
                (Some(id), _) => {
                    let pdu = request(&mut random, &mut target, id);
                    target.receive(id, &pdu);
                }
            }
            // A script may leave some of what the target wants to send for later.
            for (_, action) in std::iter::from_fn(|| target.next_action()).take(random.usize(..20))
            {
                if let Action::Send(pdu) = action {
                    opcodes.insert(pdu.opcode());
                }
            }
        }

        let open: Vec<_> = target.connections.keys().copied().collect();
        open.into_iter().for_each(|id| target.disconnected(id));
        assert!(target.sessions.is_empty() && target.next_action().is_none(), "seed {seed}");
    }
    assert_eq!(Vec::from_iter(opcodes), [0x20, 0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x31, 0x3f]);
}
