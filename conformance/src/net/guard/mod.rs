//! The one place that decides what may be sent to a target that is not ours.
//!
//! It sits between the scripted initiators and the network, and goes by the bytes alone. So it holds
//! for written cases, generated walks and replays alike, whatever they say that they need.

mod rdma;
mod tcp;

use std::sync::{Once, OnceLock};
use std::{fmt, io};

pub(crate) use rdma::{GuardedFabric, Protocol};
pub(crate) use tcp::GuardedConnector;

use crate::harm::{Effect, Extent};
use crate::report::Output;
use crate::scsi::Area;

/// What the user lets us do to a peer that is not ours.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Permissions {
    /// Allow writes to the start of the LUN; the range is printed before the first
    #[arg(long)]
    pub allow_writes: bool,
    /// Allow resets, reservations, and all that is known to hang or crash some target
    #[arg(long)]
    pub allow_disruptive: bool,
}

pub(crate) struct Guard {
    permissions: Permissions,
    output: Output,
    /// One for each LUN that may be written, with the notice that comes before its first write.
    ranges: OnceLock<Vec<(WriteRange, Once)>>,
    unknown_notice: Once,
}

/// The blocks that writes may change.
#[derive(Clone, Copy)]
pub(crate) struct WriteRange {
    /// What the notice calls the disk.
    pub name: &'static str,
    /// The LUN field of the disk.
    pub lun: u64,
    pub disk: Area,
    /// How many blocks, from the first of the disk.
    pub blocks: u64,
}

/// Why something was kept back, by the guard or for want of a buffer. A send fails with it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Withheld {
    NeedsWrites,
    NeedsDisruptive,
    NeedsBoth,
    OutOfRange,
    NoMemoryWindow,
    NoLockedMemory,
}

impl Guard {
    pub fn new(permissions: Permissions, output: &Output) -> Self {
        Self {
            permissions,
            output: output.clone(),
            ranges: OnceLock::new(),
            unknown_notice: Once::new(),
        }
    }

    pub fn permissions(&self) -> Permissions {
        self.permissions
    }

    /// Until this is called, no write is within a range.
    pub fn confine_writes(&self, ranges: impl IntoIterator<Item = WriteRange>) {
        self.ranges.get_or_init(|| ranges.into_iter().map(|it| (it, Once::new())).collect());
    }

    fn ranges(&self) -> &[(WriteRange, Once)] {
        self.ranges.get().map_or(&[], Vec::as_slice)
    }

    fn range_of(&self, lun: u64) -> Option<&(WriteRange, Once)> {
        self.ranges().iter().find(|(range, _)| range.lun == lun)
    }

    /// Fails, with `Withheld`, unless a request with this effect may be sent.
    fn admit(&self, effect: Effect) -> io::Result<()> {
        let is_foreign = |lun| !self.ranges().is_empty() && self.range_of(lun).is_none();
        let effect = match effect {
            Effect::Write(extent) if is_foreign(extent.lun) => Effect::Unknown,
            _ => effect,
        };
        let Permissions { allow_writes, allow_disruptive } = self.permissions;
        let admitted = match (
            effect.may_write() && !allow_writes,
            effect.may_disrupt() && !allow_disruptive,
        ) {
            (true, true) => Err(Withheld::NeedsBoth),
            (true, false) => Err(Withheld::NeedsWrites),
            (false, true) => Err(Withheld::NeedsDisruptive),
            (false, false) => self.admit_permitted(effect),
        };
        admitted.map_err(io::Error::other)
    }

    fn admit_permitted(&self, effect: Effect) -> Result<(), Withheld> {
        match effect {
            Effect::Harmless | Effect::Disruption => {}
            Effect::Write(extent) => {
                let range = self.range_of(extent.lun).filter(|(range, _)| range.holds(&extent));
                let (range, notice) = range.ok_or(Withheld::OutOfRange)?;
                notice.call_once(|| self.output.say(range));
            }
            Effect::Unknown => self.unknown_notice.call_once(|| {
                self.output.say(
                    "Sending a request whose effect is unknown: no range of blocks holds for it.",
                )
            }),
        }
        Ok(())
    }
}

impl WriteRange {
    fn holds(&self, extent: &Extent) -> bool {
        let is_whole_disk = self.disk.ends_before(self.blocks);
        is_whole_disk
            || extent.end(self.disk.block_size) <= self.blocks
            || self.disk.ends_before(extent.first_block)
    }
}

impl fmt::Display for WriteRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (last, bytes) =
            (self.blocks.saturating_sub(1), self.blocks * u64::from(self.disk.block_size));
        write!(f, "Writes go to blocks 0 to {last} of {}: its first {bytes} bytes.", self.name)
    }
}

impl Withheld {
    /// A request that our own device cannot offer a buffer for never leaves, so its target owes nothing.
    pub(super) fn if_for_want_of_a_buffer(error: io::Error) -> io::Error {
        match error.kind() {
            io::ErrorKind::Unsupported => io::Error::other(Self::NoMemoryWindow),
            io::ErrorKind::OutOfMemory => io::Error::other(Self::NoLockedMemory),
            _ => error,
        }
    }

    /// The reason, if the send failed for one of these.
    pub fn of(sent: &io::Result<()>) -> Option<Self> {
        sent.as_ref().err()?.get_ref()?.downcast_ref().copied()
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NeedsWrites => "needs --allow-writes",
            Self::NeedsDisruptive => "needs --allow-disruptive",
            Self::NeedsBoth => "needs --allow-writes and --allow-disruptive",
            Self::OutOfRange => "it would write outside the stated range of blocks",
            Self::NoMemoryWindow => "our RDMA device has no memory windows",
            Self::NoLockedMemory => {
                "our RDMA device cannot take the buffer; `ulimit -l` may be too low"
            }
        })
    }
}

impl std::error::Error for Withheld {}
