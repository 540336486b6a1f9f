//! The `key=value` text of Login and Text PDUs (RFC 7143 §6.1).

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;

/// Text as it was sent: order, repeats, stray NULs and bad UTF-8 are all kept.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Text(Vec<u8>);

/// One entry of a [`Text`]. Bytes that are not UTF-8 read as U+FFFD.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Pair<'a> {
    pub key: Cow<'a, str>,
    /// `None` if the entry has no `=`.
    pub value: Option<Cow<'a, str>>,
}

impl Text {
    pub fn parse(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    pub fn push(&mut self, key: &str, value: &str) {
        [key, "=", value, "\0"].iter().for_each(|part| self.0.extend_from_slice(part.as_bytes()));
    }

    pub fn pairs(&self) -> impl Iterator<Item = Pair<'_>> {
        self.entries().map(|entry| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(String::from_utf8_lossy);
            Pair { key: parts.next().unwrap_or_default(), value: parts.next() }
        })
    }

    /// The first value of `key`.
    pub fn get(&self, key: &str) -> Option<Cow<'_, str>> {
        let mut rests = self.entries().filter_map(|entry| entry.strip_prefix(key.as_bytes()));
        let rest = rests.find(|rest| rest.first().is_none_or(|&byte| byte == b'='))?;
        rest.get(1..).map(String::from_utf8_lossy)
    }

    fn entries(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let ends = memchr::memchr_iter(0, &self.0).chain([self.0.len()]);
        ends.map(move |end| &self.0[std::mem::replace(&mut start, end + 1)..end])
            .filter(|entry| !entry.is_empty())
    }

    /// Whether the last pair has its NUL.
    pub fn is_terminated(&self) -> bool {
        self.0.last().is_none_or(|&byte| byte == 0)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Text {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        // Room for a usual login, so that it need not grow.
        let mut text = Self(Vec::with_capacity(512));
        pairs.into_iter().for_each(|(key, value)| text.push(key.as_ref(), value.as_ref()));
        text
    }
}

impl From<Text> for Bytes {
    fn from(text: Text) -> Self {
        text.0.into()
    }
}

/// Reads a numerical value: decimal, or hex after `0x`.
pub fn number(value: &str) -> Option<u64> {
    let (digits, radix) = after(value, 'x').map_or((value, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// Reads a binary value: hex after `0x`, base64 after `0b`, or a decimal number of up to 64 bits.
pub fn binary(value: &str) -> Option<Vec<u8>> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );

    if let Some(digits) = after(value, 'x') {
        let leading_zero = if digits.len() % 2 == 1 { "0" } else { "" };
        hex::decode([leading_zero, digits].concat()).ok()
    } else if let Some(digits) = after(value, 'b') {
        BASE64.decode(digits).ok()
    } else {
        let number = number(value)?;
        Some(number.to_be_bytes()[(number.leading_zeros() as usize / 8).min(7)..].to_vec())
    }
}

/// Writes a binary value in hex.
pub fn to_hex(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes))
}

/// Writes a binary value in base64.
pub fn to_base64(bytes: &[u8]) -> String {
    format!("0b{}", base64::engine::general_purpose::STANDARD.encode(bytes))
}

fn after(value: &str, letter: char) -> Option<&str> {
    value.strip_prefix('0')?.strip_prefix([letter, letter.to_ascii_uppercase()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_starts_after_the_first_equals_sign() {
        let text = Text::parse(b"A=b=c\0\0Bare\0Empty=");
        let pairs: Vec<_> = text.pairs().map(|pair| (pair.key, pair.value)).collect();
        assert_eq!(
            pairs,
            [
                ("A".into(), Some("b=c".into())),
                ("Bare".into(), None),
                ("Empty".into(), Some("".into()))
            ]
        );
        assert!(!text.is_terminated());
    }

    #[test]
    fn numbers_and_binary_values_read_in_every_encoding() {
        assert_eq!(
            [number("512"), number("0X200"), number("+1"), number("")],
            [Some(512), Some(512), None, None]
        );
        for value in ["0x102", "0X0102", "0bAQI=", "0BAQI", "258"] {
            assert_eq!(binary(value), Some(vec![1, 2]), "{value}");
        }
        assert_eq!([to_hex(&[1, 2]), to_base64(&[1, 2])], ["0x0102", "0bAQI="]);
    }
}
