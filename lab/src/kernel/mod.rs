//! The guests' kernel and its modules.

mod code;
mod debug;
mod edit;
mod location;
mod parts;
mod patch;
mod rebuild;
mod source;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    hash::Hash,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

pub use debug::build_debugging_kernel;
pub use edit::{Call, Edit, Edits, Function, SourceFile};
pub use patch::{Change, Changed, Patch};
pub use rebuild::Rebuilt;
pub use source::{AddedModule, Source};

use self::location::{Location, Origin, no_kernel};
use crate::{Error, Result, cache, error::Doing, tool};

/// An x86-64 Linux kernel with its modules, as files. Nothing is installed.
#[derive(Clone, Debug)]
pub struct Kernel {
    version: String,
    image: PathBuf,
    modules: BTreeMap<String, PathBuf>,
    built_in: BTreeSet<String>,
    /// Where `modules.order` is: the build folder itself, or `lib/modules/RELEASE`.
    folder: PathBuf,
    origin: Origin,
    rebuilt: Option<(Rebuilt, Arc<cache::Entry>)>,
    /// Holds the modules that it was built without.
    added: Vec<Arc<cache::Entry>>,
}

impl Kernel {
    /// Takes a kernel build folder, the modules folder of an installed kernel, or one or more packages with commas
    /// between them. A package is a `.deb` or `.rpm` file, or the name of a Debian package, which is downloaded once.
    pub fn find(name: &str) -> Result<Self> {
        let Location { image, folder, origin } = Location::find(name)?;
        let bytes = fs::read(&image).map_err(|error| origin.no_image(&image, &error))?;
        let version = version(&bytes)
            .ok_or_else(|| no_kernel(format!("{} is no x86 kernel", image.display())))?;
        // A kernel without module support has none of these lists.
        let list = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
        // `depmod` has the last word, since an installed kernel may have drivers that replace its own.
        let (built, installed) = (list("modules.order"), list("modules.dep"));
        let files = built.lines().chain(installed.lines().filter_map(|it| it.split(':').next()));
        let modules =
            files.filter_map(|file| Some((module_name(file), module_file(&folder, file)?)));
        let modules = modules.collect();
        let built_in = list("modules.builtin").lines().map(module_name).collect();
        Ok(Self {
            version,
            image,
            modules,
            built_in,
            folder,
            origin,
            rebuilt: None,
            added: Vec::new(),
        })
    }

    /// The release and build as the image states them, such as `6.1.0-50-amd64 (Debian 6.1.176-1)`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether the kernel has this module, loadable or built in.
    pub fn has(&self, module: &str) -> bool {
        self.modules.contains_key(module) || self.built_in.contains(module)
    }

    /// Whether it is a build folder with KASAN, whose guests need more memory.
    pub fn has_kasan(&self) -> bool {
        is_set(&self.folder, "CONFIG_KASAN=y")
    }

    /// Its source. That of a Debian kernel is downloaded once.
    pub fn source(&self) -> Result<Source> {
        match (&self.origin, self.version.trim_end_matches(')').split_once(" (Debian ")) {
            (Origin::Build, _) => Ok(Source::of_build_folder(&self.folder)),
            (_, Some((release, version))) => Source::of_debian(release, version),
            (_, None) => Err(Error::Missing {
                what: format!("the source of {} is unknown, as it is not Debian's", self.version),
                advice: "name its build folder instead".into(),
            }),
        }
    }

    /// Builds again those of the `wanted` modules and their dependencies that `change` touches, and uses them from
    /// now on. The kernel's own files stay as they are. It takes one change, and fails if that would have no effect.
    pub fn rebuild(&mut self, change: &impl Change, wanted: &[String]) -> Result<()> {
        assert!(self.rebuilt.is_none(), "a second change would undo the first");
        let key = self.key()?;
        let entry = cache::MODULES.entry((&key, change, wanted), |into| {
            let loaded =
                Vec::from_iter(self.load_order(wanted)?.into_iter().map(|(name, code)| {
                    let file =
                        self.modules[&name].strip_prefix(&self.folder).expect("it was found there");
                    // A package has its modules under `kernel`, and may have compressed them.
                    let file = file
                        .strip_prefix("kernel")
                        .ok()
                        .filter(|_| !matches!(self.origin, Origin::Build))
                        .unwrap_or(file);
                    let object = file.with_extension("").with_extension("o");
                    rebuild::Module { name, object, dependencies: dependencies(&code) }
                }));
            let rebuilt = rebuild::build(&self.source()?, &key, change, &loaded, into)?;
            fs::write(into.join(REBUILT), serde_json::json!(rebuilt).to_string())
                .doing("write to the cache")
        })?;
        let stored = fs::read(entry.path.join(REBUILT)).doing("read from the cache")?;
        let rebuilt: Rebuilt = serde_json::from_slice(&stored).doing("read from the cache")?;
        for name in &rebuilt.modules {
            self.modules.insert(name.clone(), entry.path.join(format!("{name}.ko")));
        }
        self.rebuilt = Some((rebuilt, Arc::new(entry)));
        Ok(())
    }

    /// Builds a module that the kernel may have been built without, and uses it from now on.
    pub fn add_module(&mut self, module: &AddedModule) -> Result<()> {
        let (name, key) = (module.name, (&self.image, cache::stamp(&self.image)?, module));
        let entry = cache::MODULES.entry(key, |into| self.source()?.make_added(module, into))?;
        self.modules.insert(name.to_owned(), entry.path.join(format!("{name}.ko")));
        self.added.push(Arc::new(entry));
        Ok(())
    }

    /// What [`rebuild`](Self::rebuild) has done.
    pub fn rebuilt(&self) -> Option<&Rebuilt> {
        self.rebuilt.as_ref().map(|(rebuilt, _)| rebuilt)
    }

    /// The loadable ones among `wanted`, and all that they depend on.
    pub fn with_dependencies(&self, wanted: &[String]) -> Result<Vec<String>> {
        Ok(self.load_order(wanted)?.into_iter().map(|(name, _)| name).collect())
    }

    pub(crate) fn image(&self) -> &Path {
        &self.image
    }

    /// Changes whenever the image or any module does.
    pub(crate) fn key(&self) -> Result<impl Hash + use<>> {
        let stamps: Result<Vec<_>> =
            self.modules.values().chain([&self.image]).map(|file| cache::stamp(file)).collect();
        Ok((self.image.clone(), stamps?))
    }

    /// The loadable ones among `wanted` and all they depend on, in an order in which they load.
    pub(crate) fn load_order(&self, wanted: &[String]) -> Result<Vec<(String, Vec<u8>)>> {
        let mut order = Vec::new();
        let mut seen = BTreeSet::new();
        wanted.iter().try_for_each(|name| self.visit(name, &mut seen, &mut order))?;
        Ok(order)
    }

    fn visit(
        &self,
        name: &str,
        seen: &mut BTreeSet<String>,
        order: &mut Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        let Some(file) = self.modules.get(name).filter(|_| seen.insert(name.to_owned())) else {
            return Ok(());
        };
        let code = self.read_module(file)?;
        dependencies(&code).iter().try_for_each(|name| self.visit(name, seen, order))?;
        order.push((name.to_owned(), code));
        Ok(())
    }

    fn read_module(&self, file: &Path) -> Result<Vec<u8>> {
        let unpack = |program, package| {
            tool::bytes(Command::new(tool::require(program, package)?).arg("-dc").arg(file))
        };
        match file.extension().and_then(|ending| ending.to_str()) {
            Some("gz") => unpack("gzip", "gzip"),
            Some("xz") => unpack("xz", "xz-utils"),
            Some("zst") => unpack("zstd", "zstd"),
            _ if !matches!(self.origin, Origin::Build) => {
                fs::read(file).doing(format_args!("read {}", file.display()))
            }
            // Debug information would fill the guest's memory.
            _ => {
                let stripped = tempfile::NamedTempFile::new().doing("make a temporary file")?;
                let mut strip = Command::new(tool::require("strip", "binutils")?);
                tool::bytes(strip.args(["--strip-debug", "-o"]).arg(stripped.path()).arg(file))?;
                fs::read(stripped.path()).doing("read a stripped module")
            }
        }
    }
}

/// The file in which the cache keeps a [`Rebuilt`].
const REBUILT: &str = "rebuilt.json";

/// Whether the configuration in a build folder has this line.
fn is_set(build: &Path, option: &str) -> bool {
    fs::read_to_string(build.join(".config"))
        .is_ok_and(|config| config.lines().any(|it| it == option))
}

fn module_name(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.split('.').next().unwrap_or(file).replace('-', "_")
}

/// The lists name a module's object, or its file with or without compression.
fn module_file(folder: &Path, listed: &str) -> Option<PathBuf> {
    let plain = folder.join(listed).with_extension("").with_extension("ko");
    let files = ["ko", "ko.xz", "ko.zst", "ko.gz"].map(|ending| plain.with_extension(ending));
    files.into_iter().find(|file| file.exists())
}

/// Reads the version string that the x86 boot header points to.
fn version(image: &[u8]) -> Option<String> {
    let pointer = image.get(0x202..0x210)?.strip_prefix(b"HdrS")?.last_chunk()?;
    let text = image
        .get(0x200 + usize::from(u16::from_le_bytes(*pointer))..)?
        .split(|byte| *byte == 0)
        .next()?;
    let words: Vec<_> = std::str::from_utf8(text).ok()?.split(' ').collect();
    Some(match words.windows(2).find(|pair| pair[0] == "Debian") {
        Some(build) => format!("{} (Debian {})", words[0], build[1]),
        None => words[0].to_owned(),
    })
}

/// Reads the `depends` entry of a module's information section.
fn dependencies(module: &[u8]) -> Vec<String> {
    let list = module
        .split(|byte| *byte == 0)
        .find_map(|entry| entry.strip_prefix(b"depends="))
        .unwrap_or_default();
    String::from_utf8_lossy(list).split_terminator(',').map(module_name).collect()
}

#[cfg(test)]
mod tests;
