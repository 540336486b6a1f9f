//! `srp://host[:port]/target-port/lun`.

use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Error, Result, bail};

use crate::stands::address::url::with_port;
use crate::stands::lab::LabTarget;

/// SRP has no assigned port on RDMA CM. This is the one in Linux's own tests.
const DEFAULT_PORT: u16 = 5555;

const FORM: &str = "srp://host[:port]/ID_EXT:IOC_GUID/lun";

/// A logical unit behind an SRP target port.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Url {
    pub address: SocketAddr,
    pub target_port: u128,
    pub lun: u8,
}

impl Url {
    /// An error never quotes the URL, as one that was made from an iSCSI URL may have a secret left in it.
    pub fn parse(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.strip_prefix("srp://").unwrap_or_default().split('/').collect();
        let [host, target_port, lun] = parts[..] else { bail!("expected {FORM}") };
        if text.contains(['@', '?']) {
            bail!("SRP has no user names or secrets; expected {FORM}");
        }
        let target_port = parse_port(target_port)?;
        let lun = lun.parse().ok().context("its LUN is not from 0 to 255")?;
        let host = with_port(host, DEFAULT_PORT).map_err(Error::msg)?;
        let address = host.to_socket_addrs().ok().and_then(|mut found| found.next());
        let address = address.context("its host is not known")?;
        Ok(Self { address, target_port, lun })
    }

    pub fn in_lab(target: LabTarget) -> Result<Self> {
        let destination = target.destination();
        let target_port = parse_port(&destination.target)?;
        Ok(Self { address: target.first_portal(), target_port, lun: target.target.lun })
    }

    /// A target port whose identifier extension is its GUID, as with Linux's target.
    pub fn of_guid(address: SocketAddr, guid: u64, lun: u8) -> Self {
        Self { address, target_port: u128::from(guid) << 64 | u128::from(guid), lun }
    }

    /// The eight bytes of an IU's LUN field.
    pub fn lun_field(&self) -> u64 {
        u64::from(self.lun) << 48
    }
}

/// Reads a port identifier: 32 hex digits, with colons anywhere, or 16 that stand for both halves.
pub(crate) fn parse_port(text: &str) -> Result<u128> {
    let digits = text.replace("0x", "").replace(':', "");
    let digits = if digits.len() == 16 { digits.repeat(2) } else { digits };
    match hex::FromHex::from_hex(digits) {
        Ok(bytes) => Ok(u128::from_be_bytes(bytes)),
        Err(_) => bail!("the SRP port is not one or two groups of 16 hex digits"),
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (extension, guid) = (self.target_port >> 64, self.target_port as u64);
        write!(f, "srp://{}/{extension:016x}:{guid:016x}/{}", self.address, self.lun)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guid_alone_stands_for_both_halves() {
        let short = Url::parse("srp://127.0.0.1/0x505400fffe000001/3").unwrap();
        assert_eq!(short.to_string(), "srp://127.0.0.1:5555/505400fffe000001:505400fffe000001/3");
        assert_eq!(Url::parse(&short.to_string()).unwrap(), short);
        assert_eq!(Url::parse("srp://[::1]/5054:00ff:fe00:0001/0").unwrap().address.port(), 5555);
    }

    #[test]
    fn a_bad_url_is_told_what_is_wrong() {
        for (url, cause) in [
            ("srp://127.0.0.1/0", "expected srp://"),
            ("srp://127.0.0.1/iqn.2001-04.com.example/0", "16 hex digits"),
            ("srp://127.0.0.1/505400fffe000001/256", "from 0 to 255"),
            ("srp://me%secret@127.0.0.1/505400fffe000001/0", "no user names"),
            ("srp://127.0.0.1/505400fffe000001/0?target_user=it%secret", "no user names"),
            ("srp://me%secret/505400fffe000001/0", "its host"),
            ("srp://127.0.0.1/me%secret/0", "16 hex digits"),
        ] {
            let error = Url::parse(url).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("%secret"), "{error}");
        }
    }
}
