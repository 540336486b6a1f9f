//! Debian packages, fetched and unpacked but never installed.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use crate::{Error, Result, cache, error::Doing, tool};

/// Whether `name` can be a package's name, and so cannot be an option or a pattern.
pub(crate) fn is_package_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c))
}

/// Unpacks a `.deb` file into a folder.
pub(crate) fn unpack(deb: &Path, into: &Path) -> Result<()> {
    tool::bytes(Command::new(tool::require("dpkg-deb", "dpkg")?).arg("-x").arg(deb).arg(into))
        .map(drop)
}

/// Downloads packages, each `NAME` or `NAME=VERSION`, and unpacks them all into one folder.
pub(crate) fn fetch(packages: &[&str], into: &Path) -> Result<()> {
    let downloads = tempfile::tempdir_in(into).doing("make a download folder")?;
    apt("apt-get", &[&["download", "-qq"], packages].concat(), downloads.path(), packages[0])?;
    for deb in fs::read_dir(downloads.path()).doing("list the downloads")? {
        unpack(&deb.doing("list the downloads")?.path(), into)?;
    }
    Ok(())
}

/// A package, with those of its libraries that this machine lacks.
pub(crate) fn with_libraries(package: &str) -> Result<cache::Entry> {
    cache::PACKAGES.entry((package, cache::stamp(Path::new("/etc/os-release")).ok()), |folder| {
        let plan = apt(
            "apt-get",
            &["install", "--simulate", "--no-install-recommends", package],
            folder,
            package,
        )?;
        let missing = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        let packages: Vec<_> =
            [package].into_iter().chain(missing.filter(|name| name.starts_with("lib"))).collect();
        fetch(&packages, folder)
    })
}

/// The packages that hold a kernel, from any of its names such as `linux-image-amd64`.
pub(crate) fn kernel_packages(name: &str) -> Result<Vec<String>> {
    let list =
        cache::note(("parts", name, cache::stamp(Path::new("/var/lib/apt/lists")).ok()), || {
            let mut names = vec![name.to_owned()];
            // A metapackage leads to the image's, and that to the parts into which newer kernels are split.
            for _ in 0..2 {
                for name in names.clone() {
                    // A kernel that has left the mirrors may still be in our cache.
                    let needed = dependencies(&name)
                        .or_else(|it| has_release(&name).then(Vec::new).ok_or(it))?;
                    names.extend(needed.into_iter().filter(|it| is_part_of_kernel(it)));
                }
            }
            let parts =
                BTreeSet::from_iter(names.iter().map(String::as_str).filter(|it| has_release(it)));
            Ok(if parts.is_empty() { name.to_owned() } else { Vec::from_iter(parts).join(" ") })
        })?;
    Ok(list.split(' ').map(String::from).collect())
}

/// Only a name with a patch level, as in 6.1.0-50, is that of a real kernel.
fn has_release(name: &str) -> bool {
    name.matches('.').count() >= 2
}

fn is_part_of_kernel(name: &str) -> bool {
    let kinds = ["linux-image-", "linux-binary-", "linux-modules-", "linux-base-"];
    kinds.iter().any(|kind| name.starts_with(kind))
}

/// The packages that a package directly depends on.
pub(crate) fn dependencies(name: &str) -> Result<Vec<String>> {
    let listing = apt("apt-cache", &["depends", name], Path::new("/"), name)?;
    Ok(listing
        .lines()
        .filter_map(|line| line.trim().strip_prefix("Depends: "))
        .map(String::from)
        .collect())
}

/// The version of a package that would be downloaded.
pub(crate) fn version(name: &str) -> Result<String> {
    let listing = apt("apt-cache", &["show", "--no-all-versions", name], Path::new("/"), name)?;
    let version = listing.lines().find_map(|line| line.strip_prefix("Version: "));
    version.map(String::from).ok_or_else(|| Error::Missing {
        what: format!("apt has no version of {name}"),
        advice: "check the name, and run `apt-get update`".into(),
    })
}

fn apt(program: &str, args: &[&str], folder: &Path, wanted: &str) -> Result<String> {
    let missing =
        |advice| Error::Missing { what: format!("cannot get the Debian package {wanted}"), advice };
    let Some(program) = tool::find(program) else {
        return Err(missing(if wanted.starts_with("linux-") {
            format!(
                "this system has no {program}; name /lib/modules/RELEASE, package files or a kernel build folder instead"
            )
        } else {
            format!(
                "this system has no {program}; install your system's counterpart of that package"
            )
        }));
    };
    tool::text(Command::new(program).args(args).current_dir(folder))
        .map_err(|error| missing(format!("check the name, and run `apt-get update` ({error})")))
}
