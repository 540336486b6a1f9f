//! Finds the threads and their stacks in kernel output.
//!
//! It reads words, not lines, so that it makes no difference whether a log was quoted, wrapped or
//! flattened on its way, or what a logger put in front of each line.

use serde::Serialize;

use crate::check::{Place, Stay};

/// More frames than any kernel stack has.
const MAX_FRAMES: usize = 256;

/// How sleeping is done, as opposed to what for. Leading underscores do not count.
const SLEEP_PREFIXES: [&str; 15] = [
    "schedule",
    "io_schedule",
    "switch_to",
    "context_switch",
    "finish_task_switch",
    "thread_return",
    "wait_for_completion",
    "wait_for_common",
    "do_wait_for_common",
    "wait_woken",
    "down",
    "mutex_lock",
    "msleep",
    "percpu_ida_alloc",
    "sbitmap_",
];

/// One thread's stack.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq, Serialize)]
pub struct Stack {
    /// The thread's name, if the log gives it.
    pub name: Option<String>,
    pub pid: Option<u32>,
    pub condition: Condition,
    /// Function names, innermost first, without those that the kernel marked as guesses.
    pub frames: Vec<String>,
}

/// What a thread was doing when its stack was taken.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// The log does not say, as with `/proc/PID/stack`.
    #[default]
    Unknown,
    /// In D state.
    Blocked,
    /// In an interruptible sleep, as most threads are most of the time.
    Sleeping,
    /// Running, or printing a warning.
    Running,
    /// Running, and for so long that the kernel reported a lockup.
    Spinning,
    Crashed,
}

impl Stack {
    /// The function that sleeps or crashes.
    pub fn function(&self) -> &str {
        let is_sleep = |name: &str| {
            SLEEP_PREFIXES.iter().any(|prefix| name.trim_start_matches('_').starts_with(prefix))
        };
        let site = self.frames.iter().find(|name| !is_sleep(name)).or(self.frames.first());
        site.map_or("", String::as_str)
    }

    /// Whether the thread sleeps, or has crashed, at this place.
    pub fn is_at(&self, place: &Place) -> bool {
        let is_held_so = match self.condition {
            Condition::Unknown => true,
            Condition::Blocked | Condition::Sleeping => place.stay != Stay::Crashed,
            Condition::Crashed => place.stay == Stay::Crashed,
            Condition::Running | Condition::Spinning => false,
        };
        is_held_so
            && place.functions.contains(&self.function())
            && (place.called_from.is_empty() || self.passes_through(place.called_from))
    }

    /// Whether the thread is inside iSCSI, iSER, SRP or the target core.
    pub fn is_in_storage(&self) -> bool {
        self.has_prefix(&["iscsi", "iser", "srp", "lio_", "target_", "transport_", "core_t"])
    }

    /// Whether the thread is inside the RDMA stack.
    pub(super) fn is_in_rdma(&self) -> bool {
        self.has_prefix(&["ib_", "rdma_", "cma_", "rxe_", "mcast_remove"])
    }

    /// Whether the thread has handed a command of the target to its disk or file, and is still there.
    pub(super) fn is_in_backend(&self) -> bool {
        let backends = ["fd_execute_", "fd_do_", "iblock_", "pscsi_execute_", "tcmu_queue_cmd"];
        matches!(self.condition, Condition::Blocked | Condition::Unknown)
            && self.has_prefix(&backends)
    }

    fn has_prefix(&self, prefixes: &[&str]) -> bool {
        let mut names = self.frames.iter().map(|frame| frame.trim_start_matches('_'));
        names.any(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    pub(super) fn passes_through(&self, functions: &[&str]) -> bool {
        self.frames.iter().any(|frame| functions.contains(&frame.as_str()))
    }

    /// The thread, as one would name it in a sentence.
    pub fn label(&self) -> String {
        match (&self.name, self.pid) {
            (Some(name), Some(pid)) => format!("{name}:{pid}"),
            (Some(name), None) => name.clone(),
            (None, Some(pid)) => format!("pid {pid}"),
            (None, None) => "a thread".to_owned(),
        }
    }
}

/// The stacks in hung-task reports, oopses, sysrq dumps and `/proc/PID/stack` listings. Where a thread
/// is reported again, its last stack counts.
pub fn stacks(log: &str) -> Vec<Stack> {
    let mut reader = Reader::default();
    let mut recent = [""; 8];
    for word in super::messages::words(log) {
        recent.rotate_right(1);
        recent[0] = word;
        reader.read(&recent);
    }
    reader.begin(Stack::default());

    let mut known = rustc_hash::FxHashSet::default();
    let mut stacks = reader.done;
    stacks.reverse();
    stacks.retain(|stack| {
        let frames = if stack.pid.is_some() { Vec::new() } else { stack.frames.clone() };
        known.insert((stack.name.clone(), stack.pid, stack.condition, frames))
    });
    stacks.reverse();
    stacks
}

#[derive(Default)]
struct Reader {
    done: Vec<Stack>,
    current: Stack,
    /// Its "Call Trace:" has been seen.
    traced: bool,
    /// Its outermost frame has been seen.
    complete: bool,
}

impl Reader {
    /// `recent` is the latest word, and then those before it.
    fn read(&mut self, recent: &[&str; 8]) {
        let pid = |word: &str| word.parse().ok();
        match *recent {
            ["blocked", task, "task", ..] => {
                let (name, number) = task.rsplit_once(':').unwrap_or((task, ""));
                self.header(Some(name), pid(number), Condition::Blocked);
            }
            [state, task, ..] if state.starts_with("state:") && task.starts_with("task:") => {
                self.header(task.strip_prefix("task:"), None, condition(&state["state:".len()..]));
            }
            // In a report of the kernel's own, the pid follows the processor or the user.
            [number, "PID:", _, "CPU:" | "UID:", ..] | [number, "pid:", ..] => {
                self.set_pid(pid(number))
            }
            [word, ..] if word.starts_with("pid:") => self.set_pid(pid(&word["pid:".len()..])),
            [name, "Comm:", ..] if !self.traced => self.current.name = Some(name.to_owned()),
            [name, "--", ..] if frame(name).is_none() => {
                self.header(Some(name), None, Condition::Unknown);
            }
            [name, "COMMAND:", ..] => {
                let number = recent.windows(2).find(|it| it[1] == "PID:").and_then(|it| pid(it[0]));
                self.header(Some(name.trim_matches('"')), number, Condition::Unknown);
            }
            ["lockup", "soft", ..] | ["LOCKUP", "hard", ..] => {
                self.header(None, None, Condition::Spinning);
            }
            ["WARNING:", ..] | ["backtrace", "NMI", ..] => {
                self.header(None, None, Condition::Running);
            }
            // One oops has several of these, all before its trace.
            ["BUG:" | "Oops:", ..] | ["protection", "general", ..] | ["BUG", "kernel", ..]
                if self.traced || self.current.condition != Condition::Crashed =>
            {
                self.begin(Stack { condition: Condition::Crashed, ..Stack::default() });
            }
            ["Trace:" | "trace:", "Call", ..] => {
                let is_report = matches!(
                    self.current.condition,
                    Condition::Crashed | Condition::Running | Condition::Spinning
                );
                if self.traced || !is_report && !self.current.frames.is_empty() {
                    self.begin(Stack::default());
                }
                self.traced = true;
            }
            ["trace", "end", ..] => self.complete = true,
            // A frame as the `crash` utility prints it.
            [address, "at", function, ..] if is_address(address) => {
                symbol(function).into_iter().for_each(|function| self.push(function));
            }
            // A guess of the unwinder's, and a line of lockdep's list of held locks.
            [_, "?" | "at:", ..] => {}
            // An oops says once more where it was, after its trace.
            [_, "RIP:", ..] | [_, _, "RIP", ..] if self.traced => {}
            // An excerpt of an oops may begin here.
            ["RIP:", ..]
                if self.current.condition == Condition::Unknown
                    && self.current.frames.is_empty() =>
            {
                self.current.condition = Condition::Crashed;
            }
            ["(unreliable)", before, further, ..] if frame(before).or(frame(further)).is_some() => {
                self.current.frames.pop();
            }
            [word, ..] => {
                if let Some(function) = frame(word) {
                    self.push(function);
                } else if let Some(path) =
                    word.split("/proc/").nth(1).filter(|it| it.contains("/stack"))
                {
                    self.header(None, path.split('/').next().and_then(pid), Condition::Unknown);
                } else if let Some((name, number, condition)) = old_header(recent) {
                    self.header(Some(name), Some(number), condition);
                }
            }
        }
    }

    /// A thread can have two headers, which then add to each other.
    fn header(&mut self, name: Option<&str>, pid: Option<u32>, condition: Condition) {
        let name = name.map(str::to_owned);
        let is_same = self.current.frames.is_empty() && name.is_some() && name == self.current.name;
        let pid = pid.or(self.current.pid.filter(|_| is_same));
        self.begin(Stack { name, pid, condition, frames: Vec::new() });
    }

    fn set_pid(&mut self, pid: Option<u32>) {
        if !self.traced {
            self.current.pid = pid.or(self.current.pid);
        }
    }

    fn begin(&mut self, next: Stack) {
        let last = std::mem::replace(&mut self.current, next);
        self.done.extend((!last.frames.is_empty()).then_some(last));
        (self.traced, self.complete) = (false, false);
    }

    fn push(&mut self, function: &str) {
        let is_outermost =
            function.starts_with("ret_from_fork") || function.starts_with("entry_SYS");
        if self.complete && !is_outermost {
            self.begin(Stack::default());
        }
        self.complete = is_outermost;
        let frames = &mut self.current.frames;
        if frames.len() < MAX_FRAMES && frames.last().is_none_or(|last| last != function) {
            frames.push(function.to_owned());
        }
    }
}

/// The function of a word such as `0010:name.isra.7+0x1d/0x270`.
fn frame(word: &str) -> Option<&str> {
    let (name, offset) = word.split_once("+0x")?;
    symbol(name).filter(|_| offset.contains("/0x"))
}

fn symbol(word: &str) -> Option<&str> {
    // On PowerPC a name can begin with a dot.
    let name = word.rsplit([':', ']']).next()?.split('.').find(|part| !part.is_empty())?;
    name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_').then_some(name)
}

fn is_address(word: &str) -> bool {
    word.len() == 16 && word.starts_with("ffff") && word.bytes().all(|it| it.is_ascii_hexdigit())
}

/// Before Linux 5.10: `NAME STATE [PC] STACK PID PPID FLAGS`, where the state can touch the next column.
fn old_header<'a>(recent: &[&'a str; 8]) -> Option<(&'a str, u32, Condition)> {
    let [flags, parent, pid, rest @ ..] = recent;
    flags.strip_prefix("0x").filter(|digits| digits.len() == 8)?;
    parent.parse::<u32>().ok()?;
    let is_state = |word: &str| {
        word.strip_prefix(['D', 'S', 'R', 'I'])
            .is_some_and(|it| it.bytes().all(|b| b.is_ascii_digit()))
    };
    let pair = rest.windows(2).find(|pair| is_state(pair[0]))?;
    Some((pair[1], pid.parse().ok()?, condition(pair[0])))
}

fn condition(state: &str) -> Condition {
    match state.as_bytes().first() {
        Some(b'D') => Condition::Blocked,
        Some(b'R') => Condition::Running,
        _ => Condition::Sleeping,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three eras of header, a guessed frame, and a line of lockdep's.
    const LOG: &str = "\
[   61.000001] INFO: task kworker/1:2:41 blocked for more than 120 seconds.
[   61.000002] kworker/1:2     D ffff88003e001000     0    41      2 0x00000080
[   61.000003] Call Trace:
[   61.000004]  [<ffffffff81000010>] schedule+0x29/0x70
[   61.000005]  [<ffffffff81000020>] ? stale+0x20/0x20
[   61.000006]  [<ffffffffa0000030>] first.isra.3+0x49/0x180 [module]
[   61.000007] second          D13000    42      2 0x80004000
[   61.000008] Call Trace:
[   61.000009]  wait_for_completion+0x82/0xe0
[   61.000010]  second+0x1/0x2
[   61.000011]  #0: ffff9000 (&lock){+.+.}, at: holder+0x18c/0x590
[   61.000012] task:third           state:S stack:0     pid:43    ppid:2      flags:0x00004000
[   61.000013] Call Trace:
[   61.000014]  <TASK>
[   61.000015]  third+0x1/0x2
[   61.000016]  ret_from_fork+0x1f/0x30
[   61.000017]  ret_from_fork_asm+0x1a/0x30
";

    fn summary(log: &str) -> Vec<String> {
        let line =
            |it: &Stack| format!("{} {:?} {}", it.label(), it.condition, it.frames.join("<"));
        stacks(log).iter().map(line).collect()
    }

    #[test]
    fn a_log_reads_the_same_however_it_has_travelled() {
        let prefixed = |prefix: &str| LOG.lines().map(|it| format!("{prefix}{it}\n")).collect();
        let journal = LOG.lines().map(|it| format!("Mar 01 10:00:00 host kernel: {}\n", &it[15..]));
        let forms: [String; 8] = [
            LOG.into(),
            prefixed("> "),
            prefixed(">>"),
            journal.collect(),
            LOG.replace('\n', " "),
            LOG.replace(' ', "\n> > "),
            format!("\u{feff}{}", LOG.replace('\n', "\r\n")),
            LOG.repeat(3),
        ];
        for form in forms {
            let expected = [
                "kworker/1:2:41 Blocked schedule<first",
                "second:42 Blocked wait_for_completion<second",
                "third:43 Sleeping third<ret_from_fork<ret_from_fork_asm",
            ];
            assert_eq!(summary(&form), expected, "{form}");
        }
    }

    #[test]
    fn powerpc_marks_its_symbols_and_its_guesses_in_its_own_way() {
        let log = "eehd D 0000000000000000 0 77 2 0x00000800\nCall Trace:\n\
                   [c0000001] [c0000002] .stale+0x1/0x2 (unreliable)\n\
                   [c0000003] [c0000004] .__switch_to+0x1/0x2\n[c0000005] [c0000006] .a+0x1/0x2 [m]";
        assert_eq!(summary(log), ["eehd:77 Blocked __switch_to<a"]);
    }

    #[test]
    fn an_oops_is_one_stack_even_without_its_first_lines() {
        let log = "RIP: 0010:a+0x1/0x2 [m]\nCall Trace:\n b+0x1/0x2\nRIP  [<ffff>] a+0x1/0x2 [m]";
        assert_eq!(summary(log), ["a thread Crashed a<b"]);
    }

    #[test]
    fn listings_from_proc_are_told_apart_with_or_without_a_heading() {
        let log = "# cat /proc/12/stack\n[<0>] a+0x1/0x2\n-- np\n[<0>] b+0x1/0x2\n\
                   [<0>] ret_from_fork+0x1/0x2\n[<0>] c+0x1/0x2\n";
        let expected = ["pid 12 Unknown a", "np Unknown b<ret_from_fork", "a thread Unknown c"];
        assert_eq!(summary(log), expected);
    }
}
