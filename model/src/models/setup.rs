//! One model with its bounds, fault and fix chosen.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::{Ipv4Addr, SocketAddr};

use super::{Bound, Entry};
use crate::check;
use crate::check::{Counterexample, Replay, Search, System, Verification};
use crate::iscsi::spec::Spec;
use crate::linux::probed::Kernel;
use crate::linux::{Fault, Fix, History, Version, target};

/// The releases that the models have been held to, oldest first.
pub const RELEASES: [Version; 2] = [(6, 1), (6, 12)];

/// A model that is ready to be checked.
#[derive(Clone, Debug)]
pub struct Setup {
    entry: &'static Entry,
    bounds: BTreeMap<Bound, u8>,
    fault: Option<Fault>,
    fix: Option<Fix>,
    /// Linux as it is in this release, without our proven fixes.
    linux: Option<Version>,
    spec: Spec,
}

/// A choice that does not suit the model.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum SetupError {
    #[error("{model} has no bound on {bound}")]
    NoSuchBound { model: &'static str, bound: Bound },
    #[error("{model} takes from {min} to {max} {bound}")]
    OutOfRange { model: &'static str, bound: Bound, min: u8, max: u8 },
    #[error("{model} cannot have the fault {}", .fault.name())]
    NoSuchFault { model: &'static str, fault: Fault },
    #[error("{} is a fix for {}", .0.name(), .0.fault().name())]
    WrongFix(Fix),
}

impl Setup {
    /// The model at its default bounds, with no fault.
    pub fn new(entry: &'static Entry) -> Self {
        let bounds = entry.bounds.iter().map(|range| (range.bound, range.default)).collect();
        Self { entry, bounds, fault: None, fix: None, linux: None, spec: Spec::rfc7143() }
    }

    /// The model that a fault belongs to, with that fault.
    pub fn of_fault(fault: Fault) -> Self {
        let home = Entry::all().iter().find(|entry| entry.faults.contains(&fault));
        Self { fault: Some(fault), ..Self::new(home.expect("every fault has a model")) }
    }

    /// Puts a fault in, and takes any fix out.
    pub fn with_fault(self, fault: Fault) -> Result<Self, SetupError> {
        if !self.entry.faults.contains(&fault) {
            return Err(SetupError::NoSuchFault { model: self.entry.name, fault });
        }
        Ok(Self { fault: Some(fault), fix: None, ..self })
    }

    /// Applies a fix, and puts its fault in if there is none yet.
    pub fn with_fix(self, fix: Fix) -> Result<Self, SetupError> {
        if self.fault.is_some_and(|fault| fault != fix.fault()) {
            return Err(SetupError::WrongFix(fix));
        }
        Ok(Self { fix: Some(fix), ..self.with_fault(fix.fault())? })
    }

    /// Changes a bound.
    pub fn with_bound(mut self, bound: Bound, value: u8) -> Result<Self, SetupError> {
        let model = self.entry.name;
        let range = self.entry.range(bound).ok_or(SetupError::NoSuchBound { model, bound })?;
        if !(range.min..=range.max).contains(&value) {
            return Err(SetupError::OutOfRange { model, bound, min: range.min, max: range.max });
        }
        self.bounds.insert(bound, value);
        Ok(self)
    }

    /// Takes our proven fixes out, and follows one of the [`RELEASES`].
    pub fn as_it_is_in(self, release: Version) -> Self {
        Self { linux: Some(release), ..self }
    }

    /// Uses an altered specification.
    pub fn with_spec(self, spec: Spec) -> Self {
        Self { spec, ..self }
    }

    pub fn entry(&self) -> &'static Entry {
        self.entry
    }

    pub fn bounds(&self) -> &BTreeMap<Bound, u8> {
        &self.bounds
    }

    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    pub fn fix(&self) -> Option<Fix> {
        self.fix
    }

    pub fn linux(&self) -> Option<Version> {
        self.linux
    }

    /// The mechanisms that a model of Linux has. Unless it is Linux as it is, they are those of the last
    /// release that has the fault, with the proven fix of each of the model's other faults.
    pub fn kernel(&self) -> Kernel {
        let is_there = |release: &Version| match self
            .fault
            .map(|it| it.rests_on().unwrap_or(it).about().history)
        {
            Some(History::GoneBy(major, minor)) => *release < (major, minor),
            _ => true,
        };
        let newest = RELEASES[RELEASES.len() - 1];
        let version = self.linux.or(RELEASES.into_iter().rfind(is_there)).unwrap_or(newest);
        let is_applied = |fix: &Fix| {
            let needed = [self.fault, self.fault.and_then(Fault::rests_on)];
            let is_for_another = !needed.contains(&Some(fix.fault()));
            self.fix == Some(*fix)
                || self.linux.is_none()
                    && fix.is_proven()
                    && is_for_another
                    && self.entry.faults.contains(&fix.fault())
        };
        Kernel { version, fault: self.fault, fixes: Fix::all().filter(is_applied).collect() }
    }

    /// Whether both make the same search. So it is with and without a fault that a proven fix cures.
    pub fn is_same_search(&self, other: &Self) -> bool {
        let mechanisms = |setup: &Self| {
            let is_cured = setup.fix.is_some_and(Fix::is_proven);
            let kernel = Kernel { fault: setup.fault.filter(|_| !is_cured), ..setup.kernel() };
            (setup.entry.name, kernel, setup.bounds.clone(), setup.spec.clone())
        };
        mechanisms(self) == mechanisms(other)
    }

    /// Changes several bounds.
    pub fn with_bounds(self, bounds: &BTreeMap<Bound, u8>) -> Result<Self, SetupError> {
        bounds.iter().try_fold(self, |setup, (&bound, &value)| setup.with_bound(bound, value))
    }

    /// Takes over the bounds of a stored trace, and gives the moves that each of its own stands for now.
    pub fn restore(
        self,
        bounds: &BTreeMap<Bound, u8>,
        moves: Vec<String>,
    ) -> Result<(Self, Vec<Vec<String>>), SetupError> {
        let setup = self.with_bounds(bounds)?;
        let processors = setup.entry.range(Bound::Processors);
        let Some(range) = processors.filter(|_| !bounds.contains_key(&Bound::Processors)) else {
            return Ok((setup, moves.into_iter().map(|name| vec![name]).collect()));
        };
        // Until there was such a bound, each connection had a CQ to itself.
        let setup = setup.with_bound(Bound::Processors, range.max)?;
        let moves = target::migration::migrate(setup.iser_target(), &moves);
        Ok((setup, moves))
    }

    pub(super) fn iser_target(&self) -> target::Target {
        let bounds = target::Bounds {
            connections: self.bound(Bound::Connections),
            commands: self.bound(Bound::Commands),
            tags: self.bound(Bound::Tags),
            processors: self.bound(Bound::Processors),
            failures: self.bound(Bound::Failures),
        };
        target::Target::new(bounds, self.kernel(), self.spec.clone())
    }

    pub(super) fn bound(&self, bound: Bound) -> u8 {
        self.bounds[&bound]
    }

    pub(super) fn spec(&self) -> &Spec {
        &self.spec
    }

    /// See [`check::check`].
    pub fn check(&self, search: &mut Search) -> Verification {
        self.build().check(search)
    }

    /// See [`check::diagnose`].
    pub fn diagnose(&self, search: &mut Search) -> (Verification, Vec<Counterexample>) {
        self.build().diagnose(search)
    }

    /// See [`check::replay`].
    pub fn replay(&self, moves: &[String], search: &mut Search) -> Replay {
        self.build().replay(moves, search)
    }

    /// See [`check::endings`].
    pub fn endings(&self, search: &mut Search) -> Vec<Counterexample> {
        self.build().endings(search)
    }

    /// See [`check::retrace`].
    pub fn retrace(&self, claim: &str, moves: &[String]) -> Option<Counterexample> {
        self.build().retrace(claim, moves)
    }

    /// Hands the model to stateright's Explorer, which serves it on loopback until the process ends.
    ///
    /// # Panics
    /// If the port is taken.
    pub fn explore(&self, port: u16) {
        self.build().explore((Ipv4Addr::LOCALHOST, port).into());
    }

    /// The number of states that stateright's own search finds. It searches no model that claims only progress.
    ///
    /// # Panics
    /// If it finds an invariant broken, or never put to the test.
    pub fn second_opinion(&self) -> Option<usize> {
        self.build().second_opinion()
    }

    fn build(&self) -> Box<dyn Runnable> {
        (self.entry.build)(self)
    }
}

/// A model whose types are hidden.
pub(super) trait Runnable {
    fn check(&self, search: &mut Search) -> Verification;
    fn diagnose(&self, search: &mut Search) -> (Verification, Vec<Counterexample>);
    fn replay(&self, moves: &[String], search: &mut Search) -> Replay;
    fn endings(&self, search: &mut Search) -> Vec<Counterexample>;
    fn retrace(&self, claim: &str, moves: &[String]) -> Option<Counterexample>;
    fn explore(self: Box<Self>, address: SocketAddr);
    fn second_opinion(self: Box<Self>) -> Option<usize>;
}

impl<M> Runnable for M
where
    M: System + Send + Sync + 'static,
    M::State: Debug + PartialEq + Send + Sync,
    M::Action: PartialEq + Send + Sync,
{
    fn check(&self, search: &mut Search) -> Verification {
        check::check(self, search)
    }

    fn diagnose(&self, search: &mut Search) -> (Verification, Vec<Counterexample>) {
        check::diagnose(self, search)
    }

    fn replay(&self, moves: &[String], search: &mut Search) -> Replay {
        check::replay(self, moves, search)
    }

    fn endings(&self, search: &mut Search) -> Vec<Counterexample> {
        check::endings(self, search)
    }

    fn retrace(&self, claim: &str, moves: &[String]) -> Option<Counterexample> {
        check::retrace(self, claim, moves)
    }

    fn explore(self: Box<Self>, address: SocketAddr) {
        self.checker().serve(address);
    }

    fn second_opinion(self: Box<Self>) -> Option<usize> {
        use stateright::Checker;
        self.properties().first()?;
        let checker = self.checker().threads(rayon::current_num_threads()).spawn_bfs().join();
        checker.assert_properties();
        Some(checker.unique_state_count())
    }
}
