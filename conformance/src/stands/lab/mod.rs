//! The lab as the commands use it: one recipe's target in one guest, and the recipes' initiators in the other.

mod adapter;
mod guests;
mod rdma;
mod relay;
mod session;
mod target;
mod watched;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use fabricheck_lab::{Config, Host, Kernel, Lab, MOUNT_UNCACHED, Program, Side};
use fabricheck_model::Party;

pub(crate) use guests::Edited;
pub(crate) use rdma::serve_verbs;
pub(crate) use relay::{RelayConnector, Relayed};
pub(crate) use session::{Destination, KernelSession, Portal};
pub(crate) use target::{INITIATOR_NAME, LabTarget};
pub(crate) use watched::Watched;

use self::adapter::Adapter;
use self::guests::GuestOptions;
use self::target::{ADDRESSES, DISKS, NOTES};
use crate::case::{Admin, AdminAction, Transport};
use crate::engine::{Administrator, Controls};
use crate::net::verbs;
use crate::report::{BadInput, Progress, complain};
use crate::stands::recipe::{Action, DiskForm, Recipe, RunningTarget};

/// The most labs that one run has up at once. Each takes up to 768 MiB.
pub(crate) const MAX_LABS: usize = 16;

const DEFAULT_KERNEL: &str = "linux-image-amd64";

/// The kernel asks for hashes by name, so no other module depends on them. `rdma_ucm` is for verbs in user space,
/// and `dm_round_robin` brings multipath.
const OPTIONAL_MODULES: [&str; 8] = [
    "dm_round_robin",
    "crc32_generic",
    "crc32c_generic",
    "md5",
    "sha1_generic",
    "sha256_generic",
    "sha3_generic",
    "rdma_ucm",
];

/// Only a few cases of `pair` need these. Each comes with its Debian package.
const OPTIONAL_PROGRAMS: [(&str, &str); 2] = [("dmsetup", "dmsetup"), ("sg_raw", "sg3-utils")];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Lab")]
pub(crate) struct LabOptions {
    /// The lab's kernel: a Debian package name, .deb or .rpm files with commas between them,
    /// /lib/modules/RELEASE, or a kernel build folder
    #[arg(long, env = "FABRICHECK_KERNEL", value_name = "KERNEL", default_value = DEFAULT_KERNEL)]
    pub kernel: String,
    /// Emulate the lab's guests, even where KVM works
    #[arg(long, env = "FABRICHECK_EMULATE", value_parser = clap::builder::FalseyValueParser::new())]
    pub emulate: bool,
    #[command(flatten)]
    pub guests: GuestOptions,
}

/// A lab that has not been started. A caller may still change its guests.
pub(crate) struct LabPlan {
    pub config: Config,
    guests: GuestOptions,
    pub target: LabTarget,
}

/// A running lab. Clones share it, and the guests end with the last one.
#[derive(Clone)]
pub(crate) struct LinuxLab {
    lab: Arc<Lab>,
    about: BTreeMap<String, String>,
    target: LabTarget,
    running: Arc<RunningTarget>,
    adapter: Adapter,
    /// How many like it the machine can carry, this one included.
    pub labs_at_once: usize,
}

impl LabOptions {
    /// Gets the kernel, and makes sure that it can run the target's transport.
    pub fn plan(&self, target: LabTarget) -> Result<LabPlan> {
        Lab::qemu()?;
        let progress = Progress::new("lab");
        progress.set(format!("getting the kernel {}", self.kernel));
        let kernel = Kernel::find(&self.kernel).map_err(BadInput::wrap)?;
        let transport = target.url.transport;
        let adapter = self.guests.adapter.unwrap_or_default();
        if self.guests.adapter.is_some() && transport == Transport::Tcp {
            bail!(BadInput("--adapter is for iSER and SRP".into()));
        }
        let modules = |transport| modules(target, transport, adapter);
        let mut lacking = modules(transport);
        lacking.retain(|&module| !kernel.has(module) && module != Adapter::Siw.module());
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
        let all = Transport::value_variants().iter().flat_map(|&it| modules(it));
        config.modules = OPTIONAL_MODULES.into_iter().chain(all).map(String::from).collect();
        config.programs = Side::BOTH
            .into_iter()
            .flat_map(|side| recipes(target, side))
            .flat_map(|recipe| &recipe.programs)
            .map(|(name, package)| Program::new(name, package))
            .chain([Program::new("rdma", "iproute2")])
            .chain(
                OPTIONAL_PROGRAMS.map(|(name, package)| Program::new(name, package).if_possible()),
            )
            .collect();
        config.files = [adapter.verbs_provider(), target.recipe.files.clone()].concat();
        [config.initiator_setup, config.target_setup] = Side::BOTH
            .map(|side| preparation(target, side, adapter) + &script(target, side, Action::Setup));
        drop(progress);
        let mut idle =
            Vec::from_iter(Transport::value_variants().iter().flat_map(|&it| modules(it)));
        idle.retain(|module| !modules(transport).contains(module));
        self.guests.shape(&mut config, &idle)?;
        config.kernel_args.insert_str(0, adapter.kernel_args());
        adapter.build_for(&mut config.kernel).map_err(BadInput::wrap)?;
        Ok(LabPlan { config, guests: self.guests.clone(), target })
    }

    /// Starts the lab for a scripted initiator.
    pub fn start_by_url(&self, target: LabTarget) -> Result<LinuxLab> {
        if target.url.transport != Transport::Tcp {
            verbs::require_feature()?;
        }
        let mut plan = self.plan(target)?;
        plan.config.memory_mib =
            self.guests.memory.or(target.url.memory_mib).unwrap_or(plan.config.memory_mib);
        plan.start()
    }

    /// Whether its kernel is so slow that a guest should have one case at a time. It downloads nothing.
    pub fn has_kasan(&self) -> bool {
        std::path::Path::new(&self.kernel).is_dir()
            && Kernel::find(&self.kernel).is_ok_and(|it| it.has_kasan())
    }

    /// The same lab without its patch, if it has one.
    pub fn unpatched(&self) -> Option<Self> {
        let mut unpatched = self.clone();
        unpatched.guests.patch.take().map(|_| unpatched)
    }

    /// The flags that give the same lab again.
    pub fn flags(&self) -> Vec<String> {
        let kernel =
            (self.kernel != DEFAULT_KERNEL).then(|| ["--kernel".to_owned(), self.kernel.clone()]);
        kernel
            .into_iter()
            .flatten()
            .chain(self.emulate.then(|| "--emulate".to_owned()))
            .chain(self.guests.flags())
            .collect()
    }
}

impl LabPlan {
    pub fn start(&self) -> Result<LinuxLab> {
        let (progress, kernel) = (Progress::new("lab"), self.config.kernel.version().to_owned());
        progress.set(format!("starting the guests on Linux {kernel}"));
        let (lab, mut about) =
            (Arc::new(Lab::start(&self.config)?), self.guests.about(&self.config));
        about.insert("guests".into(), if lab.uses_kvm() { "KVM" } else { "emulated" }.into());
        let early =
            Side::BOTH.map(|side| lab.early_reports(side)).into_iter().find(|it| !it.is_empty());
        if let Some(early) = early {
            complain(format_args!(
                "before any case, the kernel logged this, after which lockdep may be off:\n{early}"
            ));
            about.insert("logged at set-up".into(), early.lines().take(1).collect());
        }
        let running = Arc::new(self.target.running_in(lab.guest(Side::Target)));
        let labs_at_once = self.config.labs_at_once(lab.uses_kvm());
        let adapter = self.guests.adapter.unwrap_or_default();
        Ok(LinuxLab { lab, about, target: self.target, running, adapter, labs_at_once })
    }
}

impl LinuxLab {
    /// For a report's `about`.
    pub fn about(&self) -> BTreeMap<String, String> {
        self.about.clone()
    }

    pub fn running(&self) -> &RunningTarget {
        &self.running
    }

    /// The disk and the administrator of its target.
    pub fn controls(&self) -> Controls {
        let lab = Arc::clone(&self.lab);
        Controls {
            disk: self.target.target.disk.map(|_| self.disk().clone()),
            administrator: Some(self.running.clone()),
            host: Some(Arc::new(self.guest(Side::Target).clone())),
            is_idle: Some(Arc::new(move || lab.is_idle())),
            clock: self.cable().clock().clone(),
        }
    }

    /// Lets a scripted initiator that has the lab to itself skip the guests' idle time. Over RDMA, its waits go by real time.
    pub fn hasten(&self, is_alone: bool) {
        let clock = self.cable().clock();
        if !is_alone || self.target.url.transport != Transport::Tcp {
            clock.stop_skipping();
        } else if !clock.skips() {
            self.skip_idle_time();
        }
    }

    pub fn set_queue_depth(&self, depth: u8) -> Result<()> {
        let step = Admin { depth: depth.try_into().ok(), ..Admin::new(AdminAction::QueueDepth) };
        self.running.act(&step, Duration::from_secs(60)).map(drop)
    }

    /// Removes a guest's RDMA device, and gives it a new one.
    pub fn replace_device(&self, side: Side, limit: Duration) -> fabricheck_lab::Result<()> {
        let serve_again = script(self.target, side, Action::NewDevice);
        let script = [self.adapter.removal(), self.adapter.addition(), serve_again].concat();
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
fn modules(target: LabTarget, transport: Transport, adapter: Adapter) -> Vec<&'static str> {
    let mut modules = vec!["virtio_pci", "virtio_net", "virtio_console", "virtio_blk"];
    modules.extend((transport != Transport::Tcp).then_some(adapter.module()));
    modules.extend((target.target.disk == Some(DiskForm::File)).then_some("fuse"));
    let peers = [target.recipe, Recipe::of_initiator(transport).0];
    let of_peers = peers.into_iter().filter_map(|recipe| recipe.modules.get(&transport));
    modules.extend(of_peers.flatten().map(String::as_str));
    modules
}

/// A script that gives a guest what recipes take for granted.
fn preparation(target: LabTarget, side: Side, adapter: Adapter) -> String {
    let more_addresses = ADDRESSES.as_flattened()[1..].iter().map(|address| match side {
        Side::Initiator => format!("arp -s {address} {}\n", Side::Target.mac()),
        Side::Target => format!("ip address add {address}/24 dev eth0\n"),
    });
    let mut script =
        format!("{}{}mkdir {NOTES}\n", String::from_iter(more_addresses), adapter.addition());
    if side == Side::Target && target.target.disk == Some(DiskForm::File) {
        script += &format!("{MOUNT_UNCACHED}\n");
        for (file, device) in target.disks().into_iter().zip(DISKS) {
            script += &format!("uncached {file} agent agent --uncached {device}\n");
        }
    }
    script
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

pub(super) fn side(party: Party) -> Side {
    match party {
        Party::Initiator => Side::Initiator,
        Party::Target => Side::Target,
    }
}
