//! The target under test, and how to get in.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::net::Connector;
use crate::stands::lab::{self, LinuxLab};

/// No real initiator has this name, so our logins cannot reinstate a user's session.
pub(super) const INITIATOR_NAME: &str = "iqn.2026-12.invalid.fabricheck:tester";

/// One LUN of one target behind one portal.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub connector: Arc<dyn Connector>,
    pub target: String,
    pub lun: u16,
    pub initiator: String,
    /// What we prove ourselves with.
    pub credentials: Option<Credentials>,
    /// What the target proves itself with.
    pub target_credentials: Option<Credentials>,
    /// A second target that demands CHAP, for the cases that need it.
    pub chap_twin: Option<Box<Endpoint>>,
    /// The lab, if the target is there, and so is ours to spoil.
    pub lab: Option<LinuxLab>,
    /// Values that the URL asks our logins to offer, where the case does not choose.
    pub offers: BTreeMap<&'static str, &'static str>,
    /// The unit serial number that the LUN must have.
    pub serial: Option<String>,
    /// For the report.
    pub about: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) struct Credentials {
    pub name: String,
    pub secret: String,
}

impl Endpoint {
    /// A target that asks for no credentials.
    pub fn new(connector: Arc<dyn Connector>, target: impl Into<String>, lun: u16) -> Self {
        Self {
            connector,
            target: target.into(),
            lun,
            initiator: INITIATOR_NAME.to_owned(),
            credentials: None,
            target_credentials: None,
            chap_twin: None,
            lab: None,
            offers: BTreeMap::new(),
            serial: None,
            about: BTreeMap::new(),
        }
    }

    /// Linux's target in the lab, and its twin.
    pub fn in_lab(connector: Arc<dyn Connector>) -> Self {
        let account = |(name, secret): (&str, &str)| {
            Some(Credentials { name: name.into(), secret: secret.into() })
        };
        let twin = Self {
            credentials: account(lab::INITIATOR_CHAP),
            target_credentials: account(lab::TARGET_CHAP),
            ..Self::new(connector.clone(), lab::CHAP_TARGET, lab::LUN)
        };
        Self { chap_twin: Some(Box::new(twin)), ..Self::new(connector, lab::TARGET, lab::LUN) }
    }

    /// Our `number`th initiator name.
    pub fn initiator_name(&self, number: u8) -> String {
        match number {
            0 => self.initiator.clone(),
            _ => format!("{INITIATOR_NAME}-{number}"),
        }
    }

    /// The LUN field: peripheral addressing below 256, flat space above.
    pub fn lun_field(&self) -> u64 {
        u64::from(if self.lun < 256 { self.lun } else { self.lun | 0x4000 }) << 48
    }

    /// `text` with the names in use in place of `<target>` and `<initiator>`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("<target>", &self.target).replace("<initiator>", &self.initiator)
    }
}
