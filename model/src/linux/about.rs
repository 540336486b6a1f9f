//! What is known of a cause of hangs, whether or not a model has it.

use super::waits::Area;

/// A kernel's major and minor version.
pub type Version = (u32, u32);

#[derive(Debug)]
pub struct About {
    pub name: &'static str,
    /// What goes wrong, as a clause.
    pub summary: &'static str,
    /// What to look for on a stuck host, beside its log, that would single it out.
    pub evidence: &'static str,
    /// What the kernel logs on the way to it. The first is the usual one.
    pub messages: &'static [&'static str],
    /// Its waits are too common to suggest it without one of those messages.
    pub needs_message: bool,
    /// What the kernel would not log if it were this.
    pub unless_logged: &'static [&'static str],
    /// What a capture of the whole hang has to show.
    pub signs: &'static [Sign],
    /// The log has to show this part of the kernel, since the stacks that the fault leaves are common.
    pub area: Option<Area>,
    /// The first release that has it, where that is known.
    pub since: Option<Version>,
    pub history: History,
    /// The commits in Linus's tree that mended it.
    pub fixed_by: &'static [&'static str],
    /// The arguments with which fabricheck brings about what leads to it.
    pub case: Option<&'static str>,
}

impl About {
    /// What a row of a table leaves unsaid.
    pub(super) const PLAIN: Self = Self {
        name: "",
        summary: "",
        evidence: "",
        messages: &[],
        needs_message: false,
        unless_logged: &[],
        signs: &[],
        area: None,
        since: None,
        history: History::Current,
        fixed_by: &[],
        case: None,
    };
}

/// Which released kernels have a fault.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum History {
    /// None: it is a patch that was refused, or an edit of ours.
    NeverReleased,
    /// Only those before this major and minor version.
    GoneBy(u32, u32),
    /// Any may.
    Current,
}

/// Something that a capture can show of a hang.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Sign {
    OpenCommand,
    MissingData,
    TaskManagement,
    Silence,
}

impl Sign {
    /// What a capture shows if it has this sign, and if it has not.
    pub fn wording(self, is_shown: bool) -> &'static str {
        match (self, is_shown) {
            (Self::OpenCommand, true) => "a command that had all its data and was never answered",
            (Self::OpenCommand, false) => "no open command that had all its data",
            (Self::MissingData, true) => "a write whose data never came",
            (Self::MissingData, false) => "no write left without its data",
            (Self::TaskManagement, true) => "an abort or a reset",
            (Self::TaskManagement, false) => "no abort and no reset",
            (Self::Silence, true) => "a target that stopped answering even pings",
            (Self::Silence, false) => "a target that went on answering while a command stayed open",
        }
    }
}
