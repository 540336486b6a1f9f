//! Which keys the initiator offers, how it answers the target's, and what comes of them.

use fabricheck_codec::iscsi::Text;
use fabricheck_codec::iscsi::text::number;
use fabricheck_model::iscsi::keys::{Key, Kind, Phase, is_reserved};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::state::Session;
use crate::case::{Keys, Login, SessionKind, Setting, Transport};
use crate::stands::address::Endpoint;

pub(super) type Pairs = Vec<(String, String)>;

/// Results of negotiation. A key that has none has its default.
#[derive(Clone, Default)]
pub(super) struct Agreed(FxHashMap<&'static str, String>);

/// What a login has to say, by where it belongs.
pub(super) struct Offers {
    /// For the first request, whatever its stage.
    pub first: Pairs,
    pub security: Pairs,
    pub operational: Pairs,
}

impl Offers {
    pub fn new(login: &Login, setting: Setting, endpoint: &Endpoint, session: &Session) -> Self {
        let is_leading = session.tsih == 0;
        let is_normal = session.kind == SessionKind::Normal;
        let methods = if endpoint.initiator_account.is_some() { "CHAP,None" } else { "None" };

        let mut first = pairs([("InitiatorName", session.initiator.as_str())]);
        if session.kind != SessionKind::Discovery {
            first.extend(pairs([("TargetName", endpoint.target.as_str())]));
        }
        if is_leading {
            first.extend(pairs([("SessionType", if is_normal { "Normal" } else { "Discovery" })]));
        }

        let mut operational = Pairs::new();
        if is_normal {
            operational.extend(pairs(endpoint.connector.keys()));
        }
        if !login.bare {
            operational.extend(usual(setting, endpoint.connector.transport()));
            for (name, value) in operational.iter_mut().filter(|_| setting.digests.is_none()) {
                if let Some(&asked) = endpoint.offers.get(name.as_str()) {
                    *value = asked.into();
                }
            }
            if !is_normal && endpoint.connector.transport() == Transport::Iser {
                // A discovery session is not in iSER mode, so it has the usual key for its limit.
                operational.extend(pairs([("MaxRecvDataSegmentLength", "8192")]));
            }
        }
        operational.retain(|(name, _)| {
            Key::find(name).is_none_or(|key| {
                (is_leading || key.phase != Phase::LeadingLogin) && (is_normal || !key.normal_only)
            })
        });

        let mut offers = Self { first, security: pairs([("AuthMethod", methods)]), operational };
        offers.change(&login.insist, endpoint, false);
        offers.change(&login.keys, endpoint, false);
        offers.change(&login.first_keys, endpoint, true);
        offers
    }

    fn change(&mut self, keys: &Keys, endpoint: &Endpoint, in_first: bool) {
        for (name, value) in keys.iter() {
            let home = match Key::find(name) {
                _ if in_first => 0,
                Some(key) if key.any_stage => 0,
                Some(key) if key.phase == Phase::Security => 1,
                _ => 2,
            };
            let mut lists = [&mut self.first, &mut self.security, &mut self.operational];
            let place = lists[home].iter().position(|(key, _)| key == name);
            lists.iter_mut().for_each(|list| list.retain(|(key, _)| key != name));
            if let Some(value) = value {
                let place = place.unwrap_or(lists[home].len());
                lists[home].insert(place, (name.to_owned(), endpoint.expand(&value.0)));
            }
        }
    }
}

fn usual(setting: Setting, transport: Transport) -> Pairs {
    // With None as a second choice, a target that has digests turned off can still say so.
    let digests = setting.digests.unwrap_or_default().keys();
    let mut usual = pairs(
        digests.map(|(key, value)| (key, if value == "None" { value } else { "CRC32C,None" })),
    );
    if transport == Transport::Tcp {
        usual.extend(pairs([("MaxRecvDataSegmentLength", "65536")]));
    }
    usual.extend(pairs(setting.data.unwrap_or_default().keys()));
    usual.extend(pairs([
        ("MaxBurstLength", "262144"),
        ("FirstBurstLength", "65536"),
        ("MaxConnections", "1"),
        ("MaxOutstandingR2T", "1"),
        ("DataPDUInOrder", "Yes"),
        ("DataSequenceInOrder", "Yes"),
        ("DefaultTime2Wait", "0"),
        ("DefaultTime2Retain", "0"),
        ("ErrorRecoveryLevel", "0"),
    ]));
    usual
}

pub(super) fn pairs<K: Into<String>, V: Into<String>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Pairs {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// The text of a step's keys.
pub(super) fn text(keys: &Keys, endpoint: &Endpoint) -> Text {
    keys.iter()
        .filter_map(|(key, value)| Some((key, endpoint.expand(&value.as_ref()?.0))))
        .collect()
}

/// Our answer to a key that the target brought up, if it needs one.
pub(super) fn answer(name: &str, offer: &str) -> Option<String> {
    if is_reserved(offer) {
        return None;
    }
    let Some(key) = Key::find(name) else { return Some("NotUnderstood".into()) };
    let answer = match key.kind {
        _ if key.is_declared() => return None,
        Kind::List => {
            let known = ["None", "CRC32C", "RFC3720"];
            offer.split(',').find(|value| known.contains(value)).unwrap_or("Reject")
        }
        Kind::Obsolete if name.ends_with("Marker") => "No",
        Kind::Obsolete => "Reject",
        _ if !key.admits(offer) => "Reject",
        _ if name == "RDMAExtensions" => "No",
        _ => offer,
    };
    Some(answer.to_owned())
}

impl Agreed {
    /// The results of what both ends said. Where the target's answer breaks the key's result
    /// function, the result is the one that keeps us within our own word.
    pub fn settle(ours: &Text, theirs: &Text) -> Self {
        let (ours, theirs) = (Vec::from_iter(ours.pairs()), Vec::from_iter(theirs.pairs()));
        let mut results = FxHashMap::with_capacity_and_hasher(ours.len(), FxBuildHasher);
        for key in Key::all() {
            let [ours, theirs] = [&ours, &theirs]
                .map(|pairs| pairs.iter().find(|pair| pair.key == key.name)?.value.as_deref());
            let refused = theirs.is_some_and(|it| !key.admits(it));
            let result = match (key.kind, ours.filter(|it| key.admits(it)), theirs) {
                _ if refused => None,
                (Kind::DeclaredNumber(..), _, theirs) => theirs,
                (Kind::And, Some(ours), _) if ours == "No" => Some(ours),
                (Kind::Or, Some(ours), _) if ours == "Yes" => Some(ours),
                (Kind::Minimum(..), Some(ours), Some(theirs)) => {
                    [ours, theirs].into_iter().min_by_key(|value| number(value))
                }
                (Kind::List, Some(ours), Some(theirs)) if theirs.contains(',') => Some(ours),
                (_, Some(_), theirs) => theirs,
                (_, None, _) => None,
            };
            results.extend(result.map(|value| (key.name, value.to_owned())));
        }
        Self(results)
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map(String::as_str).or_else(|| Key::default_of(name)).unwrap_or_default()
    }

    pub fn is_yes(&self, name: &str) -> bool {
        self.get(name) == "Yes"
    }

    pub fn number(&self, name: &str) -> usize {
        number(self.get(name)).unwrap_or_default() as usize
    }

    /// Whether the result for `name` is `wanted`, in whichever base.
    pub fn is(&self, name: &str, wanted: &str) -> bool {
        self.get(name) == wanted
            || number(wanted).is_some_and(|it| number(self.get(name)) == Some(it))
    }

    /// The results of a later login, which cannot change those of the session's first.
    pub fn within(mut self, session: &Self) -> Self {
        for key in Key::all().iter().filter(|key| key.phase == Phase::LeadingLogin) {
            self.0.insert(key.name, session.get(key.name).to_owned());
        }
        self
    }
}
