//! The target under test, and how to get in.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use fabricheck_lab::Side;
use fabricheck_model::{Monitor, Party};

use crate::account::Account;
use crate::case::{Step, Transport};
use crate::engine::Controls;
use crate::net::Connector;
use crate::net::iser::IserConnector;
use crate::scsi::lun_field;
use crate::stands::lab::{
    Destination, INITIATOR_NAME, LabOptions, LabTarget, LinuxLab, RelayConnector,
};
use crate::stands::own_host::{OwnTarget, Whereabouts};
use crate::stands::recipe::Recipe;

/// A LUN of a target behind a portal, and perhaps a second of each.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub connector: Arc<dyn Connector>,
    pub target: String,
    pub lun: u16,
    pub second_lun: Option<u16>,
    /// Another portal of the same portal group.
    pub second_portal: Option<Arc<dyn Connector>>,
    pub controls: Controls,
    pub initiator: String,
    /// What we prove ourselves with.
    pub initiator_account: Option<Account>,
    /// What the target proves itself with.
    pub target_account: Option<Account>,
    /// A second target that demands CHAP, for the cases that need it.
    pub chap_twin: Option<Box<Endpoint>>,
    /// The lab, if the target is there, and so is ours to spoil.
    pub lab: Option<LinuxLab>,
    /// The target, if the user's recipe drives it on their own host.
    pub own: Option<Arc<OwnTarget>>,
    /// Values that the URL asks our logins to offer, where the case does not choose.
    pub offers: BTreeMap<&'static str, &'static str>,
    /// The unit serial number that the LUN must have.
    pub serial: Option<String>,
    /// For the report.
    pub about: BTreeMap<String, String>,
}

impl Endpoint {
    /// A target that asks for no credentials.
    pub fn new(connector: Arc<dyn Connector>, target: impl Into<String>, lun: u16) -> Self {
        Self {
            connector,
            target: target.into(),
            lun,
            second_lun: None,
            second_portal: None,
            controls: Controls::default(),
            initiator: INITIATOR_NAME.to_owned(),
            initiator_account: None,
            target_account: None,
            chap_twin: None,
            lab: None,
            own: None,
            offers: BTreeMap::new(),
            serial: None,
            about: BTreeMap::new(),
        }
    }

    /// Boots the lab for one of its iSCSI targets.
    pub fn in_lab(options: &LabOptions, lab_target: LabTarget) -> Result<Self> {
        let lab = options.start_by_url(lab_target)?;
        let Destination { transport, target, lun, .. } = lab_target.destination();
        let portal = lab_target.first_portal();
        let relay = (transport == Transport::Tcp).then(|| RelayConnector::new(lab.clone(), portal));
        let connector_to = |portal| -> Arc<dyn Connector> {
            match &relay {
                Some(relay) => Arc::new(relay.to(portal)),
                None => Arc::new(IserConnector::new(lab.rdma(Side::Initiator), portal)),
            }
        };
        let connector = connector_to(portal);
        let chap_twin = lab_target.target.chap.as_ref().map(|chap| {
            Box::new(Self {
                initiator_account: Some(chap.initiator_account.clone()),
                target_account: chap.target_account.clone(),
                lab: Some(lab.clone()),
                ..Self::new(connector.clone(), &chap.name, lun)
            })
        });
        let mut about = lab.about();
        about.extend(lab.running().about()?);
        Ok(Self {
            second_portal: lab_target.second_portal().map(connector_to),
            second_lun: lab_target.second_lun(),
            controls: lab.controls(),
            chap_twin,
            about,
            lab: Some(lab),
            ..Self::new(connector, target, lun)
        })
    }

    /// Has the user's recipe start the target, and administer it.
    pub fn drive_by(&mut self, recipe: &'static Recipe, may_disrupt: bool) -> Result<()> {
        let connectors = [&self.connector].into_iter().chain(&self.second_portal);
        let at = Whereabouts {
            transport: self.connector.transport(),
            portals: connectors.map(|it| it.portal().parse()).collect::<Result<_, _>>()?,
            luns: [self.lun].into_iter().chain(self.second_lun).collect(),
            target: self.target.clone(),
            initiator: self.initiator.clone(),
        };
        let own = OwnTarget::start(recipe, at, may_disrupt)?;
        self.about.extend(own.running().about()?);
        (self.controls, self.own) = (own.controls(), Some(Arc::new(own)));
        Ok(())
    }

    /// Lets a monitor check the CHAP responses of both ends.
    pub fn tell_secrets(&self, monitor: &mut Monitor) {
        let accounts =
            [(Party::Initiator, &self.initiator_account), (Party::Target, &self.target_account)];
        for (owner, account) in accounts {
            account.iter().for_each(|it| monitor.set_secret(owner, it.secret.as_bytes()));
        }
    }

    /// Our `number`th initiator name.
    pub fn initiator_name(&self, number: u8) -> String {
        match number {
            0 => self.initiator.clone(),
            _ => format!("{INITIATOR_NAME}-{number}"),
        }
    }

    /// The field for the first LUN.
    pub fn lun_field(&self) -> u64 {
        lun_field(self.lun)
    }

    /// The field for the LUN that a step means by `lun`.
    pub fn lun_field_of(&self, lun: u8) -> u64 {
        lun_field(self.second_lun.filter(|_| lun > 0).unwrap_or(self.lun))
    }

    /// The way to the portal that a step means by `portal`.
    pub fn connector_to(&self, portal: u8) -> &dyn Connector {
        &**self.second_portal.as_ref().filter(|_| portal > 0).unwrap_or(&self.connector)
    }

    /// What the step needs of a stand that this one lacks.
    pub fn lacks(&self, step: &Step) -> Option<String> {
        step.lacks_second(self.second_lun.is_some(), self.second_portal.is_some())
            .or(self.controls.cannot_do(step))
    }

    /// `text` with the names in use in place of `<target>` and `<initiator>`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("<target>", &self.target).replace("<initiator>", &self.initiator)
    }
}
