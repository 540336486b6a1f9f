//! The software RDMA device that each guest has on its end of the cable.

use std::path::PathBuf;

use fabricheck_lab::{AddedModule, Kernel};

/// `ib_srpt` sends as soon as it has accepted, which only MPA's peer-to-peer mode allows (RFC 6581).
const SOFT_IWARP: AddedModule = AddedModule {
    name: "siw",
    folder: "drivers/infiniband/sw/siw",
    option: "CONFIG_RDMA_SIW",
    replacement: ["\nconst bool peer_to_peer;", "\nconst bool peer_to_peer = true;"],
};

/// A stand-in for an RDMA adapter.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, clap::ValueEnum)]
pub(crate) enum Adapter {
    /// Soft-RoCE
    #[default]
    Rxe,
    /// Soft-iWARP, which is built from the kernel's source
    Siw,
}

impl Adapter {
    /// Its name for `rdma link` and for libibverbs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rxe => "rxe",
            Self::Siw => "siw",
        }
    }

    pub(super) fn module(self) -> &'static str {
        match self {
            Self::Rxe => "rdma_rxe",
            Self::Siw => "siw",
        }
    }

    /// Distributions build their kernels without soft-iWARP.
    pub(super) fn build_for(self, kernel: &mut Kernel) -> fabricheck_lab::Result<()> {
        match self {
            Self::Rxe => Ok(()),
            Self::Siw => kernel.add_module(&SOFT_IWARP),
        }
    }

    /// `ib_srpt` listens on IPv6 if it can, and over soft-iWARP then refuses callers with IPv4.
    pub(super) fn kernel_args(self) -> &'static str {
        if self == Self::Siw { "ipv6.disable=1 " } else { "" }
    }

    /// A line of shell that gives a guest the device, if its kernel has the driver.
    pub(super) fn addition(self) -> String {
        let (module, name) = (self.module(), self.name());
        format!("[ ! -d /sys/module/{module} ] || rdma link add {name}0 type {name} netdev eth0\n")
    }

    pub(super) fn removal(self) -> String {
        format!("rdma link delete {}0\n", self.name())
    }

    /// What libibverbs loads at run time to drive it, where this machine has that.
    pub(super) fn verbs_provider(self) -> Vec<PathBuf> {
        let folders =
            ["/etc/libibverbs.d", "/usr/lib/x86_64-linux-gnu/libibverbs", "/usr/lib64/libibverbs"];
        let files = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        files
            .filter(|file| file.file_name().to_string_lossy().contains(self.name()))
            .map(|file| file.path())
            .collect()
    }
}
