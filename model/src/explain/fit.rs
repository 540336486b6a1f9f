//! How well the endings of each fault of the models match the stacks.

use super::endings::endings;
use super::{Messages, Thread};
use crate::check::{Counterexample, Outside, Place, Stay};
use crate::linux::waits::Area;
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
        let sites = [SESSION_COMMANDS, ONE_COMMAND, LUN_REFERENCES];
        causes
            .filter_map(|wait| wait.at)
            .any(|at| sites.iter().any(|it| it.functions.contains(&at.functions[0])))
    }

    /// A cause is likelier if it supposes less: fewer unseen threads, no patched kernel, nothing that
    /// the log does not mention, fewer accidents, fewer steps.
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
            accidents.count(),
            steps.len(),
        )
    }
}

/// The faults that account for the most of the stacks, each with its best ending, likeliest first.
pub(super) fn fits(threads: &[Thread], messages: &Messages, areas: &[Area]) -> Vec<Fit> {
    let sightings = Sightings::of(threads);
    let fit_of = |fault: Fault| {
        let models = Entry::all().iter().filter(|it| it.places.iter().any(|at| sightings.has(at)));
        let models = models.filter(|it| !it.apart_from.iter().any(|area| areas.contains(area)));
        // One fault can strike in several models at once.
        models
            .filter_map(|model| best_ending(model, fault, messages, &sightings))
            .reduce(|first, next| Fit { explained: first.explained + next.explained, ..first })
    };
    let mut fits: Vec<_> = Fault::all().filter_map(fit_of).collect();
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
        let (explained, unseen) = sightings.compare(&ending, logged_at.is_some())?;
        Some(Fit { fault, model, ending, unseen, explained, logged_at })
    });
    fits.min_by_key(|fit| (std::cmp::Reverse(fit.explained), fit.unlikeliness()))
}

/// Which places of the models the log shows.
struct Sightings {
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
        Self {
            shown: places(&|it, at| it.stack.is_at(at)),
            suspected: places(&|it, at| it.stack.is_at(at) && (it.is_suspect() || awaits_peer)),
            played: places(&|it, at| it.stack.passes_through(at.role)),
        }
    }

    fn has(&self, place: &Place) -> bool {
        self.shown.contains(&place)
    }

    /// How many of the ending's places the stacks show, and the places behind those that they do not.
    /// Nothing if it accounts for no suspect, or needs a thread elsewhere than the stacks show it.
    ///
    /// A log may be an excerpt. So if it has a message of the fault, one of the threads that hang side by side will do.
    fn compare(
        &self,
        ending: &Counterexample,
        is_logged: bool,
    ) -> Option<(usize, Vec<&'static Place>)> {
        if let Some(place) = ending.crash {
            return self.has(place).then_some((1, Vec::new()));
        }
        let seen: Vec<_> =
            ending.waits.iter().filter(|it| it.at.is_some_and(|at| self.has(at))).collect();
        let mut unseen = Vec::new();
        let behind = seen.iter().flat_map(|wait| wait.behind(&ending.waits));
        let beside = ending.waits.iter().filter(|wait| wait.root_cause && !is_logged);
        for place in behind.chain(beside).filter_map(|it| it.at) {
            if !self.has(place) && !unseen.contains(&place) {
                unseen.push(place);
            }
        }
        let has_suspect = seen.iter().filter_map(|it| it.at).any(|at| self.suspected.contains(&at));
        let is_elsewhere = unseen.iter().any(|place| self.played.contains(place));
        (has_suspect && !is_elsewhere).then_some((seen.len(), unseen))
    }
}
