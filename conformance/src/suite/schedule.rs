//! Hands cases to workers, and keeps a wedged peer from being blamed more than once.

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use super::{Driver, Outcome, Stop, Suite, interrupted};
use crate::case::{Instance, Need};
use crate::report::{CaseResult, Verdict};

/// The results, in the order of the suite.
pub(super) fn run_all(suite: &Suite, driver: &impl Driver) -> Vec<CaseResult> {
    let schedule = Schedule { suite, driver, state: Mutex::default() };
    let jobs = usize::from(suite.options.jobs.get()).min(driver.max_jobs());

    // What may wedge a peer comes last, so that it costs no other case its verdict.
    let (mut alone, shared): (Vec<_>, Vec<_>) =
        (0..suite.runs.len()).partition(|&index| suite.runs[index].case.has_need(Need::Disruptive));
    if jobs > 1 {
        alone.splice(..0, schedule.run_together(shared, jobs));
    } else {
        alone.splice(..0, shared);
    }
    alone.into_iter().for_each(|index| schedule.run_alone(index));

    let mut results = std::mem::take(&mut schedule.state().results);
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

struct Schedule<'a, D> {
    suite: &'a Suite<'a>,
    driver: &'a D,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    results: Vec<(usize, CaseResult)>,
    /// Why no more cases can run.
    halted: Option<String>,
}

/// A run that is over, and not yet recorded.
struct Attempt {
    index: usize,
    outcome: Outcome,
    seconds: f64,
}

impl<D: Driver> Schedule<'_, D> {
    /// Returns the cases that are still to be run, one at a time.
    fn run_together(&self, indices: Vec<usize>, jobs: usize) -> Vec<usize> {
        let queue = Mutex::new(indices.into_iter());
        let mut again = Vec::new();
        while lock(&queue).len() > 0 {
            let suspects = Mutex::new(Vec::new());
            std::thread::scope(|scope| {
                for worker in 0..jobs {
                    let (queue, suspects) = (&queue, &suspects);
                    scope.spawn(move || self.work(worker, queue, suspects));
                }
            });
            again.extend(self.settle(std::mem::take(&mut lock(&suspects))));
        }
        again
    }

    /// Runs cases until there are none left, or some worker finds the peer wedged.
    fn work(
        &self,
        worker: usize,
        queue: &Mutex<std::vec::IntoIter<usize>>,
        suspects: &Mutex<Vec<Attempt>>,
    ) {
        while lock(suspects).is_empty() {
            let Some(index) = lock(queue).next() else { break };
            match self.attempt(index, worker) {
                attempt if attempt.outcome.wedged => lock(suspects).push(attempt),
                attempt => self.record(attempt),
            }
        }
    }

    /// Any of the cases that saw the peer wedged may have done it. If the peer can be restored they
    /// are to run again; otherwise one of them carries the finding and names the others.
    fn settle(&self, mut suspects: Vec<Attempt>) -> Vec<usize> {
        suspects.sort_by_key(|it| (it.outcome.verdict() != Verdict::Failed, it.index));
        let ids: Vec<_> = suspects.iter().map(|it| self.suite.runs[it.index].id.as_str()).collect();
        let culprit = match ids[..] {
            [] => return Vec::new(),
            [id] => id.to_owned(),
            _ => format!("one of {} (--jobs 1 tells which)", ids.join(", ")),
        };
        let Some(reason) = self.restore(&culprit) else {
            let ids = ids.join(", ");
            let news = format!("The peer was restored, and these will run again alone: {ids}");
            self.suite.options.output.say(news);
            return suspects.into_iter().map(|attempt| attempt.index).collect();
        };
        for (position, mut attempt) in suspects.into_iter().enumerate() {
            if position > 0 {
                attempt.outcome = Outcome::default();
            }
            attempt.outcome.stop = Some(Stop::Inconclusive(reason.clone()));
            self.record(attempt);
        }
        Vec::new()
    }

    fn run_alone(&self, index: usize) {
        let attempt = self.attempt(index, 0);
        let wedged = attempt.outcome.wedged;
        self.record(attempt);
        if wedged {
            self.restore(&self.suite.runs[index].id);
        }
    }

    /// Restores the peer, or halts the suite and says why.
    fn restore(&self, culprit: &str) -> Option<String> {
        let wedged = format!("the peer has served nobody since {culprit}");
        let halted = match self.driver.restore() {
            Ok(true) => None,
            Ok(false) => Some(wedged),
            Err(error) => Some(format!("{wedged}, and restoring it failed: {error:#}")),
        };
        self.state().halted.clone_from(&halted);
        halted
    }

    fn attempt(&self, index: usize, worker: usize) -> Attempt {
        let (run, start) = (&self.suite.runs[index], Instant::now());
        let outcome = match self.obstacle(run) {
            Some(stop) => stop.into(),
            None => self.driver.run(run, worker, &self.suite.options.deadlines),
        };
        Attempt { index, outcome, seconds: start.elapsed().as_secs_f64() }
    }

    fn obstacle(&self, run: &Instance) -> Option<Stop> {
        let flag = self.suite.options.missing_flag(&run.case, self.driver.owns_peer());
        (self.driver.cannot(&run.case).or(flag.map(|flag| format!("needs {flag}"))))
            .map(Stop::Skipped)
            .or_else(|| interrupted().then(Stop::interrupted))
            .or_else(|| self.state().halted.clone().map(Stop::Inconclusive))
    }

    fn record(&self, Attempt { index, mut outcome, seconds }: Attempt) {
        let (run, options) = (&self.suite.runs[index], self.suite.options);
        crate::lab::exhaustion::excuse_outcome(&mut outcome);
        if options.strict {
            outcome.findings.iter_mut().for_each(|finding| finding.verdict = Verdict::Failed);
        }
        if let Some(baseline) = &self.suite.baseline {
            baseline.excuse(&run.id, &mut outcome);
        }

        if let Err(error) = outcome.save_evidence(&run.id, &run.case, &options.output) {
            options.output.say(format!("{error:#}"));
        }

        let mut result = outcome.into_result(&run.id, &run.case.title);
        result.seconds = seconds;
        if result.verdict > Verdict::Skipped {
            result.rerun = self.rerun(run);
        } else {
            result.exchanges = Vec::new();
        }
        let mut state = self.state();
        options.output.progress(&result);
        state.results.push((index, result));
    }

    fn rerun(&self, run: &Instance) -> Option<String> {
        let flags = self.suite.options.rerun_flags(&run.case, self.driver.owns_peer());
        let words = [vec!["fabricheck".into()], self.driver.command(), vec![run.selector()], flags];
        shlex::try_join(words.iter().flatten().map(String::as_str)).ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a worker's panic ends the run")
}
