//! What a case asks for beyond what the monitor asks of all traffic.

use std::ops::RangeInclusive;

use fabricheck_codec::iscsi::{Pdu, Text};

use super::*;

options! {
    /// Looks at the answer to the last request, or at the connection or task that it names. All that
    /// is given must hold. With nothing given, any outcome will do and the monitor alone judges it.
    Expect {
        on: Option<Name>,
        task: Option<Name>,
        /// The rule that is broken if this does not hold: the case's first, if left out.
        rule: Option<RuleId>,
        /// The RFC leaves room here, so a miss is only a warning.
        warn: bool,
        /// If this does not hold, nothing is broken: skip the case for this reason.
        or_skip: Option<String>,
        /// Whether the peer ends the connection. `false` is shown by a ping.
        closed: Option<bool>,
        /// Whether the request is granted: a login reaches full feature phase, a command ends GOOD, and so on.
        success: Option<bool>,
        /// Whether the request gets any answer. `false` is shown by a ping sent behind it.
        answered: Option<bool>,
        /// The kind of PDU that answers.
        pdu: Option<PduKind>,
        /// Header fields of that PDU, which `pdu` must name.
        fields: Ordered<Numbers>,
        /// Keys of the peer's. `a|b` allows either value, `*` any, and `null` asks for none.
        keys: Keys,
        /// The sense key, ASC and ASCQ, as 0xKKAAQQ.
        sense: Option<Numbers>,
        /// At least one of these holds too.
        any_of: Vec<Expect>,
    }
}

/// A set of numbers, such as `5`, `0x200..0x2ff` or `0|1`. A range includes both ends.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "Scalar")]
pub(crate) struct Numbers {
    written: String,
    ranges: Vec<RangeInclusive<u128>>,
}

impl Expect {
    /// Whether `pdu` is of the kind asked for, and has the fields.
    pub fn fits_pdu(&self, pdu: Option<&Pdu>) -> bool {
        let Some(kind) = self.pdu else { return true };
        pdu.is_some_and(|pdu| {
            pdu.opcode() == kind as u8
                && self.fields.iter().all(|(name, allowed)| {
                    pdu.get(name).is_some_and(|value| allowed.contains(value))
                })
        })
    }

    /// Whether the peer's `text` has the keys asked for. `expand` fills in names such as `<target>`.
    pub fn fits_text(&self, text: &Text, expand: impl Fn(&str) -> String) -> bool {
        self.keys.iter().all(|(key, wanted)| {
            let mut values =
                text.pairs().filter(|pair| pair.key == key).flat_map(|pair| pair.value);
            let Some(wanted) = wanted else { return values.next().is_none() };
            let wanted = expand(&wanted.0);
            values.any(|value| wanted.split('|').any(|one| one == "*" || is_same(one, &value)))
        })
    }

    /// Whether `test` holds for this, or for one of its alternatives.
    pub fn mentions(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.any_of.iter().any(|it| it.mentions(test))
    }

    /// The conditions in words, to follow "expected". Empty if there are none.
    pub fn phrase(&self) -> String {
        let either = |flag: Option<bool>, yes: &str, no: &str| {
            flag.map(|it| if it { yes } else { no }.to_owned())
        };
        let pdu = self.pdu.map(|kind| {
            let fields = self.fields.iter().map(|(name, it)| format!(" {name}={}", it.written));
            [kind.blank().name().to_owned()].into_iter().chain(fields).collect()
        });
        let keys = self.keys.iter().map(|(key, value)| match value {
            Some(value) => format!("{key}={}", value.0),
            None => format!("no {key}"),
        });
        let alternatives: Vec<_> = self.any_of.iter().map(Self::phrase).collect();
        let parts = [
            either(self.answered, "an answer", "no answer"),
            either(self.success, "success", "no success"),
            pdu,
            self.sense.as_ref().map(|sense| format!("sense={}", sense.written)),
            either(self.closed, "a close", "a connection that stays open"),
            (!alternatives.is_empty()).then(|| alternatives.join(", or ")),
        ];
        parts.into_iter().flatten().chain(keys).collect::<Vec<_>>().join(" and ")
    }
}

/// Numbers are compared by value, since a peer may write them in hex.
fn is_same(wanted: &str, got: &str) -> bool {
    let number = fabricheck_codec::iscsi::text::number(got);
    match (Numbers::try_from(wanted.to_owned()), number) {
        (Ok(numbers), Some(number)) => numbers.contains(number.into()),
        _ => wanted == got,
    }
}

impl Numbers {
    pub fn contains(&self, number: u128) -> bool {
        self.ranges.iter().any(|range| range.contains(&number))
    }
}

impl TryFrom<String> for Numbers {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let range = |part: &str| {
            let (low, high) = part.split_once("..").unwrap_or((part, part));
            Some(parse_number(low.trim())?..=parse_number(high.trim())?)
        };
        match written.split('|').map(range).collect::<Option<Vec<_>>>() {
            Some(ranges) if ranges.iter().any(|it| it.is_empty()) => {
                Err(format!("the range in {written:?} is empty"))
            }
            Some(ranges) => Ok(Self { written, ranges }),
            None => Err(format!("{written:?} is not a number, a range `A..B` or a choice `A|B`")),
        }
    }
}

impl From<Numbers> for String {
    fn from(numbers: Numbers) -> Self {
        numbers.written
    }
}
