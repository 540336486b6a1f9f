//! One session of Linux's own initiator, on any host. Values reach the scripts as arguments, never as syntax.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fabricheck_lab::{Host, Output, Result};

use crate::case::Transport;

/// The folder on the host in which a login notes what it has made. No other run has the same.
static NOTES: LazyLock<String> =
    LazyLock::new(|| format!("/run/fabricheck-{:016x}", fastrand::u64(..)));

/// Without its comments and indentation, since Dropbear takes no command of over 9,000 bytes.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let lines = include_str!("session.sh").lines().map(str::trim_start);
    lines.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
});

/// The status of the script's `refuse`.
const REFUSED: i32 = 77;

/// A disk, and the way to it.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub transport: Transport,
    pub portal: SocketAddr,
    /// The target's iSCSI name, or for SRP its I/O controller GUID in 16 hex digits.
    pub target: String,
    pub lun: u16,
}

/// Touches only the session and the node record that its login made, and that one disk.
#[derive(Clone)]
pub(crate) struct KernelSession {
    pub host: Arc<dyn Host>,
    pub destination: Destination,
}

impl KernelSession {
    /// The open-iscsi setting behind a login key.
    pub fn setting(key: &str) -> Option<String> {
        match key {
            "InitialR2T" | "ImmediateData" | "FirstBurstLength" | "MaxBurstLength"
            | "DefaultTime2Wait" | "DefaultTime2Retain" | "MaxOutstandingR2T" => {
                Some(format!("node.session.iscsi.{key}"))
            }
            "HeaderDigest" | "DataDigest" | "MaxRecvDataSegmentLength" => {
                Some(format!("node.conn[0].iscsi.{key}"))
            }
            _ => None,
        }
    }

    /// Logs in and waits for the disk. `settings` are open-iscsi's, or for SRP the options of `add_target`.
    ///
    /// The session is tuned to notice a dead link within seconds, and to keep trying for as long as a case may last.
    pub fn login(&self, settings: &[(String, String)], timeout: Duration) -> Result<()> {
        let settings: Vec<_> =
            settings.iter().flat_map(|(name, value)| [name.as_str(), value]).collect();
        self.call("login", &settings, b"", timeout).map(drop)
    }

    /// Logs out, and waits until the session is gone. With no session, it only removes what a failed login left.
    pub fn logout(&self, timeout: Duration) -> Result<()> {
        self.call("logout", &[], b"", timeout).map(drop)
    }

    /// Fails if the host has any session or node record with the target's name.
    pub fn ensure_unused(&self, timeout: Duration) -> Result<()> {
        self.call("unused", &[], b"", timeout).map(drop)
    }

    /// Why a command with this output was not even tried: somebody else uses the target, or the disk does not suit.
    pub fn refusal(output: &Output) -> Option<String> {
        let reason = || String::from_utf8_lossy(&output.stderr).trim().to_owned();
        (output.status == Some(REFUSED)).then(reason)
    }

    /// Whether the kernel still has the disk in service, be it only to wait for the link.
    pub fn has_disk(&self, timeout: Duration) -> Result<bool> {
        Ok(!self.call("usable", &[], b"", timeout)?.is_empty())
    }

    /// Writes past the page cache. `offset` and the data's length are multiples of the disk's block size.
    pub fn write(&self, offset: u64, data: &[u8], timeout: Duration) -> Result<()> {
        self.call("write", &[&offset.to_string(), &data.len().to_string()], data, timeout).map(drop)
    }

    pub fn read(&self, offset: u64, length: usize, timeout: Duration) -> Result<Vec<u8>> {
        self.call("read", &[&offset.to_string(), &length.to_string()], b"", timeout)
    }

    /// Makes the kernel split I/O into commands of at most `kib`, and keep at most `depth` of them open.
    pub fn shape(&self, kib: u32, depth: u16, timeout: Duration) -> Result<()> {
        self.call("shape", &[&kib.to_string(), &depth.to_string()], b"", timeout).map(drop)
    }

    fn call(
        &self,
        action: &str,
        args: &[&str],
        input: &[u8],
        timeout: Duration,
    ) -> Result<Vec<u8>> {
        let Destination { transport, portal, target, lun } = &self.destination;
        let (transport, portal, lun) = (transport.to_string(), portal.to_string(), lun.to_string());
        let head = ["sh", "-ec", &SCRIPT, "sh", action, &NOTES, &transport, &portal, target, &lun];
        let what = if action == "unused" { "search for other users of the target" } else { action };
        let command = format!("the {what} on the {}", self.host.name());
        match self.host.run(&[&head, args].concat(), input, timeout) {
            Err(fabricheck_lab::Error::TimedOut { after, .. }) => {
                Err(fabricheck_lab::Error::TimedOut { command, after })
            }
            output => output?.checked(&command),
        }
    }
}
