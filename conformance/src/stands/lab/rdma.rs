//! The soft-RoCE device of a lab guest. Our own binary runs there and makes the verbs calls, while
//! the case and the monitor stay on the host, where they outlive a guest that crashes.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::Result;
use fabricheck_lab::{Guest, Side};

use super::{LabOptions, LinuxLab};
use crate::case::Transport;
use crate::net::verbs::{self, Fabric, relay};

/// Starts the lab, and gives the device of one of its guests.
pub(crate) fn with_rdma(
    options: &LabOptions,
    transport: Transport,
    side: Side,
) -> Result<(LinuxLab, Arc<dyn Fabric>)> {
    verbs::require_feature()?;
    let mut config = options.config(transport)?;
    if (transport, side) == (Transport::Srp, Side::Initiator) {
        // Scripted logins come so quickly that ib_srpt runs a usual guest out of memory.
        config.memory_mib = 2048;
    }
    let lab = LinuxLab::start(&config)?;
    let fabric = rdma_in_guest(lab.guest(side).clone());
    Ok((lab, fabric))
}

pub(crate) fn rdma_in_guest(guest: Guest) -> Arc<dyn Fabric> {
    Arc::new(relay::Relay::new(move || {
        let stream = guest.spawn(&["agent", "agent", "--verbs"])?;
        stream.set_write_timeout(Some(relay::GRACE));
        Ok((Box::new(stream.clone()), Box::new(stream)))
    }))
}

/// The guest's part.
pub(crate) fn serve_verbs() -> Result<()> {
    // The standard streams have buffers, which `poll` cannot see into.
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Ok(relay::serve(&*verbs::local()?, input, output)?)
}
