//! Where the files of the kernel are that a user has named.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use crate::{Error, Result, cache, debian, error::Doing, tool};

pub(super) struct Location {
    pub image: PathBuf,
    /// The folder with `modules.order`.
    pub folder: PathBuf,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Build,
    Installed,
    Packages { _unpacked: Arc<cache::Entry> },
}

impl Location {
    pub fn find(name: &str) -> Result<Self> {
        if !Path::new(name).is_dir() {
            return Self::in_packages(name);
        }
        let folder = Path::new(name).canonicalize().doing(format_args!("open {name}"))?;
        Ok(match root_above(&folder) {
            Some(root) => {
                Self { image: image_of(&folder, root), folder, origin: Origin::Installed }
            }
            None => {
                Self { image: folder.join("arch/x86/boot/bzImage"), folder, origin: Origin::Build }
            }
        })
    }

    fn in_packages(list: &str) -> Result<Self> {
        let entry = unpack_all(list)?;
        let folders =
            ["lib/modules", "usr/lib/modules"].map(|at| fs::read_dir(entry.path.join(at)));
        let mut folders = Vec::from_iter(folders.into_iter().flatten().flatten().flatten());
        folders.sort_by_key(fs::DirEntry::file_name);
        let folder = match &folders[..] {
            [only] => only.path(),
            [] => return Err(no_kernel(format!("{list} holds no modules"))),
            _ => {
                let releases = folders.iter().map(|it| it.file_name().display().to_string());
                let releases = Vec::from_iter(releases).join(", ");
                return Err(no_kernel(format!("{list} holds several kernels: {releases}")));
            }
        };
        let image = Some(image_of(&folder, &entry.path)).filter(|it| it.exists());
        let image = image.ok_or_else(|| no_kernel(format!("{list} holds no kernel image")))?;
        Ok(Self { image, folder, origin: Origin::Packages { _unpacked: Arc::new(entry) } })
    }
}

impl Origin {
    pub fn no_image(&self, image: &Path, error: &io::Error) -> Error {
        let (what, advice) = match (self, error.kind()) {
            (Self::Build, _) => ("no built x86-64 kernel", "run `make bzImage modules` there"),
            // Ubuntu lets only root read its kernels.
            (_, io::ErrorKind::PermissionDenied) => {
                ("no kernel that you may read", "have root make it readable, or name its packages")
            }
            _ => ("no kernel", "name its packages instead"),
        };
        let what = format!("there is {what} at {} ({error})", image.display());
        Error::Missing { what, advice: advice.into() }
    }
}

/// The root of the system, if `folder` is its `lib/modules/RELEASE`.
fn root_above(folder: &Path) -> Option<&Path> {
    let modules = folder.parent()?;
    let levels = ["usr/lib/modules", "lib/modules"].into_iter().find(|it| modules.ends_with(it))?;
    modules.ancestors().nth(levels.split('/').count())
}

/// Some distributions keep the image beside the modules, and the others in `/boot`.
fn image_of(modules: &Path, root: &Path) -> PathBuf {
    let release = modules.file_name().unwrap_or_default().display();
    let beside = Some(modules.join("vmlinuz")).filter(|it| it.exists());
    beside.unwrap_or_else(|| root.join(format!("boot/vmlinuz-{release}")))
}

fn unpack_all(list: &str) -> Result<cache::Entry> {
    let parts = if Path::new(list).is_file() { vec![list] } else { list.split(',').collect() };
    let (mut files, mut names, mut key) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let path = Path::new(part);
        if path.is_file() {
            key.push(cache::digest((path.file_name(), cache::stamp(path)?)));
            files.push(path);
        } else if debian::is_package_name(part)
            && ![".deb", ".rpm"].iter().any(|it| part.ends_with(it))
        {
            names.extend(debian::kernel_packages(part)?);
        } else {
            return Err(no_kernel(format!("there is no file or folder {part}")));
        }
    }
    cache::KERNELS.entry([key, names.clone()].concat().join(","), |folder| {
        if !names.is_empty() {
            debian::fetch(&Vec::from_iter(names.iter().map(String::as_str)), folder)?;
        }
        files.iter().try_for_each(|file| match file.extension().is_some_and(|it| it == "rpm") {
            true => unpack_rpm(file, folder),
            false => debian::unpack(file, folder),
        })
    })
}

fn unpack_rpm(rpm: &Path, into: &Path) -> Result<()> {
    let archive = tempfile::NamedTempFile::new_in(into).doing("make a temporary file")?;
    let output = archive.reopen().doing("write a temporary file")?;
    tool::bytes(Command::new(tool::require("rpm2cpio", "rpm2cpio")?).arg(rpm).stdout(output))?;
    let mut cpio = Command::new(tool::require("cpio", "cpio")?);
    cpio.args([
        "--extract",
        "--make-directories",
        "--no-absolute-filenames",
        "--no-preserve-owner",
    ]);
    tool::bytes(cpio.arg("--file").arg(archive.path()).current_dir(into)).map(drop)
}

pub(super) fn no_kernel(what: String) -> Error {
    let advice = "name a Debian package such as linux-image-amd64, all of a kernel's .deb or .rpm files \
        with commas between them, /lib/modules/RELEASE, or a kernel build folder";
    Error::Missing { what, advice: advice.into() }
}
