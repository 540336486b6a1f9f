//! The targets that `lab:` URLs name.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, bail};
use fabricheck_lab::{Guest, Side};

use super::{Destination, Portal};
use crate::case::Transport;
use crate::report::BadInput;
use crate::stands::recipe::{
    DiskForm, LabUrl, Recipe, RunningTarget, Service, Target, Variables, chap_variables,
};

/// The scripted initiator's name. No real one has it, so our logins cannot reinstate a user's session.
pub(crate) const INITIATOR_NAME: &str = "iqn.2026-12.invalid.fabricheck:tester";

/// The name of Linux's initiator in the lab.
const KERNEL_INITIATOR_NAME: &str = "iqn.2025-01.org.fabricheck:lab-initiator";

/// The target guest's address for each portal. Those of the second row are for SRP initiators other than the first,
/// since Linux's target tells initiators apart only by the address that they call.
pub(super) const ADDRESSES: [[Ipv4Addr; 2]; 2] = [
    [Side::Target.address(), Ipv4Addr::new(192, 0, 2, 3)],
    [Ipv4Addr::new(192, 0, 2, 11), Ipv4Addr::new(192, 0, 2, 13)],
];

/// Our disk's volumes in the target guest.
pub(super) const DISKS: [&str; 2] = ["/dev/vda", "/dev/vdb"];
const DISK_FILES: [&str; 2] = ["/run/disk-0", "/run/disk-1"];

/// The folder in the target guest that is the recipe's own.
pub(super) const NOTES: &str = "/run/recipe";

/// A recipe's target, over one transport.
#[derive(Clone, Copy)]
pub(crate) struct LabTarget {
    pub recipe: &'static Recipe,
    pub target: &'static Target,
    pub url: &'static LabUrl,
}

impl LabTarget {
    /// Looks in the user's recipe if there is one, where `lab:tcp` and its like stand for any URL of that transport.
    /// An error does not quote the URL, as a mistyped one may hold a secret.
    pub fn find(wanted: &str, own: Option<&'static Recipe>) -> Result<Self> {
        let recipes = own.map_or(Recipe::built_in(), std::slice::from_ref);
        let targets = recipes.iter().filter_map(|recipe| Some((recipe, recipe.target.as_ref()?)));
        let all = Vec::from_iter(targets.flat_map(|(recipe, target)| {
            target.urls.iter().map(move |(name, url)| (name.as_str(), Self { recipe, target, url }))
        }));
        let by_transport =
            || all.iter().find(|(_, it)| wanted == format!("lab:{}", it.url.transport));
        if let Some((_, found)) = all.iter().find(|(name, _)| *name == wanted).or_else(by_transport)
        {
            return Ok(*found);
        }
        let known = Vec::from_iter(all.iter().map(|(name, _)| *name)).join(", ");
        bail!(BadInput(match own {
            None => format!("bad URL: the lab's targets are {known}"),
            Some(_) if all.is_empty() =>
                "the recipe has no `target`, so it is not for the lab".into(),
            Some(_) => format!("the recipe has no such target in the lab, only {known}"),
        }))
    }

    /// The target of `lab:tcp`, `lab:iser` or `lab:srp`.
    pub fn usual(transport: Transport) -> Self {
        Self::find(&format!("lab:{transport}"), None)
            .expect("a test finds a target for each transport")
    }

    /// Our disk's volumes, in the form that the recipe takes.
    pub(super) fn disks(&self) -> [&'static str; 2] {
        if self.target.disk == Some(DiskForm::File) { DISK_FILES } else { DISKS }
    }

    pub fn destination(&self) -> Destination {
        Destination {
            transport: self.url.transport,
            portal: Portal::Ip(self.first_portal()),
            target: self.service().name.clone(),
            id_ext: None,
            lun: self.target.lun.into(),
        }
    }

    fn service(&self) -> &'static Service {
        self.target.service(self.url.transport).expect("it was checked on loading")
    }

    pub fn first_portal(&self) -> SocketAddr {
        portal(0, self.service().port)
    }

    pub fn second_lun(&self) -> Option<u16> {
        self.target.second_lun.map(u16::from)
    }

    pub fn second_portal(&self) -> Option<SocketAddr> {
        self.target.second_portal.then(|| portal(1, self.service().port))
    }

    /// The portals as SRP initiators other than the first call them.
    pub fn others_portals(&self) -> Vec<SocketAddr> {
        let moved = |(portal, address): (SocketAddr, _)| (address, portal.port()).into();
        self.portals().into_iter().zip(ADDRESSES[1]).map(moved).collect()
    }

    fn portals(&self) -> Vec<SocketAddr> {
        [self.first_portal()].into_iter().chain(self.second_portal()).collect()
    }

    /// The target as it runs in `guest`.
    pub(super) fn running_in(&self, guest: &Guest) -> RunningTarget {
        let luns = [self.target.lun.into()].into_iter().chain(self.second_lun());
        let mut variables = self.variables();
        variables.push(("transport".into(), self.url.transport.to_string()));
        RunningTarget {
            recipe: self.recipe,
            host: Arc::new(guest.clone()),
            variables,
            luns: luns.zip(self.disks().map(String::from)).collect(),
            portals: self.portals(),
            lacks: &self.url.lacks,
            turns: Default::default(),
        }
    }

    /// What the recipes in its lab are told. The transport is left out, so that all can share a snapshot.
    pub(super) fn variables(&self) -> Variables {
        let Target { lun, second_lun, iscsi, srp, chap, .. } = self.target;
        let mut variables = Variables::from_iter(self.url.variables.clone());
        variables.extend(self.recipe.folder_variable());
        let mut set =
            |name: &str, value: &dyn ToString| variables.push((name.into(), value.to_string()));
        set("initiator", &INITIATOR_NAME);
        set("initiator_address", &Side::Initiator.address());
        set("target_address", &Side::Target.address());
        set("kernel_initiator", &KERNEL_INITIATOR_NAME);
        set("second_address", &ADDRESSES[0][1]);
        set("others_addresses", &ADDRESSES[1].map(|it| it.to_string()).join(" "));
        set("notes", &NOTES);
        set("disk", &self.disks()[0]);
        set("second_disk", &self.disks()[1]);
        set("lun", lun);
        if let Some(second_lun) = second_lun {
            set("second_lun", second_lun);
        }
        if let Some(iscsi) = iscsi {
            set("portal", &portal(0, iscsi.port));
            if self.target.second_portal {
                set("second_portal", &portal(1, iscsi.port));
            }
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

fn portal(number: usize, port: u16) -> SocketAddr {
    (ADDRESSES[0][number], port).into()
}
