//! Two QEMU guests, a cable between them that can be watched and cut, and the health of a host.
//!
//! The crate knows no storage protocol. A [`Config`] says what goes into the guests and how they are set up; a
//! [`Tap`] decides the fate of each frame. The guests have no other link, and end with the process that started them.
//!
//! ```no_run
//! use std::time::Duration;
//! use fabricheck_lab::{Config, Fate, Host, Kernel, Lab, Side};
//!
//! # fn main() -> fabricheck_lab::Result<()> {
//! // The agent is a program that calls `fabricheck_lab::serve_as_agent` when given these arguments.
//! let config = Config::new(Kernel::find("linux-image-amd64")?, "/usr/local/bin/my-tool".into(), &["agent"]);
//! let lab = Lab::start(&config)?;
//! lab.cable().tap(|from, _frame: &[u8]| if from == Side::Target { Fate::Drop } else { Fate::Pass });
//! let ping = lab.guest(Side::Initiator).run(&["ping", "-c1", "-W1", "192.0.2.1"], b"", Duration::from_secs(9))?;
//! assert!(!ping.success());
//! # Ok(())
//! # }
//! ```

mod accident;
mod agent;
mod cable;
mod cache;
mod capacity;
mod clock;
mod debian;
mod disk;
mod error;
mod guest;
mod health;
mod host;
mod image;
mod kernel;
mod kernel_args;
mod kernel_log;
mod kmemleak;
mod lab;
mod local;
mod mux;
mod probes;
mod qemu;
mod ssh;
mod thread;
mod tool;
mod uncached;
mod wait;

pub use accident::Accident;
pub use agent::serve_as_agent;
pub use cable::{Cable, Fate, Tap};
pub use capacity::processors;
pub use clock::Clock;
pub use disk::{Disk, DiskSocket, Hold, WriteEvent};
pub use error::{Error, Result};
pub use guest::{Guest, Listener};
pub use health::{Changes, Health, Problem};
pub use host::{Host, Output};
pub use image::Program;
pub use kernel::{
    AddedModule, Call, Change, Changed, Edit, Edits, Function, Kernel, Patch, Rebuilt, Source,
    SourceFile, build_debugging_kernel,
};
pub use lab::{Config, Lab, Side};
pub use local::Local;
pub use mux::Stream;
pub use probes::{Kprobe, Kprobes, Trace};
pub use ssh::{Ssh, SshLogin};
pub use thread::Thread;
pub use uncached::{MOUNT_UNCACHED, serve_uncached};
pub use wait::{wait_for, wait_while};

/// Locks data that stays sound when a holder panics, so that one panic does not become many.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
