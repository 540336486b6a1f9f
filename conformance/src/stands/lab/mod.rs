//! The lab as the commands use it: Linux's target in one guest and Linux's initiators in the other.

mod rdma;
mod relay;
mod session;
mod watched;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use fabricheck_lab::{Config, Kernel, Lab, Program, Side};

pub(crate) use rdma::{rdma_in_guest, serve_verbs, with_rdma};
pub(crate) use relay::{RelayConnector, Relayed};
pub(crate) use session::{Destination, KernelSession};
pub(crate) use watched::Watched;

use crate::case::Transport;
use crate::report::{BadInput, Progress};

/// Where Linux's target listens for iSCSI, over both TCP and iSER.
pub(crate) const PORTAL: SocketAddr = SocketAddr::new(IpAddr::V4(Side::Target.address()), 3260);
/// The target that admits every initiator.
pub(crate) const TARGET: &str = "iqn.2025-01.org.fabricheck:lab";
/// The target on the same portal that demands CHAP, and answers a challenge.
pub(crate) const CHAP_TARGET: &str = "iqn.2025-01.org.fabricheck:lab-chap";
/// The initiator's CHAP name and secret. Nothing but the other guest can reach this target.
pub(crate) const INITIATOR_CHAP: (&str, &str) = ("lab-initiator", "initiator-secret");
pub(crate) const TARGET_CHAP: (&str, &str) = ("lab-target", "the-target-knows");
/// Where Linux's SRP target listens, by RDMA CM.
pub(crate) const SRP_PORTAL: SocketAddr = SocketAddr::new(PORTAL.ip(), 5555);
/// The SRP target's I/O controller GUID, which is also its identifier extension.
pub(crate) const SRP_GUID: u64 = 0x5054_00ff_fe00_0001;
/// Every target has one RAM disk of 32 MiB, in blocks of 512 bytes.
pub(crate) const LUN: u16 = 0;

const DEFAULT_KERNEL: &str = "linux-image-amd64";

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Lab")]
pub(crate) struct LabOptions {
    /// The lab's kernel: a Debian package name, a .deb file, or a kernel build folder
    #[arg(long, env = "FABRICHECK_KERNEL", value_name = "KERNEL", default_value = DEFAULT_KERNEL)]
    pub kernel: String,
    /// Emulate the lab's guests, even where KVM works
    #[arg(long, env = "FABRICHECK_EMULATE", value_parser = clap::builder::FalseyValueParser::new())]
    pub emulate: bool,
}

/// A running lab with Linux's storage stack. Clones share it, and the guests end with the last one.
#[derive(Clone)]
pub(crate) struct LinuxLab {
    lab: Arc<Lab>,
    kernel: String,
}

impl LabOptions {
    /// The usual guests, which a caller may add programs, files and setup to.
    pub fn config(&self, transport: Transport) -> Result<Config> {
        Lab::qemu()?;
        let progress = Progress::new("lab");
        progress.set(format!("getting the kernel {}", self.kernel));
        let kernel = Kernel::find(&self.kernel).map_err(BadInput::wrap)?;
        let lacking: Vec<_> = modules(transport).filter(|module| !kernel.has(module)).collect();
        if !lacking.is_empty() {
            bail!(BadInput(format!(
                "the kernel {} was built without {}, which the lab needs for {transport}",
                kernel.version(),
                lacking.join(", ")
            )));
        }

        let agent =
            std::env::current_exe().context("cannot find our own binary, which the guests run")?;
        let mut config = Config::new(kernel, agent, &["agent"]);
        config.allow_kvm = !self.emulate;
        // The same guests serve all transports, so that they share one snapshot.
        let all = [Transport::Tcp, Transport::Iser, Transport::Srp].into_iter().flat_map(modules);
        config.modules = OPTIONAL_MODULES.into_iter().chain(all).map(String::from).collect();
        config.programs =
            [("iscsid", "open-iscsi"), ("iscsiadm", "open-iscsi"), ("rdma", "iproute2")]
                .map(|(name, package)| Program::new(name, package))
                .into();
        config.files = verbs_provider();
        config.initiator_setup =
            [&rdma_setup(Side::Initiator), include_str!("initiator.sh")].join("\n");
        config.target_setup =
            [&target_settings(), include_str!("target.sh"), &rdma_setup(Side::Target)].join("\n");
        Ok(config)
    }

    pub fn start(&self, transport: Transport) -> Result<LinuxLab> {
        LinuxLab::start(&self.config(transport)?)
    }

    /// The flags that give the same lab again.
    pub fn flags(&self) -> Vec<String> {
        let kernel =
            (self.kernel != DEFAULT_KERNEL).then(|| ["--kernel".to_owned(), self.kernel.clone()]);
        kernel.into_iter().flatten().chain(self.emulate.then(|| "--emulate".to_owned())).collect()
    }
}

impl LinuxLab {
    pub fn start(config: &Config) -> Result<Self> {
        let progress = Progress::new("lab");
        progress.set(format!("starting the guests on Linux {}", config.kernel.version()));
        Ok(Self { lab: Arc::new(Lab::start(config)?), kernel: config.kernel.version().to_owned() })
    }

    /// For a report's `about`.
    pub fn about(&self) -> BTreeMap<String, String> {
        let guests = if self.uses_kvm() { "KVM" } else { "emulated" };
        [("kernel".into(), self.kernel.clone()), ("guests".into(), guests.into())].into()
    }
}

impl Deref for LinuxLab {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Destination {
    /// Linux's target in the lab.
    pub fn in_lab(transport: Transport) -> Self {
        let (portal, target) = match transport {
            Transport::Srp => (SRP_PORTAL, format!("{SRP_GUID:016x}")),
            Transport::Tcp | Transport::Iser => (PORTAL, TARGET.to_owned()),
        };
        Self { transport, portal, target, lun: LUN }
    }
}

/// The modules without which a transport cannot run.
fn modules(transport: Transport) -> impl Iterator<Item = &'static str> {
    let own: &[_] = match transport {
        Transport::Tcp => &["iscsi_target_mod", "iscsi_tcp"],
        Transport::Iser => &["rdma_rxe", "ib_isert", "ib_iser"],
        Transport::Srp => &["rdma_rxe", "ib_srpt", "ib_srp"],
    };
    ["virtio_pci", "virtio_net", "virtio_console", "target_core_mod", "sd_mod"]
        .into_iter()
        .chain(own.iter().copied())
}

/// The kernel asks for hashes by name, so no other module depends on them. `rdma_ucm` is for verbs in user space.
const OPTIONAL_MODULES: [&str; 8] = [
    "crc32_generic",
    "crc32c_generic",
    "md5",
    "sha1_generic",
    "sha256_generic",
    "sha3_generic",
    "configfs",
    "rdma_ucm",
];

/// A script that gives a guest its RDMA device, at boot or after the device was removed.
pub(crate) fn rdma_setup(side: Side) -> String {
    let device = "[ ! -d /sys/module/rdma_rxe ] || rdma link add rxe0 type rxe netdev eth0";
    match side {
        Side::Initiator => device.to_owned(),
        Side::Target => [&target_settings(), device, include_str!("rdma-targets.sh")].join(
            "
",
        ),
    }
}

fn target_settings() -> String {
    let ((user, secret), (own_user, own_secret)) = (INITIATOR_CHAP, TARGET_CHAP);
    format!(
        "portal={PORTAL} target={TARGET} chap_target={CHAP_TARGET} lun={LUN} srp_port={} \
         user={user} secret={secret} own_user={own_user} own_secret={own_secret}",
        SRP_PORTAL.port()
    )
}

/// What libibverbs loads at run time to drive soft-RoCE, where this machine has it.
fn verbs_provider() -> Vec<PathBuf> {
    let folders =
        ["/etc/libibverbs.d", "/usr/lib/x86_64-linux-gnu/libibverbs", "/usr/lib64/libibverbs"];
    let files = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    files
        .filter(|file| file.file_name().to_string_lossy().contains("rxe"))
        .map(|file| file.path())
        .collect()
}
