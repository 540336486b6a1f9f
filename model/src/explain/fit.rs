//! How well the endings of each fault match the stacks.

use super::{Candidate, Messages, Stack};
use crate::check::{Counterexample, Outside, Place, Search, Stay};
use crate::linux::{Fault, History};
use crate::models::{Bound, Entry, Setup};

/// An old connection and a new one reach every ending; a third only adds retries.
const CONNECTIONS: u8 = 2;

pub(super) struct Fit {
    pub candidate: Candidate,
    /// How many of the places that the log shows it accounts for.
    pub explained: usize,
    /// Where the log first has a message of the fault. What comes later may be an effect.
    logged_at: Option<usize>,
}

impl Fit {
    /// The threads that it needs in D state, and that the log does not show.
    pub(super) fn missing(&self) -> usize {
        self.candidate.unseen.iter().filter(|place| place.stay == Stay::Blocked).count()
    }

    /// A cause is likelier if it supposes less: fewer unseen threads, no patched kernel, nothing that
    /// the log does not mention, fewer accidents, fewer steps.
    pub(super) fn unlikeliness(&self) -> (usize, bool, usize, usize, usize) {
        let Candidate { fault, ending: Counterexample { steps, .. }, .. } = &self.candidate;
        let needs_patch = fault.history() == History::NeverReleased;
        let accidents = steps.iter().filter(|it| matches!(it.outside, Some(Outside::Accident(_))));
        (
            self.missing(),
            needs_patch,
            self.logged_at.unwrap_or(usize::MAX),
            accidents.count(),
            steps.len(),
        )
    }
}

/// For each fault that can account for any of the stacks, its best ending.
pub(super) fn fits(stacks: &[Stack], messages: &Messages) -> Vec<Fit> {
    let is_shown = |place: &&Place| stacks.iter().any(|stack| stack.is_at(place));
    let fit_of = |fault: Fault| {
        let models = Entry::all().iter().filter(|it| it.places.iter().any(is_shown));
        // One fault can strike in several models at once.
        models
            .filter_map(|model| best_ending(model, fault, messages, stacks))
            .reduce(|first, next| Fit { explained: first.explained + next.explained, ..first })
    };
    Fault::all().filter_map(fit_of).collect()
}

fn best_ending(
    model: &'static Entry,
    fault: Fault,
    messages: &Messages,
    stacks: &[Stack],
) -> Option<Fit> {
    let setup = Setup::new(model).with_fault(fault).ok()?;
    let setup = setup.clone().with_bound(Bound::Connections, CONNECTIONS).unwrap_or(setup);
    let (message, logged_at) =
        (messages.find(fault.messages()), messages.position(fault.messages()));
    let endings = setup.endings(&mut Search::default()).into_iter();
    let fits = endings.filter_map(|ending| {
        let (explained, unseen) = compare(&ending, stacks)?;
        Some(Fit {
            candidate: Candidate { fault, model, ending, unseen, message },
            explained,
            logged_at,
        })
    });
    fits.min_by_key(|fit| (std::cmp::Reverse(fit.explained), fit.unlikeliness()))
}

/// How many of the ending's places the stacks show, and the places behind those that they do not.
/// Nothing if they show none, or show a thread elsewhere than the ending needs it.
fn compare(ending: &Counterexample, stacks: &[Stack]) -> Option<(usize, Vec<&'static Place>)> {
    let shows = |place: &Place| stacks.iter().any(|stack| stack.is_at(place));
    if let Some(place) = ending.crash {
        return shows(place).then_some((1, Vec::new()));
    }

    let seen: Vec<_> = ending.waits.iter().filter(|wait| wait.at.is_some_and(shows)).collect();
    let mut unseen = Vec::new();
    for place in seen.iter().flat_map(|wait| wait.behind(&ending.waits)).filter_map(|it| it.at) {
        if !shows(place) && !unseen.contains(&place) {
            unseen.push(place);
        }
    }
    let is_elsewhere = |place: &&Place| stacks.iter().any(|stack| stack.passes_through(place.role));
    (!seen.is_empty() && !unseen.iter().any(is_elsewhere)).then_some((seen.len(), unseen))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    #[ignore = "explores the target model sixteen times"]
    fn a_further_connection_adds_no_ending() {
        let model = Entry::find("iser-target").unwrap();
        for &fault in model.faults {
            let places = |connections| {
                let setup = Setup::new(model).with_fault(fault).unwrap();
                let setup = setup.with_bound(Bound::Connections, connections).unwrap();
                let endings = setup.endings(&mut Search::default()).into_iter();
                let names = |it: Counterexample| {
                    BTreeSet::from_iter(it.waits.iter().filter_map(|wait| Some(wait.at?.functions)))
                };
                endings.map(names).collect::<BTreeSet<_>>()
            };
            assert_eq!(places(CONNECTIONS), places(CONNECTIONS + 1), "{fault:?}");
        }
    }
}
