//! Which keys of a Login or Text Response are at fault: by their value, by being there, or by their absence.

use fabricheck_codec::iscsi::Text;
use fabricheck_codec::iscsi::chap::Algorithm;
use fabricheck_codec::iscsi::text::{binary, number, to_hex};
use fabricheck_model::iscsi::keys::Key;
use fabricheck_model::{EventKind, Party};

use super::{Effect, Probe, faulty_ranges};
use crate::search::reproduce::script::python;
use crate::search::reproduce::script::request::with_target;

const WORDS: [&str; 7] = ["Yes", "No", "None", "1", "Reject", "Irrelevant", "NotUnderstood"];
/// Stands for every value that is not tried.
const ANY_OTHER: &str = "something-else";
const LARGEST: i128 = u32::MAX as i128;

type Pairs = Vec<(String, String)>;

impl Probe<'_> {
    pub(super) fn keys(&self) -> Vec<String> {
        let pdu = self.pdu();
        if pdu.field("continues").is_none() {
            return Vec::new();
        }
        let (theirs, mut ours) = (pairs(&pdu.text()), self.our_pairs());
        if self.is_mended_by_the_right_proof(&theirs, &ours) == Some(true) {
            let right = "p.on.proof(\"FABRICHECK_TARGET_CHAP_SECRET\", p.on.ours)";
            return vec![format!("p.key(\"CHAP_R\") and binary(p.key(\"CHAP_R\")) != {right}")];
        }
        ours.retain(|(key, _)| !key.starts_with("CHAP_") || key == "CHAP_A");
        let tidy = Text::from_iter(theirs.clone());
        if tidy.as_bytes() != pdu.data && self.effect_of(theirs.clone()) == Effect::Mends {
            let is_malformed = "any(b\"=\" not in pair[1:] for pair in p.data.split(b\"\\0\")[:-1]) or p.data[-1:] not in b\"\\0\"";
            return vec![format!("not p.continues and ({is_malformed})")];
        }

        // The keys that the finding names are the ones to try, if it names any.
        let words = Vec::from_iter(
            self.transcript.specimen.finding().message.split(|c: char| " \"=,()".contains(c)),
        );
        let said = || theirs.iter().chain(&ours).map(|(key, _)| key.as_str());
        let standard = Key::all().iter().map(|key| key.name);
        let mut names = Vec::from_iter(said().chain(standard).filter(|it| words.contains(it)));
        if names.is_empty() {
            names.extend(theirs.iter().map(|(key, _)| key.as_str()));
        }
        names.sort_unstable();
        names.dedup();
        // A proof is never written down.
        names.retain(|name| {
            !["CHAP_R", "CHAP_C"].contains(name) || theirs.iter().all(|(key, _)| key != name)
        });
        let mut marks =
            Vec::from_iter(names.iter().filter_map(|name| self.key(name, &theirs, &ours)));
        if !marks.is_empty() && self.is_mended_by_staying() {
            // The same keys would be right in an earlier response, where `p.key` also looks.
            let here = names.iter().filter(|name| theirs.iter().any(|(key, _)| key == *name));
            marks.extend(here.map(|it| format!("{} in dict(keys_in(p.data))", python::string(it))));
            marks.push("p.transit".into());
        }
        if !marks.is_empty() || self.effect_of(Pairs::new()) == Effect::Stays {
            return marks;
        }
        // No one change mends it, so several keys are wrong, each by itself.
        let is_enough = |pair: &&(String, String)| {
            !pair.0.starts_with("CHAP_") && self.effect_of(vec![(*pair).clone()]) == Effect::Stays
        };
        let wrong = Vec::from_iter(theirs.iter().filter(is_enough).filter_map(|pair| {
            self.key(&pair.0, std::slice::from_ref(pair), &ours)
                .or_else(|| Some(self.is_among(&pair.0, &[Some(&pair.1)], true)))
        }));
        Vec::from_iter((!wrong.is_empty()).then(|| format!("({})", wrong.join(" or "))))
    }

    /// Whether a Login Response would be right if it did not leave its stage.
    fn is_mended_by_staying(&self) -> bool {
        let mut staying = self.pdu().clone();
        staying.get("transit") == Some(1) && {
            ["transit", "nsg", "tsih"].into_iter().for_each(|field| staying.set(field, 0_u8));
            self.effect(staying) == Effect::Mends
        }
    }

    /// `None` unless the PDU answers a challenge of ours.
    fn is_mended_by_the_right_proof(&self, theirs: &Pairs, ours: &Pairs) -> Option<bool> {
        let value = |name| ours.iter().rfind(|(key, _)| key == name).map(|(_, it)| it);
        let (identifier, challenge) = (number(value("CHAP_I")?)? as u8, binary(value("CHAP_C")?)?);
        let secret = self.transcript.endpoint.target_account.as_ref()?.secret.as_bytes();
        let place = theirs.iter().position(|(key, _)| key == "CHAP_R")?;
        let mends = |algorithm: Algorithm| {
            let mut pairs = theirs.clone();
            pairs[place].1 = to_hex(&algorithm.response(identifier, secret, &challenge));
            self.effect_of(pairs) == Effect::Mends
        };
        Some([Algorithm::Md5, Algorithm::Sha1, Algorithm::Sha256].into_iter().any(mends))
    }

    /// The condition on one key, if some value of it or its absence mends the fault.
    fn key(&self, name: &str, theirs: &[(String, String)], ours: &Pairs) -> Option<String> {
        let values = |pairs: &[(String, String)]| {
            Vec::from_iter(pairs.iter().filter(|(key, _)| key == name).map(|(_, it)| it.clone()))
        };
        let (said, offered) = (values(theirs), values(ours));
        let place = theirs.iter().rposition(|(key, _)| key == name);
        let with = |value: Option<&str>| {
            let mut pairs = theirs.to_vec();
            let range = place.map_or(pairs.len()..pairs.len(), |place| place..place + 1);
            pairs.splice(range, value.map(|value| (name.to_owned(), value.to_owned())));
            self.effect_of(pairs)
        };
        let quoted = python::string(name);
        if said.len() > 1 && said[0] == said[said.len() - 1] && with(None) == Effect::Mends {
            return Some(format!("keys_in(p.text).count(({quoted}, p.key({quoted}))) > 1"));
        }

        let offers = offered.iter().flat_map(|it| it.split(','));
        if said.last().is_some_and(|it| number(it).is_some())
            && Key::find(name).is_some_and(|key| !key.admits(ANY_OTHER))
        {
            let samples = theirs
                .iter()
                .map(|(_, value)| value)
                .chain(&offered)
                .filter_map(|it| number(it))
                .map(i128::from)
                .chain(self.hints());
            let effect = |value: i128| with((value >= 0).then(|| value.to_string()).as_deref());
            let (ranges, is_mended) = faulty_ranges(samples, (-1, LARGEST), effect);
            let within = || {
                python::is_within(&format!("p.number({quoted})"), &ranges, (-1, LARGEST), |it| {
                    it.to_string()
                })
            };
            return (is_mended && !ranges.is_empty()).then(within);
        }
        let usual = ["127.0.0.1:3260,1", "127.0.0.1:3260", &self.transcript.endpoint.target]
            .into_iter()
            .filter(|_| name.starts_with("Target"));
        let words =
            WORDS.into_iter().chain(offers).chain(usual).chain(said.iter().map(String::as_str));
        let mut choices = Vec::from_iter(words.map(Some).chain([None]));
        choices.sort_unstable();
        choices.dedup();
        let effects = Vec::from_iter(choices.into_iter().map(|it| (it, with(it))));
        if effects.iter().all(|&(_, effect)| effect != Effect::Mends) {
            return None;
        }
        let others_stay = with(Some(ANY_OTHER)) == Effect::Stays;
        let listed = effects.iter().filter(|(_, effect)| (*effect == Effect::Stays) != others_stay);
        let listed = Vec::from_iter(listed.map(|&(value, _)| value));
        // An address is right in many ways, of which only two were tried.
        Some(
            match said
                .last()
                .filter(|_| others_stay && listed.iter().flatten().any(|it| it.starts_with("127.")))
            {
                Some(wrong) => format!(
                    "(p.key({quoted}) or \"-\").count(\",\") == {} and p.key({quoted})",
                    wrong.matches(',').count()
                ),
                None => self.is_among(name, &listed, !others_stay),
            },
        )
    }

    fn is_among(&self, name: &str, values: &[Option<&str>], is_so: bool) -> String {
        let values = Vec::from_iter(
            values.iter().map(|it| it.map_or("None".into(), |it| with_target(self.transcript, it))),
        );
        format!(
            "p.key({}) {} [{}]",
            python::string(name),
            if is_so { "in" } else { "not in" },
            values.join(", ")
        )
    }

    fn effect_of(&self, pairs: Pairs) -> Effect {
        self.effect(self.pdu().clone().with_data(Text::from_iter(pairs)))
    }

    /// All that we have said on this connection.
    fn our_pairs(&self) -> Pairs {
        let events = &self.transcript.events;
        let said = events[..self.at]
            .iter()
            .filter(|it| it.connection == events[self.at].connection)
            .flat_map(|it| match &it.kind {
                EventKind::Sent { by: Party::Initiator, message }
                    if message.field("continues").is_some() =>
                {
                    message.data.to_vec()
                }
                _ => Vec::new(),
            });
        pairs(&Text::parse(&Vec::from_iter(said)))
    }
}

fn pairs(text: &Text) -> Pairs {
    text.pairs().filter_map(|it| Some((it.key.into_owned(), it.value?.into_owned()))).collect()
}
