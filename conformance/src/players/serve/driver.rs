//! Sets the stage for each case: portals, credentials and the initiator's command.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};

use super::job::{Directions, Work};
use super::script::Script;
use super::{Controls, Fabric, Launcher, Listener, Played, Server, expectation};
use crate::account::Account;
use crate::case::serving::{Claim, Invitation, Serving};
use crate::case::{Case, Instance, Need, Step, Transport};
use crate::engine::{Deadlines, Driver, Outcome};
use crate::players::target::Setup;
use crate::report::{BadInput, Output};

pub(crate) const TARGET_NAME: &str = "iqn.2026-01.invalid.fabricheck:target";

/// Plays the target, for an initiator that `launcher` starts or that comes by itself.
pub(crate) struct Host {
    fabric: Fabric,
    /// Its accounts are those that the user gave.
    setup: Setup,
    launcher: Option<Box<dyn Launcher>>,
    /// Serve all who come until a signal, whatever the case says.
    pub endless: bool,
    /// With none, each case gets a free port on loopback.
    listener: Option<Box<dyn Listener>>,
    controls: Controls,
}

impl Host {
    pub(crate) fn new(
        fabric: Fabric,
        setup: Setup,
        address: Option<SocketAddr>,
        launcher: Option<Box<dyn Launcher>>,
    ) -> Result<Self> {
        let well_known = launcher.is_none().then_some((Ipv4Addr::LOCALHOST, 3260).into());
        let listen = |address| {
            (fabric.listen)(address)
                .with_context(|| BadInput(format!("cannot listen on {address}")))
        };
        let listener = address.or(well_known).map(listen).transpose()?;
        Ok(Self {
            fabric,
            setup,
            launcher,
            endless: false,
            listener,
            controls: Controls::default(),
        })
    }

    /// Says where the initiator is awaited, unless a command brings it.
    pub(crate) fn announce(&self, output: &Output) {
        if let (Some(listener), None) = (&self.listener, &self.launcher) {
            let (transport, address) = (self.fabric.transport, listener.address());
            let url =
                Directions { transport, address, setup: &self.setup, made_up: false }.public_url();
            output.say(format_args!("Serving {url}"));
        }
    }

    fn play(&self, case: &Case, work: Work, deadlines: &Deadlines) -> Result<Played> {
        self.launcher.iter().try_for_each(|launcher| launcher.prepare())?;
        let free_port = |ip| (self.fabric.listen)(SocketAddr::new(ip, 0)).context("cannot listen");
        let own;
        let first = match self.listener.as_deref() {
            Some(fixed) => fixed,
            None => {
                own = free_port(Ipv4Addr::LOCALHOST.into())?;
                &*own
            }
        };
        // The last case's initiator may have tried again before it was stopped.
        while self.launcher.is_some() && first.accept(deadlines.timeout).is_some() {}

        let redirects =
            |step: &Serving| matches!(step, Serving::Behave(it) if it.redirect.is_some());
        let second =
            serving(case).any(redirects).then(|| free_port(first.address().ip())).transpose()?;
        let second_port = second.as_ref().map_or(0, |second| second.address().port());
        let setup = Setup { second_port, ..self.setup_for(case) };

        let transport = self.fabric.transport;
        let listeners = [Some(first), second.as_deref()].into_iter().flatten().collect();
        // A slow reader gets all our patience, unless other initiators wait behind it.
        let send_timeout = if self.endless { deadlines.timeout } else { deadlines.longest() };
        let server = Server::new(setup.clone(), transport, listeners, send_timeout);
        if self.endless {
            return Ok(server.serve_until_interrupted(deadlines).into());
        }
        let made_up = self.setup.initiator_account.is_none();
        let directions = Directions { transport, address: first.address(), setup: &setup, made_up };
        let job = self.launcher.as_ref().map(|launcher| launcher.start(&directions, work));
        Ok(Script::new(case, server, job.transpose()?, deadlines).play())
    }

    /// `text` without the user's secrets.
    fn blanked(&self, text: String) -> String {
        let accounts = self.setup.initiator_account.iter().chain(&self.setup.target_account);
        accounts.fold(text, |text, account| text.replace(&account.secret, "***"))
    }

    /// A command is handed what the case needs. An initiator that comes by itself has one set-up.
    fn setup_for(&self, case: &Case) -> Setup {
        let mut setup = self.setup.clone();
        if self.launcher.is_none() {
            return setup;
        }
        let account = |name: &str| {
            let secret = std::iter::repeat_with(fastrand::alphanumeric).take(16).collect();
            Account { name: name.into(), secret }
        };
        if case.has_need(Need::Chap) || case.has_need(Need::MutualChap) {
            setup.initiator_account.get_or_insert_with(|| account("initiator"));
        }
        if case.has_need(Need::MutualChap) {
            setup.target_account.get_or_insert_with(|| account("target"));
        }

        let Invitation { name_length, same_secret } = invitation(case).unwrap_or_default();
        setup.name += &"x".repeat(usize::from(name_length).saturating_sub(setup.name.len()));
        if let (true, Some(initiator), Some(target)) =
            (same_secret, &setup.initiator_account, &mut setup.target_account)
        {
            target.secret.clone_from(&initiator.secret);
        }
        setup
    }
}

impl Driver for Host {
    fn command(&self) -> Vec<String> {
        let Setup { name, initiator_account, target_account, .. } = &self.setup;
        let user = |account: &Option<Account>| account.as_ref().map(|account| account.name.clone());
        let transport = self.fabric.transport;
        let flags = [
            ("--transport", (transport != Transport::Tcp).then(|| transport.to_string())),
            ("--listen", self.listener.as_ref().map(|listener| listener.address().to_string())),
            ("--name", (name != TARGET_NAME).then(|| name.clone())),
            ("--user", user(initiator_account)),
            ("--target-user", user(target_account)),
        ];
        let given = flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        std::iter::once("serve".to_owned())
            .chain(self.launcher.iter().flat_map(|it| it.flags()).map(|it| self.blanked(it)))
            .chain(given.flatten())
            .collect()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let peer = self.launcher.iter().flat_map(|launcher| launcher.about());
        let peer = peer.map(|(name, value)| (name, self.blanked(value)));
        peer.chain([("transport".into(), self.fabric.transport.to_string())]).collect()
    }

    fn owns_peer(&self) -> bool {
        true
    }

    fn max_jobs(&self) -> usize {
        self.launcher.as_ref().filter(|_| self.listener.is_none()).map_or(1, |it| it.max_jobs())
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        if self.setup.rdma
            && let Some(lack) = crate::net::iser::lacking_as_target(case)
        {
            return Some(format!("iSER has no {lack}"));
        }
        let started = self.launcher.is_some();
        let step = Step::walk(&case.steps).find_map(|step| match step {
            Step::Target(Serving::Invite(_) | Serving::Verify(Claim::LossNoticed)) if !started => {
                Some("needs --exec".to_owned())
            }
            Step::Expect(expect) => expectation::obstacle(expect, started).map(str::to_owned),
            Step::Target(_)
            | Step::Send(_)
            | Step::Close(_)
            | Step::Pause(_)
            | Step::Repeat(_)
            | Step::Load(_) => None,
            other => Some(format!("the scripted target cannot do `{}`", other.verb())),
        });
        let needs = [
            (Need::Chap, started || self.setup.initiator_account.is_some(), "--exec or --user"),
            (
                Need::MutualChap,
                started || self.setup.target_account.is_some(),
                "--exec or --target-user",
            ),
            (Need::Cable, false, "the lab's cable"),
        ];
        let unmet = needs.into_iter().find(|&(need, met, _)| case.has_need(need) && !met);
        step.or(unmet.map(|(.., what)| format!("needs {what}")))
    }

    fn run(&self, run: &Instance, _worker: usize, deadlines: &Deadlines) -> Outcome {
        self.controls.run(&run.case, |case, work| self.play(case, work, deadlines))
    }
}

fn serving(case: &Case) -> impl Iterator<Item = &Serving> {
    Step::walk(&case.steps).filter_map(|step| match step {
        Step::Target(serving) => Some(serving),
        _ => None,
    })
}

fn invitation(case: &Case) -> Option<Invitation> {
    serving(case).find_map(|step| match step {
        Serving::Invite(invitation) => Some(*invitation),
        _ => None,
    })
}
