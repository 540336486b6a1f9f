//! The target's state, with its steps remembered.
//!
//! Many states of the model have the same nexus, and the specification's step is most of the cost of a move.

use std::cell::RefCell;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::iscsi::spec::{Move, Nexus, Seen, Spec};
use crate::judge::Demand;

/// Past this many steps a thread forgets all, which keeps their memory to some tens of MiB.
const MAX_STEPS: usize = 100_000;

#[derive(Clone)]
pub(super) struct SharedNexus(Arc<Hashed>);

/// The checker tells states apart by a hash of this size too.
struct Hashed {
    /// Of the nexus and the specification, since the steps of several are remembered together.
    hash: u64,
    nexus: Nexus,
    spec: Arc<HashedSpec>,
}

struct HashedSpec {
    hash: u64,
    spec: Spec,
}

type Outcomes = Result<Vec<SharedNexus>, Demand>;

thread_local! {
    /// Each thread has its own, since waiting for a shared one would cost more than it saves.
    static STEPS: RefCell<FxHashMap<(u64, Move), Outcomes>> = RefCell::default();
}

impl SharedNexus {
    pub fn new(spec: Spec) -> Self {
        Self::of(Nexus::default(), &Arc::new(HashedSpec { hash: hash_of(&spec), spec }))
    }

    fn of(nexus: Nexus, spec: &Arc<HashedSpec>) -> Self {
        Self(Arc::new(Hashed { hash: hash_of((&nexus, spec.hash)), nexus, spec: spec.clone() }))
    }

    /// How many states the step can lead to.
    pub fn outcomes(&self, step: Move) -> Result<u8, Demand> {
        self.recall(step, |outcomes| outcomes.len() as u8)
    }

    pub fn take(&mut self, step: Move, outcome: u8) -> Result<(), Demand> {
        *self = self.recall(step, |outcomes| outcomes[usize::from(outcome)].clone())?;
        Ok(())
    }

    pub fn see(&mut self, seen: Seen) -> Result<(), Demand> {
        self.take(Move::Seen(seen), 0)
    }

    fn recall<T>(&self, step: Move, read: impl Fn(&[Self]) -> T) -> Result<T, Demand> {
        let Hashed { hash, nexus, spec } = &*self.0;
        STEPS.with_borrow_mut(|steps| {
            if steps.len() >= MAX_STEPS {
                steps.clear();
            }
            let outcomes = steps.entry((*hash, step)).or_insert_with(|| {
                Ok(spec.spec.step(nexus, step)?.into_iter().map(|it| Self::of(it, spec)).collect())
            });
            outcomes.as_deref().map(read).map_err(|demand| *demand)
        })
    }
}

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Deref for SharedNexus {
    type Target = Nexus;

    fn deref(&self) -> &Nexus {
        &self.0.nexus
    }
}

impl Hash for SharedNexus {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash.hash(hasher);
    }
}

impl PartialEq for SharedNexus {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for SharedNexus {}

impl fmt::Debug for SharedNexus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
