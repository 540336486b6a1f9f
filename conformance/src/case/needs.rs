//! What a case needs whether or not its author thought of it, so that it is skipped before it starts.
//!
//! The guard has the last word on each request. What it cannot see is the order of steps, so the
//! sequences that are known to take a stock target down are recognised here.

use bytes::Bytes;
use fabricheck_codec::iscsi::{Ahs, Body, Digests, NO_TAG, Pdu};
use fabricheck_codec::srp;

use super::rdma::{Iser, Srp, patch};
use super::*;
use crate::harm::{Effect, Extent, IscsiReader, effect_of_header, effect_of_iu};
use crate::scsi;

/// Every name that we make up starts like this, and no real initiator's does.
const OUR_NAMES: &str = "iqn.2026-12.invalid.fabricheck:";

impl Case {
    /// Whether the case declares `need`, or its steps show it.
    pub fn has_need(&self, need: Need) -> bool {
        let mut logins = Step::walk(&self.steps).filter_map(|step| match step {
            Step::Login(login) => Some(login),
            _ => None,
        });
        self.needs.contains(&need)
            || match need {
                Need::Writes => self.effects().any(Effect::may_write),
                Need::Disruptive => {
                    self.effects().any(Effect::may_disrupt) || self.may_take_a_target_down()
                }
                Need::MutualChap => logins.any(|login| login.chap.mutual),
                Need::Chap => logins.any(|login| login.chap != Chap::default()),
                Need::OtherInitiators => logins.any(|login| login.initiator != 0),
                Need::Slow | Need::Cable => false,
            }
    }

    /// How many blocks its `read`, `write` and `load` steps reach, from the first of its area.
    pub fn blocks_used(&self) -> u32 {
        let blocks = |given: Option<u16>| u32::from(given.unwrap_or(1));
        let reach = |step: &Step| match step {
            Step::Read(io) | Step::Write(io) => io.block.saturating_add(blocks(io.blocks)),
            Step::Load(it) => it.blocks_used(),
            _ => 0,
        };
        Step::walk(&self.steps).map(reach).max().unwrap_or(0)
    }

    /// The writes whose CDB the case spells out.
    pub fn fixed_writes(&self) -> impl Iterator<Item = Extent> {
        self.effects().filter_map(|effect| match effect {
            Effect::Write(extent) => Some(extent),
            _ => None,
        })
    }

    fn effects(&self) -> impl Iterator<Item = Effect> {
        let is_for_a_target =
            |step: &&Step| self.against != Against::Initiator || !matches!(step, Step::Send(_));
        // A target that overlooks an additional header misreads all that comes after it.
        let has_one =
            |step: &&Step| matches!(step, Step::Command(it) if !it.additional_headers().is_empty());
        let mut later = Step::walk(&self.steps).skip_while(|step| !has_one(step)).skip(1);
        let misread = later.any(|step| !matches!(step, Step::Expect(_))).then_some(Effect::Unknown);
        Step::walk(&self.steps).filter(is_for_a_target).flat_map(Step::effects).chain(misread)
    }

    /// `docs/findings.md` has the hang or crash behind each kind.
    fn may_take_a_target_down(&self) -> bool {
        let steps = Vec::from_iter(Step::walk(&self.steps));
        let logins = || {
            steps.iter().filter_map(|step| match step {
                Step::Login(login) => Some(&**login),
                _ => None,
            })
        };
        let ends_a_connection = |step: &&Step| match step {
            Step::Login(login) => login.isid_of.is_some(),
            _ => matches!(step, Step::Close(_) | Step::Logout(_) | Step::Send(_)),
        };
        let is_scsi = |step: &&Step| {
            matches!(
                step,
                Step::Read(_)
                    | Step::Write(_)
                    | Step::Command(_)
                    | Step::Load(_)
                    | Step::Tmf(_)
                    | Step::Send(_)
            )
        };
        let joins_what_may_be_closing =
            logins().any(Login::may_join_a_session) && steps.iter().any(ends_a_connection);
        let leaves_an_exchange_open = |step: &&Step| match step {
            Step::Text(text) => text.background,
            Step::Logout(Logout { background, .. }) | Step::Tmf(Tmf { background, .. }) => {
                *background
            }
            Step::Send(raw) => {
                matches!(raw.pdu, None | Some(PduKind::LogoutRequest | PduKind::TmfRequest))
            }
            _ => false,
        };
        let mut after_open_exchange =
            steps.iter().skip_while(|step| !leaves_an_exchange_open(step));
        let has_scsi_in_discovery =
            logins().any(|login| login.is_discovery(self.with)) && steps.iter().any(is_scsi);

        (0..steps.len()).any(|index| leaves_a_login_unfinished(&steps[index..]))
            || logins().any(Login::may_replace_a_connection)
            || logins().any(|login| login.from_request > 0)
            || (self.runs_over_iscsi() && joins_what_may_be_closing)
            || has_scsi_in_discovery
            || after_open_exchange.any(|step| matches!(step, Step::Close(_)))
    }

    fn runs_over_iscsi(&self) -> bool {
        self.runs_over(Transport::Tcp) || self.runs_over(Transport::Iser)
    }
}

/// Whether the first of `steps` holds the portal with a login that it does not take to its end.
fn leaves_a_login_unfinished(steps: &[&Step]) -> bool {
    let name = match steps[0] {
        Step::Login(login) => {
            let is_cut_short =
                matches!(login.damage, Some(Damage::HalfHeader | Damage::Unfinished));
            // A target may never end a login that gets its stages wrong, and then we give it up.
            let mixes_up_stages = !login.first_keys.0.is_empty()
                || ["csg", "nsg", "transit", "continues"]
                    .iter()
                    .any(|it| login.set.get(it).is_some());
            return login.stop_after.is_some() || is_cut_short || mixes_up_stages;
        }
        Step::Connect(it) => &it.name,
        Step::Iser(Iser::Connect(it)) => &it.name,
        _ => return false,
    };
    let next = steps[1..].iter().find(|step| !matches!(step, Step::Iser(Iser::Expect(_))));
    !matches!(next, Some(Step::Login(login)) if name.is_some() && login.on == *name)
}

impl Command {
    pub fn may_write(&self) -> bool {
        self.effect().may_write()
    }

    pub fn additional_headers(&self) -> Vec<Ahs> {
        let tail = self.cdb.0.get(16..).filter(|tail| !tail.is_empty());
        let is_bidirectional = self.read > 0 && self.write_length() > 0;
        let segments =
            [tail.map(Ahs::extended_cdb), is_bidirectional.then(|| Ahs::read_length(self.read))];
        segments.into_iter().flatten().collect()
    }

    fn effect(&self) -> Effect {
        let write = self.write_length();
        let mut pdu = scsi_command(&self.cdb.0, write > 0).with_ahs(&self.additional_headers());
        pdu.set("expected_length", if write > 0 { write } else { self.read });
        effect_with(pdu, &self.set)
    }
}

impl Step {
    /// The effects of the requests that the step is expected to send.
    fn effects(&self) -> Vec<Effect> {
        let request = |kind: PduKind, set| effect_with(usual(kind), set);
        let effect = match self {
            Self::Read(io) | Self::Write(io) => {
                let is_write = matches!(self, Self::Write(_));
                let command = transfer(is_write, io.blocks.unwrap_or(1));
                let data_out = io.data_out.iter().map(|flaw| request(PduKind::DataOut, &flaw.set));
                return data_out.chain([effect_with(command, &io.set)]).collect();
            }
            Self::Load(load) if !load.reads => effect_of_header(&transfer(true, 1)),
            Self::Command(command) => command.effect(),
            Self::Tmf(tmf) => {
                let mut pdu = usual(PduKind::TmfRequest);
                pdu.set("function", tmf.function as u8);
                effect_with(pdu, &tmf.set)
            }
            Self::Login(login) => {
                let effect = request(PduKind::LoginRequest, &login.set);
                if login.may_replace_a_real_session() { effect.with_disruption() } else { effect }
            }
            Self::Logout(it) => request(PduKind::LogoutRequest, &it.set),
            Self::Ping(it) => effect_with(
                usual(PduKind::NopOut).with_data(vec![0; it.bytes.min(1) as usize]),
                &it.set,
            ),
            Self::Text(it) => request(PduKind::TextRequest, &it.set),
            Self::Snack(it) => request(PduKind::Snack, &it.set),
            Self::Send(raw) => return raw.effects(),
            Self::Iser(Iser::Send(it)) => IscsiReader::logged_in().read_send(&it.bytes.0),
            Self::Srp(step) => step.effect(),
            Self::Reservation(it) => it.action.command(0, 0).effect(),
            Self::Disk(_) | Self::Admin(_) => Effect::Disruption,
            Self::Connect(_)
            | Self::Close(_)
            | Self::Load(_)
            | Self::Resume(_)
            | Self::Expect(_)
            | Self::Pause(_)
            | Self::Repeat(_)
            | Self::Cut(_)
            | Self::Restore(_)
            | Self::Failback(_)
            | Self::Fault(_)
            | Self::Target(_)
            | Self::Iser(_) => Effect::Harmless,
        };
        vec![effect]
    }
}

impl Login {
    fn offers(&self, key: &str) -> impl Iterator<Item = &Scalar> {
        [&self.keys, &self.insist, &self.first_keys]
            .map(|keys| keys.get(key))
            .into_iter()
            .flatten()
            .flatten()
    }

    fn is_discovery(&self, setting: Setting) -> bool {
        self.session.or(setting.session).unwrap_or_default() != SessionKind::Normal
            || self.offers("SessionType").any(|it| it.0 != "Normal")
    }

    fn may_join_a_session(&self) -> bool {
        let has_a_tsih = self.tsih_of.is_some() || self.set.get("tsih").is_some();
        self.join.is_some()
            || (has_a_tsih && (self.isid_of.is_some() || self.set.get("isid").is_some()))
    }

    /// Only a plain `join` is sure to get a CID that the session does not have.
    fn may_replace_a_connection(&self) -> bool {
        let chooses_its_cid =
            self.join.is_none() || self.cid.is_some() || self.set.get("cid").is_some();
        self.replace.is_some() || (self.may_join_a_session() && chooses_its_cid)
    }

    fn may_replace_a_real_session(&self) -> bool {
        let is_foreign = |name: &Scalar| !name.0.starts_with(OUR_NAMES) && name.0 != "<initiator>";
        self.offers("InitiatorName").any(is_foreign)
            || matches!(self.set.get("isid"), Some(FieldValue::Fixed(_)))
    }
}

impl Raw {
    fn effects(&self) -> Vec<Effect> {
        let Some(kind) = self.pdu else { return effects_of_bytes(&self.bytes.0) };
        if kind.blank().has_target_opcode() {
            // It is meant for an initiator. The guard keeps it from a target.
            return Vec::new();
        }
        let has_data = !self.keys.0.is_empty() || !self.bytes.0.is_empty();
        let effect = effect_with(usual(kind).with_data(vec![0; has_data.into()]), &self.set);
        vec![match kind {
            PduKind::DataOut if has_data && self.task.is_none() => Effect::Unknown,
            // It could name anybody's session.
            PduKind::LoginRequest if has_data => effect.with_disruption(),
            _ => effect,
        }]
    }
}

fn effects_of_bytes(bytes: &[u8]) -> Vec<Effect> {
    let mut rest = Bytes::copy_from_slice(bytes);
    let mut effects = IscsiReader::logged_in().read_stream(&rest);
    while !rest.is_empty() {
        let Ok(pdu) = Pdu::parse(&rest, Digests::NONE) else { return vec![Effect::Unknown] };
        effects.extend(matches!(pdu.body(), Body::LoginRequest(_)).then_some(Effect::Disruption));
        rest = rest.slice(Pdu::wire_length(&pdu.header, Digests::NONE)..);
    }
    effects
}

impl Srp {
    fn effect(&self) -> Effect {
        match self {
            Self::Send(it) => effect_of_iu(&it.bytes.0),
            Self::Alter(set) if set.get("kind").is_some() || set.get("cdb").is_some() => {
                Effect::Unknown
            }
            Self::Alter(set) if set.get("function").is_some() => Effect::Disruption,
            Self::Alter(set) => {
                let mut command = srp::Command::default().encode();
                patch(&mut command, srp::Command::FIELDS, set);
                effect_of_iu(&command)
            }
            Self::Login(it) if it.set.get("initiator_port").is_some() => Effect::Disruption,
            // A descriptor table that is only partly in the IU crashes a stock target.
            Self::Describe(layout) if layout.in_iu.is_some() => Effect::Disruption,
            _ => Effect::Harmless,
        }
    }
}

fn usual(kind: PduKind) -> Pdu {
    let mut pdu = kind.blank();
    pdu.set("ttt", NO_TAG);
    pdu
}

/// A READ or WRITE at the start of a disk with the usual size of block.
fn transfer(is_write: bool, blocks: u16) -> Pdu {
    let mut pdu = scsi_command(&scsi::transfer_cdb(0, blocks, is_write), is_write);
    pdu.set("expected_length", u32::from(blocks) * 512);
    pdu
}

fn scsi_command(start_of_cdb: &[u8], is_write: bool) -> Pdu {
    let cdb = std::array::from_fn(|index| start_of_cdb.get(index).copied().unwrap_or(0));
    let mut pdu = usual(PduKind::ScsiCommand);
    pdu.set("cdb", u128::from_be_bytes(cdb));
    pdu.set("write", is_write);
    pdu
}

/// The effect of `pdu` once a step has set these fields.
fn effect_with(mut pdu: Pdu, set: &Overrides) -> Effect {
    // With another opcode or length, the driver's own fields and data could spell anything.
    if ["opcode", "data_segment_length", "total_ahs_length"]
        .iter()
        .any(|name| set.get(name).is_some())
    {
        return Effect::Unknown;
    }
    set.apply(&mut pdu, 0);
    match effect_of_header(&pdu) {
        Effect::Write(_) if set.get("lun").is_some() => Effect::Unknown,
        effect => effect,
    }
}
