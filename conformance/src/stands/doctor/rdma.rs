//! What iSER and SRP need on this machine.

use std::fs;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use super::Check;
use crate::net::verbs;

/// An iSER connection registers about 1 MiB, and its commands' data.
const ENOUGH_LOCKED_MEMORY: u64 = 64 << 20;

const HOW_TO_BUILD: &str = "\
apt-get install build-essential cmake pkg-config python3 libclang-dev libnl-3-dev libnl-route-3-dev \\
    libibverbs-dev librdmacm-dev ibverbs-providers
then install fabricheck again with `--features rdma`";

const HOW_TO_GET_A_DEVICE: &str = "\
`lab:iser` and `lab:srp` need none; for soft-RoCE here, as root:
modprobe rdma_rxe && rdma link add rxe0 type rxe netdev INTERFACE";

pub(super) fn examine() -> Vec<Check> {
    let build = match cfg!(feature = "rdma") {
        true => Check::new("RDMA build", ["this binary has the scripted iSER and SRP peers"], None),
        false => Check::new(
            "RDMA build",
            ["this binary has no scripted iSER or SRP peer; pair and audit still cover both"],
            Some(HOW_TO_BUILD),
        ),
    };
    let devices = devices(Path::new("/sys/class/infiniband"));
    let library = (build.ok && devices.ok).then(|| match verbs::local() {
        Ok(_) => Check::new("verbs", ["libibverbs and RDMA CM can use the device"], None),
        Err(error) => Check::new(
            "verbs",
            [error],
            Some("apt-get install ibverbs-providers; modprobe ib_uverbs rdma_ucm"),
        ),
    });
    [build, devices].into_iter().chain(library).chain([locked_memory()]).collect()
}

/// The kernel's own list, which shows a device even where libibverbs has no provider for it.
fn devices(class: &Path) -> Check {
    let (mut found, mut any_active) = (Vec::new(), false);
    for device in children(class) {
        for port in children(&device.join("ports")) {
            let [state, layer, rate] =
                ["state", "link_layer", "rate"].map(|name| read(&port.join(name)));
            let state = state.rsplit(' ').next().unwrap_or_default();
            any_active |= state == "ACTIVE";
            found.push(format!("{} port {}: {state}, {layer}, {rate}", name(&device), name(&port)));
            found.extend(gids(&port));
        }
    }
    let advice = match (found.is_empty(), any_active) {
        (true, _) => return Check::new("RDMA devices", ["none"], Some(HOW_TO_GET_A_DEVICE)),
        (false, false) => {
            Some("no port is active: check the cable, the interface, or the subnet manager")
        }
        (false, true) => None,
    };
    Check::new("RDMA devices", found, advice)
}

fn gids(port: &Path) -> impl Iterator<Item = String> {
    children(&port.join("gids")).into_iter().filter_map(move |entry| {
        let gid: Ipv6Addr = read(&entry).parse().ok()?;
        let index = name(&entry);
        let [kind, interface] =
            ["types", "ndevs"].map(|it| read(&port.join("gid_attrs").join(it).join(&index)));
        // An unused entry has only a prefix, if that.
        (gid.to_bits() as u64 != 0)
            .then(|| format!("  GID {index}: {gid} {kind} {interface}").trim_end().to_owned())
    })
}

fn locked_memory() -> Check {
    let limit =
        getrlimit(Resource::Memlock).current.filter(|_| !rustix::process::geteuid().is_root());
    let found = limit.map_or("no limit".to_owned(), |limit| format!("{} KiB", limit >> 10));
    let advice =
        "an RDMA run wants 64 MiB: `ulimit -l unlimited`, or memlock in /etc/security/limits.conf";
    Check::new(
        "locked memory",
        [found],
        limit.filter(|&limit| limit < ENOUGH_LOCKED_MEMORY).map(|_| advice),
    )
}

/// Numbered entries come in the order of their numbers.
fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort_by_key(|path| (name(path).parse::<u32>().ok(), path.clone()));
    paths
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_listed_with_its_used_gids_and_needs_an_active_port() {
        let class = tempfile::tempdir().unwrap();
        assert_eq!(
            (devices(class.path()).ok, devices(class.path()).found),
            (false, vec!["none".to_owned()])
        );

        let write = |name: &str, content: &str| {
            let file = class.path().join("mlx5_0/ports/1").join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, content).unwrap();
        };
        write("state", "1: DOWN\n");
        write("link_layer", "Ethernet\n");
        write("rate", "100 Gb/sec (4X EDR)\n");
        write("gids/2", "0000:0000:0000:0000:0000:ffff:c000:0201\n");
        write("gid_attrs/types/2", "RoCE v2\n");
        write("gids/10", "fe80:0000:0000:0000:0000:0000:0000:0000\n");
        assert!(!devices(class.path()).ok);

        write("state", "4: ACTIVE\n");
        let check = devices(class.path());
        assert!(check.ok);
        assert_eq!(
            check.found,
            [
                "mlx5_0 port 1: ACTIVE, Ethernet, 100 Gb/sec (4X EDR)",
                "  GID 2: ::ffff:192.0.2.1 RoCE v2"
            ]
        );
    }
}
