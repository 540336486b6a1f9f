//! Reads and writes through a kernel initiator, with every read checked.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::data::{BLOCK, Ledger};
use crate::case::Load;
use crate::lab::KernelSession;

/// The most that one system call reads or writes, and the size of the area that a load goes round in.
const LAP_BLOCKS: u64 = 8192;
/// A load stays clear of the blocks that steps usually name.
const LOAD_START: u64 = 2048;

/// The session, with the record of what was written through it.
#[derive(Clone)]
pub(super) struct Disk {
    pub session: KernelSession,
    ledger: Arc<Mutex<Ledger>>,
    /// Only bounds the thread of an operation that was given up.
    pub timeout: Duration,
}

pub(super) enum Failure {
    Refused(fabricheck_lab::Error),
    WrongData(String),
}

impl Disk {
    pub fn new(session: KernelSession, timeout: Duration) -> Self {
        Self { session, ledger: Arc::new(Mutex::new(Ledger::new(fastrand::u64(..)))), timeout }
    }

    pub fn write(&self, blocks: Range<u64>) -> Result<(), Failure> {
        let (number, data) = self.ledger().begin(blocks.clone());
        self.session.write(blocks.start * BLOCK as u64, &data, self.timeout)?;
        self.ledger().succeed(number);
        Ok(())
    }

    pub fn read(&self, blocks: Range<u64>) -> Result<(), Failure> {
        let (began, length) = (self.ledger().now(), (blocks.end - blocks.start) as usize * BLOCK);
        let data = self.session.read(blocks.start * BLOCK as u64, length, self.timeout)?;
        self.ledger()
            .mismatch(blocks, began, &data)
            .map_or(Ok(()), |how| Err(Failure::WrongData(how)))
    }

    /// Reads all that was written, or else just enough to use the session.
    pub fn read_back(&self) -> Result<(), Failure> {
        let mut written = self.ledger().written();
        written.extend(written.is_empty().then_some(0..8));
        written.into_iter().try_for_each(|blocks| self.read(blocks))
    }

    /// One large request, which the kernel splits into as many commands as the window takes.
    pub fn load(&self, load: &Load, progress: &dyn Fn()) -> Result<(), Failure> {
        // The block layer splits no finer than a page.
        let size = u64::from(load.blocks.unwrap_or(1)).next_multiple_of(8).clamp(8, 256);
        self.session.shape(size as u32 / 2, load.depth.unwrap_or(u16::MAX), self.timeout)?;
        let mut left = u64::from(load.count.unwrap_or(256)) * size;
        while left > 0 {
            let lap = LOAD_START..LOAD_START + left.min(LAP_BLOCKS);
            left -= lap.end - lap.start;
            if load.reads { self.read(lap) } else { self.write(lap) }?;
            progress();
        }
        Ok(())
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("nothing panics while it holds the lock")
    }
}

impl From<fabricheck_lab::Error> for Failure {
    fn from(error: fabricheck_lab::Error) -> Self {
        Self::Refused(error)
    }
}
