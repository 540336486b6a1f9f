//! The command line of the guests' kernel.

use crate::Config;

/// The console stays quiet until an oops. A stalled emulator must not make the kernel distrust its clock or timer.
/// A guest that runs out of memory says so, and does not just lose its agent.
pub(crate) const USUAL: &str = "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests tsc=reliable no_timer_check log_buf_len=1M sysrq_always_enabled sysctl.vm.panic_on_oom=1";

/// Poison, red zones and their checks, in the caches that storage drivers allocate from.
const SLAB_POISON: &str = "slub_debug=FZP,kmalloc-*,se_*,lio_*,t10_*,iscsi*,srp*,sgpool-*,bio-*";

/// The user's come last, so that they prevail. Two settings of the slab would mix, so theirs takes the place of ours.
pub(crate) fn of(config: &Config) -> String {
    let users = &config.kernel_args;
    let sets_slab = |word: &str| word.starts_with("slub_debug") || word.starts_with("slab_debug");
    // KASAN sees all that poison would.
    let detector =
        if config.kernel.has_kasan() || users.split(' ').any(sets_slab) { "" } else { SLAB_POISON };
    format!("{USUAL} {detector} {users}")
}
