//! Runs whole cases against one target.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;

use super::Player;
use super::control::control;
use super::ending::is_outage;
use super::expect::Miss;
use super::survey::Survey;
use crate::case::{
    Case, Damage, DigestChoice, Instance, Login, Need, Route, Step, TaskPoint, Transport, spelling,
};
use crate::engine::{Deadlines, Driver, Halt, Outcome, Stop, play_steps};
use crate::net::guard::{Guard, WriteRange};
use crate::report::Verdict;
use crate::scsi::Shares;
use crate::stands::address::Endpoint;

/// A target may now and then close without answering a logout, have no room for a login, or put off
/// a task that was to be held. A verdict must not depend on such luck, so a case is played up to this often.
const MOST_PLAYS: usize = 6;

/// A target that has let us in once.
pub(crate) struct Tester {
    endpoint: Endpoint,
    survey: Survey,
    /// For the endpoint's CHAP twin, once a case needs it.
    twin_survey: OnceLock<Result<Survey, String>>,
    admits_others: OnceLock<bool>,
    has_wrong_target_secret: OnceLock<bool>,
    /// The command line that reaches the target again.
    pub command: Vec<String>,
    shares: Shares,
}

/// One go at the steps of a case.
struct Play<'a> {
    player: Player<'a>,
    /// Those that were begun.
    steps: Vec<Step>,
    /// Why they ended early, if they did.
    halt: Option<Halt>,
}

impl Tester {
    pub fn new(endpoint: Endpoint, deadlines: &Deadlines) -> Result<Self> {
        let survey = Survey::take(&endpoint, deadlines)?;
        Ok(Self {
            endpoint,
            survey,
            twin_survey: OnceLock::new(),
            admits_others: OnceLock::new(),
            has_wrong_target_secret: OnceLock::new(),
            command: Vec::new(),
            shares: Shares::WHOLE_DISK,
        })
    }

    /// Gives each worker its blocks, and has `guard` hold all writes to them.
    pub fn share_out(&mut self, shares: Shares, guard: &Guard) {
        if let Ok(disk) = self.survey.disk {
            guard.confine_writes(WriteRange {
                lun: self.endpoint.lun_field(),
                disk,
                blocks: shares.end(disk),
            });
        }
        self.shares = shares;
    }

    /// A conversation to be led one step at a time.
    pub fn player(&self, deadlines: &Deadlines) -> Player<'_> {
        self.player_at(&self.endpoint, &self.survey, 0, deadlines)
    }

    fn player_at<'a>(
        &self,
        endpoint: &'a Endpoint,
        survey: &Survey,
        worker: usize,
        deadlines: &Deadlines,
    ) -> Player<'a> {
        let mut player = Player::new(endpoint, deadlines);
        player.area = survey.disk.clone().map(|disk| self.shares.area(disk, worker));
        player
    }

    /// Whether the target lets in an initiator name other than the usual one.
    pub fn admits_other_initiators(&self, deadlines: &Deadlines) -> bool {
        let admits = |initiator| {
            let login = self.player(deadlines).login(&Login { initiator, ..Login::default() });
            !matches!(login, Err(Halt::Refused(_)))
        };
        if let Some(&known) = self.admits_others.get() {
            return known;
        }
        let admits_other = admits(1);
        // A target that lets nobody in just now tells nothing of names, and the case will say what is wrong.
        (!admits_other && !admits(0)) || *self.admits_others.get_or_init(|| admits_other)
    }

    /// A mistyped secret looks just like a target that can never prove itself.
    fn has_wrong_target_secret(&self, endpoint: &Endpoint, deadlines: &Deadlines) -> bool {
        *self.has_wrong_target_secret.get_or_init(|| {
            let (mut player, mut login) = (Player::new(endpoint, deadlines), Login::default());
            login.chap.mutual = true;
            let _ = player.login(&login);
            player.findings().iter().any(|finding| finding.rule.id == "7143-12.1.3-d")
        })
    }

    pub fn play(&self, case: &Case, worker: usize, deadlines: &Deadlines) -> Outcome {
        let mut plays = 1;
        loop {
            let start = Instant::now();
            let Play { mut player, steps, halt } = match self.play_once(case, worker, deadlines) {
                Ok(play) => play,
                Err(stop) => return stop.into(),
            };
            let halt = halt.or_else(|| player.wind_down().err());
            let mut refusals = player.tasks.iter().filter_map(|task| task.login_refusal());
            let was_cut_short = player.has_unanswered_logout()
                || player.hindrance_to_all().is_some()
                || (halt.is_some() && refusals.any(is_outage));
            let (halt, miss) = (player.weigh_situation(case, halt), player.miss);
            let mut outcome = player.finish(halt, plays == 1);

            // An `expect` that missed the answer proves nothing yet, and any other failure does.
            let failures =
                outcome.findings.iter().filter(|it| it.verdict == Verdict::Failed).count();
            // A close that took long came from a timer, and would only come again.
            let was_luck = was_cut_short && start.elapsed() < deadlines.longest() / 4;
            if outcome.wedged {
                return outcome;
            }
            if !was_luck || plays == MOST_PLAYS || failures > usize::from(miss.is_some()) {
                if let Some(miss) = miss
                    && let Some(control) = control(case, &steps, miss.was_refused)
                {
                    self.hold_to_control(&mut outcome, miss, &control, worker, deadlines);
                }
                return outcome;
            }
            plays += 1;
        }
    }

    /// Takes back the blame for a miss that also happens without the case's stimulus.
    fn hold_to_control(
        &self,
        outcome: &mut Outcome,
        miss: Miss,
        control: &Case,
        worker: usize,
        deadlines: &Deadlines,
    ) {
        let Ok(Play { player, halt: Some(halt), .. }) = self.play_once(control, worker, deadlines)
        else {
            return;
        };
        let got = player.findings().last().and_then(|finding| finding.got.clone());
        let why = halt.into_stop().map(|stop| stop.to_string()).or(got).unwrap_or_default();
        outcome.findings.retain(|it| {
            it.frame != Some(miss.frame) || (it.rule != miss.rule && it.verdict == Verdict::Failed)
        });
        let reason = format!("the request fails in its usual form too: {why}");
        outcome.stop = Some(Stop::Inconclusive(reason));
    }

    fn play_once(
        &self,
        case: &Case,
        worker: usize,
        deadlines: &Deadlines,
    ) -> Result<Play<'_>, Stop> {
        let mut player = self.player_for(case, worker, deadlines)?;
        (player.setting, player.rule) = (case.with, case.rules.first().copied());

        let steps = RefCell::new(Vec::new());
        let perform = |player: &mut Player, step: &Step, is_judged| {
            steps.borrow_mut().push(step.clone());
            let why = match player.perform(step) {
                Err(Halt::Refused(why)) => why,
                played => return played,
            };
            player.note_refusal(is_judged, &why);
            if is_judged && player.latest.is_some() {
                Ok(())
            } else if !case.keep_going && is_optional_route(case, step) {
                let route = spelling(&case.with.route);
                let reason = format!("the target takes no login by the route {route}");
                Err(Halt::Stop(Stop::Skipped(reason)))
            } else {
                Err(Halt::Refused(why))
            }
        };
        let halt = play_steps(case, &mut player, Player::findings, perform);
        Ok(Play { player, steps: steps.into_inner(), halt })
    }

    /// A player for the target that meets the case's needs.
    fn player_for(
        &self,
        case: &Case,
        worker: usize,
        deadlines: &Deadlines,
    ) -> Result<Player<'_>, Stop> {
        let skip = |reason: &str| Err(Stop::Skipped(reason.into()));
        let needs_chap = case.has_need(Need::Chap) || case.has_need(Need::MutualChap);
        let (endpoint, survey) = match self.endpoint.chap_twin.as_deref().filter(|_| needs_chap) {
            None => (&self.endpoint, &self.survey),
            Some(twin) => {
                let take = || Survey::take(twin, deadlines).map_err(|error| error.to_string());
                let survey = self.twin_survey.get_or_init(take).as_ref();
                (twin, survey.map_err(|error| Stop::Inconclusive(error.clone()))?)
            }
        };

        if needs_chap && endpoint.initiator_account.is_none() {
            skip("needs a CHAP user and secret")
        } else if needs_chap && !survey.uses_chap && survey.breakdown.is_none() {
            skip("the target does not ask for CHAP")
        } else if case.has_need(Need::MutualChap) && endpoint.target_account.is_none() {
            skip("needs the target's CHAP name and secret")
        } else if case.has_need(Need::MutualChap)
            && self.has_wrong_target_secret(endpoint, deadlines)
        {
            let reason = "the target's CHAP response does not fit the secret given for it: check that secret";
            Err(Stop::Inconclusive(reason.into()))
        } else if !needs_chap && survey.uses_chap && cuts_security_short(case) {
            skip("needs a target that asks for no authentication")
        } else if case.has_need(Need::OtherInitiators) && !self.admits_other_initiators(deadlines) {
            skip("the target admits only one of our initiator names")
        } else {
            Ok(self.player_at(endpoint, survey, worker, deadlines))
        }
    }
}

impl Driver for Tester {
    fn command(&self) -> Vec<String> {
        self.command.clone()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let mut about = self.endpoint.about.clone();
        let name = self.survey.identity.clone().unwrap_or_else(|| self.endpoint.target.clone());
        about.entry("peer".into()).or_insert(name);
        about.insert("transport".into(), self.endpoint.connector.transport().to_string());
        about
    }

    fn owns_peer(&self) -> bool {
        self.endpoint.lab.is_some()
    }

    fn max_jobs(&self) -> usize {
        // The lab's RDMA connections all share one emulated processor and its timers.
        let is_lab_rdma =
            self.endpoint.lab.is_some() && self.endpoint.connector.transport() != Transport::Tcp;
        if is_lab_rdma { 1 } else { self.shares.jobs }
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        let transport = self.endpoint.connector.transport();
        if !case.runs_over(transport) {
            return Some(format!("the case is not for {transport}"));
        }
        if case.has_need(Need::Cable) {
            return Some("needs the lab's cable, which `pair` has".into());
        }
        let is_foreign = |step: &&Step| {
            use Step::*;
            matches!(step, Cut(_) | Restore(_) | Fault(_) | Target(_) | Srp(_))
                || (matches!(step, Iser(_)) && transport != Transport::Iser)
        };
        if let Some(step) = Step::walk(&case.steps).find(is_foreign) {
            return Some(format!("`run` has no `{}` step over {transport}", step.verb()));
        }
        let lack = (transport == Transport::Iser).then(|| lacking_in_iser(case)).flatten();
        lack.map(|lack| format!("iSER has no {lack}"))
    }

    fn breakdown(&self) -> Option<Outcome> {
        self.survey.breakdown.clone()
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        self.play(&run.case, worker, deadlines)
    }

    fn restore(&self) -> Result<bool> {
        self.endpoint.connector.forget_connections();
        Ok(self.endpoint.lab.as_ref().map(|lab| lab.restore()).transpose()?.is_some())
    }
}

fn routes(case: &Case) -> impl Iterator<Item = (Route, &Login)> {
    Step::walk(&case.steps).filter_map(|step| match step {
        Step::Login(login) => Some((login.route.or(case.with.route).unwrap_or_default(), &**login)),
        _ => None,
    })
}

/// A target may insist on the security stage, and the other two routes each have one case that judges them.
fn is_optional_route(case: &Case, step: &Step) -> bool {
    matches!(step, Step::Login(login) if login.route.is_none())
        && matches!(
            case.with.route,
            Some(Route::SkipSecurity | Route::Continued | Route::Lingering)
        )
}

/// Whether a login of the case could not get through CHAP.
fn cuts_security_short(case: &Case) -> bool {
    routes(case).any(|(route, login)| {
        route == Route::SkipSecurity || login.keys.get("AuthMethod").is_some()
    })
}

/// What the case takes for granted that only TCP has.
fn lacking_in_iser(case: &Case) -> Option<&'static str> {
    if case.with.digests.is_some_and(|digests| digests != DigestChoice::None) {
        return Some("digests");
    }
    if routes(case).any(|(route, _)| route == Route::SkipOperational) {
        return Some("login without the operational stage");
    }
    Step::walk(&case.steps).find_map(|step| {
        let (stop, damage) = match step {
            Step::Read(io) | Step::Write(io) => (io.stop_after, io.damage),
            Step::Command(it) => (it.stop_after, it.damage),
            Step::Login(it) => (None, it.damage),
            Step::Logout(it) => (None, it.damage),
            Step::Ping(it) => (None, it.damage),
            Step::Send(it) if it.pdu.is_none() => return Some("byte stream"),
            Step::Send(it) => (None, it.damage),
            _ => (None, None),
        };
        match (stop, damage) {
            (Some(TaskPoint::R2t | TaskPoint::FirstData), _) => Some("R2T or Data-In PDUs"),
            (_, Some(Damage::HalfHeader | Damage::Unfinished)) => Some("byte stream"),
            (_, Some(Damage::HeaderDigest | Damage::DataDigest)) => Some("digests"),
            _ => None,
        }
    })
}
