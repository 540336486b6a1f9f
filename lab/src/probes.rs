//! Records calls of kernel functions in a guest, as kprobe events.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::Duration;

use crate::{Error, Host, Result};

/// One event to ask for. Those that share a name are alternatives, and one of them must be there.
#[derive(Clone, Copy, Debug)]
pub struct Kprobe<'a> {
    pub name: &'a str,
    /// As in the source. The compiler's copies of it, such as `.isra.0`, are probed too.
    pub function: &'a str,
    /// Only calls from these functions are kept, unless the list is empty. None may run in an interrupt.
    pub callers: &'a [&'a str],
    pub on_return: bool,
    /// Numeric fetch arguments.
    pub values: &'a [&'a str],
}

/// Probes that are worked out for one boot of a kernel, and so for all guests of one snapshot.
#[derive(Debug)]
pub struct Kprobes {
    symbols: Symbols,
    /// The name of each event, by its number in the kernel.
    names: Vec<String>,
    /// The events that keep only the calls of some threads. What such an event misses is a call from an
    /// interrupt that came during another probe.
    of_threads: BTreeSet<String>,
    /// The modules that hold a probed function or a caller.
    modules: BTreeSet<String>,
    script: String,
}

/// What the probes saw.
#[derive(Debug, Eq, PartialEq)]
pub struct Trace {
    /// A line for each event: `SECONDS COMMAND-THREAD NAME CALLER VALUE...`, the values in hexadecimal.
    pub events: String,
    /// How many events the kernel dropped or missed.
    pub lost: u64,
    /// Whether the trace goes on until a time at which no thread had anything to do.
    pub is_quiet: bool,
}

const TRACEFS: &str = "cd /sys/kernel/tracing";
/// Holds over 100,000 events for each processor.
const BUFFER_KIB: u32 = 8192;
/// How many threads may be inside a function whose return is probed.
const MAX_ACTIVE: u32 = 256;
const LIMIT: Duration = Duration::from_secs(180);

/// Stops once five looks in a row have found no new event and nobody else running.
const READ: &str = r#"
    count() { grep -h '^entries' per_cpu/*/stats; }
    calm=0
    for _ in $(seq 60); do
        sleep 0.05
        read -r _ _ _ running _ </proc/loadavg
        now=$(count)
        if [ "$now" = "$before" ] && [ "${running%/*}" = 1 ]; then calm=$((calm + 1)); else calm=0; fi
        before=$now
        [ $calm -lt 5 ] || break
    done
    echo 0 >tracing_on
    [ $calm -lt 5 ] || [ "$(count)" != "$before" ] || echo quiet
    awk '/overrun:|^dropped events:/ { print "lost", $NF }' per_cpu/*/stats
    awk '{ print "missed", $1, $NF }' kprobe_profile
    cat trace"#;

impl Kprobes {
    /// Finds the functions and their callers in the kernel of `host`.
    pub fn find(host: &dyn Host, probes: &[Kprobe]) -> Result<Self> {
        let script = format!(
            "{TRACEFS} 2>/dev/null || exit 0
            [ -e trace ] || mount -t tracefs none .
            {TRACEFS}
            [ ! -e kprobe_events ] || cat /proc/kallsyms"
        );
        let table = host.script("reading the kernel's symbols", &script, &[], LIMIT)?;
        if table.is_empty() {
            let what = format!("the {} has no kprobe events", host.name());
            return Err(Error::Missing { what, advice: "its kernel needs KPROBE_EVENTS".into() });
        }
        Self::plan(Symbols::parse(&table), probes)
    }

    /// Starts recording, in a guest that has no probes yet.
    pub fn set(&self, host: &dyn Host) -> Result<()> {
        host.script("setting the probes", &self.script, &[], LIMIT).map(drop)
    }

    /// Ends the recording. It takes no lock that a stuck driver could hold.
    pub fn read(&self, host: &dyn Host) -> Result<Trace> {
        let script = format!("{TRACEFS}\n{READ}");
        Ok(self.tidy(&host.script("reading the probes' events", &script, &[], LIMIT)?))
    }

    fn plan(symbols: Symbols, probes: &[Kprobe]) -> Result<Self> {
        let (mut names, mut modules, mut of_threads) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let (mut definitions, mut enabling) = (String::new(), String::new());
        // The probe that is enabled last runs first, and a return probe hides the caller from those after it.
        let (returns, entries): (Vec<&Kprobe>, _) = probes.iter().partition(|it| it.on_return);
        for probe in returns.into_iter().chain(entries) {
            let callers = Vec::from_iter(probe.callers.iter().flat_map(|it| symbols.parts_of(it)));
            if callers.is_empty() && !probe.callers.is_empty() {
                continue;
            }
            let within =
                |it: &&Symbol| format!("(from > {:#x} && from <= {:#x})", it.start, it.end);
            let filter = Vec::from_iter(callers.iter().map(within)).join(" || ");
            for function in symbols.parts_of(probe.function).filter(|it| it.is_entered()) {
                let event = format!("fabricheck/e{}", names.len());
                let _ = writeln!(definitions, "define '{}'", definition(&event, probe, function));
                if !filter.is_empty() {
                    let _ = writeln!(enabling, "echo '{filter}' >events/{event}/filter");
                }
                let _ = writeln!(enabling, "echo 1 >events/{event}/enable");
                of_threads.extend(
                    (!filter.is_empty() && !probe.on_return).then(|| format!("e{}", names.len())),
                );
                names.push(probe.name.to_owned());
                modules.extend(callers.iter().chain([&function]).flat_map(|it| it.module.clone()));
            }
        }
        let unset = probes.iter().filter(|probe| !names.iter().any(|name| name == probe.name));
        let unset = Vec::from_iter(unset.map(|probe| match probe.callers {
            [] => format!("{} ({})", probe.name, probe.function),
            callers => format!("{} ({} from {})", probe.name, probe.function, callers.join(" or ")),
        }));
        if !unset.is_empty() {
            return Err(Error::Missing {
                what: format!("these probes cannot be set: {}", unset.join(", ")),
                advice: "this kernel lacks the functions, or its compiler has inlined them".into(),
            });
        }
        // The monotonic clock is one for all processors, and counts the idle time that is skipped.
        let script = format!(
            "{TRACEFS}
            [ -e trace ] || {{ mount -t tracefs none . && {TRACEFS}; }}
            define() {{ echo \"$1\" >>kprobe_events || {{ echo \"$1\" | cat - error_log >&2; exit 1; }}; }}
            echo 0 >tracing_on
            echo mono >trace_clock
            echo {BUFFER_KIB} >buffer_size_kb
            {definitions}{enabling}
            [ ! -d events/module ] || echo 1 >events/module/module_free/enable
            echo 1 >tracing_on"
        );
        Ok(Self { symbols, names, of_threads, modules, script })
    }

    fn tidy(&self, output: &str) -> Trace {
        let mut trace = Trace { events: String::new(), lost: 0, is_quiet: false };
        for line in output.lines().filter(|line| !line.starts_with('#')) {
            if line == "quiet" {
                trace.is_quiet = true;
            } else if let Some(count) = line.strip_prefix("lost ") {
                trace.lost += count.parse().unwrap_or(1);
            } else if let Some((event, count)) =
                line.strip_prefix("missed ").and_then(|it| it.split_once(' '))
            {
                if !self.of_threads.contains(event) {
                    trace.lost += count.parse().unwrap_or(1);
                }
            } else if let Some((_, module)) = line.split_once(" module_free: ") {
                // It will come back at another address, where the filters do not look.
                if self.modules.contains(module.trim()) {
                    trace.is_quiet = false;
                    break;
                }
            } else if let Some(event) = self.event(line) {
                trace.events += &event;
            } else {
                trace.lost += 1;
            }
        }
        trace
    }

    /// From `TASK-PID [CPU] FLAGS SECONDS: EVENT: (PLACE) from=ADDRESS v0=VALUE... by="COMMAND"`.
    fn event(&self, line: &str) -> Option<String> {
        let (rest, command) = line.split_once(" by=\"")?;
        let command = command.trim_end_matches('"').replace(char::is_whitespace, "_");
        let (head, fields) = rest.rsplit_once(") ")?;
        let (task, head) = head.split_once(" [")?;
        let thread = task.rsplit_once('-')?.1.trim();
        let mut head = head.split(": ");
        let seconds = head.next()?.rsplit(' ').next()?;
        let name = self.names.get(head.next()?.strip_prefix('e')?.parse::<usize>().ok()?)?;

        let mut values = fields.split(' ').map(|field| number(field.split_once('=')?.1));
        let caller = self.symbols.at(values.next()??).map_or("?", Symbol::function);
        let values: Option<String> = values.map(|value| Some(format!(" {:x}", value?))).collect();
        Some(format!("{seconds} {command}-{thread} {name} {caller}{}\n", values?))
    }
}

fn definition(event: &str, probe: &Kprobe, function: &Symbol) -> String {
    let (kind, caller) = match probe.on_return {
        true => (format!("r{MAX_ACTIVE}"), "%ip"),
        false => ("p".into(), "$stack0"),
    };
    let module = function.module.as_ref().map(|name| format!("{name}:")).unwrap_or_default();
    let values = probe.values.iter().enumerate().map(|(at, value)| format!(" v{at}={value}"));
    let values = String::from_iter(values);
    format!("{kind}:{event} {module}{} from={caller}{values} by=$comm", function.name)
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().or_else(|| text.parse().map(i64::cast_unsigned).ok()),
    }
}

/// A kernel's functions, in the order of their addresses.
#[derive(Debug)]
struct Symbols {
    all: Vec<Symbol>,
    by_function: BTreeMap<String, Vec<usize>>,
}

#[derive(Debug)]
struct Symbol {
    start: u64,
    end: u64,
    name: String,
    module: Option<String>,
}

impl Symbols {
    fn parse(kallsyms: &str) -> Self {
        let rows = kallsyms.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            let start = u64::from_str_radix(words.next()?, 16).ok()?;
            Some((start, words.next()?, words.next()?, words.next()))
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable();
        let code = rows.iter().filter(|row| ["t", "T", "w", "W"].contains(&row.1));
        let all =
            Vec::from_iter(
                code.map(|&(start, _, name, module)| Symbol {
                    start,
                    end: rows
                        .get(rows.partition_point(|row| row.0 <= start))
                        .map_or(u64::MAX, |it| it.0),
                    name: name.into(),
                    module: module.map(|it| it.trim_matches(['[', ']']).into()),
                }),
            );
        let mut by_function = BTreeMap::<_, Vec<_>>::new();
        for (index, symbol) in all.iter().enumerate() {
            by_function.entry(symbol.function().to_owned()).or_default().push(index);
        }
        Self { all, by_function }
    }

    /// All that the compiler has made of a function.
    fn parts_of(&self, function: &str) -> impl Iterator<Item = &Symbol> {
        self.by_function.get(function).into_iter().flatten().map(|&index| &self.all[index])
    }

    /// The function that a call returns to at `address`.
    fn at(&self, address: u64) -> Option<&Symbol> {
        let before = &self.all[..self.all.partition_point(|it| it.start < address)];
        before.last().filter(|it| address <= it.end)
    }
}

impl Symbol {
    fn function(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// Whether it is where a call begins, and not a piece that was split off.
    fn is_entered(&self) -> bool {
        !self.name.split('.').skip(1).any(|suffix| ["cold", "part"].contains(&suffix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KALLSYMS: &str = "\
        1000 T complete\n1100 T worker\n\
        2100 t close.cold\t[drv]\n2000 t close.isra.0\t[drv]\n2200 d table\t[drv]\n";
    const WAKE: Kprobe = Kprobe {
        name: "wake",
        function: "complete",
        callers: &["close", "inlined"],
        on_return: false,
        values: &["$arg1"],
    };
    const CLOSED: Kprobe = Kprobe {
        name: "closed",
        function: "close",
        callers: &[],
        on_return: true,
        values: &["$retval:s32"],
    };

    fn plan(probes: &[Kprobe]) -> Result<Kprobes> {
        Kprobes::plan(Symbols::parse(KALLSYMS), probes)
    }

    #[test]
    fn a_function_is_probed_where_it_is_entered_and_a_caller_counts_in_all_its_parts() {
        let script = plan(&[WAKE, CLOSED]).unwrap().script;
        let lines = script.lines().map(str::trim).filter(|line| line.contains("fabricheck/"));
        let expected = [
            "define 'r256:fabricheck/e0 drv:close.isra.0 from=%ip v0=$retval:s32 by=$comm'",
            "define 'p:fabricheck/e1 complete from=$stack0 v0=$arg1 by=$comm'",
            "echo 1 >events/fabricheck/e0/enable",
            "echo '(from > 0x2000 && from <= 0x2100) || (from > 0x2100 && from <= 0x2200)' \
             >events/fabricheck/e1/filter",
            "echo 1 >events/fabricheck/e1/enable",
        ];
        assert_eq!(Vec::from_iter(lines), expected);
    }

    #[test]
    fn a_name_needs_one_alternative_that_the_kernel_has() {
        let (renamed, inlined) =
            (Kprobe { function: "gone", ..WAKE }, Kprobe { callers: &["inlined"], ..WAKE });
        assert_eq!(plan(&[renamed, WAKE]).unwrap().names, ["wake"]);
        let error = plan(&[inlined, CLOSED]).unwrap_err().to_string();
        assert!(error.contains("cannot be set: wake (complete from inlined):"), "{error}");
    }

    #[test]
    fn a_trace_is_told_by_name_with_its_losses_and_ends_where_a_probed_module_goes() {
        let probes = plan(&[WAKE, CLOSED]).unwrap();
        let output = "quiet\nlost 0\n# tracer: nop\n\
            \x20 <...>-7  [001] d..1.  3.000001: e1: (complete+0x0/0x40) from=0x2110 v0=0xff00 by=\"a b\"\n\
            \x20 rmmod-9  [000] .....  3.000002: module_free: other\n\
            \x20 w-x-8  [000] .....  3.000003: e0: (worker+0x5/0x9 <- close.isra.0 [drv]) from=0x1105 v0=-2 by=\"w-x\"\n";
        let events =
            "3.000001 a_b-7 wake close ff00\n3.000003 w-x-8 closed worker fffffffffffffffe\n";
        let trace = |lost, is_quiet| Trace { events: events.into(), lost, is_quiet };
        assert_eq!(probes.tidy(output), trace(0, true));
        assert_eq!(
            probes.tidy(&format!("lost 2\n{output}CPU:0 [LOST 5 EVENTS]\n")),
            trace(3, true)
        );
        let unloaded = format!("{output} rmmod-9 [000] ..... 4.0: module_free: drv\n{output}");
        assert_eq!(probes.tidy(&unloaded), trace(0, false));
    }
}
