//! The RDMA device of a lab guest. Our own binary runs there and makes the verbs calls, while
//! the case and the monitor stay on the host, where they outlive a guest that crashes.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::Result;
use fabricheck_lab::Side;

use super::LinuxLab;
use crate::net::verbs::{self, Fabric, relay};

impl LinuxLab {
    /// The RDMA device of a guest.
    pub fn rdma(&self, side: Side) -> Arc<dyn Fabric> {
        let guest = self.guest(side).clone();
        Arc::new(relay::Relay::new(move || {
            let stream = guest.spawn(&["agent", "agent", "--verbs"])?;
            stream.set_write_timeout(Some(relay::GRACE));
            Ok((Box::new(stream.clone()), Box::new(stream)))
        }))
    }
}

/// The guest's part.
pub(crate) fn serve_verbs() -> Result<()> {
    // The standard streams have buffers, which `poll` cannot see into.
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    Ok(relay::serve(&*verbs::local()?, input, output)?)
}
