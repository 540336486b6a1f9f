//! CHAP responses (RFC 7143 §12.1.3).

use md5::Digest;

/// A hash that CHAP_A can name. RFC 7143 defines MD5 only; the others come from IANA's registry.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Algorithm {
    Md5 = 5,
    Sha1 = 6,
    Sha256 = 7,
}

impl Algorithm {
    pub fn from_number(number: u64) -> Option<Self> {
        [Self::Md5, Self::Sha1, Self::Sha256].into_iter().find(|&known| known as u64 == number)
    }

    /// The CHAP_R that proves knowledge of `secret`.
    pub fn response(self, identifier: u8, secret: &[u8], challenge: &[u8]) -> Vec<u8> {
        let input = [&[identifier], secret, challenge].concat();
        match self {
            Self::Md5 => md5::Md5::digest(input).to_vec(),
            Self::Sha1 => sha1::Sha1::digest(input).to_vec(),
            Self::Sha256 => sha2::Sha256::digest(input).to_vec(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_covers_identifier_secret_and_challenge_in_that_order() {
        let of_abc = |algorithm: Algorithm| hex::encode(&algorithm.response(b'a', b"b", b"c")[..4]);
        assert_eq!(of_abc(Algorithm::Md5), "90015098");
        assert_eq!(of_abc(Algorithm::Sha1), "a9993e36");
        assert_eq!(of_abc(Algorithm::Sha256), "ba7816bf");
    }
}
