//! Runs whole cases against one target.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::IscsiInitiator;
use super::survey::Survey;
use crate::case::{
    Case, Damage, DigestChoice, Expect, Instance, Login, Need, Route, Step, TaskPoint, Transport,
};
use crate::engine::{Deadlines, Driver, Halt, Outcome, Player, Stop};
use crate::net::guard::{Guard, WriteRange};
use crate::players::conversation::play_case;
use crate::report::Finding;
use crate::scsi::Shares;
use crate::stands::address::Endpoint;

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
        let luns =
            [(0, "the LUN", &self.survey.disk), (1, "the second LUN", &self.survey.second_disk)];
        guard.confine_writes(luns.into_iter().filter_map(|(number, name, disk)| {
            let (lun, disk) = (self.endpoint.lun_field_of(number), *disk.as_ref().ok()?);
            Some(WriteRange { name, lun, disk, blocks: shares.end(disk) })
        }));
        self.shares = shares;
    }

    /// A conversation to be led one step at a time.
    pub fn player(&self, deadlines: &Deadlines) -> IscsiInitiator<'_> {
        self.player_at(&self.endpoint, &self.survey, 0, deadlines)
    }

    fn player_at<'a>(
        &self,
        endpoint: &'a Endpoint,
        survey: &Survey,
        worker: usize,
        deadlines: &Deadlines,
    ) -> IscsiInitiator<'a> {
        let mut player = IscsiInitiator::new(endpoint, deadlines);
        player.areas = [&survey.disk, &survey.second_disk]
            .map(|disk| disk.clone().map(|disk| self.shares.area(disk, worker)));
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
            let (mut player, mut login) =
                (IscsiInitiator::new(endpoint, deadlines), Login::default());
            login.chap.mutual = true;
            let _ = player.login(&login);
            player.findings().iter().any(|finding| finding.rule.id == "7143-12.1.3-d")
        })
    }

    pub fn play(&self, case: &Case, worker: usize, deadlines: &Deadlines) -> Outcome {
        play_case(case, deadlines, |case| {
            let mut player = self.player_for(case, worker, deadlines)?;
            (player.setting, player.rule) = (case.with, case.rules.first().copied());
            player.keeps_reads = Step::walk(&case.steps).any(
                |step| matches!(step, Step::Expect(it) if it.mentions(&Expect::is_about_data)),
            );
            Ok(player)
        })
    }

    /// A player for the target that meets the case's needs.
    fn player_for(
        &self,
        case: &Case,
        worker: usize,
        deadlines: &Deadlines,
    ) -> Result<IscsiInitiator<'_>, Stop> {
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
        let foreign = Step::walk(&case.steps)
            .find_map(|it| IscsiInitiator::cannot(it, transport).or(self.endpoint.lacks(it)));
        let lack = (transport == Transport::Iser).then(|| lacking_in_iser(case)).flatten();
        foreign.or(lack.map(|lack| format!("iSER has no {lack}")))
    }

    fn breakdown(&self) -> Option<Outcome> {
        self.survey.breakdown.clone()
    }

    fn plain_case(&self) -> Option<Case> {
        // The ping shows which StatSN the login has left.
        let steps = vec![Step::Login(Box::default()), Step::Ping(Default::default())];
        Some(Case { steps, keep_going: true, ..Case::default() })
    }

    fn run(&self, run: &Instance, worker: usize, deadlines: &Deadlines) -> Outcome {
        self.play(&run.case, worker, deadlines)
    }

    fn ailment(&self) -> Option<Finding> {
        self.endpoint.controls.ailment()
    }

    fn can_restore(&self) -> bool {
        self.owns_peer() || self.endpoint.own.as_ref().is_some_and(|own| own.may_restart())
    }

    fn restore(&self) -> Result<bool> {
        [0, 1].into_iter().for_each(|it| self.endpoint.connector_to(it).forget_connections());
        if let Some(own) = &self.endpoint.own {
            return own.restart();
        }
        Ok(self.endpoint.lab.as_ref().map(|lab| lab.restore()).transpose()?.is_some())
    }
}

fn routes(case: &Case) -> impl Iterator<Item = (Route, &Login)> {
    Step::walk(&case.steps).filter_map(|step| match step {
        Step::Login(login) => Some((login.route.or(case.with.route).unwrap_or_default(), &**login)),
        _ => None,
    })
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
            Step::Login(it) if it.tcp_cuts.is_some() => return Some("byte stream"),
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
