//! Reads what a user hands us, within a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

/// `limit` is a whole number of MiB, in bytes.
pub(crate) fn bytes(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over the limit of {} MiB", limit >> 20);
    Ok(bytes)
}

/// A file's text, without its byte order mark.
pub(crate) fn text(path: &Path, limit: usize) -> Result<String> {
    let mut text = String::from_utf8(bytes(File::open(path)?, limit)?)?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}
