//! Builds one module of a kernel again, from an edited copy of its source.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Result, cache, debian, error::Doing, tool};

/// Where a kernel's source and build system are.
pub(crate) enum Origin<'a> {
    BuildFolder(&'a Path),
    Debian { release: &'a str, version: &'a str },
}

/// Copies `folder` of the source to `into`, lets `edit` change the copy, and builds the modules in it.
pub(crate) fn build(
    origin: &Origin,
    folder: &Path,
    into: &Path,
    edit: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    tool::require("gcc", "gcc")?;
    let mut make = Command::new(tool::require("make", "make")?);
    // Holds the unpacked packages in the cache until the build has ended.
    let kit;
    let source = match *origin {
        Origin::BuildFolder(build) => {
            make.arg("-C").arg(build);
            // A build outside the source tree links to it.
            Some(build.join("source")).filter(|source| source.is_dir()).unwrap_or(build.to_owned())
        }
        Origin::Debian { release, version } => {
            kit = cache::SOURCES
                .entry((release, version, folder), |kit| fetch(release, version, folder, kit))?;
            let common = child(&kit.path.join("usr/src"), |name| name.contains("-common"))?;
            let headers = kit.path.join(format!("usr/src/linux-headers-{release}"));
            // The headers' own Makefile looks for the common part where it would be installed.
            make.arg("-C").arg(common).arg(format!("O={}", headers.display()));
            kit.path.join("source")
        }
    };

    let copying = format!("copy {folder:?} from the kernel's source");
    for file in fs::read_dir(source.join(folder)).doing(&copying)? {
        let file = file.doing(&copying)?;
        let name = file.file_name().to_string_lossy().into_owned();
        if name == "Makefile"
            || ([".c", ".h"].iter().any(|end| name.ends_with(end)) && !name.ends_with(".mod.c"))
        {
            fs::copy(file.path(), into.join(name)).doing(&copying)?;
        }
    }
    edit(into)?;
    // Type information for BPF would need pahole, and no use is made of it.
    make.arg("CONFIG_DEBUG_INFO_BTF_MODULES=");
    tool::bytes(make.arg(format!("M={}", into.display())).arg("modules")).map(drop)
}

/// Unpacks the headers and build tools of a Debian kernel, and one folder of its source.
fn fetch(release: &str, version: &str, folder: &Path, kit: &Path) -> Result<()> {
    let series: Vec<_> = version.split('.').take(2).collect();
    let headers = format!("linux-headers-{release}");
    let mut packages = debian::dependencies(&headers)?;
    packages.retain(|name| name.starts_with("linux-headers-") || name.starts_with("linux-kbuild-"));
    packages.splice(..0, [format!("linux-source-{}={version}", series.join(".")), headers]);
    debian::fetch(&packages.iter().map(String::as_str).collect::<Vec<_>>(), kit)?;

    let (archive, source) = (
        child(&kit.join("usr/src"), |name| name.starts_with("linux-source-"))?,
        kit.join("source"),
    );
    fs::create_dir(&source).doing("unpack the kernel's source")?;
    tool::require("xz", "xz-utils")?;
    let mut tar = Command::new(tool::require("tar", "tar")?);
    tar.arg("-xf")
        .arg(&archive)
        .arg("-C")
        .arg(source)
        .args(["--strip-components=1", "--wildcards"]);
    tool::bytes(tar.arg(Path::new("*").join(folder)))?;
    fs::remove_file(archive).doing("remove the kernel's source archive")
}

fn child(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<PathBuf> {
    let mut entries =
        fs::read_dir(folder).doing(format_args!("list {}", folder.display()))?.flatten();
    let found = entries.find(|entry| wanted(&entry.file_name().to_string_lossy()));
    found.map(|entry| entry.path()).ok_or_else(|| Error::Missing {
        what: "Debian's kernel source and headers are not laid out as expected".into(),
        advice: "name a kernel build folder instead".into(),
    })
}
