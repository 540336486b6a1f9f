//! The ends of a guest that say nothing about its kernel.

/// Why a guest died, where the lab itself may be the cause.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Accident {
    /// The kernel may have a leak, or the guest may just be too small.
    OutOfMemory,
    /// An emulated processor ran into a breakpoint that another had already patched out.
    StaleBreakpoint,
}

/// How the kernel names the setting that makes it panic when memory runs out.
const OUT_OF_MEMORY: &str = "panic_on_oom is enabled";
const BREAKPOINT_OOPS: &str = "int3: 0000";
const BREAKPOINT_BYTE: &str = "cc";

impl Accident {
    /// What a dead guest's last words show.
    pub(crate) fn in_console(console: &str) -> Option<Self> {
        let out_of_memory = console.contains(OUT_OF_MEMORY).then_some(Self::OutOfMemory);
        out_of_memory.or(has_stale_breakpoint(console).then_some(Self::StaleBreakpoint))
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::OutOfMemory => {
                "a guest ran out of memory, which may be a leak or a guest that is too small"
            }
            Self::StaleBreakpoint => {
                "the emulator stopped a guest at a breakpoint that its kernel had already removed"
            }
        }
    }
}

/// A kernel that jumps astray can meet a real breakpoint. The oops tells the two apart: it dumps the
/// code with `<` at the next instruction, and the byte before that is the one that trapped.
fn has_stale_breakpoint(console: &str) -> bool {
    let trapped_byte = || {
        let (_, oops) = console.split_once(BREAKPOINT_OOPS)?;
        let (_, code) = oops.split_once("Code: ")?;
        code.lines().next()?.split_once('<')?.0.split_whitespace().last()
    };
    trapped_byte().is_some_and(|byte| byte != BREAKPOINT_BYTE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accident(first_line: &str, code: &str) -> Option<Accident> {
        Accident::in_console(&format!("[ 9.1] {first_line} [#1] SMP\n[ 9.2] Code: {code}\n <TASK>"))
    }

    #[test]
    fn a_breakpoint_is_the_emulators_fault_only_if_it_is_no_longer_there() {
        let stale = Some(Accident::StaleBreakpoint);
        assert_eq!(accident("int3: 0000", "48 89 0f <1f> 44 00 00"), stale);
        assert_eq!(accident("Oops: int3: 0000", "48 89 66 <90> 31 c0"), stale);
        assert_eq!(accident("int3: 0000", "5d c3 cc <cc> cc cc"), None);
        assert_eq!(accident("int3: 0000", "Unable to access opcode bytes"), None);
        assert_eq!(accident("Oops: 0000", "48 89 0f <1f> 44 00 00"), None);
    }
}
