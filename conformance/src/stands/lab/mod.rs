//! The lab as the commands use it: one recipe's target in one guest, and the recipes' initiators in the other.

mod rdma;
mod relay;
mod session;
mod target;
mod watched;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use fabricheck_lab::{Config, Host, Kernel, Lab, Program, Side};

pub(crate) use rdma::serve_verbs;
pub(crate) use relay::{RelayConnector, Relayed};
pub(crate) use session::{Destination, KernelSession};
pub(crate) use target::{INITIATOR_NAME, LabTarget};
pub(crate) use watched::Watched;

use crate::case::Transport;
use crate::net::verbs;
use crate::report::{BadInput, Progress};
use crate::stands::recipe::{Action, Recipe};

const DEFAULT_KERNEL: &str = "linux-image-amd64";

/// The kernel asks for hashes by name, so no other module depends on them. `rdma_ucm` is for verbs in user space.
const OPTIONAL_MODULES: [&str; 7] = [
    "crc32_generic",
    "crc32c_generic",
    "md5",
    "sha1_generic",
    "sha256_generic",
    "sha3_generic",
    "rdma_ucm",
];

const ADD_RDMA_DEVICE: &str =
    "[ ! -d /sys/module/rdma_rxe ] || rdma link add rxe0 type rxe netdev eth0";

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

/// A lab that has not been started. A caller may still change its guests.
pub(crate) struct LabPlan {
    pub config: Config,
    pub target: LabTarget,
}

/// A running lab. Clones share it, and the guests end with the last one.
#[derive(Clone)]
pub(crate) struct LinuxLab {
    lab: Arc<Lab>,
    kernel: String,
    target: LabTarget,
}

impl LabOptions {
    /// Gets the kernel, and makes sure that it can run the target's transport.
    pub fn plan(&self, target: LabTarget) -> Result<LabPlan> {
        Lab::qemu()?;
        let progress = Progress::new("lab");
        progress.set(format!("getting the kernel {}", self.kernel));
        let kernel = Kernel::find(&self.kernel).map_err(BadInput::wrap)?;
        let transport = target.url.transport;
        let mut lacking = modules(target, transport);
        lacking.retain(|module| !kernel.has(module));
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
        let all = Transport::value_variants().iter().flat_map(|&it| modules(target, it));
        config.modules = OPTIONAL_MODULES.into_iter().chain(all).map(String::from).collect();
        config.programs = Side::BOTH
            .into_iter()
            .flat_map(|side| recipes(target, side))
            .flat_map(|recipe| &recipe.programs)
            .map(|(name, package)| Program::new(name, package))
            .chain([Program::new("rdma", "iproute2")])
            .collect();
        config.files = verbs_provider();
        [config.initiator_setup, config.target_setup] = Side::BOTH
            .map(|side| format!("{ADD_RDMA_DEVICE}\n{}", script(target, side, Action::Setup)));
        Ok(LabPlan { config, target })
    }

    /// Starts the lab for a scripted initiator.
    pub fn start_by_url(&self, target: LabTarget) -> Result<LinuxLab> {
        if target.url.transport != Transport::Tcp {
            verbs::require_feature()?;
        }
        let mut plan = self.plan(target)?;
        plan.config.memory_mib = target.url.memory_mib.unwrap_or(plan.config.memory_mib);
        plan.start()
    }

    /// The flags that give the same lab again.
    pub fn flags(&self) -> Vec<String> {
        let kernel =
            (self.kernel != DEFAULT_KERNEL).then(|| ["--kernel".to_owned(), self.kernel.clone()]);
        kernel.into_iter().flatten().chain(self.emulate.then(|| "--emulate".to_owned())).collect()
    }
}

impl LabPlan {
    pub fn start(&self) -> Result<LinuxLab> {
        let (progress, kernel) = (Progress::new("lab"), self.config.kernel.version().to_owned());
        progress.set(format!("starting the guests on Linux {kernel}"));
        Ok(LinuxLab { lab: Arc::new(Lab::start(&self.config)?), kernel, target: self.target })
    }
}

impl LinuxLab {
    /// For a report's `about`.
    pub fn about(&self) -> BTreeMap<String, String> {
        let guests = if self.uses_kvm() { "KVM" } else { "emulated" };
        [("kernel".into(), self.kernel.clone()), ("guests".into(), guests.into())].into()
    }

    pub fn set_queue_depth(&self, depth: u8) -> Result<()> {
        let (guest, variables) = (self.guest(Side::Target), self.target.variables());
        let (action, limit) = (Action::QueueDepth, Duration::from_secs(60));
        self.target.recipe.run(guest, action, &variables, &[&depth.to_string()], b"", limit)?;
        Ok(())
    }

    /// Removes a guest's RDMA device, and gives it a new one.
    pub fn replace_device(&self, side: Side, limit: Duration) -> fabricheck_lab::Result<()> {
        let serve_again = script(self.target, side, Action::NewDevice);
        let script = format!("rdma link delete rxe0\n{ADD_RDMA_DEVICE}\n{serve_again}");
        self.guest(side).script("replacing the RDMA device", &script, &[], limit).map(drop)
    }

    /// To the target, this is a loss of power and a very quick boot.
    pub fn restart_initiator(&self, limit: Duration) -> fabricheck_lab::Result<()> {
        self.restore_guest(Side::Initiator)?;
        let script = script(self.target, Side::Initiator, Action::Restarted);
        self.guest(Side::Initiator).script("the restart", &script, &[], limit).map(drop)
    }
}

impl Deref for LinuxLab {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

/// The recipes of the peers on a guest.
fn recipes(target: LabTarget, side: Side) -> Vec<&'static Recipe> {
    match side {
        Side::Initiator => Recipe::built_in().iter().filter(|it| it.initiator.is_some()).collect(),
        Side::Target => vec![target.recipe],
    }
}

/// The modules without which a transport cannot run.
fn modules(target: LabTarget, transport: Transport) -> Vec<&'static str> {
    let mut modules = vec!["virtio_pci", "virtio_net", "virtio_console"];
    modules.extend((transport != Transport::Tcp).then_some("rdma_rxe"));
    let peers = [target.recipe, Recipe::of_initiator(transport).0];
    let of_peers = peers.into_iter().filter_map(|recipe| recipe.modules.get(&transport));
    modules.extend(of_peers.flatten().map(String::as_str));
    modules
}

/// A script that does `action` for each peer on a guest whose recipe has it.
fn script(target: LabTarget, side: Side, action: Action) -> String {
    let peers = recipes(target, side).into_iter().filter(|recipe| recipe.has(action));
    let commands = peers.map(|recipe| recipe.command(action, &target.variables(), &[]));
    let line = |words: Vec<String>| {
        shlex::try_join(words.iter().map(String::as_str)).expect("no recipe has a NUL") + "\n"
    };
    commands.map(line).collect()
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
