//! The watch on a host's kernel, and its problems as findings.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use fabricheck_lab::{Changes, Health, Host, Problem, Result, Thread};
use fabricheck_model::{Party, Rule};

use super::accidents;
use crate::interrupt::interrupted;
use crate::report::Finding;

/// Watches the host of one party. To watch a restored host afresh, clone a watch that has not looked yet.
#[derive(Clone)]
pub(crate) struct HealthWatch {
    pub party: Party,
    /// What the looks so far have shown.
    pub changes: Changes,
    host: Arc<dyn Host>,
}

impl HealthWatch {
    pub fn new(party: Party, host: Arc<dyn Host>, healthy: Health) -> Self {
        Self { party, host, changes: Changes::new(healthy) }
    }

    /// Takes the host to be healthy as it is now.
    pub fn start(party: Party, host: impl Host + 'static) -> Result<Self> {
        let healthy = Health::read(&host)?;
        Ok(Self::new(party, Arc::new(host), healthy))
    }

    pub fn look(&mut self) -> Result<()> {
        self.changes.look(&*self.host)
    }

    /// Looks for the warnings that the kernel has logged, for lost memory, or for a host that is down.
    pub fn complaints(&mut self) -> Result<Vec<Finding>> {
        self.changes.look_at_log(&*self.host)?;
        self.changes.look_for_lost_memory(&*self.host)?;
        Ok(findings(self.party, self.changes.problems(Duration::MAX)))
    }
}

/// Looks at the hosts side by side, as one that is stuck may take a minute to answer.
pub(crate) fn look_at_all(watches: &mut [HealthWatch]) -> Result<()> {
    on_all(watches, HealthWatch::look)
}

fn on_all(watches: &mut [HealthWatch], look: fn(&mut HealthWatch) -> Result<()>) -> Result<()> {
    thread::scope(|scope| {
        let looks =
            Vec::from_iter(watches.iter_mut().map(|watch| scope.spawn(move || look(watch))));
        looks.into_iter().try_for_each(|look| look.join().expect("a look does not panic"))
    })
}

/// Keeps looking until waiting can change nothing on the hosts and `is_busy` is false, or for `limit`.
pub(crate) fn settle(
    watches: &mut [HealthWatch],
    limit: Duration,
    is_busy: impl Fn() -> bool,
) -> Result<()> {
    let clock = watches.first().map(|watch| watch.host.clock()).unwrap_or_default();
    let start = clock.now();
    while !interrupted() {
        look_at_all(watches)?;
        let is_settled = watches.iter().all(|watch| watch.changes.is_settled());
        let waited = clock.since(start);
        if is_settled && !is_busy() || waited >= limit {
            return on_all(watches, |watch| watch.changes.look_for_lost_memory(&*watch.host));
        }
        // A look costs the host some work, so a long wait looks seldom. It costs more than many skipped seconds do.
        let nap = match clock.skips() {
            true => (3 * waited).max(Duration::from_secs(4)).min(limit / 7).min(limit - waited),
            false => (waited / 4).clamp(Duration::from_millis(200), Duration::from_secs(3)),
        };
        clock.wait_while(nap, || !interrupted());
    }
    Ok(())
}

/// One finding for each problem of `party`'s host. What a stuck thread holds is not reported as a leak too.
pub(crate) fn findings(party: Party, problems: Vec<Problem>) -> Vec<Finding> {
    let finding = |rule, message, details: Option<String>| Finding {
        extra: details.map(|text| ("details".to_owned(), text.into())).into_iter().collect(),
        ..Finding::failure(Rule::named(rule), Some(party), message)
    };
    let down = |console: String| {
        let is_cause = |line: &&str| ["BUG", "Oops", "panic"].iter().any(|it| line.contains(it));
        let cause = console.lines().find(is_cause).unwrap_or("it does not answer");
        let message = format!("the {party}'s host is down: {cause}");
        finding("host-kernel-warning", message, Some(console))
    };
    let (mut found, mut leaks, mut stuck) = (Vec::new(), Vec::new(), false);
    for problem in problems {
        match problem {
            Problem::Stuck { threads, time } => {
                stuck = true;
                let (seconds, places) = (time.as_secs(), Vec::from_iter(threads.iter().map(place)));
                let message =
                    format!("asleep for {seconds} s or more on the {party}: {}", places.join(", "));
                found.push(finding("host-hung-task", message, Some(stacks(&threads))));
            }
            Problem::Warning(text) => {
                let line = text.lines().next().unwrap_or_default();
                let message = format!("the {party}'s kernel logged: {line}");
                found.push(finding("host-kernel-warning", message, Some(text)));
            }
            Problem::LostMemory(text) => {
                // An allocator that was inlined shows as a function of the module.
                let frames = text.lines().filter(|it| it.contains("+0x") && it.ends_with(']'));
                let mut functions =
                    frames.filter_map(|it| it.split('+').next()?.rsplit(' ').next());
                let frame = functions.find(|it| !(it.starts_with('k') && it.contains("alloc")));
                let place =
                    frame.map(|function| format!(" that {function} allocated")).unwrap_or_default();
                let message = format!("the {party}'s kernel lost memory{place}");
                found.push(finding("host-leak", message, Some(text)));
            }
            Problem::Down(console) | Problem::Unresponsive(console) => found.push(down(console)),
            Problem::Accident(accident, console) => {
                found.push(accidents::excused(down(console), accident))
            }
            Problem::Leak { resource, before, after } => {
                leaks.push(format!("{resource} from {before} to {after}"))
            }
        }
    }
    if !stuck && !leaks.is_empty() {
        let message = format!("RDMA resources on the {party} went up: {}", leaks.join(", "));
        found.push(finding("host-leak", message, None));
    }
    found
}

/// The threads' stacks, for a finding's details.
pub(crate) fn stacks<'a>(threads: impl IntoIterator<Item = &'a Thread>) -> String {
    Vec::from_iter(threads.into_iter().map(Thread::to_string)).join("\n")
}

/// The culprit of a hang may sleep interruptibly, so these are more than the blocked threads.
pub(crate) fn stacks_in_drivers(health: &Health) -> String {
    stacks(health.threads.iter().filter(|thread| thread.module_frame().is_some()))
}

fn place(thread: &Thread) -> String {
    match thread.function() {
        Some(function) => format!("{} in {function}", thread.name),
        None => thread.name.clone(),
    }
}
