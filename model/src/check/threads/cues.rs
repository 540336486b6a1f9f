//! Holds a running kernel to a model that is made of [`Threads`].

use super::{Progress, Shared, Threads, Turn};
use crate::check::{Fit, Fitting, ProbeEvent, Probed, Sight};

/// An event of a kernel in a model's terms.
#[derive(Clone, Copy, Debug)]
pub struct Cue<'a> {
    pub event: &'a ProbeEvent,
    /// As in [`Thread::shown_as`](super::Thread::shown_as).
    pub shows: &'static str,
    /// As in [`Thread::about`](super::Thread::about).
    pub object: usize,
}

impl<S: Shared> Threads<S> {
    /// Matches the cues of one run. Its silence after them counts only if they are `all` that it gave.
    pub fn fit(&self, cues: &[Cue], are_all: bool) -> Fitting {
        let mut fit = Fit::new(self);
        for cue in cues {
            fit.step(cue.event, |_, &turn| self.sight(turn, Some(cue)));
            let mut misuses = self.invariants.iter().filter(|it| it.rule == "model-use-after-free");
            if let Some(broken) =
                misuses.find(|it| fit.states().all(|state| !(it.holds)(self, state)))
            {
                fit.give_up(format!(
                    "the kernel has broken \"{}\", and the model says nothing of what follows",
                    broken.claim
                ));
            }
        }
        let mut fitting = fit.finish(|_, &turn| self.sight(turn, None));
        fitting.departure.take_if(|it| it.event.is_none() && !are_all);
        fitting
    }

    /// The kind of each line, as [`Fitting::seen`] has it.
    pub fn kinds(&self) -> Vec<&'static str> {
        let lines = self.threads.iter().flat_map(|thread| &thread.lines);
        let mut kinds = Vec::from_iter(lines.map(|line| line.text));
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    fn sight(&self, turn: Turn, cue: Option<&Cue>) -> Sight {
        let object = self.threads[turn.thread].object;
        match self.line(turn).probe {
            None => Sight::Unseen,
            Some(probe) if cue.is_some_and(|it| (it.shows, it.object) == (probe, object)) => {
                Sight::Shows
            }
            Some(_) => Sight::Other,
        }
    }
}

impl<S: Shared> Probed for Threads<S> {
    fn kind(&self, _: &Progress<S>, &turn: &Turn) -> &'static str {
        self.line(turn).text
    }

    fn is_due(&self, _: &Progress<S>, &turn: &Turn) -> bool {
        self.is_urgent(turn)
    }
}
