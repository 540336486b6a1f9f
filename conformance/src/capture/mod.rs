//! Capture files: reading those that people bring, and writing those of live runs.

mod read;
mod recording;
mod secrets;
mod synthesis;

pub(crate) use read::{Ending, read};
pub(crate) use recording::Recording;

#[cfg(test)]
mod tests;
