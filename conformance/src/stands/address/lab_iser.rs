//! The iSER targets of the lab.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fabricheck_lab::{Host, Program, Side};

use crate::case::Transport;
use crate::net::iser::IserConnector;
use crate::net::verbs;
use crate::stands::address::Endpoint;
use crate::stands::lab::{self, LabOptions, LinuxLab};

/// tgt keeps LUN 0 for its controller.
const TGT_LUN: u16 = 1;

/// Boots the lab, for Linux's target.
pub(crate) fn linux_target(options: &LabOptions) -> Result<Endpoint> {
    let (lab, fabric) = lab::with_rdma(options, Transport::Iser, Side::Initiator)?;
    let endpoint = Endpoint::in_lab(Arc::new(IserConnector::new(fabric, lab::PORTAL)));
    Ok(Endpoint { about: lab.about(), lab: Some(lab), ..endpoint })
}

/// Boots the lab with tgt in place of Linux's iSER target, and admits `initiator` to it.
pub(crate) fn tgt_target(options: &LabOptions, initiator: &str) -> Result<Endpoint> {
    verbs::require_feature()?;
    let mut config = options.config(Transport::Iser)?;
    // With the usual memory, tgt's buffer pool and connections exhaust the guest in mid-suite.
    config.memory_mib = 2048;
    config.programs.extend(["tgtd", "tgtadm"].map(|name| Program::new(name, "tgt")));
    let (address, script) = (Side::Initiator.address(), include_str!("../lab/tgt.sh"));
    config.target_setup +=
        &format!("\ntgt_lun={TGT_LUN} initiator={initiator} initiator_address={address}\n{script}");

    let lab = LinuxLab::start(&config)?;
    let version = lab.guest(Side::Target).script(
        "asking for tgt's version",
        "tgtd --version",
        &[],
        Duration::from_secs(60),
    )?;
    let fabric = lab::rdma_in_guest(lab.guest(Side::Initiator).clone());
    let connector = Arc::new(IserConnector::new(fabric, lab::PORTAL));
    let about = lab
        .about()
        .into_iter()
        .chain([("peer".into(), format!("tgt {}", version.trim()))])
        .collect();
    Ok(Endpoint { about, lab: Some(lab), ..Endpoint::new(connector, lab::TARGET, TGT_LUN) })
}
