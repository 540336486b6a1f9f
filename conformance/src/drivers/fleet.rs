//! Several labs side by side, for a driver whose lab takes only one case at a time.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};

use crate::case::{Case, Instance};
use crate::engine::{Deadlines, Driver, Outcome, Scribe, Stop};
use crate::report::Moves;
use crate::stands::lab::MAX_LABS;

type Start = Box<dyn Fn() -> Result<Box<dyn Driver>> + Send + Sync>;

/// Each worker has a driver of its own, and each case a fresh lab.
pub(super) struct Fleet {
    first: Member,
    /// Those of the other workers, each started when it is first needed.
    others: [OnceLock<Result<Member>>; MAX_LABS - 1],
    start: Start,
    usual_jobs: usize,
}

struct Member {
    driver: Box<dyn Driver>,
    is_used: AtomicBool,
}

impl Member {
    fn new(driver: Box<dyn Driver>) -> Self {
        Self { driver, is_used: AtomicBool::new(false) }
    }
}

impl Fleet {
    /// `start` gives one more driver like `first`.
    pub fn new(first: Box<dyn Driver>, usual_jobs: usize, start: Start) -> Self {
        Self { first: Member::new(first), others: Default::default(), start, usual_jobs }
    }

    fn fresh_driver(&self, worker: usize) -> Result<&dyn Driver> {
        let member = match worker.checked_sub(1) {
            None => &self.first,
            Some(index) => {
                let started = self.others[index].get_or_init(|| (self.start)().map(Member::new));
                started.as_ref().map_err(|error| anyhow!("{error:#}"))?
            }
        };
        if member.is_used.swap(true, Ordering::Relaxed) {
            member.driver.restore()?;
        }
        Ok(&*member.driver)
    }
}

impl Driver for Fleet {
    fn command(&self) -> Vec<String> {
        self.first.driver.command()
    }

    fn about(&self) -> BTreeMap<String, String> {
        self.first.driver.about()
    }

    fn moves(&self) -> Moves {
        let mut moves = self.first.driver.moves();
        let others = self.others.iter().filter_map(OnceLock::get).flatten();
        others.for_each(|member| moves.merge(member.driver.moves()));
        moves
    }

    fn owns_peer(&self) -> bool {
        true
    }

    fn has_a_peer_for_each_case(&self) -> bool {
        true
    }

    fn max_jobs(&self) -> usize {
        MAX_LABS
    }

    fn usual_jobs(&self) -> usize {
        self.usual_jobs
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        self.first.driver.cannot(case)
    }

    fn breakdown(&self) -> Option<Outcome> {
        self.first.driver.breakdown()
    }

    fn plain_case(&self) -> Option<Case> {
        self.first.driver.plain_case()
    }

    fn scribe(&self) -> Option<&dyn Scribe> {
        self.first.driver.scribe()
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        match self.fresh_driver(worker) {
            Ok(driver) => driver.run(run, 0, deadlines),
            Err(error) => Stop::Inconclusive(format!("{error:#}")).into(),
        }
    }

    /// The next case restores its own lab.
    fn restore(&self) -> Result<bool> {
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};
    use std::time::Duration;

    use super::*;

    /// A peer that notes what is done to it under its number.
    struct Noting(usize, Arc<Mutex<Vec<String>>>);

    impl Driver for Noting {
        fn command(&self) -> Vec<String> {
            Vec::new()
        }

        fn about(&self) -> BTreeMap<String, String> {
            BTreeMap::new()
        }

        fn cannot(&self, _: &Case) -> Option<String> {
            None
        }

        fn run(&self, _: &Instance, _: usize, _: &Deadlines) -> Outcome {
            self.1.lock().unwrap().push(format!("run {}", self.0));
            Outcome::default()
        }

        fn restore(&self) -> Result<bool> {
            self.1.lock().unwrap().push(format!("restore {}", self.0));
            Ok(true)
        }
    }

    #[test]
    fn each_case_gets_a_fresh_peer_and_disturbs_no_other_worker() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let (first, shared) = (Box::new(Noting(0, log.clone())), log.clone());
        let fleet = Fleet::new(first, 2, Box::new(move || Ok(Box::new(Noting(1, shared.clone())))));
        let run = Instance { id: "a".into(), path: None, case: Case::default() };
        let deadlines = Deadlines::new(Duration::ZERO, Duration::ZERO);
        for worker in [0, 1, 1, 0] {
            fleet.run(&run, worker, &deadlines);
        }
        let expected = ["run 0", "run 1", "restore 1", "run 1", "restore 0", "run 0"];
        assert_eq!(*log.lock().unwrap(), expected);
    }
}
