//! Hands cases to workers, and finds the case after which the peer stopped serving.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use fabricheck_model::{Party, Rule};

use super::first_login::FirstLogin;
use super::{Driver, Outcome, Stop, Suite};
use crate::case::{Case, Instance, Need};
use crate::interrupt::interrupted;
use crate::report::{CaseResult, FIRST_LOGIN, Finding, Pace, Report, Verdict};

/// A run of this many cases shows each as it ends, without being asked to.
const FEW_CASES: usize = 30;

/// What may wedge a peer comes last and runs alone, so that it costs no other case its verdict.
pub(super) fn runs_last(run: &Instance) -> bool {
    run.case.has_need(Need::Disruptive)
}

/// A report with the results, in the order of the suite.
pub(super) fn run_all(suite: &Suite, driver: &dyn Driver) -> Report {
    let can_run = |run: &&Instance| {
        driver.cannot(&run.case).is_none()
            && suite.options.missing_flags(&run.case, driver.owns_peer()).is_empty()
    };
    let pace = Some(suite.runs.iter().filter(can_run).count()).filter(|&total| total > 1);
    let state = State { pace: pace.map(|total| Pace::new("cases", total)), ..State::default() };
    let schedule =
        Schedule { suite, driver, first_login: FirstLogin::default(), state: state.into() };
    let breakdown = driver.breakdown().map(|outcome| {
        schedule.state().halted = Some(format!("no plain login works: see {FIRST_LOGIN}"));
        schedule.record_first_login(
            "A plain login works",
            driver.plain_case().unwrap_or_default(),
            outcome,
        )
    });
    let jobs = suite.options.jobs_for(driver);

    let (mut alone, shared): (Vec<_>, Vec<_>) =
        (0..suite.runs.len()).partition(|&index| runs_last(&suite.runs[index]));
    if jobs > 1 && driver.has_a_peer_for_each_case() {
        alone = schedule.run_together([shared, alone].concat(), jobs);
    } else if jobs > 1 {
        alone.splice(..0, schedule.run_together(shared, jobs));
    } else {
        alone.splice(..0, shared);
    }
    alone.into_iter().for_each(|index| schedule.run_alone(index));

    let first_login = schedule.first_login.take_faults().map(|(case, outcome)| {
        schedule.record_first_login("A plain session breaks no rule", case, outcome)
    });
    let State { results, left_out, halted, .. } = std::mem::take(&mut *schedule.state());
    let can_go_on = breakdown.is_none();
    lock(&suite.specimens).is_peer_lost = halted.is_some() && can_go_on;
    let mut report = Report {
        command: driver.command().swap_remove(0),
        cases: breakdown.or(first_login).into_iter().chain(results.into_values()).collect(),
        ..Report::default()
    };
    for run in suite.runs.iter().filter(|run| driver.cannot(&run.case).is_none()) {
        let missing = suite.options.missing_flags(&run.case, driver.owns_peer());
        report.missing_flags.extend((!missing.is_empty()).then(|| (run.id.clone(), missing)));
    }
    let next = left_out.into_iter().map(|index| (runs_last(&suite.runs[index]), index)).min();
    if let Some((reason, (_, next))) = halted.zip(next).filter(|_| can_go_on) {
        let command = schedule.command_with(suite.options.arguments_from(&suite.runs[next].id));
        let command = command.unwrap_or_default();
        report.shortfalls.push(format!("{reason}. Once it serves again, go on with: {command}"));
        report.extra.insert("go_on".into(), command.into());
    }
    report
}

struct Schedule<'a> {
    suite: &'a Suite<'a>,
    driver: &'a dyn Driver,
    first_login: FirstLogin,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By the index of the run.
    results: BTreeMap<usize, CaseResult>,
    /// By worker, the last case that it played. A peer may die a moment after such a case has ended.
    latest: BTreeMap<usize, Attempt>,
    /// Why no more cases can run.
    halted: Option<String>,
    /// The cases that were not played for that reason.
    left_out: Vec<usize>,
    played: usize,
    pace: Option<Pace>,
}

impl State {
    fn count_play(&mut self) {
        self.played += 1;
        self.pace.iter_mut().for_each(|pace| pace.reach(self.played));
    }
}

/// A run that is over, and not yet recorded.
#[derive(Clone)]
struct Attempt {
    index: usize,
    outcome: Outcome,
    seconds: f64,
}

impl Schedule<'_> {
    /// Returns the cases that are still to be run, one at a time.
    fn run_together(&self, indices: Vec<usize>, jobs: usize) -> Vec<usize> {
        let queue = Mutex::new(indices.into_iter());
        let mut again = Vec::new();
        while lock(&queue).len() > 0 {
            let witnesses = Mutex::new(Vec::new());
            std::thread::scope(|scope| {
                for worker in 0..jobs {
                    let (queue, witnesses) = (&queue, &witnesses);
                    scope.spawn(move || {
                        while lock(witnesses).is_empty() {
                            let Some(index) = lock(queue).next() else { break };
                            let witness = self.play(index, worker);
                            lock(witnesses).extend(witness);
                        }
                    });
                }
            });
            again.extend(self.settle_together(std::mem::take(&mut lock(&witnesses))));
        }
        again
    }

    /// Any of the cases that ran as the peer stopped may have done it. If the peer can be restored
    /// they are to run again; otherwise one of them carries the finding and names the others.
    fn settle_together(&self, witnesses: Vec<Attempt>) -> Vec<usize> {
        if witnesses.is_empty() {
            return Vec::new();
        }
        let (latecomers, mut suspects): (Vec<_>, Vec<_>) =
            witnesses.into_iter().partition(|it| it.outcome.found_peer_gone);
        if suspects.is_empty() {
            suspects = self.blame_latest(&latecomers[0].outcome);
        }
        suspects.sort_by_key(|it| (it.outcome.verdict() != Verdict::Failed, it.index));

        let Some(reason) = self.restore(&suspects) else {
            let again: Vec<_> = suspects.into_iter().chain(latecomers).collect();
            let ids = self.ids(&again).join(", ");
            let news = format!("The peer was restored, and these will run again alone: {ids}");
            self.suite.options.output.say(news);
            return again.into_iter().map(|attempt| attempt.index).collect();
        };
        for (position, mut attempt) in suspects.into_iter().enumerate() {
            if position > 0 {
                attempt.outcome = Outcome::default();
            }
            attempt.outcome.stop = Some(Stop::Inconclusive(reason.clone()));
            self.record(attempt);
        }
        latecomers.into_iter().map(|attempt| attempt.index).collect()
    }

    fn run_alone(&self, index: usize) {
        let Some(mut witness) = self.play(index, 0) else { return };
        if witness.outcome.found_peer_gone {
            let mut culprits = self.blame_latest(&witness.outcome);
            self.restore(&culprits);
            culprits.drain(..).take(1).for_each(|culprit| self.record(culprit));
            let Some(second_try) = self.play(index, 0) else { return };
            witness = second_try;
        }
        self.restore(std::slice::from_ref(&witness));
        self.record(witness);
    }

    /// Runs a case and records it, unless it saw the peer stop serving: then that is the caller's to do.
    fn play(&self, index: usize, worker: usize) -> Option<Attempt> {
        if let Some(stop) = self.obstacle(index) {
            self.record(Attempt { index, outcome: stop.into(), seconds: 0.0 });
            return None;
        }
        let start = Instant::now();
        let (run, deadlines) = (&self.suite.runs[index], &self.suite.options.deadlines);
        let mut outcome = self.driver.run(run, worker, deadlines);
        let seconds = start.elapsed().as_secs_f64();
        self.first_login.set_aside(&mut outcome, &run.case, self.driver, worker, deadlines);
        self.state().count_play();
        let attempt = Attempt { index, outcome, seconds };
        let has_stopped = attempt.outcome.wedged || attempt.outcome.found_peer_gone;
        if has_stopped && !self.driver.has_a_peer_for_each_case() {
            return Some(attempt);
        }
        // A case that was skipped before it sent anything cannot have harmed the peer.
        if !attempt.outcome.recording.is_empty() {
            self.state().latest.insert(worker, attempt.clone());
        }
        self.record(attempt);
        None
    }

    fn obstacle(&self, index: usize) -> Option<Stop> {
        let case = &self.suite.runs[index].case;
        let missing = self.suite.options.missing_flags(case, self.driver.owns_peer());
        let missing = (!missing.is_empty()).then(|| format!("needs {}", missing.join(" and ")));
        if let Some(reason) = self.driver.cannot(case).or(missing) {
            return Some(Stop::Skipped(reason));
        }
        if interrupted() {
            return Some(Stop::interrupted());
        }
        let mut state = self.state();
        let reason = state.halted.clone()?;
        state.left_out.push(index);
        Some(Stop::Inconclusive(reason))
    }

    /// The cases that were played last, each with what the next case then found of the peer.
    fn blame_latest(&self, found: &Outcome) -> Vec<Attempt> {
        let expected = "a target that still takes connections a moment after the case".to_owned();
        let got = found.stop.as_ref().map_or("none".into(), Stop::to_string);
        let death =
            Finding::breach(Rule::named("progress-isolation"), Party::Target, expected, got);
        let mut latest = Vec::from_iter(std::mem::take(&mut self.state().latest).into_values());
        for attempt in &mut latest {
            attempt.outcome.findings.extend([&death].into_iter().chain(&found.findings).cloned());
        }
        latest
    }

    /// Restores the peer, or halts the suite and says why.
    fn restore(&self, culprits: &[Attempt]) -> Option<String> {
        let since = match &self.ids(culprits)[..] {
            [] => "the first login".to_owned(),
            [id] => (*id).to_owned(),
            ids => format!("one of {} (--jobs 1 tells which)", ids.join(", ")),
        };
        let wedged = match culprits.first().map(|it| (it.outcome.verdict(), &it.outcome.stop)) {
            // It is not at fault, as when our access was taken away.
            Some((Verdict::Inconclusive, Some(cause))) => format!("since {since}, {cause}"),
            _ => format!("the peer has served nobody since {since}"),
        };
        let halted = match self.driver.restore() {
            Ok(true) => None,
            Ok(false) => Some(wedged),
            Err(error) => Some(format!("{wedged}, and restoring it failed: {error:#}")),
        };
        let mut state = self.state();
        state.latest.clear();
        state.halted.clone_from(&halted);
        halted
    }

    fn record(&self, Attempt { index, mut outcome, seconds }: Attempt) {
        let (run, options) = (&self.suite.runs[index], self.suite.options);
        self.settle(&run.id, &run.case, &mut outcome);
        let mut result = outcome.into_result(&run.id, &run.case.title);
        result.seconds = seconds;
        if result.verdict > Verdict::Skipped {
            let flags = options.rerun_flags(&run.case, self.driver.owns_peer());
            result.rerun = self.command_with([vec![run.selector()], flags].concat());
        } else {
            result.exchanges = Vec::new();
        }
        let mut state = self.state();
        self.show(&result);
        state.results.insert(index, result);
    }

    /// No case is the cause of it, so it is a result of its own.
    fn record_first_login(&self, title: &str, case: Case, mut outcome: Outcome) -> CaseResult {
        let case = Case { title: title.into(), ..case };
        self.settle(FIRST_LOGIN, &case, &mut outcome);
        let result = outcome.into_result(FIRST_LOGIN, title);
        self.show(&result);
        result
    }

    /// Gives an outcome its last verdicts, and keeps what `--out` needs of it.
    fn settle(&self, id: &str, case: &Case, outcome: &mut Outcome) {
        let output = &self.suite.options.output;
        if output.out.is_some() {
            lock(&self.suite.specimens).offer(id, case, outcome);
        }
        self.weigh(id, outcome);
        if let Err(error) = outcome.save_evidence(id, case, output) {
            output.say(format!("{error:#}"));
        }
    }

    fn show(&self, result: &CaseResult) {
        let output = &self.suite.options.output;
        if output.details || self.suite.runs.len() <= FEW_CASES {
            output.progress(result);
        }
    }

    /// Applies what the user has said about verdicts.
    fn weigh(&self, id: &str, outcome: &mut Outcome) {
        super::accidents::excuse_outcome(outcome);
        if self.suite.options.strict {
            outcome.findings.iter_mut().for_each(|finding| finding.verdict = Verdict::Failed);
        }
        if let Some(baseline) = &self.suite.baseline {
            baseline.excuse(id, outcome);
        }
    }

    fn ids(&self, attempts: &[Attempt]) -> Vec<&str> {
        attempts.iter().map(|it| self.suite.runs[it.index].id.as_str()).collect()
    }

    /// A command line for the same peer.
    fn command_with(&self, arguments: Vec<String>) -> Option<String> {
        let words = [vec!["fabricheck".into()], self.driver.command(), arguments];
        shlex::try_join(words.iter().flatten().map(String::as_str)).ok()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a worker's panic ends the run")
}
