//! A kernel's source and build system.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Error, Result, cache, debian, error::Doing, processors, tool};

/// What it takes to build modules for one kernel. None of it is ever written to.
pub struct Source {
    pub(super) tree: PathBuf,
    /// The folder with the kernel's configuration and symbol versions.
    pub(super) build: PathBuf,
    make_args: Vec<OsString>,
    _unpacked: Option<cache::Entry>,
}

/// A module that has a folder of the kernel's source to itself.
#[derive(Hash)]
pub struct AddedModule {
    pub name: &'static str,
    pub folder: &'static str,
    /// Its option in the kernel's configuration.
    pub option: &'static str,
    /// A text of its source and what takes its place, for a setting that is only a constant there.
    pub replacement: [&'static str; 2],
}

impl Source {
    /// The top folder of the source.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    pub(super) fn of_build_folder(build: &Path) -> Self {
        // A build outside the source tree links to it.
        let tree = Some(build.join("source")).filter(|it| it.is_dir()).unwrap_or(build.to_owned());
        Self {
            tree,
            build: build.into(),
            make_args: vec!["-C".into(), build.into()],
            _unpacked: None,
        }
    }

    /// Downloads the source, headers and build tools of a Debian kernel, once.
    pub(super) fn of_debian(release: &str, version: &str) -> Result<Self> {
        let headers = format!("linux-headers-{release}");
        let kit = cache::SOURCES.entry((release, version), |kit| {
            let series = Vec::from_iter(version.split('.').take(2)).join(".");
            let source = format!("linux-source-{series}={version}");
            let others = debian::dependencies(&headers)?;
            let others = others.iter().filter(|name| {
                name.starts_with("linux-headers-") || name.starts_with("linux-kbuild-")
            });
            let packages = [&source, &headers].into_iter().chain(others).map(String::as_str);
            debian::fetch(&Vec::from_iter(packages), kit)?;
            let archive = archive_in(kit)?;
            unpack(&archive, &kit.join("source"))?;
            fs::remove_file(archive).doing("remove the kernel's source archive")
        })?;
        let build = kit.path.join("usr/src").join(headers);
        // The headers' own Makefile looks for the common part where it would be installed.
        let common = in_usr_src(&kit.path, |name| name.contains("-common"))?;
        let make_args = vec!["-C".into(), common.into(), assignment("O", &build)];
        Ok(Self { tree: kit.path.join("source"), build, make_args, _unpacked: Some(kit) })
    }

    /// Builds a copy of the module's folder in `into`.
    pub(super) fn make_added(&self, module: &AddedModule, into: &Path) -> Result<()> {
        let AddedModule { folder, option, replacement: [old, new], .. } = module;
        let copying = format!("copy the kernel's {folder}");
        for file in fs::read_dir(self.tree.join(folder)).doing(&copying)?.flatten() {
            if file.path().extension().is_none_or(|ending| ending == "c" || ending == "h") {
                let text = fs::read_to_string(file.path()).doing(&copying)?;
                fs::write(into.join(file.file_name()), text.replace(old, new)).doing(&copying)?;
            }
        }
        fs::write(into.join("Kbuild"), format!("{option} := m\ninclude $(src)/Makefile\n"))
            .doing(&copying)?;
        tool::require("gcc", "gcc")?;
        self.make_modules(into)
    }

    /// Builds the modules that the `Kbuild` file of `folder` names.
    pub(super) fn make_modules(&self, folder: &Path) -> Result<()> {
        let mut make = make()?;
        make.args(&self.make_args).arg(assignment("M", folder)).arg(format!("-j{}", processors()));
        // No use is made of debug information, and that for BPF would need pahole. A change that takes a call out
        // may leave its function or arguments unused.
        let flags = "KCFLAGS=-g0 -Wno-error=unused-function -Wno-error=unused-variable";
        tool::bytes(make.args(["CONFIG_DEBUG_INFO_BTF_MODULES=", flags, "modules"])).map(drop)
    }
}

/// A `make` that takes no orders from one that may have started us.
pub(super) fn make() -> Result<Command> {
    let mut make = Command::new(tool::require("make", "make")?);
    make.env_remove("MAKEFLAGS").env_remove("KBUILD_OUTPUT").env_remove("KCONFIG_CONFIG");
    Ok(make)
}

pub(super) fn assignment(variable: &str, path: &Path) -> OsString {
    OsString::from_iter([variable.as_ref(), "=".as_ref(), path.as_os_str()])
}

/// The archive in an unpacked `linux-source` package.
pub(super) fn archive_in(package: &Path) -> Result<PathBuf> {
    in_usr_src(package, |name| name.starts_with("linux-source-") && name.contains(".tar"))
}

/// Unpacks an archive that holds one folder, as `into`.
pub(super) fn unpack(archive: &Path, into: &Path) -> Result<()> {
    if archive.extension().is_some_and(|ending| ending == "xz") {
        tool::require("xz", "xz-utils")?;
    }
    fs::create_dir_all(into).doing("unpack the kernel's source")?;
    let mut tar = Command::new(tool::require("tar", "tar")?);
    tool::bytes(tar.arg("-xf").arg(archive).arg("-C").arg(into).arg("--strip-components=1"))
        .map(drop)
}

fn in_usr_src(package: &Path, wanted: impl Fn(&str) -> bool) -> Result<PathBuf> {
    let mut entries = fs::read_dir(package.join("usr/src")).into_iter().flatten().flatten();
    let found = entries.find(|entry| wanted(&entry.file_name().to_string_lossy()));
    found.map(|entry| entry.path()).ok_or_else(|| Error::Missing {
        what: "the package does not hold a kernel's source as Debian lays it out".into(),
        advice: "name a folder instead".into(),
    })
}
