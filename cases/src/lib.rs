//! The conformance cases that ship with fabricheck, embedded so that an installed binary has them.
//!
//! ```
//! let (id, text) = fabricheck_cases::all().next().unwrap();
//! assert!(id.contains('/') && text.contains("steps:"));
//! ```

use include_dir::{Dir, include_dir};

static FOLDER: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR");

/// Each case's id and YAML text. The id is the file's path without `.yaml`: `topic/name`.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut cases = Vec::new();
    let mut folders = vec![&FOLDER];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        cases.extend(folder.files().filter_map(|file| {
            Some((file.path().to_str()?.strip_suffix(".yaml")?, file.contents_utf8()?))
        }));
    }
    cases.sort_unstable();
    cases.into_iter()
}
