//! Ctrl-C, as a flag that every wait looks at, so that the results so far are still written.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

static INTERRUPTED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// From now on a signal to end only sets [`interrupted`]. A second Ctrl-C ends the process.
pub(crate) fn catch_interrupts() -> std::io::Result<()> {
    let raised = Arc::<AtomicBool>::default();
    if INTERRUPTED.set(raised.clone()).is_ok() {
        let pressed = Arc::<AtomicBool>::default();
        flag::register_conditional_default(SIGINT, pressed.clone())?;
        flag::register(SIGINT, pressed)?;
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            flag::register(signal, raised.clone())?;
        }
    }
    Ok(())
}

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.get().is_some_and(|raised| raised.load(Ordering::Relaxed))
}
