//! What the bytes of an iSCSI connection can do, cut into PDUs as the target will cut them.

use bytes::Bytes;
use fabricheck_codec::iscsi::codes::{stage, tmf};
use fabricheck_codec::iscsi::{Body, Digests, HEADER_LENGTH, NO_TAG, Pdu, Text};
use fabricheck_codec::iser;

use super::Effect;
use super::cdb::effect_of_cdb;

/// The functions that touch only the tasks of the session that asks.
const OWN_FUNCTIONS: [u8; 8] = [
    tmf::ABORT_TASK,
    tmf::ABORT_TASK_SET,
    tmf::CLEAR_ACA,
    tmf::TASK_REASSIGN,
    tmf::QUERY_TASK,
    tmf::QUERY_TASK_SET,
    tmf::NEXUS_RESET,
    tmf::QUERY_ASYNC_EVENT,
];
const DIGEST: &str = "CRC32C";
/// The most login text that is kept of each end.
const MOST_TEXT: usize = 1 << 20;

/// The effect of a PDU in full feature phase. Only its header is read.
///
/// A target that expects no data or additional header in a PDU may read them as its next PDU, so
/// either makes the effect unknown, unless it is too short to be a PDU.
pub(crate) fn effect_of_header(pdu: &Pdu) -> Effect {
    let (effect, takes_data) = match pdu.body() {
        Body::ScsiCommand(it) => {
            let outgoing = it.write.then_some(it.expected_length.into());
            (effect_of_cdb(&it.cdb, it.lun, outgoing).with_attribute(it.attribute), it.write)
        }
        Body::TmfRequest(it) if OWN_FUNCTIONS.contains(&it.function) => (Effect::Harmless, false),
        Body::TmfRequest(_) => (Effect::Disruption, false),
        Body::NopOut(it) => (Effect::Harmless, it.ttt == NO_TAG),
        Body::LoginRequest(_) | Body::TextRequest(_) | Body::DataOut(_) => (Effect::Harmless, true),
        Body::LogoutRequest(_) | Body::Snack(_) => (Effect::Harmless, false),
        _ => (Effect::Unknown, false),
    };
    let has_stray_bytes = (pdu.ahs_length() > 0 && !ends_with_short_ahs(pdu))
        || (pdu.data_length() > 0 && !takes_data);
    if has_stray_bytes { Effect::Unknown } else { effect }
}

/// A target that overlooks such a header, with its digest, waits for the rest of a PDU. So nothing may follow it.
fn ends_with_short_ahs(pdu: &Pdu) -> bool {
    matches!(pdu.body(), Body::ScsiCommand(it) if !it.write)
        && pdu.data_length() == 0
        && (1..HEADER_LENGTH - 4).contains(&pdu.ahs_length())
}

/// Follows one connection, with no help from whoever builds its PDUs.
#[derive(Clone, Default)]
pub(crate) struct IscsiReader {
    our_login_text: Vec<u8>,
    their_login_text: Vec<u8>,
    unanswered_logins: usize,
    is_logged_in: bool,
    is_discovery: bool,
    digests: Digests,
    /// A command has said that data will follow.
    has_sent_write: bool,
    /// The last PDU was cut short, or may look so to the target.
    is_within_pdu: bool,
}

impl IscsiReader {
    /// For a connection in full feature phase, with no digests.
    pub fn logged_in() -> Self {
        Self { is_logged_in: true, ..Self::default() }
    }

    /// Takes note of a PDU of the target's.
    pub fn hear(&mut self, pdu: &Pdu) {
        let Body::LoginResponse(response) = pdu.body() else { return };
        self.unanswered_logins = self.unanswered_logins.saturating_sub(1);
        keep(&mut self.their_login_text, &pdu.data);
        if response.status == 0 && response.transit && response.nsg == stage::FULL_FEATURE {
            self.is_logged_in = true;
            self.is_discovery = Text::parse(&self.our_login_text)
                .get("SessionType")
                .is_some_and(|it| it != "Normal");
            self.digests =
                Digests { header: self.agreed("HeaderDigest"), data: self.agreed("DataDigest") };
        }
    }

    /// The effect of each PDU in the next bytes of a TCP stream.
    pub fn read_stream(&mut self, bytes: &Bytes) -> Vec<Effect> {
        let (mut rest, mut effects) = (bytes.clone(), Vec::new());
        while !rest.is_empty() {
            if self.is_within_pdu || self.may_be_turning_digests_on() {
                return [effects, vec![Effect::Unknown]].concat();
            }
            // The target does nothing with half a header, and nothing may follow it.
            let Some(&header) = rest.first_chunk() else {
                self.is_within_pdu = true;
                break;
            };
            let whole = Pdu::parse(&rest, self.digests).ok();
            self.is_within_pdu = whole.as_ref().is_none_or(ends_with_short_ahs);
            effects.push(self.read_pdu(&whole.unwrap_or_else(|| Pdu::from_header(header))));
            rest = rest.slice(Pdu::wire_length(&header, self.digests).min(rest.len())..);
        }
        effects
    }

    /// The effect of one iSER Send. Linux reads a PDU in it whatever its iSER opcode is.
    pub fn read_send(&mut self, message: &[u8]) -> Effect {
        let rest = message.get(iser::Header::LENGTH..).unwrap_or_default();
        if rest.len() < HEADER_LENGTH && rest.iter().all(|&byte| byte == 0) {
            return if self.is_logged_in { Effect::Harmless } else { Effect::Disruption };
        }
        match Pdu::parse(&Bytes::copy_from_slice(rest), Digests::NONE) {
            Ok(pdu) if Pdu::wire_length(&pdu.header, Digests::NONE) == rest.len() => {
                self.read_pdu(&pdu)
            }
            _ => Effect::Unknown,
        }
    }

    fn read_pdu(&mut self, pdu: &Pdu) -> Effect {
        let (effect, has_data) = (effect_of_header(pdu), pdu.data_length() > 0);
        match pdu.body() {
            // A target that drops this header may look for the next one in the data.
            _ if has_data && !pdu.header_digest_holds() => return Effect::Unknown,
            Body::DataOut(_) if has_data && !self.has_sent_write => return Effect::Unknown,
            Body::LoginRequest(_) => {
                self.unanswered_logins += 1;
                keep(&mut self.our_login_text, &pdu.data);
                return effect;
            }
            Body::ScsiCommand(command) => self.has_sent_write |= command.write,
            _ => {}
        }
        // Another PDU in place of a login, or a task in a discovery session, takes some target down.
        let is_task = matches!(pdu.body(), Body::ScsiCommand(_) | Body::TmfRequest(_));
        if !self.is_logged_in || (self.is_discovery && is_task) {
            effect.with_disruption()
        } else {
            effect
        }
    }

    /// Until the target has answered, nobody knows where the next PDU will end for it.
    fn may_be_turning_digests_on(&self) -> bool {
        let is_offered =
            || self.our_login_text.windows(DIGEST.len()).any(|it| it == DIGEST.as_bytes());
        self.unanswered_logins > 0 && !self.is_logged_in && is_offered()
    }

    /// Whether one end offered the digest, and the other chose it.
    fn agreed(&self, key: &str) -> bool {
        let value = |text: &[u8]| Text::parse(text).get(key).unwrap_or_default().into_owned();
        let (ours, theirs) = (value(&self.our_login_text), value(&self.their_login_text));
        let chose =
            |answer: &str, offer: &str| answer == DIGEST && offer.split(',').any(|it| it == DIGEST);
        chose(&theirs, &ours) || chose(&ours, &theirs)
    }
}

fn keep(text: &mut Vec<u8>, more: &[u8]) {
    if text.len() < MOST_TEXT {
        text.extend_from_slice(more);
    }
}
