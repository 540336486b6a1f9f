//! The one error of every parser, and the cursor that turns nom's errors into it.

use nom::Parser;

/// Why bytes could not be read as a message.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{field} at byte {offset}: {problem}")]
pub struct Error {
    pub field: &'static str,
    /// Where the field starts, counted from the start of the message.
    pub offset: usize,
    pub problem: Problem,
}

/// What is wrong with the field that an [`Error`] names.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("the input ends too soon")]
    Truncated,
    #[error("{got} is above the limit of {limit}")]
    TooLarge { got: u64, limit: u64 },
    /// The value decides how the rest is laid out, and we know no layout for it.
    #[error("{0:#x} is not a known value")]
    Unknown(u64),
}

/// Runs nom parsers one field at a time, so that a failure names its field and offset.
pub(crate) struct Cursor<'a> {
    length: usize,
    rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self::at(0, input)
    }

    /// Reads the tail of a message, which starts `offset` bytes into it.
    pub(crate) fn at(offset: usize, rest: &'a [u8]) -> Self {
        Self { length: offset + rest.len(), rest }
    }

    pub(crate) fn field<T>(
        &mut self,
        field: &'static str,
        mut parser: impl Parser<&'a [u8], Output = T, Error = ()>,
    ) -> Result<T, Error> {
        let truncated = Error { field, offset: self.offset(), problem: Problem::Truncated };
        let (rest, value) = parser.parse(self.rest).map_err(|_| truncated)?;
        self.rest = rest;
        Ok(value)
    }

    pub(crate) fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }
}
