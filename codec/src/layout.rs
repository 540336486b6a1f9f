//! Fixed layouts, declared once in wire order: iSER, SRP and RoCE share this way to parse and encode.
//!
//! Reserved bytes are fields like any other, so whatever parses encodes to the same bytes.

use bytes::{BufMut, Bytes};
use nom::bytes::complete::take;
use nom::combinator::{map_res, rest};
use nom::number::complete::{be_i32, be_u8, be_u16, be_u32, be_u64};
use nom::{IResult, Parser};

use crate::Error;
use crate::error::Cursor;

/// Where a named field lies in a message.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Span {
    /// The name of the struct member that holds the field.
    pub name: &'static str,
    pub offset: usize,
    /// Zero for a field that runs to the end of the message.
    pub length: usize,
}

/// A value with one big-endian wire form.
pub(crate) trait Wire: Sized {
    const LENGTH: usize;
    const ZERO: Self;
    fn read(input: &[u8]) -> IResult<&[u8], Self, ()>;
    fn write(&self, out: &mut Vec<u8>);
}

macro_rules! integers {
    ($($type:ty: $parser:ident),*) => {$(
        impl Wire for $type {
            const LENGTH: usize = size_of::<$type>();
            const ZERO: Self = 0;

            fn read(input: &[u8]) -> IResult<&[u8], Self, ()> {
                $parser(input)
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.put_slice(&self.to_be_bytes());
            }
        }
    )*};
}
integers!(u8: be_u8, u16: be_u16, u32: be_u32, i32: be_i32, u64: be_u64);

impl<const N: usize> Wire for [u8; N] {
    const LENGTH: usize = N;
    const ZERO: Self = [0; N];

    fn read(input: &[u8]) -> IResult<&[u8], Self, ()> {
        map_res(take(N), Self::try_from).parse(input)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_slice(self);
    }
}

/// The rest of the message.
impl Wire for Bytes {
    const LENGTH: usize = 0;
    const ZERO: Self = Bytes::new();

    fn read(input: &[u8]) -> IResult<&[u8], Self, ()> {
        rest.map(Bytes::copy_from_slice).parse(input)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.put_slice(self);
    }
}

impl<'a> Cursor<'a> {
    pub(crate) fn value<T: Wire>(&mut self, name: &'static str) -> Result<T, Error> {
        self.field(name, T::read)
    }

    pub(crate) fn bytes(&mut self, name: &'static str, length: usize) -> Result<&'a [u8], Error> {
        self.field(name, take(length))
    }
}

/// Gives each field its offset.
pub(crate) const fn spans<const N: usize>(fields: [(&'static str, usize); N]) -> [Span; N] {
    let mut spans = [Span { name: "", offset: 0, length: 0 }; N];
    let (mut index, mut offset) = (0, 0);
    while index < N {
        let (name, length) = fields[index];
        spans[index] = Span { name, offset, length };
        offset += length;
        index += 1;
    }
    spans
}

/// Declares a struct whose members are a message's fields in wire order. `= value` sets a default.
macro_rules! layout {
    (@default $type:ty) => { <$type as $crate::layout::Wire>::ZERO };
    (@default $type:ty, $value:expr) => { $value };
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty $(= $value:expr)?,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Eq, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl $name {
            /// The length of the fixed part, in bytes.
            pub const LENGTH: usize = 0 $(+ <$type as $crate::layout::Wire>::LENGTH)*;

            /// Every field, in wire order.
            pub const FIELDS: &[$crate::Span] = &$crate::layout::spans([
                $((stringify!($field), <$type as $crate::layout::Wire>::LENGTH),)*
            ]);

            /// Reads the start of `input`. This fails only if it is too short.
            pub fn parse(input: &[u8]) -> Result<Self, $crate::Error> {
                Self::read(&mut $crate::error::Cursor::new(input))
            }

            pub(crate) fn read(
                cursor: &mut $crate::error::Cursor<'_>,
            ) -> Result<Self, $crate::Error> {
                Ok(Self { $($field: cursor.value(stringify!($field))?,)* })
            }

            /// Writes every field as it is, legal or not.
            pub fn encode(&self) -> Vec<u8> {
                let mut out = Vec::with_capacity(Self::LENGTH);
                $($crate::layout::Wire::write(&self.$field, &mut out);)*
                out
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::layout::layout!(@default $type $(, $value)?),)* }
            }
        }
    )*};
}
pub(crate) use layout;
