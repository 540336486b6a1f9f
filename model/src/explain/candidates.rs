//! The third step: which causes give this picture.

use super::fit::{Fit, fits};
use super::{Messages, Part, Release, Thread};
use crate::linux::known::{KNOWN, Known, Waiter};
use crate::linux::waits::Area;
use crate::linux::{About, History, Sign};

/// A cause that can leave the threads where they are.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub about: &'static About,
    pub source: Source,
    /// One of its messages that the log holds.
    pub message: Option<&'static str>,
    /// Those of its signs that the capture shows.
    pub signs: Vec<Sign>,
}

/// How it is known that a cause gives a picture.
#[derive(Clone, Debug)]
pub enum Source {
    Model(Box<Fit>),
    /// A fault that is known from public reports or from the lab.
    Report,
    /// What is waited for lies outside the kernel.
    Outside,
}

/// Why a cause that fits the stacks is not a candidate.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Objection {
    /// The log's kernel is too new or too old for it.
    Version,
    /// The capture is without this.
    Lacks(Sign),
}

/// What a capture of the hang shows. Of a sign that is in neither list, it says nothing.
#[derive(Clone, Debug, Default)]
pub struct Capture {
    pub shows: Vec<Sign>,
    pub lacks: Vec<Sign>,
}

/// All that is known besides the threads.
pub(super) struct Evidence<'a> {
    pub messages: &'a Messages,
    pub release: Option<Release>,
    /// The parts of the kernel that have a stack or a message in the log.
    pub areas: &'a [Area],
    /// The same, with those in which a thread only waits for work.
    pub shown: &'a [Area],
    pub capture: &'a Capture,
    /// A disk has logged trouble, or a thread is asleep in the backend.
    pub blames_disk: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Causes {
    /// Likeliest first.
    pub candidates: Vec<Candidate>,
    pub ruled_out: Vec<(&'static About, Objection)>,
    /// Faults that can end so only if further threads, which the log does not show, are in D state.
    pub unlikely: Vec<Fit>,
}

impl Candidate {
    pub fn fit(&self) -> Option<&Fit> {
        match &self.source {
            Source::Model(fit) => Some(fit),
            _ => None,
        }
    }
}

pub(super) fn causes(threads: &[Thread], evidence: &Evidence) -> Causes {
    let mut fits = fits(threads, evidence);
    fits.retain(|fit| !(evidence.blames_disk && fit.awaits_commands()));
    // What needs a D-state thread that the log lacks rests on a guess, down to the transport.
    let (fits, unlikely): (Vec<_>, _) = fits.into_iter().partition(|it| it.missing().count() == 0);
    let modelled = fits.into_iter().map(|fit| (fit.fault.about(), Source::Model(Box::new(fit))));
    let known = KNOWN.iter().filter(|known| evidence.shows(known, threads));
    let known =
        known.map(|it| (&it.about, if it.is_outside { Source::Outside } else { Source::Report }));

    let mut causes = Causes { unlikely, ..Causes::default() };
    let mut names = rustc_hash::FxHashSet::default();
    for (about, source) in modelled.chain(known).filter(|(about, _)| names.insert(about.name)) {
        let signs = about.signs.iter().copied().filter(|it| evidence.capture.shows.contains(it));
        let (signs, message) = (signs.collect(), evidence.messages.find(about.messages));
        match evidence.objection(about) {
            Some(objection) => causes.ruled_out.push((about, objection)),
            None => causes.candidates.push(Candidate { about, source, message, signs }),
        }
    }

    // One that no released kernel has is not named without another fault, unless the capture shows it.
    let is_plausible =
        |it: &Candidate| it.about.history != History::NeverReleased || !it.signs.is_empty();
    if !causes.candidates.iter().any(|it| it.fit().is_some() && is_plausible(it)) {
        causes.candidates.retain(is_plausible);
    }
    // A slow disk or target is commoner than any fault that leaves the same wait. Among those, a log that gives
    // no version, and no message of an older fault, is taken to be of a current kernel.
    let rank = |it: &Candidate| match &it.source {
        Source::Model(fit) if !fit.awaits_commands() => 0,
        Source::Outside => 1,
        _ if it.message.is_some() => 2,
        _ if evidence.release.is_none() && it.about.history != History::Current => 3,
        _ => 2,
    };
    causes
        .candidates
        .sort_by_key(|it| (!is_plausible(it), it.message.is_none(), it.signs.is_empty(), rank(it)));
    causes
}

impl Evidence<'_> {
    fn shows(&self, known: &Known, threads: &[Thread]) -> bool {
        let mut taken = Vec::new();
        // Nothing outside the kernel ends a circle of waits.
        let is_start = |it: &Thread| matches!(&it.part, Part::Suspect { circle } if circle.is_none() || !known.is_outside);
        let mut find = |Waiter { needs, under }: &Waiter| {
            let fits = |(index, thread): &(usize, &Thread)| {
                thread.wait.need().is_some_and(|need| needs.contains(&need))
                    && thread.stack.is_under(under)
                    && if taken.is_empty() { is_start(thread) } else { thread.is_placed() }
                    && !taken.contains(index)
            };
            let found = threads.iter().enumerate().find(fits);
            taken.extend(found.map(|(index, _)| index));
            found.is_some()
        };
        known.waiters.iter().all(&mut find)
            && (known.areas.is_empty() || known.areas.iter().any(|area| self.areas.contains(area)))
            && self.suggests(&known.about)
    }

    pub(super) fn suggests(&self, about: &About) -> bool {
        (!about.needs_message || self.messages.find(about.messages).is_some())
            && self.messages.find(about.unless_logged).is_none()
            && about.area.is_none_or(|area| self.shown.contains(&area))
    }

    fn objection(&self, about: &About) -> Option<Objection> {
        let is_out_of_range = self.release.is_some_and(|Release { version, has_backports }| {
            matches!(about.history, History::GoneBy(major, minor) if version >= (major, minor))
                || about.since > Some(version) && !has_backports
        });
        let lacking = about.signs.iter().find(|sign| self.capture.lacks.contains(sign));
        is_out_of_range.then_some(Objection::Version).or(lacking.copied().map(Objection::Lacks))
    }
}
