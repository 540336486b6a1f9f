//! What a log says beside its stacks.

/// How the block layer and the disks' drivers report a request that is late or has failed.
pub(super) const DISK_TROUBLE: [&str; 12] = [
    "timeout, aborting",
    "timeout, reset controller",
    "timeout, disable controller",
    "controller is down",
    "timing out command",
    "attempting task abort",
    "I/O error, dev",
    "critical medium error",
    "rejecting I/O to offline device",
    "Emask 0x4 (timeout)",
    "Possible stuck request",
    "tcmu: command timed out",
];

/// How the initiators and targets report a connection in trouble.
pub(super) const TRANSPORT_TROUBLE: [&str; 8] = [
    "detected conn error",
    "ping timeout of",
    "session recovery timed out",
    "SRP abort called",
    "ib_srp: failed",
    "iSCSI Login timeout",
    "DataOut timeout",
    "Did not receive response to NOPIN",
];

/// The log's words with one space between them, however it was quoted or wrapped.
pub(super) struct Messages(String);

impl Messages {
    pub(super) fn of(log: &str) -> Self {
        Self(words(log).flat_map(|word| [word, " "]).collect())
    }

    /// The first of these that the log holds.
    pub(super) fn find(&self, messages: &[&'static str]) -> Option<&'static str> {
        messages.iter().copied().find(|message| self.0.contains(message))
    }

    /// Where the earliest of these is.
    pub(super) fn position(&self, messages: &[&str]) -> Option<usize> {
        messages.iter().filter_map(|message| self.0.find(message)).min()
    }

    /// The kernel's major and minor version, which a report gives after its taint flags. The oldest, of several.
    pub(super) fn version(&self) -> Option<(u32, u32)> {
        let starts = ["Not tainted ", "Tainted: ", "Linux version "];
        let starts = starts.into_iter().flat_map(|start| self.0.match_indices(start));
        starts.filter_map(|(at, _)| self.0[at..].split(' ').take(12).find_map(release)).min()
    }
}

/// Without a mail's marks for a quotation and for a wrapped line.
pub(super) fn words(log: &str) -> impl Iterator<Item = &str> {
    let words = log.split_whitespace().map(|word| word.trim_start_matches(['>', '\u{feff}']));
    words.filter(|word| !matches!(*word, "" | "="))
}

/// The start of a word such as `5.4.0-26-generic`.
fn release(word: &str) -> Option<(u32, u32)> {
    let [major, minor, _] = word.splitn(3, '.').collect::<Vec<_>>()[..] else { return None };
    Some((major.parse().ok()?, minor.parse().ok()?))
}
