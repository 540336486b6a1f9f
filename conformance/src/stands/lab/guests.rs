//! The flags that shape the lab's guests: their size and adapter, their kernel's arguments, and a patch or edits.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, anyhow, bail};
use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::value_parser;
use fabricheck_lab::{Change, Config, Edit, Edits, Error, Patch};

use super::adapter::Adapter;
use crate::input;
use crate::report::{BadInput, Progress, complain};

const LARGEST_PATCH: usize = 16 << 20;
/// Leaves room for the lab's own in the 2048 bytes that the kernel takes.
const LONGEST_ARGS: usize = 1500;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct GuestOptions {
    /// The processors of each guest [default: 1, and 2 for `explore`]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64))]
    pub cpus: Option<u8>,
    /// The memory of each guest [default: 384, or more where the target or the kernel needs it]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u32).range(256..=65536))]
    pub memory: Option<u32>,
    /// The guests' RDMA device [default: rxe]
    #[arg(long, value_enum)]
    pub(super) adapter: Option<Adapter>,
    /// More arguments for the guests' kernel
    #[arg(long, value_name = "TEXT", value_parser = kernel_args, allow_hyphen_values = true)]
    kernel_args: Option<String>,
    /// Build the modules that this unified diff of the kernel touches (-p1), and use them
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(read_patch))]
    pub patch: Option<Patch>,
    /// What `--inject` and `--fix` come to. They exclude a patch.
    #[arg(skip)]
    pub edited: Option<Edited>,
    /// Whether the target's kernel is held to its model.
    #[arg(skip)]
    pub probes: bool,
}

/// Our own changes to the kernel, with the names of the models' faults and fixes that they stand for.
#[derive(Clone, Debug)]
pub(crate) struct Edited {
    pub edits: Edits,
    pub injected: Option<&'static str>,
    pub fixes: Vec<&'static str>,
    /// The fault whose order they force.
    pub ordered: Option<&'static str>,
}

impl Edited {
    /// Whether the kernel is any different with them, as it may have the fault already, or not need the fix.
    fn changes(&self, config: &Config) -> Result<bool> {
        let Edits { edits, .. } = &self.edits;
        if edits.is_empty() || !edits.iter().all(Edit::is_conditional) {
            return Ok(!edits.is_empty());
        }
        let source = config.kernel.source().map_err(BadInput::wrap)?;
        Ok(!self.edits.apply(source.tree()).map_err(BadInput::wrap)?.files.is_empty())
    }
}

impl GuestOptions {
    /// For a run with no lab, which must not seem to have used a patch.
    pub fn refuse(&self) -> Result<()> {
        match self.flags().first() {
            Some(flag) => {
                bail!(BadInput(format!("{flag} is for the lab's guests, and this run has none")))
            }
            None => Ok(()),
        }
    }

    /// Applies the flags to `config`. The modules of `idle` are loaded, but play no part in this run.
    pub fn shape(&self, config: &mut Config, idle: &[&str]) -> Result<()> {
        config.cpus = self.cpus.unwrap_or(config.cpus);
        config.memory_mib = self.memory.unwrap_or(config.memory_mib);
        config.kernel_args = self.kernel_args.clone().unwrap_or_default();
        let name = match (&self.patch, &self.edited) {
            (Some(patch), _) => rebuild(config, patch)?,
            (_, Some(edited)) if edited.changes(config)? => rebuild(config, &edited.edits)?,
            _ => return Ok(()),
        };

        let rebuilt = config.kernel.rebuilt().expect("it has just been rebuilt");
        let modules = rebuilt.modules.join(", ");
        let used = Vec::from_iter(
            config.modules.iter().filter(|it| !idle.contains(&it.as_str())).cloned(),
        );
        if !config.kernel.with_dependencies(&used)?.iter().any(|it| rebuilt.modules.contains(it)) {
            bail!(BadInput(format!(
                "{name} changes only {modules}, which this transport does not use"
            )));
        }
        static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if TOLD.lock().is_ok_and(|mut told| told.insert(name.clone())) {
            complain(format_args!("{name} is built into {modules}"));
            rebuilt.notes.iter().for_each(complain);
        }
        Ok(())
    }

    /// The flags that give the same guests again.
    pub fn flags(&self) -> Vec<String> {
        let flags = [
            ("--cpus", self.cpus.map(|cpus| cpus.to_string())),
            ("--memory", self.memory.map(|memory| memory.to_string())),
            ("--adapter", self.adapter.map(|it| it.name().to_owned())),
            ("--kernel-args", self.kernel_args.clone()),
            ("--patch", self.patch.as_ref().map(|patch| patch.file().to_owned())),
            ("--inject", self.edited.as_ref().and_then(|it| it.injected).map(String::from)),
        ];
        let fixes = self.edited.iter().flat_map(|it| &it.fixes);
        flags
            .into_iter()
            .chain(fixes.map(|fix| ("--fix", Some(fix.to_string()))))
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten()
            .chain(self.probes.then(|| "--probes".to_owned()))
            .collect()
    }

    /// What a report says of the guests that `config` gives.
    pub fn about(&self, config: &Config) -> BTreeMap<String, String> {
        let (rebuilt, edited) = (config.kernel.rebuilt(), self.edited.as_ref());
        let with_checksum = |patch: &Patch| {
            let mut checksum = flate2::Crc::new();
            checksum.update(patch.text());
            format!("{} ({:08x})", patch.file(), checksum.sum())
        };
        let facts = [
            ("kernel", Some(config.kernel.version().to_owned())),
            ("cpus", Some(config.cpus.to_string())),
            ("memory", Some(format!("{} MiB", config.memory_mib))),
            ("adapter", self.adapter.map(|it| it.name().to_owned())),
            ("kernel arguments", self.kernel_args.clone()),
            ("patch", self.patch.as_ref().map(with_checksum)),
            ("injected", edited.and_then(|it| it.injected).map(String::from)),
            ("fixes", edited.map(|it| it.fixes.join(" ")).filter(|it| !it.is_empty())),
            ("forced order", edited.and_then(|it| it.ordered).map(String::from)),
            ("rebuilt modules", rebuilt.map(|it| it.modules.join(" "))),
            ("patch notes", rebuilt.map(|it| it.notes.join("; ")).filter(|it| !it.is_empty())),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// Gives the guests the modules that `change` makes, and returns its name.
fn rebuild(config: &mut Config, change: &impl Change) -> Result<String> {
    let progress = Progress::new("lab");
    progress.set(format!("building modules with {}", change.name()));
    match config.kernel.rebuild(change, &config.modules) {
        Ok(()) => Ok(change.name()),
        Err(error @ (Error::Missing { .. } | Error::Change { .. })) => Err(BadInput::wrap(error)),
        Err(error) => Err(anyhow!(error)),
    }
}

fn read_patch(path: PathBuf) -> Result<Patch, String> {
    let text = File::open(&path).map_err(Into::into).and_then(|it| input::bytes(it, LARGEST_PATCH));
    Patch::parse(&path.to_string_lossy(), &text.map_err(|error| error.to_string())?)
}

fn kernel_args(text: &str) -> Result<String, String> {
    let fits = text.len() <= LONGEST_ARGS && !text.contains(char::is_control);
    fits.then(|| text.to_owned()).ok_or(format!("expected one line of up to {LONGEST_ARGS} bytes"))
}
