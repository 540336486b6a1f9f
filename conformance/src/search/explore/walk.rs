//! One iSCSI walk: moves on fresh connections and identities, with checks along the way and at its end.

use std::time::{Duration, Instant};

use fabricheck_model::iscsi::spec::{Row, Spec};
use fastrand::Rng;

use super::coverage::Trail;
use super::moves::{Dealer, Kind, Latitude, Move};
use super::steering::{Mix, Steering};
use super::subject::{Conversation, Walker};
use super::trial::{Trial, Went};
use super::world::World;
use crate::case::{Case, Closing, Pause, Step, Transport};
use crate::engine::Driver;
use crate::players::initiator::{IscsiInitiator, Standing, Tester};

/// A request that takes longer is left open, and the walk goes on around it.
const PACE_MILLISECONDS: u32 = 100;
/// About this many moves pass between two checks that others are still served.
const CHECK_EVERY: u8 = 20;

pub(super) struct IscsiWalker {
    steering: Steering,
    spec: Spec,
    latitude: Latitude,
    transport: Transport,
    rng: Rng,
}

struct Walk<'a, 'p> {
    trial: &'a mut Trial<IscsiInitiator<'p>>,
    world: World<'a>,
    steering: &'a mut Steering,
    latitude: Latitude,
    rng: &'a mut Rng,
    /// The transitions that the monitor saw, as opposed to those foreseen.
    seen: Trail<Row>,
}

impl IscsiWalker {
    pub fn new(latitude: Latitude, transport: Transport, rng: Rng) -> Self {
        let spec = Spec::rfc7143();
        Self { steering: Steering::new(&spec), spec, latitude, transport, rng }
    }
}

impl Walker<Tester> for IscsiWalker {
    fn coverage(&self) -> String {
        self.steering.novelty.coverage.to_string()
    }

    fn coverage_json(&self) -> serde_json::Value {
        self.steering.novelty.coverage.to_json()
    }

    fn walk(&mut self, tester: &Tester, trial: &mut Trial<IscsiInitiator<'_>>, end: Instant) {
        let Self { steering, spec, latitude, transport, rng } = self;
        let is_possible = |step: &Step| {
            let alone = || Case { steps: vec![step.clone()], ..Case::default() };
            *transport == Transport::Tcp || tester.cannot(&alone()).is_none()
        };
        let (mix, length) = match rng.u8(..16) {
            0 => (Mix::churn(), rng.usize(100..200)),
            _ => (Mix::random(rng), rng.usize(10..60)),
        };
        trial.player.monitor().record_transitions();
        let (world, seen) = (World::new(spec), Trail::default());
        let mut walk = Walk { trial, world, steering, latitude: *latitude, rng, seen };

        for _ in 0..length {
            if Instant::now() >= end || walk.step(&mix, is_possible) != Went::On {
                break;
            }
        }
        walk.wind_up();
        walk.note_coverage();
    }
}

impl Walk<'_, '_> {
    fn step(&mut self, mix: &Mix, is_possible: impl Fn(&Step) -> bool) -> Went {
        let hazards = self.trial.player.hazards();
        let is_due = self.rng.u8(..CHECK_EVERY) == 0;
        if is_due && self.rng.f32() < self.steering.prospect(Kind::NewSession, &hazards) {
            return self.check_others();
        }
        let mut dealer = Dealer { world: &self.world, latitude: self.latitude, rng: self.rng };
        let chosen = self.steering.choose(&mut dealer, mix, &hazards, |it| is_possible(&it.step));
        match chosen.or_else(|| dealer.draw(Kind::NewSession).filter(|it| is_possible(&it.step))) {
            Some(chosen) => self.make(chosen),
            None => Went::Over,
        }
    }

    fn check_others(&mut self) -> Went {
        let (login, connection) = (self.dealer().bystander(), self.world.connections.len());
        match self.make(login) {
            Went::On => {
                let close = self.dealer().close(connection, Closing::Rst);
                self.make(close)
            }
            other => other,
        }
    }

    /// Ends what is half done, and then comes back under each identity, as initiators do. A session
    /// whose teardown is stuck shows only then.
    fn wind_up(&mut self) -> Option<()> {
        let is_unfinished = |standing| !matches!(standing, Standing::LoggedIn | Standing::Closed);
        for connection in self.world.select(|it| is_unfinished(it.standing)) {
            let close = self.dealer().close(connection, Closing::Rst);
            self.make(close).unless_over()?;
        }
        if !self.trial.has_stalled() && self.rng.bool() {
            for task in self.dealer().resumable() {
                let resume = self.dealer().resume_task(task);
                self.make(resume).unless_over()?;
            }
            let draw = self.rng.f32();
            let is_worth = |rule: &&_| draw < self.steering.prospect_of_waiting(rule);
            if let Some(rule) = self.trial.player.oldest_debt().filter(is_worth)
                && self.trial.settle() != Went::On
            {
                self.steering.learn_miss(rule);
            }
        }

        let mut has_checked_data = false;
        for identity in (0..self.world.identities.len()).rev() {
            let login = self.dealer().return_as(identity)?;
            let (connection, is_discovery) = (login.connection?, login.member?.is_discovery);
            (self.make(login) == Went::On).then_some(())?;
            if !is_discovery && !std::mem::replace(&mut has_checked_data, true) {
                for step in self.dealer().check_data(connection) {
                    (self.trial.perform(&step) == Went::On).then_some(())?;
                }
            }
        }
        Some(())
    }

    fn make(&mut self, mut chosen: Move) -> Went {
        let hazards = self.trial.player.hazards();
        let is_login = chosen.label.0.is_login();
        // One request in eight races with the next move.
        let races = self.rng.u8(..8) == 0;
        let went = match background_flag(&mut chosen.step).filter(|_| !is_login) {
            Some(background) => {
                *background = true;
                self.perform_paced(&chosen.step, races)
            }
            None => self.trial.perform(&chosen.step),
        };
        self.steering.learn(chosen.label.0, &hazards, went == Went::Stalled);
        self.world.advance(&chosen, &self.trial.player);
        self.note_coverage();
        went
    }

    /// Sends a request without waiting for good, and records it as the steps that do the same again:
    /// an ordinary one if it was answered at once, or else one in the background and a pause.
    fn perform_paced(&mut self, step: &Step, races: bool) -> Went {
        let went = self.trial.perform(step);
        if went != Went::On || races {
            return went;
        }
        match self.trial.player.await_latest(Duration::from_millis(PACE_MILLISECONDS.into())) {
            Ok(true) => {
                let background = self.trial.steps.last_mut().and_then(background_flag);
                background.into_iter().for_each(|background| *background = false);
            }
            Ok(false) => {
                self.trial.steps.push(Step::Pause(Pause { milliseconds: PACE_MILLISECONDS }))
            }
            Err(_) => return Went::Over,
        }
        Went::On
    }

    fn note_coverage(&mut self) {
        for taken in self.trial.player.monitor().take_transitions() {
            self.steering.novelty.coverage.record(self.seen.extend(taken));
        }
    }

    fn dealer(&mut self) -> Dealer<'_> {
        Dealer { world: &self.world, latitude: self.latitude, rng: self.rng }
    }
}

fn background_flag(step: &mut Step) -> Option<&mut bool> {
    match step {
        Step::Read(it) | Step::Write(it) => Some(&mut it.background),
        Step::Logout(it) => Some(&mut it.background),
        Step::Ping(it) => Some(&mut it.background),
        Step::Text(it) => Some(&mut it.background),
        Step::Tmf(it) => Some(&mut it.background),
        Step::Resume(it) => Some(&mut it.background),
        _ => None,
    }
}
