//! Each rule that only a case can judge is shown to be able to fail: the case passes against our own
//! target, and fails under that rule once a proxy adds the fault.

use std::collections::HashMap;

use fabricheck_codec::iscsi::{Body, NO_TAG, Pdu};

use crate::own_target::OwnTarget;
use crate::proxy::{Fate, in_front_of};
use crate::support::json;
use crate::{broken, run};

#[track_caller]
fn assert_catches(
    rule: &str,
    case: &str,
    fault: impl FnMut(usize, &mut Pdu) -> Fate + Send + 'static,
) {
    let target = OwnTarget::start(case.starts_with("chap/"));
    let sound = json(&run(&in_front_of(&target.url, Box::new(|_, _| Fate::Pass)), &[case]));
    assert_eq!(sound["summary"]["passed"], 1, "{sound:#}");

    let faulty = json(&run(&in_front_of(&target.url, Box::new(fault)), &[case, "--patience", "5"]));
    assert!(broken(&faulty).contains(&rule), "{faulty:#}");
    assert!(faulty["findings"].as_array().unwrap().iter().all(|it| it["blame"] == "target"));
}

fn close_if(condition: bool) -> Fate {
    if condition { Fate::Close } else { Fate::Pass }
}

fn is_login(pdu: &Pdu) -> bool {
    matches!(pdu.body(), Body::LoginRequest(_))
}

fn set(pdu: &mut Pdu, field: &str, value: u128) {
    pdu.field(field).unwrap().write(&mut pdu.header, value);
}

#[test]
fn minding_reserved_bits() {
    assert_catches("7143-11-b", "framing/reserved-bits@ping", |_, pdu| {
        close_if(pdu.header.iter().zip(pdu.reserved_mask()).any(|(byte, mask)| byte & mask != 0))
    });
}

#[test]
fn a_status_of_the_wrong_class() {
    assert_catches("7143-11.13.5-d", "login/unknown-target", |_, pdu| {
        if matches!(pdu.body(), Body::LoginResponse(it) if it.status != 0) {
            set(pdu, "status", 0x0300);
        }
        Fate::Pass
    });
}

#[test]
fn a_small_text_buffer() {
    assert_catches("7143-6.1-b", "keys/long-text", |_, pdu| {
        close_if(is_login(pdu) && pdu.data.len() > 4096)
    });
}

#[test]
fn no_continued_text() {
    assert_catches("7143-6.1-c", "keys/text-in-pieces@session=normal", |_, pdu| {
        close_if(matches!(pdu.body(), Body::LoginRequest(it) if it.continues))
    });
}

#[test]
fn a_short_name_buffer() {
    assert_catches("7143-4.2.7.1-a", "login/long-name@session=normal", |_, pdu| {
        close_if(is_login(pdu) && pdu.text().get("InitiatorName").is_some_and(|it| it.len() > 222))
    });
}

#[test]
fn too_few_exchanges() {
    let mut requests = HashMap::new();
    assert_catches("7143-6.2-i", "login/many-exchanges", move |connection, pdu| {
        let count = requests.entry(connection).or_insert(0);
        *count += usize::from(is_login(pdu));
        close_if(*count > 4)
    });
}

#[test]
fn a_negotiation_that_cannot_start_afresh() {
    let mut transfer_tag = NO_TAG;
    assert_catches("7143-11.10.4-a", "text/restart-forgets-keys", move |_, pdu| {
        match pdu.body() {
            Body::TextResponse(response) => transfer_tag = response.ttt,
            Body::TextRequest(_) => set(pdu, "ttt", transfer_tag.into()),
            _ => {}
        }
        Fate::Pass
    });
}

#[test]
fn no_mutual_chap() {
    assert_catches("7143-9.2.1-a", "chap/mutual@usual", |_, pdu| {
        close_if(is_login(pdu) && pdu.text().get("CHAP_C").is_some())
    });
}

#[test]
fn discovery_that_ends_a_normal_session() {
    assert_catches("7143-7.4.2.1-b", "discovery/spares-normal-session", |_, pdu| {
        let is_discovery = pdu.text().get("SessionType").is_some_and(|it| it == "Discovery");
        if is_login(pdu) && is_discovery { Fate::CloseOthers } else { Fate::Pass }
    });
}

#[test]
fn an_empty_list_of_targets() {
    assert_catches("7143-C-a", "discovery/all@route=full", |_, pdu| {
        if matches!(pdu.body(), Body::TextResponse(_)) {
            *pdu = pdu.clone().with_data(Vec::new());
        }
        Fate::Pass
    });
}

#[test]
fn choking_on_an_empty_data_pdu() {
    assert_catches("7143-11.7.7-a", "write/empty-data-pdu@solicited", |_, pdu| {
        close_if(matches!(pdu.body(), Body::DataOut(_)) && pdu.data.is_empty())
    });
}

#[test]
fn serving_nobody_after_a_logout() {
    let mut is_wedged = false;
    assert_catches("progress-isolation", "logout/in-order", move |_, pdu| {
        is_wedged |= matches!(pdu.body(), Body::LogoutResponse(_));
        if is_wedged && is_login(pdu) { Fate::Drop } else { Fate::Pass }
    });
}

#[test]
fn one_wrong_bit_on_the_disk() {
    assert_catches("data-integrity", "write/read-back@data=solicited,digests=none", |_, pdu| {
        if matches!(pdu.body(), Body::DataOut(_)) {
            let mut data = pdu.data.to_vec();
            data[300] ^= 1;
            pdu.data = data.into();
        }
        Fate::Pass
    });
}

#[test]
fn an_old_sessions_write_that_lands_late() {
    let mut delayed = None;
    assert_catches("data-fence", "exit/writing@close=rst", move |_, pdu| {
        match (pdu.body(), &delayed) {
            (Body::ScsiCommand(command), _) if command.write && command.expected_length == 4096 => {
                delayed.get_or_insert(pdu.data.slice(..512));
                return Fate::Drop;
            }
            (Body::DataIn(data), Some(old)) if data.offset == 0 => {
                pdu.data = [&old[..], &pdu.data[512..]].concat().into();
            }
            _ => {}
        }
        Fate::Pass
    });
}
