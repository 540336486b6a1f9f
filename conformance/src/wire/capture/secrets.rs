//! Takes CHAP responses out of a recording, since a secret can be guessed offline from one.
//!
//! A stand-in has the length and encoding of the original, and equal responses get equal stand-ins,
//! so the rules that need no secret judge the file as they did the run.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use etherparse::{LaxSlicedPacket, TransportSlice};
use fabricheck_codec::iscsi::{Body, Digests};
use fabricheck_model::{Event, EventKind};

use super::recording::Entry;

const KEY: &[u8] = b"CHAP_R=";

pub(super) fn hide(entries: &mut [Entry]) {
    // A value may go on in the sender's next PDU or segment, so each sender's text is taken as a whole.
    let mut streams: BTreeMap<(u32, u32), (Vec<u8>, usize)> = BTreeMap::new();
    for (sender, text) in entries.iter().filter_map(text_of) {
        streams.entry(sender).or_default().0.extend_from_slice(text);
    }
    let salt = RandomState::new();
    streams.values_mut().for_each(|(text, _)| replace_responses(text, &salt));

    for entry in entries {
        let Some((sender, old)) = text_of(entry) else { continue };
        let Some((text, taken)) = streams.get_mut(&sender) else { continue };
        let new = &text[*taken..][..old.len()];
        *taken += old.len();
        if new == old {
            continue;
        }
        let address = old.as_ptr().addr();
        match entry {
            Entry::Frame { data, .. } => {
                let offset = address - data.as_ptr().addr();
                data[offset..][..new.len()].copy_from_slice(new);
            }
            Entry::Iscsi(Event { kind: EventKind::Sent { message, .. }, .. }) => {
                // The old digest would give away 32 bits of the response.
                let (had_digest, held) =
                    (message.data_digest.is_some(), message.data_digest_holds());
                message.data = new.to_vec().into();
                let digest =
                    message.clone().with_digests(Digests { header: false, data: had_digest });
                message.data_digest = digest.data_digest.map(|digest| digest ^ u32::from(!held));
            }
            _ => {}
        }
    }
}

/// The bytes that may hold keys, and something that names their sender.
fn text_of(entry: &Entry) -> Option<((u32, u32), &[u8])> {
    match entry {
        Entry::Frame { data, .. } => match LaxSlicedPacket::from_ethernet(data).ok()?.transport? {
            TransportSlice::Tcp(tcp) => {
                Some(((tcp.source_port().into(), tcp.destination_port().into()), tcp.payload()))
            }
            TransportSlice::Udp(udp) => Some(((udp.source_port().into(), 0), udp.payload())),
            _ => None,
        },
        Entry::Iscsi(Event { connection, kind: EventKind::Sent { by, message }, .. }) => {
            use Body::{LoginRequest, LoginResponse, TextRequest, TextResponse};
            matches!(
                message.body(),
                LoginRequest(_) | LoginResponse(_) | TextRequest(_) | TextResponse(_)
            )
            .then_some(((connection.0, *by as u32), &message.data))
        }
        _ => None,
    }
}

fn replace_responses(text: &mut [u8], salt: &RandomState) {
    for entry in text.split_mut(|&byte| byte == 0) {
        let Some(start) = entry.windows(KEY.len()).position(|bytes| bytes == KEY) else { continue };
        let value = &mut entry[start + KEY.len()..];
        let mut random = fastrand::Rng::with_seed(salt.hash_one(&*value));
        let is_base64 = matches!(value, [b'0', b'b' | b'B', ..]);
        let prefix = if is_base64 || matches!(value, [b'0', b'x' | b'X', ..]) { 2 } else { 0 };
        let is_digit = |byte: u8| match is_base64 {
            true => byte.is_ascii_alphanumeric() || b"+/".contains(&byte),
            false => byte.is_ascii_hexdigit(),
        };
        let mut digits: Vec<_> =
            value[prefix..].iter_mut().filter(|byte| is_digit(**byte)).collect();
        digits.iter_mut().for_each(|digit| **digit = random.u8(b'1'..=b'9'));
        // The spare bits of the last base64 digit must be zero.
        if let (true, Some(last)) = (is_base64, digits.last_mut()) {
            **last = b'A';
        }
    }
}
