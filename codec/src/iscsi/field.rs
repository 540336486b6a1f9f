//! Where a named value sits in the basic header.

use std::ops::Range;

use super::Header;
use crate::SerialNumber;

/// One field of the basic header: some whole bytes, or some bits of one byte.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Field {
    /// The name of the same member in the typed body.
    pub name: &'static str,
    offset: usize,
    width: usize,
    mask: u128,
}

impl Field {
    pub(super) const OPCODE: Self = Self::bits("opcode", 0, 0x3f);
    pub(super) const AHS_WORDS: Self = Self::bytes("total_ahs_length", 4, 1);
    pub(super) const DATA_LENGTH: Self = Self::bytes("data_segment_length", 5, 3);
    pub(super) const ITT: Self = Self::bytes("itt", 16, 4);

    pub(super) const fn bytes(name: &'static str, offset: usize, width: usize) -> Self {
        Self { name, offset, width, mask: u128::MAX >> (128 - 8 * width) }
    }

    pub(super) const fn bits(name: &'static str, offset: usize, mask: u8) -> Self {
        Self { name, offset, width: 1, mask: mask as u128 }
    }

    /// The header bytes that hold the field.
    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.width
    }

    /// The largest value that fits.
    pub fn max(&self) -> u128 {
        self.mask >> self.mask.trailing_zeros()
    }

    #[inline(always)]
    pub fn read(&self, header: &Header) -> u128 {
        (self.word(header) & self.mask) >> self.mask.trailing_zeros()
    }

    /// Stores as many low bits of `value` as fit, and leaves the rest of the header alone.
    #[inline(always)]
    pub fn write(&self, header: &mut Header, value: u128) {
        let placed = (value << self.mask.trailing_zeros()) & self.mask;
        let word = (self.word(header) & !self.mask) | placed;
        header[self.range()].copy_from_slice(&word.to_be_bytes()[16 - self.width..]);
    }

    #[inline(always)]
    fn word(&self, header: &Header) -> u128 {
        let mut word = [0; 16];
        word[16 - self.width..].copy_from_slice(&header[self.range()]);
        u128::from_be_bytes(word)
    }
}

/// A type that a field is read as.
pub(super) trait Scalar {
    fn from_field(value: u128) -> Self;
    fn to_field(self) -> u128;
}

macro_rules! scalars {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn from_field(value: u128) -> Self {
                $from(value)
            }

            #[inline(always)]
            fn to_field(self) -> u128 {
                $to(self)
            }
        }
    )*};
}

scalars! {
    bool: |value| value != 0, u128::from;
    u8: |value| value as u8, u128::from;
    u16: |value| value as u16, u128::from;
    u32: |value| value as u32, u128::from;
    u64: |value| value as u64, u128::from;
    [u8; 16]: u128::to_be_bytes, u128::from_be_bytes;
    SerialNumber: |value| SerialNumber(value as u32), |number: SerialNumber| number.0.into();
}
