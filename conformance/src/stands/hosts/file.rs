//! The hosts file: two machines, a disk, and the user's commands for the link between them.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::case::fault::End;
use crate::case::{Scalar, Transport, parse_yaml, read_text};
use crate::stands::lab::{Destination, Portal};
use crate::stands::machine::{Machine, plain};

const MAX_WORDS: usize = 256;

/// An initiator host and a target host for `fabricheck pair --hosts`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a hosts file")]
pub(crate) struct HostsFile {
    /// The version of this format, which is 1.
    #[serde(default, rename = "schema")]
    _schema: Option<Version>,
    pub initiator: Machine,
    pub target: Machine,
    pub disk: Disk,
    /// Without it, the cases that cut the link are skipped.
    pub link: Option<Link>,
    /// Without it, the traffic is not judged.
    pub capture: Option<Capture>,
}

/// The disk that is overwritten.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Disk {
    /// The target's address and port, as the initiator host reaches it.
    #[schemars(with = "Option<String>")]
    portal: Option<SocketAddr>,
    /// In its place, for an SRP target that listens on the InfiniBand CM.
    infiniband: Option<InfiniBand>,
    /// The target's iSCSI name, or for SRP its I/O controller GUID in 16 hex digits.
    name: TargetName,
    /// For SRP, the other half of the target port's name. It is that GUID again, if left out.
    id_ext: Option<Hex<16>>,
    lun: u16,
}

/// As `ibsrpdm -c` prints them.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InfiniBand {
    dgid: Hex<32>,
    /// ffff if left out.
    pkey: Option<Hex<4>>,
    service_id: Hex<16>,
}

/// A number of so many hex digits. It may have `0x` before them, and colons between them.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
struct Hex<const DIGITS: usize>(u128);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    /// The host that runs both commands.
    pub on: End,
    pub cut: Words,
    /// It also runs after a `cut` that failed.
    pub restore: Words,
    /// How long the link stays cut before a `restore` step; 10 if left out.
    pub seconds: Option<u8>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Capture {
    pub on: End,
    /// It writes pcap or pcapng to standard output until it gets SIGTERM.
    pub command: Words,
}

/// A program and its arguments. No shell reads them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Scalar>")]
#[schemars(with = "Vec<Scalar>")]
pub(crate) struct Words(pub Vec<String>);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct TargetName(String);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
#[schemars(with = "u32")]
struct Version;

impl HostsFile {
    pub(super) fn read(path: &Path, transport: Transport) -> Result<Self> {
        let mut file: Self = parse_yaml(&path.display().to_string(), &read_text(path)?)?;
        file.disk.suit(transport).with_context(|| path.display().to_string())?;

        let folder = path.parent().unwrap_or(path);
        file.initiator.start_paths_at(folder);
        file.target.start_paths_at(folder);
        Ok(file)
    }

    pub(super) fn destination(&self, transport: Transport) -> Destination {
        let Disk { name: TargetName(target), id_ext, lun, .. } = self.disk.clone();
        let portal = self.disk.portal().expect("it was checked on reading");
        Destination { transport, portal, target, id_ext: id_ext.map(|it| it.to_string()), lun }
    }
}

impl Disk {
    /// Checks it against the transport, and gives a GUID the form that Linux shows.
    fn suit(&mut self, transport: Transport) -> Result<()> {
        ensure!(self.portal().is_some(), "disk needs either `portal` or `infiniband`");
        if transport == Transport::Srp {
            let guid = Hex::<16>::try_from(self.name.0.clone()).ok();
            self.name.0 =
                guid.context("for SRP, disk.name is a GUID in 16 hex digits")?.to_string();
        } else {
            let is_plain = self.infiniband.is_none() && self.id_ext.is_none();
            ensure!(
                is_plain,
                "disk.infiniband and disk.id_ext are for SRP, and this is {transport}"
            );
        }
        Ok(())
    }

    fn portal(&self) -> Option<Portal> {
        let on_infiniband = |InfiniBand { dgid, pkey, service_id }| Portal::InfiniBand {
            gid: Ipv6Addr::from_bits(dgid.0),
            pkey: pkey.map_or(u16::MAX, |it| it.0 as u16),
            service_id: service_id.0 as u64,
        };
        self.portal.map(Portal::Ip).xor(self.infiniband.map(on_infiniband))
    }
}

impl<const DIGITS: usize> TryFrom<String> for Hex<DIGITS> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.trim_start_matches("0x").replace(':', "");
        let fits = digits.len() == DIGITS && digits.chars().all(|it| it.is_ascii_hexdigit());
        let number = u128::from_str_radix(&digits, 16).ok().filter(|_| fits);
        number.map(Self).ok_or_else(|| format!("expected {DIGITS} hex digits"))
    }
}

impl<const DIGITS: usize> fmt::Display for Hex<DIGITS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:0DIGITS$x}", self.0)
    }
}

impl Words {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl TryFrom<Vec<Scalar>> for Words {
    type Error = String;

    fn try_from(words: Vec<Scalar>) -> Result<Self, String> {
        let words: Vec<_> = words.into_iter().map(|word| word.0).collect();
        if words.first().is_none_or(|program| program.is_empty() || program.starts_with('-')) {
            Err("expected a program and its arguments, such as [ip, link, set, eth1, down]".into())
        } else if words.len() > MAX_WORDS || words.iter().any(|word| word.contains('\0')) {
            Err(format!("a command has at most {MAX_WORDS} words, and no NUL"))
        } else {
            Ok(Self(words))
        }
    }
}

impl TryFrom<String> for TargetName {
    type Error = String;

    /// iscsiadm makes a path of the name.
    fn try_from(name: String) -> Result<Self, String> {
        plain(name, ".-_:", "an iSCSI name or a GUID").map(Self)
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        let newer = || format!("this fabricheck reads schema 1, and the file has schema {number}");
        (number == 1).then_some(Self).ok_or_else(newer)
    }
}
