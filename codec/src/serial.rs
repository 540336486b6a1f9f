//! Sequence numbers that wrap at 2^32 (RFC 1982).

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

/// A wrapping sequence number. It has no `Ord`, since the order is not transitive.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct SerialNumber(pub u32);

impl SerialNumber {
    /// How many steps this number is ahead of `other`; negative when it is behind.
    pub fn ahead_of(self, other: Self) -> i32 {
        self.0.wrapping_sub(other.0) as i32
    }

    pub fn is_after(self, other: Self) -> bool {
        self.ahead_of(other) > 0
    }

    pub fn is_before(self, other: Self) -> bool {
        other.is_after(self)
    }

    /// The later of the two.
    pub fn later(self, other: Self) -> Self {
        if other.is_after(self) { other } else { self }
    }
}

impl Add<u32> for SerialNumber {
    type Output = Self;

    fn add(self, steps: u32) -> Self {
        Self(self.0.wrapping_add(steps))
    }
}

impl AddAssign<u32> for SerialNumber {
    fn add_assign(&mut self, steps: u32) {
        *self = *self + steps;
    }
}

impl Sub<u32> for SerialNumber {
    type Output = Self;

    fn sub(self, steps: u32) -> Self {
        Self(self.0.wrapping_sub(steps))
    }
}

impl fmt::Display for SerialNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_holds_across_the_wrap() {
        let last = SerialNumber(u32::MAX);
        assert!((last + 1).is_after(last));
        assert!(last.is_before(SerialNumber(5)));
        assert_eq!(SerialNumber(5).ahead_of(last), 6);
        assert!(!last.is_after(last));
    }

    #[test]
    fn numbers_half_the_range_apart_have_no_order() {
        let (a, b) = (SerialNumber(0), SerialNumber(1 << 31));
        assert!(!a.is_after(b) && !a.is_before(b));
    }
}
