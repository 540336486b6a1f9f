//! After the last case: for each cause, the smallest case that shows it, and a script that does.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::shrink::{Answer, lesser, shrink};
use super::specimen::Specimens;
use super::{Deadlines, Driver, Options, Specimen};
use crate::case::{Case, Instance, Need, Setting, Step};
use crate::interrupt::interrupted;
use crate::report::{Clue, Document, Pace, Report, Reproduction};

/// No smaller case is begun after this long.
const TIME_TO_SHRINK: Duration = Duration::from_secs(5);
/// How many runs of one cause a script is tried from.
const MOST_SPECIMENS: usize = 6;
/// No further one of them is begun after this long.
const TIME_TO_WRITE: Duration = Duration::from_secs(60);

/// Writes scripts that show a finding without fabricheck.
pub(crate) trait Scribe: Send + Sync {
    /// Whether a peer that keeps the rules passes the case.
    fn is_fair(&self, case: &Case) -> bool;

    /// The script, or else why there is none. The peer is only touched if it `may_try`.
    fn write(&self, specimen: &Specimen, may_try: bool, deadlines: &Deadlines) -> Result<Written>;
}

pub(crate) struct Written {
    pub script: String,
    /// It has shown the fault on the peer, and none on a peer that keeps the rules.
    pub confirmed: bool,
    /// How it was tried.
    pub note: String,
}

struct Workshop<'a> {
    driver: &'a dyn Driver,
    options: &'a Options,
    is_peer_lost: AtomicBool,
}

/// Adds a reproduction to one finding of each cause. The verdicts are settled by now, and stay as they are.
pub(super) fn add_to(
    report: &mut Report,
    specimens: &Specimens,
    driver: &dyn Driver,
    options: &Options,
) {
    let mut document = Document::of(report);
    document.find_causes();
    let lists = document.causes.iter().map(|cause| {
        let findings = || cause.findings.iter().map(|&place| &document.findings[place]);
        // The finding that speaks for a cause is among its gravest, and outside the baseline if any is.
        let is_of_it = |it: &&Specimen| {
            findings().any(|own| {
                (&own.case, &own.message) == (&it.id, &it.finding().message)
                    && (own.verdict, own.is_known()) == (cause.verdict, cause.known)
            })
        };
        let mut list = Vec::from_iter(specimens.all().filter(is_of_it));
        list.sort_by_cached_key(|it| (it.finding().rule.id != cause.rule, it.size()));
        // What keeps one specimen from a script often keeps its like from one too.
        let mut symptoms = BTreeSet::new();
        let (mut list, alike): (Vec<_>, Vec<_>) =
            list.into_iter().partition(|it| symptoms.insert(Specimen::symptom(it.finding())));
        list.extend(alike);
        list.truncate(MOST_SPECIMENS);
        list
    });
    // What uses the disk has the first worker's blocks, which any target has.
    let goes_alone = |it: &&Specimen| {
        it.outcome.wedged || it.case.has_need(Need::Disruptive) || it.case.blocks_used() > 0
    };
    let (mut alone, together): (Vec<_>, Vec<_>) =
        lists.filter(|it| !it.is_empty()).partition(|it| it.iter().any(goes_alone));
    alone.sort_by_key(|list| list.iter().any(|it| it.case.has_need(Need::Disruptive)));

    let workshop = Workshop { driver, options, is_peer_lost: specimens.is_peer_lost.into() };
    let state = Mutex::new((
        Pace::new("reproducers", alone.len() + together.len()),
        &mut report.reproductions,
    ));
    let keep = |(specimen, reproduction): (&Specimen, Reproduction)| {
        let (pace, done) = &mut *state.lock().expect("a worker's panic ends the run");
        done.push((specimen.id.clone(), specimen.finding().message.clone(), reproduction));
        pace.reach(done.len());
    };
    let (next, jobs) = (AtomicUsize::new(0), options.jobs_for(driver));
    // The other workers' trials may be why one failed, so it gets another by itself.
    let may_be_disturbed = jobs > 1 && driver.scribe().is_some();
    let work = |worker| {
        let mut failed = Vec::new();
        while let Some(list) = together.get(next.fetch_add(1, Ordering::Relaxed)) {
            match workshop.reproduce(list, worker) {
                (_, it) if it.script.is_none() && may_be_disturbed => failed.push(list),
                made => keep(made),
            }
        }
        failed
    };
    let again = std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..jobs).map(|worker| scope.spawn(move || work(worker))));
        let ends = workers.into_iter().map(|it| it.join().expect("a worker's panic ends the run"));
        Vec::from_iter(ends.flatten())
    });
    again.into_iter().chain(&alone).for_each(|list| keep(workshop.reproduce(list, 0)));
}

impl Workshop<'_> {
    fn reproduce<'s>(&self, list: &[&'s Specimen], worker: usize) -> (&'s Specimen, Reproduction) {
        let smallest = self.smallest(list[0], worker);
        let tries = smallest.iter().map(|it| (list[0], it)).chain(list.iter().map(|&it| (it, it)));
        let (start, mut lack) = (Instant::now(), None);
        for (origin, specimen) in tries {
            if lack.is_some() && start.elapsed() > TIME_TO_WRITE {
                break;
            }
            match self.write(specimen) {
                Ok(Written { script, confirmed, note }) => {
                    return (
                        origin,
                        Reproduction {
                            script: Some(script),
                            confirmed,
                            ..describe(specimen, note)
                        },
                    );
                }
                Err(error) => drop(lack.get_or_insert(error)),
            }
        }
        let note = format!("There is no script: {:#}.", lack.expect("there was a try"));
        (list[0], describe(smallest.as_ref().unwrap_or(list[0]), note))
    }

    fn write(&self, specimen: &Specimen) -> Result<Written> {
        let scribe = self.driver.scribe().ok_or_else(|| {
            anyhow!("scripts are written for iSCSI targets over TCP, and for Linux's in the lab")
        })?;
        anyhow::ensure!(!interrupted(), "the run was interrupted");
        // A script does not pass the guard.
        anyhow::ensure!(
            !specimen.outcome.has_withheld,
            "its case has a request that the flags do not allow"
        );
        // What has once stopped a peer is tried again only on one that can be brought back.
        let may_try = self.may_play() && (!specimen.outcome.wedged || self.driver.can_restore());
        let written = scribe.write(specimen, may_try, &self.options.deadlines);
        if may_try && specimen.outcome.wedged {
            self.restore(0);
        }
        written
    }

    fn may_play(&self) -> bool {
        !interrupted() && !self.is_peer_lost.load(Ordering::Relaxed)
    }

    /// A peer that could not be restored may only have been slow, so it gets a plain case and all the patience.
    fn restore(&self, worker: usize) {
        let is_back = self.driver.restore().unwrap_or(false)
            || self.driver.plain_case().is_none_or(|case| {
                let run = Instance { id: String::new(), path: None, case };
                !self.driver.run(&run, worker, &self.options.deadlines).wedged
            });
        if !is_back && !self.is_peer_lost.swap(true, Ordering::Relaxed) {
            self.options
                .output
                .say("The peer stopped serving while a case was being made smaller.");
        }
    }

    /// The least case that has been seen to show the same symptom, if any did.
    fn smallest(&self, original: &Specimen, worker: usize) -> Option<Specimen> {
        // Only a peer that we can call at will is asked again.
        self.driver.plain_case()?;
        let is_fair = |case: &Case| self.driver.scribe().is_some_and(|it| it.is_fair(case));
        // An `expect` is right only after the steps that it was written for, and a monitor always is.
        let stays_fair = is_fair(&original.case);
        let may_change =
            stays_fair || !matches!(original.finding().clue, Clue::Expectation | Clue::Rebuff);
        let (start, mut best) = (Instant::now(), None);
        let mut try_out = |case: &Case| {
            if !self.may_play()
                || start.elapsed() > TIME_TO_SHRINK
                || (original.outcome.wedged && !self.driver.can_restore())
            {
                return Answer::GiveUp;
            }
            let is_allowed =
                Need::ALL.iter().all(|&need| !case.has_need(need) || original.case.has_need(need));
            let is_worth_it = is_allowed
                && case.is_well_formed()
                && self.driver.cannot(case).is_none()
                && (*case == original.case || (may_change && (!stays_fair || is_fair(case))));
            match is_worth_it.then(|| self.play(original, case, worker)).flatten() {
                Some(specimen) => Answer::Fails(best.insert(specimen).case.steps.len()),
                None => Answer::Passes,
            }
        };

        let mut case = original.case.clone();
        let mut adopt = |case: &mut Case, other: Case| {
            let is_better = other != *case && matches!(try_out(&other), Answer::Fails(_));
            is_better.then(|| *case = other).is_some()
        };
        let cut = Case { steps: case.steps[..steps_needed(original)].to_vec(), ..case.clone() };
        adopt(&mut case, cut);
        let plain = Case { with: Setting::default(), ..case.clone() };
        adopt(&mut case, plain);
        while lesser(&case.steps).into_iter().any(|steps| {
            let other = Case { steps, ..case.clone() };
            adopt(&mut case, other)
        }) {}
        let _ = shrink(&case.steps, |steps| {
            Ok(try_out(&Case { steps: steps.to_vec(), ..case.clone() }))
        });
        // Even as it is, the case is to have this worker's blocks.
        best.or_else(|| {
            (self.may_play() && !original.outcome.wedged && original.case.blocks_used() > 0)
                .then(|| self.play(original, &original.case, worker))?
        })
    }

    fn play(&self, original: &Specimen, case: &Case, worker: usize) -> Option<Specimen> {
        // The fault has had all the patience once. Here it is only recognised.
        let Deadlines { timeout, patience } = self.options.deadlines;
        let run = Instance { id: original.id.clone(), path: None, case: case.clone() };
        let outcome =
            self.driver.run(&run, worker, &Deadlines::new(timeout, patience.min(2 * timeout)));
        if outcome.wedged {
            self.restore(worker);
        }
        let wanted = Specimen::symptom(original.finding());
        let index = outcome.findings.iter().position(|it| Specimen::symptom(it) == wanted)?;
        Some(Specimen { id: run.id, case: run.case, outcome, index })
    }
}

/// How many of the case's steps it took to show the finding, with the checks that follow the last.
fn steps_needed(specimen: &Specimen) -> usize {
    let (steps, cues) = (&specimen.case.steps, &specimen.outcome.cues.steps);
    let is_seen_at_once = matches!(specimen.finding().clue, Clue::Event | Clue::Login);
    let frame = specimen.finding().frame.filter(|_| is_seen_at_once);
    let cue = frame.and_then(|frame| cues.iter().position(|it| it.frames.contains(&frame)));
    let number = cue.and_then(|cue| Some(Step::unroll(steps).get(cue)?.0)).unwrap_or(steps.len());
    number + steps[number..].iter().take_while(|it| matches!(it, Step::Expect(_))).count()
}

fn describe(specimen: &Specimen, note: String) -> Reproduction {
    const MESSAGES: usize = 40;
    let finding = specimen.finding();
    let last = match finding.clue {
        Clue::Debt { until, .. } => Some(until),
        _ => finding.frame,
    };
    let mut exchanges = specimen.outcome.exchanges.clone();
    exchanges.retain(|it| last.is_none_or(|last| it.frame <= last));
    exchanges.drain(..exchanges.len().saturating_sub(MESSAGES));
    let (expected, got) = (finding.expected.clone(), finding.got.clone());
    Reproduction {
        case: specimen.case.to_yaml(),
        expected,
        got,
        exchanges,
        frame: finding.frame,
        script: None,
        confirmed: false,
        note,
    }
}
