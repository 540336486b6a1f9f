//! Runs whole cases against one SRP target.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use fabricheck_lab::Side;

use super::initiator::{Endpoint, Player, function_code};
use crate::case::rdma::Srp;
use crate::case::{
    Case, Command, Expect, Instance, Io, Login, Logout, Need, Ping, Step, Tmf, Transport,
};
use crate::engine::{Deadlines, Driver, Halt, Outcome, play_steps};
use crate::net::guard::{Guard, GuardedFabric, Protocol, WriteRange};
use crate::net::verbs;
use crate::players::initiator::other_device_type;
use crate::report::BadInput;
use crate::scsi::{self, Area, Shares};
use crate::stands::address::TargetArgs;
use crate::stands::address::srp_url::{Url, parse_port};
use crate::stands::lab::LinuxLab;

/// An SRP target that has let us in once.
pub(crate) struct Tester {
    endpoint: Endpoint,
    identity: Option<String>,
    area: Result<Area, String>,
    /// The lab that the target is in.
    pub lab: Option<LinuxLab>,
    /// The command line that reaches the target again.
    command: Vec<String>,
    shares: Shares,
}

impl Tester {
    /// Finds the target, or boots it. All that is sent to a URL passes `guard`.
    pub fn open(args: &TargetArgs, guard: &Arc<Guard>, deadlines: &Deadlines) -> Result<Self> {
        let initiator_port =
            args.given_name().map(parse_port).transpose().map_err(BadInput::wrap)?;
        let (url, lab, fabric) = if let Some(target) = args.lab_target()? {
            let lab = args.lab.start_by_url(target)?;
            let fabric = lab.rdma(Side::Initiator);
            (Url::in_lab(target)?, Some(lab), fabric)
        } else {
            let url = Url::parse(args.url.as_deref().unwrap_or_default());
            let url = url.context("bad URL").map_err(BadInput::wrap)?;
            if initiator_port.is_some() && !guard.permissions().allow_disruptive {
                bail!(BadInput("an SRP login ends the other channels of its initiator port, so --initiator-name needs --allow-disruptive".into()));
            }
            let (protocol, guard) = (Protocol::Srp, Arc::clone(guard));
            (url, None, Arc::new(GuardedFabric { fabric: verbs::local()?, protocol, guard }) as _)
        };
        let tester = Self::new(Endpoint { fabric, url, initiator_port }, deadlines)?;
        Ok(Self { lab, command: [vec!["run".into()], args.words()].concat(), ..tester })
    }

    /// An error if the target cannot be reached, or refuses us.
    pub(super) fn new(endpoint: Endpoint, deadlines: &Deadlines) -> Result<Self> {
        let mut player =
            Player::new(&endpoint, deadlines, Err("the LUN has not been looked at".into()));
        match player.perform(&Step::Login(Box::default())) {
            Err(Halt::Refused(reason)) => {
                bail!("cannot log in to {}: {reason}{}", endpoint.url, advice(&reason))
            }
            Err(Halt::Hang) => bail!("{} does not answer the login", endpoint.url),
            _ => {}
        }
        let inquiry = player.query(&scsi::INQUIRY, 36).unwrap_or_default();
        let identity = scsi::identity(&inquiry);
        let area = match (other_device_type(&inquiry), player.query(&scsi::READ_CAPACITY_10, 8)) {
            (Some(kind), _) => {
                Err(format!("the LUN is not a disk: its device type is {kind:#04x}"))
            }
            (_, Err(Halt::Refused(why))) => Err(format!("the LUN does not tell its size: {why}")),
            (_, capacity) => (capacity.ok().and_then(|data| Area::whole(&data)))
                .ok_or_else(|| "the LUN tells no usable size".to_owned()),
        };
        drop(player);
        Ok(Self {
            endpoint,
            identity,
            area,
            lab: None,
            command: Vec::new(),
            shares: Shares::WHOLE_DISK,
        })
    }

    /// Takes our share of the disk, and has `guard` hold all writes to the shares.
    pub fn share_out(&mut self, shares: Shares, guard: &Guard) {
        if let Ok(disk) = self.area {
            guard.confine_writes(WriteRange {
                lun: self.endpoint.url.lun_field(),
                disk,
                blocks: shares.end(disk),
            });
        }
        self.shares = shares;
    }

    /// A conversation to be led one step at a time, and ended with `finish`.
    pub fn player(&self, deadlines: &Deadlines) -> Player<'_> {
        Player::new(
            &self.endpoint,
            deadlines,
            self.area.clone().map(|disk| self.shares.area(disk, 0)),
        )
    }

    pub fn play(&self, case: &Case, deadlines: &Deadlines) -> Outcome {
        let mut player = self.player(deadlines);
        (player.rule, player.closing) = (case.rules.first().copied(), case.with.close);
        let perform = |player: &mut Player, step: &Step, is_judged| match player.perform(step) {
            Err(Halt::Refused(_)) if is_judged => Ok(()),
            played => played,
        };
        let halt = play_steps(case, &mut player, |player| &player.record.findings, perform);
        player.finish(halt)
    }
}

impl Driver for Tester {
    fn command(&self) -> Vec<String> {
        self.command.clone()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let mut about = self.lab.as_ref().map(LinuxLab::about).unwrap_or_default();
        let url = self.endpoint.url.to_string();
        about.insert("peer".into(), self.identity.clone().unwrap_or_else(|| url.clone()));
        about.extend([("url".into(), url), ("transport".into(), Transport::Srp.to_string())]);
        about
    }

    fn owns_peer(&self) -> bool {
        self.lab.is_some()
    }

    fn cannot(&self, case: &Case) -> Option<String> {
        if !case.runs_over(Transport::Srp) {
            return Some("the case is not for srp".into());
        }
        let one_port = self.endpoint.initiator_port.is_some();
        let needs = [
            (case.has_need(Need::Chap) || case.has_need(Need::MutualChap), "SRP has no CHAP"),
            (case.has_need(Need::Cable), "needs the lab's cable, which `pair` has"),
            (
                case.has_need(Need::OtherInitiators) && one_port,
                "needs more than the one initiator port",
            ),
        ];
        let unmet = needs.into_iter().find_map(|(unmet, reason)| unmet.then(|| reason.to_owned()));
        let foreign = Step::walk(&case.steps).find(|step| !makes_sense(step));
        unmet.or(foreign.map(|step| format!("`run` cannot do `{step}` over srp")))
    }

    fn run(&self, run: &Instance, _worker: usize, deadlines: &Deadlines) -> Outcome {
        self.play(&run.case, deadlines)
    }

    fn restore(&self) -> Result<bool> {
        Ok(self.lab.as_ref().map(|lab| lab.restore()).transpose()?.is_some())
    }
}

/// Whether a step has only options that mean something in SRP.
fn makes_sense(step: &Step) -> bool {
    macro_rules! only {
        ($it:expr, $type:ident: $($field:ident),*) => {
            *$it == $type { $($field: $it.$field.clone(),)* ..Default::default() }
        };
    }
    match step {
        Step::Login(it) => only!(&**it, Login: name, isid_of, join, initiator),
        Step::Logout(it) => only!(it, Logout: on, background),
        Step::Ping(it) => only!(it, Ping: on, name, background),
        Step::Read(it) | Step::Write(it) => only!(it, Io: on, name, background, block, blocks),
        Step::Command(it) => {
            only!(it, Command: on, name, background, cdb, read, write) && it.cdb.0.len() <= 16
        }
        Step::Tmf(it) => {
            only!(it, Tmf: on, name, background, function, task)
                && function_code(it.function).is_some()
        }
        Step::Expect(it) => !it.mentions(&|it: &Expect| it.pdu.is_some() || !it.keys.0.is_empty()),
        Step::Srp(it) => !matches!(it, Srp::Behave(_) | Srp::Until(_) | Srp::Grant(_)),
        Step::Close(_) | Step::Load(_) | Step::Resume(_) | Step::Pause(_) | Step::Repeat(_) => true,
        _ => false,
    }
}

fn advice(reason: &str) -> &'static str {
    match reason {
        _ if reason.contains("reason=0x10003") => " (no such target port: check the GUID)",
        _ if reason.contains("reason=0x10006") => {
            " (Linux says so when no ACL fits: try --initiator-name)"
        }
        _ => "",
    }
}
