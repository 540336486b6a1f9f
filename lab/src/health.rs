//! The health of a host's kernel: stuck threads, warnings, and RDMA resources.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::{Accident, Clock, Error, Host, Result, Thread, kernel_log, kmemleak};

/// One look at a host's kernel.
#[derive(Clone, Debug, Default)]
pub struct Health {
    pub threads: Vec<Thread>,
    /// The kernel's log, each line with its time stamp.
    log: Vec<String>,
    /// Counts by kind (`pd`, `qp`, `cm_id`, `mr`) over all devices. CQs are left out, as their pool only grows.
    rdma: BTreeMap<String, u64>,
    /// On a host with other work, whether the stacks in a text are of the work under test.
    is_ours: Option<fn(&str) -> bool>,
    /// On such a host, how many RDMA connections the storage drivers have up.
    connections: usize,
    /// Whether the host is a guest in which kmemleak may be asked.
    has_kmemleak: bool,
}

/// How a host has changed since it was healthy. Repeated looks tell a stuck thread from a busy one.
#[derive(Clone, Debug)]
pub struct Changes {
    baseline: Health,
    latest: Health,
    /// The blocked threads, each with the time at which its present sleep was first seen.
    asleep: Vec<(Thread, Instant)>,
    clock: Clock,
    /// What kmemleak has reported.
    lost: Vec<String>,
    /// Why the host did not answer the last look.
    down: Option<Problem>,
}

/// Something that is wrong with a host.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Problem {
    /// These threads slept uninterruptibly, without waking once, for the time given.
    Stuck { threads: Vec<Thread>, time: Duration },
    /// A warning, oops or hung-task report, with the lines that follow it.
    Warning(String),
    /// More RDMA resources of a kind are in use than before.
    Leak { resource: String, before: u64, after: u64 },
    /// Kernel memory that nothing points to, as kmemleak reports it.
    LostMemory(String),
    /// The host crashed or cannot be reached. This is what it last said.
    Down(String),
    /// The same, but its kernel need not be at fault.
    Accident(Accident, String),
    /// A look at the host did not end in time. This is the error, and any stacks that it still gave.
    Unresponsive(String),
}

impl Problem {
    /// Whether it is the kernel's own report of a thread that has slept for long, for whatever reason.
    pub fn is_report_of_a_wait(&self) -> bool {
        matches!(self, Self::Warning(text) if text.starts_with("INFO: task "))
    }
}

impl Health {
    /// Takes one look. The host needs only a POSIX shell, `grep` and `dmesg`, and `rdma` for the counts.
    pub fn read(host: &dyn Host) -> Result<Self> {
        Ok(Self::parse(&host.script(
            "reading the kernel's health",
            SCRIPT,
            &[kmemleak::MARK],
            LONGEST_LOOK,
        )?))
    }

    /// The same for a host that has other work. Only the threads and warnings whose stacks `is_ours`
    /// accepts count as problems, and only the RDMA resources of the iSER and SRP drivers.
    pub fn read_shared(host: &dyn Host, is_ours: fn(&str) -> bool) -> Result<Self> {
        let listing = host.script("listing the RDMA resources", RESOURCES, &[], LONGEST_LOOK)?;
        let (rdma, connections) = storage_resources(&listing);
        Ok(Self { rdma, connections, is_ours: Some(is_ours), ..Self::read(host)? })
    }

    fn counts(&self, stacks: &str) -> bool {
        self.is_ours.is_none_or(|is_ours| is_ours(stacks))
    }

    /// The threads in an uninterruptible sleep. Many such sleeps are short and harmless.
    pub fn blocked(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| thread.uninterruptible)
    }

    /// The lines logged after `earlier`.
    fn log_since(&self, earlier: &Self) -> &[String] {
        // A guest that was restored lacks the lines which it had logged between its last restore and `earlier`.
        let find = |known: &String| self.log.iter().rposition(|line| line == known);
        let last_seen = earlier.log.iter().rev().take(MOST_LOST_LINES).find_map(find);
        &self.log[last_seen.map_or(0, |index| index + 1)..]
    }

    /// The warnings, oopses and hung-task reports logged after `earlier`.
    fn warnings_since(&self, earlier: &Self) -> Vec<String> {
        kernel_log::reports(self.log_since(earlier))
    }

    fn leaks_since(&self, earlier: &Self) -> Vec<Problem> {
        let leak = |(resource, &after): (&String, &u64)| {
            let before = earlier.rdma.get(resource).copied().unwrap_or(0);
            (after > before).then(|| Problem::Leak { resource: resource.clone(), before, after })
        };
        self.rdma.iter().filter_map(leak).collect()
    }

    fn parse(text: &str) -> Self {
        let mut sections = text.splitn(3, "--\n");
        let [processes, rdma, log] = [(); 3].map(|()| sections.next().unwrap_or_default());

        let mut threads = BTreeMap::new();
        for line in processes.lines() {
            let Some((pid, rest)) = line.split_once('/') else { continue };
            let (Ok(pid), Some((key, value))) = (pid.parse(), rest.split_once(['\t', ' '])) else {
                continue;
            };
            let thread = threads.entry(pid).or_insert_with(|| Thread { pid, ..Thread::default() });
            match key {
                "status:Name:" => thread.name = value.to_owned(),
                "status:State:" => thread.uninterruptible = value.starts_with('D'),
                "status:voluntary_ctxt_switches:" => thread.sleeps = value.parse().unwrap_or(0),
                _ => thread.stack.push(value.to_owned()),
            }
        }

        let mut counts = BTreeMap::new();
        for pair in rdma.split_whitespace().collect::<Vec<_>>().windows(2) {
            if let ("pd" | "qp" | "cm_id" | "mr", Ok(count)) = (pair[0], pair[1].parse::<u64>()) {
                *counts.entry(pair[0].to_owned()).or_default() += count;
            }
        }
        Self {
            threads: threads.into_values().collect(),
            log: log.lines().map(String::from).collect(),
            rdma: counts,
            has_kmemleak: rdma.contains(kmemleak::MARK),
            ..Self::default()
        }
    }
}

impl Changes {
    /// Starts from a look at the host when it was healthy.
    pub fn new(baseline: Health) -> Self {
        Self {
            latest: baseline.clone(),
            baseline,
            asleep: Vec::new(),
            lost: Vec::new(),
            clock: Clock::default(),
            down: None,
        }
    }

    /// Takes another look.
    pub fn look(&mut self, host: &dyn Host) -> Result<()> {
        self.clock = host.clock();
        self.take(
            host,
            match self.baseline.is_ours {
                Some(is_ours) => Health::read_shared(host, is_ours),
                None => Health::read(host),
            },
        )
    }

    /// A quicker look, which sees warnings and a host that is down, and no threads or resources.
    pub fn look_at_log(&mut self, host: &dyn Host) -> Result<()> {
        let log = host.script("reading the kernel's log", "dmesg", &[], LONGEST_LOOK);
        let lines = |log: String| log.lines().map(String::from).collect();
        self.take(host, log.map(|log| Health { log: lines(log), ..Health::default() }))
    }

    /// Searches for lost memory if the host has kmemleak, and the last look saw nothing else. That takes seconds.
    pub fn look_for_lost_memory(&mut self, host: &dyn Host) -> Result<()> {
        if self.baseline.has_kmemleak
            && self.is_settled()
            && self.problems(Duration::MAX).is_empty()
        {
            match kmemleak::search(host) {
                Ok(lost) => self.lost = lost,
                Err(error) => self.take(host, Err(error))?,
            }
        }
        Ok(())
    }

    fn take(&mut self, host: &dyn Host, look: Result<Health>) -> Result<()> {
        self.down = None;
        match look {
            Ok(health) => self.latest = health,
            Err(Error::Down { console, .. }) => {
                self.down = Some(match Accident::in_console(&console) {
                    Some(accident) => Problem::Accident(accident, console),
                    None => Problem::Down(console),
                })
            }
            Err(error @ Error::TimedOut { .. }) => {
                let lines = [error.to_string()].into_iter().chain(host.stacks_from_outside());
                self.down = Some(Problem::Unresponsive(Vec::from_iter(lines).join("\n")))
            }
            Err(error) => return Err(error),
        }
        let time = |thread| {
            self.asleep
                .iter()
                .find(|(seen, _)| seen == thread)
                .map_or_else(|| self.clock.now(), |seen| seen.1)
        };
        let blocked = self.latest.blocked().filter(|thread| {
            !self.baseline.threads.contains(thread) && self.baseline.counts(&thread.to_string())
        });
        self.asleep = blocked.map(|thread| (thread.clone(), time(thread))).collect();
        Ok(())
    }

    /// Whether the host did not answer the last look.
    pub fn is_down(&self) -> bool {
        self.down.is_some()
    }

    /// Whether waiting can change nothing: no thread is blocked and nothing has leaked, or the host is down.
    pub fn is_settled(&self) -> bool {
        self.is_down()
            || (self.asleep.is_empty() && self.latest.leaks_since(&self.baseline).is_empty())
    }

    /// What was wrong at the last look. A thread is stuck if it has been seen asleep for `stuck_after` or longer.
    pub fn problems(&self, stuck_after: Duration) -> Vec<Problem> {
        if let Some(problem) = &self.down {
            return vec![problem.clone()];
        }
        let stuck =
            || self.asleep.iter().filter(|(_, since)| self.clock.since(*since) >= stuck_after);
        let threads = stuck().map(|(thread, _)| thread.clone()).collect();
        let stuck = stuck()
            .map(|(_, since)| self.clock.since(*since))
            .min()
            .map(|time| Problem::Stuck { threads, time });
        let warnings = self.latest.warnings_since(&self.baseline).into_iter();
        let warnings = warnings.filter(|text| self.baseline.counts(text)).map(Problem::Warning);
        let lost = self.lost.iter().cloned().map(Problem::LostMemory);
        stuck
            .into_iter()
            .chain(self.latest.leaks_since(&self.baseline))
            .chain(lost)
            .chain(warnings)
            .collect()
    }

    /// The warnings since the baseline that [`Health::read_shared`] puts down to other work.
    pub fn other_warnings(&self) -> Vec<String> {
        let mut warnings = self.latest.warnings_since(&self.baseline);
        warnings.retain(|text| !self.baseline.counts(text));
        warnings
    }

    /// Whether a shared host has more storage connections up than before, so that what looks like a
    /// leak may be somebody's new session.
    pub fn has_new_connections(&self) -> bool {
        self.latest.connections > self.baseline.connections
    }

    /// The last look that the host answered.
    pub fn latest(&self) -> &Health {
        &self.latest
    }

    /// What the kernel has logged since the baseline.
    pub fn log(&self) -> &[String] {
        self.latest.log_since(&self.baseline)
    }
}

const MOST_LOST_LINES: usize = 200;
const LONGEST_LOOK: Duration = Duration::from_secs(60);

/// A process may end between the listing and the reading, and a host may have no `rdma`.
const SCRIPT: &str = "
cd /proc
grep -sHE '^(Name:|State:|voluntary_|\\[<)' [0-9]*/status [0-9]*/stack || true
echo --
rdma resource show 2>/dev/null || true
[ ! -e $1 ] || echo $1
echo --
dmesg
";

/// One resource on each line, after its kind. Protection domains come first, as the others name them.
const RESOURCES: &str = r#"
for kind in pd qp mr cm_id; do
    rdma resource show $kind 2>/dev/null | while read -r line; do echo "$kind $line"; done
done
"#;

/// Counts what the storage drivers own, themselves or through a protection domain, and their connections.
fn storage_resources(listing: &str) -> (BTreeMap<String, u64>, usize) {
    const DRIVERS: [&str; 4] = ["[ib_iser]", "[ib_isert]", "[ib_srp]", "[ib_srpt]"];
    let (mut counts, mut domains, mut connections) = (BTreeMap::new(), Vec::new(), 0);
    for line in listing.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let [kind, _, port, ..] = words[..] else { continue };
        let value = |key| words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]);
        let domain = value("pdn").map(|number| (port.split('/').next(), number));
        if value("comm").is_some_and(|owner| DRIVERS.contains(&owner))
            || domain.is_some_and(|domain| domains.contains(&domain))
        {
            *counts.entry(kind.to_owned()).or_default() += 1;
            domains.extend(domain.filter(|_| kind == "pd"));
            connections += usize::from(kind == "cm_id" && value("state") == Some("CONNECT"));
        }
    }
    (counts, connections)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;
    use crate::Output;

    /// A host whose answer depends on how often it was asked.
    struct Scripted<F>(AtomicU64, F);

    impl<F: Fn(u64) -> String + Send + Sync> Host for Scripted<F> {
        fn name(&self) -> &str {
            "scripted host"
        }

        fn run(&self, _: &[&str], _: &[u8], _: Duration) -> Result<Output> {
            let stdout = self.1(self.0.fetch_add(1, Ordering::Relaxed)).into_bytes();
            Ok(Output { status: Some(0), stdout, stderr: Vec::new() })
        }
    }

    #[test]
    fn a_warning_from_before_the_snapshot_is_not_new_after_a_restore() {
        let health = |lines: &[&str]| Health {
            log: lines.iter().map(|&it| it.into()).collect(),
            ..Health::default()
        };
        let earlier = health(&["[1.0] WARNING: old", "[2.0] set up", "[3.0] first login"]);
        let restored = health(&["[1.0] WARNING: old", "[2.0] set up", "[2.9] first login"]);
        assert_eq!(restored.log_since(&earlier), ["[2.9] first login"]);
    }

    fn look(state: char, sleeps: u64, queue_pairs: u64, log: &str) -> String {
        format!(
            "7/status:Name:\tiscsi_np\n7/status:State:\t{state} (x)\n7/status:voluntary_ctxt_switches:\t{sleeps}\n\
             7/stack:[<0>] wait+0x1/0x2 [lio]\n--\n0: rxe0: pd 1 cq {sleeps} qp {queue_pairs} cm_id 0\n--\n\
             [ 1.0] WARNING: old\n{log}"
        )
    }

    /// What is wrong after two looks.
    fn problems_after(healthy: Health, host: &dyn Host) -> Vec<Problem> {
        let (mut changes, between) = (Changes::new(healthy), Duration::from_millis(150));
        changes.look(host).unwrap();
        std::thread::sleep(between);
        changes.look(host).unwrap();
        changes.problems(between)
    }

    fn problems(answer: impl Fn(u64) -> String + Send + Sync) -> Vec<Problem> {
        problems_after(Health::parse(&look('S', 0, 1, "")), &Scripted(AtomicU64::new(0), answer))
    }

    #[test]
    fn a_thread_is_stuck_only_if_it_never_wakes() {
        assert_eq!(problems(|asked| look('D', asked, 1, "")), []);
        assert_eq!(problems(|_| look('S', 5, 1, "")), []);
        let [Problem::Stuck { threads, .. }] = &problems(|_| look('D', 5, 1, ""))[..] else {
            panic!("not stuck")
        };
        assert_eq!(threads[0].to_string(), "-- iscsi_np\n[<0>] wait+0x1/0x2 [lio]");
    }

    #[test]
    fn a_resource_leaks_only_if_it_is_not_given_back_in_time() {
        assert_eq!(problems(|asked| look('S', 0, if asked == 0 { 2 } else { 1 }, "")), []);
        assert_eq!(
            problems(|_| look('S', 0, 2, "")),
            [Problem::Leak { resource: "qp".into(), before: 1, after: 2 }]
        );
    }

    #[test]
    fn on_a_shared_host_only_the_work_under_test_counts() {
        let log = "[ 3.0] WARNING: CPU: 0 at a.c:1\n[ 3.1]  f+0x1/0x2 [lio]\n";
        let found = |is_ours| {
            // Each look takes two commands.
            let answer = |asked| if asked < 2 { look('S', 0, 1, "") } else { look('D', 5, 9, log) };
            let host = Scripted(AtomicU64::new(0), answer);
            let before = Health::read_shared(&host, is_ours).unwrap();
            problems_after(before, &host).len()
        };
        assert_eq!(found(|text| text.contains("[lio]")), 2);
        assert_eq!(found(|text| text.contains("[srp]")), 0);
    }

    #[test]
    fn only_new_warnings_count() {
        let log = "[ 2.0] conn error\n[ 3.0] WARNING: CPU: 0 at a.c:1\n[ 3.1]  f+0x1/0x2\n[ 3.2]  </TASK>\n[ 4.0] calm\n";
        assert_eq!(
            problems(|_| look('S', 0, 1, log)),
            [Problem::Warning("WARNING: CPU: 0 at a.c:1\n f+0x1/0x2".into())]
        );
    }
}
