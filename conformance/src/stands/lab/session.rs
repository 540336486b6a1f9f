//! One session of Linux's own initiator, on any host. The initiator's recipe does the work.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fabricheck_lab::{Host, Result};

use crate::account::Account;
use crate::case::Transport;
use crate::stands::recipe::{Action, Recipe, Variables, chap_variables};

/// With `@` and the portal, the folder on the host in which a login notes what it has made. No other run has the same.
static NOTES: LazyLock<String> =
    LazyLock::new(|| format!("/run/fabricheck-{:016x}", fastrand::u64(..)));

/// A disk, and the way to it.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub transport: Transport,
    pub portal: Portal,
    /// The target's iSCSI name, or for SRP its I/O controller GUID in 16 hex digits.
    pub target: String,
    /// The other half of an SRP target port's name, in 16 hex digits, if it is not that GUID again.
    pub id_ext: Option<String>,
    pub lun: u16,
}

/// Where a target listens.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Portal {
    Ip(SocketAddr),
    /// On the InfiniBand CM, which only SRP uses.
    InfiniBand {
        gid: Ipv6Addr,
        pkey: u16,
        service_id: u64,
    },
}

impl fmt::Display for Portal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::InfiniBand { gid, .. } => gid.fmt(f),
        }
    }
}

/// Touches only the session and the node record that its login made, and that one disk.
#[derive(Clone)]
pub(crate) struct KernelSession {
    pub host: Arc<dyn Host>,
    pub destination: Destination,
}

impl KernelSession {
    /// The initiator's setting behind a login key.
    pub fn setting(transport: Transport, key: &str) -> Option<String> {
        Recipe::of_initiator(transport).1.keys.get(key).cloned()
    }

    /// Logs in with these settings of the initiator's, and waits for the disk.
    pub fn login(&self, settings: &[(String, String)], timeout: Duration) -> Result<()> {
        let settings = settings.iter().flat_map(|(name, value)| [name.as_str(), value]);
        self.call(Action::Login, &Vec::from_iter(settings), b"", timeout).map(drop)
    }

    /// Logs in to a scripted target, with the recipe's settings for that and the initiator's and target's accounts.
    pub fn login_to_scripted(
        &self,
        [ours, theirs]: &[Option<Account>; 2],
        timeout: Duration,
    ) -> Result<()> {
        let (recipe, initiator) = Recipe::of_initiator(self.destination.transport);
        let settings =
            initiator.serve_settings.iter().flat_map(|(name, value)| [name.as_str(), value]);
        let variables = [self.variables(), chap_variables(ours.as_ref(), theirs.as_ref())].concat();
        recipe
            .run(&*self.host, Action::Login, &variables, &Vec::from_iter(settings), b"", timeout)
            .map(drop)
    }

    /// Whether a discovery session on the portal lists the target.
    pub fn discovers_target(&self, timeout: Duration) -> Result<bool> {
        let listing = self.call(Action::Discover, &[], b"", timeout)?;
        Ok(String::from_utf8_lossy(&listing).contains(&self.destination.target))
    }

    /// Logs out, and waits until the session is gone. With no session, it only removes what a failed login left.
    pub fn logout(&self, timeout: Duration) -> Result<()> {
        self.call(Action::Logout, &[], b"", timeout).map(drop)
    }

    /// Fails if the host has any session or node record with the target's name.
    pub fn ensure_unused(&self, timeout: Duration) -> Result<()> {
        self.call(Action::Unused, &[], b"", timeout).map(drop)
    }

    /// The disk's name, if the kernel still has it in service, be it only to wait for the link.
    pub fn disk(&self, timeout: Duration) -> Result<Option<String>> {
        let name = self.call(Action::Usable, &[], b"", timeout)?;
        Ok(String::from_utf8_lossy(&name).lines().next().map(str::to_owned))
    }

    /// Writes past the page cache. `offset` and the data's length are multiples of the disk's block size.
    pub fn write(&self, offset: u64, data: &[u8], timeout: Duration) -> Result<()> {
        self.call(Action::Write, &[&offset.to_string(), &data.len().to_string()], data, timeout)
            .map(drop)
    }

    pub fn read(&self, offset: u64, length: usize, timeout: Duration) -> Result<Vec<u8>> {
        self.call(Action::Read, &[&offset.to_string(), &length.to_string()], b"", timeout)
    }

    /// Makes the kernel split I/O into commands of at most `kib`, and keep at most `depth` of them open.
    pub fn shape(&self, kib: u32, depth: u16, timeout: Duration) -> Result<()> {
        self.call(Action::Shape, &[&kib.to_string(), &depth.to_string()], b"", timeout).map(drop)
    }

    fn call(
        &self,
        action: Action,
        args: &[&str],
        input: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>> {
        let (recipe, _) = Recipe::of_initiator(self.destination.transport);
        recipe.run(&*self.host, action, &self.variables(), args, input, timeout)
    }

    fn variables(&self) -> Variables {
        let Destination { transport, portal, target, id_ext, lun } = &self.destination;
        let path = match portal {
            Portal::Ip(_) => String::new(),
            Portal::InfiniBand { gid, pkey, service_id } => {
                format!("dgid={:032x},pkey={pkey:04x},service_id={service_id:016x}", gid.to_bits())
            }
        };
        vec![
            ("id_ext".into(), id_ext.as_ref().unwrap_or(target).clone()),
            ("infiniband_path".into(), path),
            ("notes".into(), format!("{}@{portal}", *NOTES)),
            ("transport".into(), transport.to_string()),
            ("portal".into(), portal.to_string()),
            ("target".into(), target.clone()),
            ("lun".into(), lun.to_string()),
        ]
    }
}
