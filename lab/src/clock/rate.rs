//! Whether a guest's clock runs at the right speed.
//!
//! Linux measures its processor's counter once, early in the boot. If the emulator is kept waiting just then, the result
//! can be wrong by a factor of twenty. All the guest's timers would then fire early or late, and a peer would be blamed.

use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use crate::{Accident, Error, Guest, Host, Result, qemu::Machine};

const MOST_BOOTS: usize = 4;
const SPAN: Duration = Duration::from_millis(300);
const LONGEST_READING: Duration = Duration::from_secs(120);
/// By how much a clock may be off. `/proc/uptime` itself is only good to a thirtieth of the span.
const TOLERANCE: f64 = 1.15;

/// Boots the guest, and again if its clock is off or the emulator has tripped it.
pub(crate) fn boot_with_true_clock(
    guest: &Guest,
    boot: impl Fn() -> Result<Machine>,
) -> Result<()> {
    for _ in 0..MOST_BOOTS {
        match boot() {
            Err(Error::Down { console, .. })
                if Accident::in_console(&console) == Some(Accident::StaleBreakpoint) =>
            {
                continue;
            }
            machine => guest.power_on(machine?),
        }
        let first = read_uptime(guest)?;
        std::thread::sleep(SPAN);
        if keeps_time(&first, &read_uptime(guest)?) {
            return Ok(());
        }
        guest.power_off();
    }
    Err(Error::Failed {
        command: format!("booting the {}", guest.name()),
        stderr: format!(
            "its clock ran at the wrong speed {MOST_BOOTS} times; this machine may be too busy"
        ),
    })
}

/// A guest's uptime, and between which times of ours it was read.
struct Reading {
    seconds: f64,
    during: RangeInclusive<Instant>,
}

fn read_uptime(guest: &Guest) -> Result<Reading> {
    let start = Instant::now();
    let script = r#"read -r seconds _ </proc/uptime; echo "$seconds""#;
    let text = guest.script("reading the clock", script, &[], LONGEST_READING)?;
    Ok(Reading { seconds: text.trim().parse().unwrap_or(f64::NAN), during: start..=Instant::now() })
}

fn keeps_time(first: &Reading, second: &Reading) -> bool {
    let least = (*second.during.start() - *first.during.end()).as_secs_f64() / TOLERANCE;
    let most = (*second.during.end() - *first.during.start()).as_secs_f64() * TOLERANCE;
    (least..=most).contains(&(second.seconds - first.seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reading_is_no_wrong_clock_but_a_wrong_rate_is() {
        let now = Instant::now();
        let reading = |seconds, from, to| Reading {
            seconds,
            during: now + Duration::from_millis(from)..=now + Duration::from_millis(to),
        };
        let first = reading(10.0, 0, 100);
        assert!(keeps_time(&first, &reading(10.4, 400, 500)));
        assert!(keeps_time(&first, &reading(13.0, 400, 3500)));
        assert!(!keeps_time(&first, &reading(20.0, 400, 500)));
        assert!(!keeps_time(&first, &reading(10.1, 400, 500)));
    }
}
