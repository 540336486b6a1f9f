//! How well the endings of each fault of the models match the stacks.

use super::candidates::Evidence;
use super::endings::endings;
use super::{Messages, Thread};
use crate::check::{Counterexample, Outside, Place, Stay, Wait};
use crate::linux::waits::initiator::CACHE_FLUSH;
use crate::linux::waits::need::LOGIN_REQUEST;
use crate::linux::waits::target::{LUN_REFERENCES, ONE_COMMAND, SESSION_COMMANDS};
use crate::linux::{Fault, History};
use crate::models::Entry;

/// A fault of a model that can leave the threads where they are.
#[derive(Clone, Debug)]
pub struct Fit {
    pub fault: Fault,
    pub model: &'static Entry,
    /// The shortest run that does.
    pub ending: Counterexample,
    /// Where it puts threads that the log does not show, and that those in the log wait for.
    pub unseen: Vec<&'static Place>,
    /// How many of the places that the log shows it accounts for.
    explained: usize,
    /// Where the log first has a message of the fault. What comes later may be an effect.
    logged_at: Option<usize>,
}

impl Fit {
    /// The places at which it needs a thread in D state that the log does not show.
    pub fn missing(&self) -> impl Iterator<Item = &'static Place> {
        self.unseen
            .iter()
            .copied()
            .filter(|place| matches!(place.stay, Stay::Blocked | Stay::Locked))
    }

    /// Whether it ends with a wait for commands, which a stuck disk would cause as well.
    pub(super) fn awaits_commands(&self) -> bool {
        let causes = self.ending.waits.iter().filter(|wait| wait.root_cause);
        let sites = [SESSION_COMMANDS, ONE_COMMAND, LUN_REFERENCES, CACHE_FLUSH];
        causes
            .filter_map(|wait| wait.at)
            .any(|at| sites.iter().any(|it| it.functions.contains(&at.functions[0])))
    }

    /// A cause is likelier if it supposes less: fewer unseen threads, no patched kernel, nothing that
    /// the log does not mention, fewer accidents and other faults, fewer steps.
    fn unlikeliness(&self) -> (usize, bool, usize, usize, usize) {
        let needs_patch = self.fault.about().history == History::NeverReleased;
        let steps = &self.ending.steps;
        // No sound initiator skips a CmdSN on one connection.
        let accidents = steps
            .iter()
            .filter(|it| matches!(it.outside, Some(Outside::Accident(_) | Outside::EarlyWrite)));
        (
            self.missing().count(),
            needs_patch,
            self.logged_at.unwrap_or(usize::MAX),
            accidents.count() + self.fault.rests_on().iter().count(),
            steps.len(),
        )
    }
}

/// The faults that account for the most of the stacks, each with its best ending, likeliest first.
pub(super) fn fits(threads: &[Thread], evidence: &Evidence) -> Vec<Fit> {
    let (sightings, Evidence { messages, areas, .. }) = (Sightings::of(threads), evidence);
    let fit_of = |fault: Fault| {
        let models = Entry::all().iter().filter(|it| it.places.iter().any(|at| sightings.has(at)));
        let models = models.filter(|it| !it.apart_from.iter().any(|area| areas.contains(area)));
        // One fault can strike in several models at once.
        models
            .filter_map(|model| best_ending(model, fault, messages, &sightings))
            .reduce(|first, next| Fit { explained: first.explained + next.explained, ..first })
    };
    let mut fits: Vec<_> =
        Fault::all().filter(|it| evidence.suggests(it.about())).filter_map(fit_of).collect();
    let most = fits.iter().map(|fit| fit.explained).max();
    fits.retain(|fit| Some(fit.explained) == most);
    fits.sort_by_key(Fit::unlikeliness);
    fits
}

fn best_ending(
    model: &'static Entry,
    fault: Fault,
    messages: &Messages,
    sightings: &Sightings,
) -> Option<Fit> {
    let endings = endings(model, fault);
    let logged_at = endings.first().and_then(|_| messages.position(fault.about().messages));
    let fits = endings.into_iter().filter_map(|ending| {
        let (explained, unseen) = sightings.compare(&ending)?;
        Some(Fit { fault, model, ending, unseen, explained, logged_at })
    });
    fits.min_by_key(|fit| (std::cmp::Reverse(fit.explained), fit.unlikeliness()))
}

/// Which places of the models the log shows.
struct Sightings {
    /// Each is here twice if several threads are at it.
    shown: Vec<&'static Place>,
    /// Those at which the trouble may start.
    suspected: Vec<&'static Place>,
    /// Those whose thread is in the log, wherever it is.
    played: Vec<&'static Place>,
}

impl Sightings {
    fn of(threads: &[Thread]) -> Self {
        let places = |test: &dyn Fn(&Thread, &Place) -> bool| {
            let all = Entry::all().iter().flat_map(|entry| entry.places).copied();
            all.filter(|at| threads.iter().any(|it| it.is_placed() && test(it, at))).collect()
        };
        // The models have a silent peer as an actor, and no thread that waits for it.
        let awaits_peer = threads.iter().any(|it| it.wait.need() == Some(&LOGIN_REQUEST));
        let mut shown = Vec::new();
        for place in Entry::all().iter().flat_map(|entry| entry.places).copied() {
            let there = threads.iter().filter(|it| it.is_placed() && it.stack.is_at(place));
            let count = if shown.contains(&place) { 0 } else { there.take(2).count() };
            shown.extend(std::iter::repeat_n(place, count));
        }
        Self {
            shown,
            suspected: places(&|it, at| it.stack.is_at(at) && (it.is_suspect() || awaits_peer)),
            played: places(&|it, at| it.stack.passes_through(at.role)),
        }
    }

    fn has(&self, place: &Place) -> bool {
        self.shown.contains(&place)
    }

    /// How many of the ending's waits the stacks show, and the places that it needs besides: those behind these waits,
    /// the other root causes, and a closer's. Nothing if it accounts for no suspect, or needs a thread elsewhere than
    /// the stacks show it.
    fn compare(&self, ending: &Counterexample) -> Option<(usize, Vec<&'static Place>)> {
        if let Some(place) = ending.crash {
            return self.has(place).then_some((1, Vec::new()));
        }
        let mut left = self.shown.clone();
        let mut take =
            |at| left.iter().position(|&it| it == at).map(|it| left.swap_remove(it)).is_some();
        let (seen, rest): (Vec<_>, Vec<_>) =
            ending.waits.iter().partition(|it| it.at.is_some_and(&mut take));
        let is_needed = |wait: &Wait| {
            wait.root_cause
                || wait.at.is_some_and(|at| at.role.contains(&"iscsit_close_connection"))
                || seen.iter().any(|it| it.behind(&ending.waits).any(|it| it == wait))
        };
        let mut unseen = Vec::new();
        for place in rest.into_iter().filter(|it| is_needed(it)).filter_map(|it| it.at) {
            unseen.extend((!unseen.contains(&place)).then_some(place));
        }
        let has_suspect = seen.iter().filter_map(|it| it.at).any(|at| self.suspected.contains(&at));
        let is_elsewhere = unseen.iter().any(|place| self.played.contains(place));
        (has_suspect && !is_elsewhere).then_some((seen.len(), unseen))
    }
}
