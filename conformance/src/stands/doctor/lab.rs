//! What the lab needs.

use std::fs::File;
use std::process::{Command, Stdio};

use fabricheck_lab::{Error, Lab};

use super::Check;
use crate::case::Transport;
use crate::stands::lab::{LabOptions, LabTarget};

pub(super) fn examine() -> [Check; 3] {
    [qemu(), kvm(), kernels()]
}

/// Starts the guests, which is the only proof that they start.
pub(crate) fn boot(options: &LabOptions) -> Check {
    let plan = |transport| options.plan(LabTarget::usual(transport));
    let started = plan(Transport::Srp).and_then(|_| plan(Transport::Iser)?.start());
    match started.map(|lab| lab.about()) {
        Ok(about) => {
            Check::new("lab", about.iter().map(|(name, value)| format!("{name}: {value}")), None)
        }
        Err(error) => {
            Check::new("lab", [format!("{error:#}")], Some("mend that, and run this again"))
        }
    }
}

fn qemu() -> Check {
    match Lab::qemu() {
        Ok(path) => {
            let version = output(Command::new(&path).arg("--version")).unwrap_or_default();
            Check::new(
                "QEMU",
                [format!("{} ({})", version.lines().next().unwrap_or("present"), path.display())],
                None,
            )
        }
        Err(error) => Check::new(
            "QEMU",
            [if let Error::Missing { what, .. } = error { what } else { error.to_string() }],
            Some("apt-get install qemu-system-x86 xz-utils\non RHEL: dnf install qemu-kvm xz"),
        ),
    }
}

fn kvm() -> Check {
    match File::options().read(true).write(true).open("/dev/kvm") {
        Ok(_) => {
            Check::new("KVM", ["/dev/kvm opens; the lab uses it if a guest boots with it"], None)
        }
        Err(error) => Check::new(
            "KVM",
            [format!("/dev/kvm: {error}; the lab works without it, only slower")],
            Some("join the group `kvm`, if the machine has virtualisation"),
        ),
    }
}

fn kernels() -> Check {
    let pattern = "^linux-image-([0-9][0-9a-z.+~]*(-[0-9]+)?-)?amd64$";
    let listing = output(Command::new("apt-cache").args(["search", "--names-only", pattern]));
    let mut names: Vec<_> = listing
        .iter()
        .flat_map(|it| it.lines())
        .filter_map(|line| line.split(' ').next())
        .collect();
    names.sort_unstable();
    let advice = match (&listing, names.is_empty()) {
        (_, false) => return Check::new("lab kernels", names, None),
        (Some(_), true) => {
            "run `apt-get update`, or give --kernel a .deb file or a kernel build folder"
        }
        (None, true) => "give --kernel /lib/modules/$(uname -r), or a kernel's .rpm files",
    };
    Check::new("lab kernels", ["apt offers no x86-64 kernel package here"], Some(advice))
}

fn output(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
