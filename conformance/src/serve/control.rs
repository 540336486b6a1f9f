//! A failed command is held against an initiator only if it works with a target that does nothing unusual.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;

use super::Work;
use crate::case::{Case, Expect, SessionKind, Setting, Step};
use crate::suite::{Outcome, Stop};

/// For each kind of work that was tried, why the command fails against a plain target, if it does.
#[derive(Default)]
pub(crate) struct Controls(Mutex<BTreeMap<Work, Option<String>>>);

impl Controls {
    /// `play` gives a case's outcome, and whether its last finding rests on the command having failed.
    pub fn run(
        &self,
        case: &Case,
        play: impl Fn(&Case, Work) -> Result<(Outcome, bool)>,
    ) -> Outcome {
        let work = Work::of(case);
        let play = |case: &Case| {
            play(case, work)
                .unwrap_or_else(|error| (Stop::Inconclusive(format!("{error:#}")).into(), false))
        };
        let (mut outcome, by_exit_status) = play(case);
        if by_exit_status {
            let mut controls = self.0.lock().expect("a worker's panic ends the run");
            let control = || play(&plain(work)).0.stop.map(|stop| stop.to_string());
            if let Some(reason) = controls.entry(work).or_insert_with(control) {
                outcome.findings.pop();
                outcome.stop = Some(Stop::Inconclusive(reason.clone()));
            }
        }
        outcome
    }
}

fn plain(work: Work) -> Case {
    let or_skip = Some("the command fails against a plain target too".into());
    let expect = Expect { success: Some(true), or_skip, ..Expect::default() };
    let session = (work == Work::Discover).then_some(SessionKind::Discovery);
    let with = Setting { session, ..Setting::default() };
    Case { with, steps: vec![Step::Expect(Box::new(expect))], ..Case::default() }
}
