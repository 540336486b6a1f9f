//! Which of a few random moves is the newest, in any protocol.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::coverage::{Coverage, Taken, Trail, Transition};

/// How many moves compete for each step.
pub(super) const CANDIDATES: usize = 3;

pub(super) struct Novelty<T> {
    pub coverage: Coverage<T>,
    /// How often each feature has been tried. There are finitely many.
    tries: FxHashMap<u64, u32>,
}

/// Something that makes a move differ from others, and its worth while it is untried.
pub(super) struct Feature {
    digest: u64,
    worth: f32,
}

pub(super) struct Candidate<M> {
    proposal: M,
    features: Vec<Feature>,
    score: f32,
}

impl Feature {
    pub fn new(what: impl Hash, worth: f32) -> Self {
        Self { digest: FxBuildHasher.hash_one(what), worth }
    }
}

impl<T: Transition> Novelty<T> {
    pub fn new(transitions: BTreeSet<T>) -> Self {
        Self { coverage: Coverage::new(transitions), tries: FxHashMap::default() }
    }

    /// The features of a move for which the specification foresees these transitions.
    pub fn features(&self, trail: &Trail<T>, foreseen: &[Taken<T>]) -> Vec<Feature> {
        let feature = |pair| Feature::new(pair, if self.coverage.lacks(pair) { 8.0 } else { 1.0 });
        trail.preview(foreseen).map(feature).collect()
    }

    /// A move scores by its best feature, and by some luck.
    pub fn rate<M>(
        &self,
        proposal: M,
        features: Vec<Feature>,
        rng: &mut fastrand::Rng,
    ) -> Candidate<M> {
        let tries = |feature: &Feature| self.tries.get(&feature.digest).copied().unwrap_or(0);
        let best =
            features.iter().map(|it| it.worth / (1.0 + tries(it) as f32)).fold(0.0, f32::max);
        Candidate { proposal, features, score: best * (0.5 + rng.f32()) }
    }

    /// The move with the best score, which then counts as tried.
    pub fn choose<M>(&mut self, candidates: Vec<Candidate<M>>) -> Option<M> {
        let chosen = candidates.into_iter().max_by(|a, b| a.score.total_cmp(&b.score))?;
        for feature in chosen.features {
            *self.tries.entry(feature.digest).or_default() += 1;
        }
        Some(chosen.proposal)
    }
}
