//! The targets that `lab:` URLs name.

use std::net::SocketAddr;

use anyhow::{Result, bail};
use fabricheck_lab::Side;

use super::Destination;
use crate::case::Transport;
use crate::report::BadInput;
use crate::stands::recipe::{LabUrl, Recipe, Target, Variables, chap_variables};

/// The scripted initiator's name. No real one has it, so our logins cannot reinstate a user's session.
pub(crate) const INITIATOR_NAME: &str = "iqn.2026-12.invalid.fabricheck:tester";

/// A recipe's target, over one transport.
#[derive(Clone, Copy)]
pub(crate) struct LabTarget {
    pub recipe: &'static Recipe,
    pub target: &'static Target,
    pub url: &'static LabUrl,
}

impl LabTarget {
    /// An error does not quote the URL, as a mistyped one may hold a secret.
    pub fn find(wanted: &str) -> Result<Self> {
        let mut known = Vec::new();
        for recipe in Recipe::built_in() {
            let Some(target) = &recipe.target else { continue };
            if let Some(url) = target.urls.get(wanted) {
                return Ok(Self { recipe, target, url });
            }
            known.extend(target.urls.keys().map(String::as_str));
        }
        bail!(BadInput(format!("bad URL: the lab's targets are {}", known.join(", "))))
    }

    /// The target of `lab:tcp`, `lab:iser` or `lab:srp`, which is also that of `pair`.
    pub fn usual(transport: Transport) -> Self {
        Self::find(&format!("lab:{transport}")).expect("a test finds a target for each transport")
    }

    pub fn destination(&self) -> Destination {
        let transport = self.url.transport;
        let service = self.target.service(transport).expect("it was checked on loading");
        let (portal, lun) = (portal(service.port), self.target.lun.into());
        Destination { transport, portal, target: service.name.clone(), lun }
    }

    /// What the recipes in its lab are told. The transport is left out, so that all can share a snapshot.
    pub(super) fn variables(&self) -> Variables {
        let Target { lun, iscsi, srp, chap, .. } = self.target;
        let mut variables = Variables::from_iter(self.url.variables.clone());
        let mut set =
            |name: &str, value: &dyn ToString| variables.push((name.into(), value.to_string()));
        set("initiator", &INITIATOR_NAME);
        set("initiator_address", &Side::Initiator.address());
        set("target_address", &Side::Target.address());
        set("lun", lun);
        if let Some(iscsi) = iscsi {
            set("portal", &portal(iscsi.port));
            set("target", &iscsi.name);
        }
        if let Some(srp) = srp {
            set("srp_port", &srp.port);
        }
        if let Some(chap) = chap {
            set("chap_target", &chap.name);
            variables.extend(chap_variables(
                Some(&chap.initiator_account),
                chap.target_account.as_ref(),
            ));
        }
        variables
    }
}

fn portal(port: u16) -> SocketAddr {
    (Side::Target.address(), port).into()
}
