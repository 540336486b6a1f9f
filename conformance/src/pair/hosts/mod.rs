//! The user's own hosts as a rig, through the system's `ssh`.

mod bench;
mod capture;
mod dry_run;
mod file;
mod link;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use fabricheck_lab::{Host, Ssh};
use fabricheck_model::Party;

pub(crate) use dry_run::DryRun;
pub(crate) use file::HostsFile;

use super::{Bench, Rig};
use crate::case::Step;
use crate::guard::Permissions;
use crate::lab::{Destination, KernelSession};
use crate::report::BadInput;
use crate::transport::Transport;

/// How long one of the user's commands, or a look at a host, may take.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct HostsRig {
    path: PathBuf,
    file: HostsFile,
    transport: Transport,
    permissions: Permissions,
    initiator: Arc<Ssh>,
    target: Arc<Ssh>,
    about: BTreeMap<String, String>,
    /// Why the hosts could not be put back as they were. No case runs after that.
    spoilt: OnceLock<String>,
}

impl HostsRig {
    /// Reads the file, and reaches no host.
    pub fn read(path: &Path, transport: Transport, permissions: Permissions) -> Result<Self> {
        let file = HostsFile::read(path, transport).map_err(BadInput::wrap)?;
        let Destination { portal, target, lun, .. } = file.destination(transport);
        Ok(Self {
            initiator: Ssh::new("initiator host", file.initiator.login())?.into(),
            target: Ssh::new("target host", file.target.login())?.into(),
            about: [("peer".to_owned(), format!("{portal}/{target}/{lun}"))].into(),
            path: path.to_owned(),
            file,
            transport,
            permissions,
            spoilt: OnceLock::new(),
        })
    }

    /// Makes sure that both hosts answer as root, and that the session is ours to make.
    pub fn connect(mut self) -> Result<Self> {
        if !self.permissions.allow_writes {
            bail!(BadInput(
                "every case overwrites the start of the disk: give --allow-writes".into()
            ));
        }
        for (party, label) in
            [(Party::Initiator, "initiator kernel"), (Party::Target, "target kernel")]
        {
            let script = r#"[ "$(id -u)" = 0 ] || { echo "log in as root, or set sudo: true" >&2; exit 1; }; uname -r"#;
            let kernel = self.host(party).script("the first look", script, &[], COMMAND_TIMEOUT)?;
            self.about.insert(label.into(), kernel.trim().into());
        }
        self.ensure_unused()?;
        Ok(self)
    }

    fn ensure_unused(&self) -> Result<()> {
        let Destination { portal, target, .. } = self.destination();
        ensure!(
            !self.session().is_in_use(COMMAND_TIMEOUT)?,
            "the initiator host already has a session or a node record for {target} at {portal}; \
             fabricheck leaves it alone, so remove it or name another target"
        );
        Ok(())
    }

    fn session(&self) -> KernelSession {
        KernelSession { host: self.initiator.clone(), destination: self.destination() }
    }

    fn host(&self, party: Party) -> &Arc<Ssh> {
        match party {
            Party::Initiator => &self.initiator,
            Party::Target => &self.target,
        }
    }
}

impl Rig for HostsRig {
    fn destination(&self) -> Destination {
        self.file.destination(self.transport)
    }

    fn flags(&self) -> Vec<String> {
        let disruptive = self.permissions.allow_disruptive.then(|| "--allow-disruptive".to_owned());
        ["--hosts".into(), self.path.display().to_string()].into_iter().chain(disruptive).collect()
    }

    fn about(&self) -> BTreeMap<String, String> {
        self.about.clone()
    }

    fn is_disposable(&self) -> bool {
        false
    }

    fn cannot(&self, step: &Step) -> Option<String> {
        match step {
            Step::Restore(_) => None,
            Step::Cut(cut) if cut.trigger().is_none() && cut.only.is_none() => {
                match self.file.link {
                    None => Some("the hosts file has no `link`".into()),
                    Some(_) => (!self.permissions.allow_disruptive)
                        .then(|| "needs --allow-disruptive".into()),
                }
            }
            _ => Some(format!("`{step}` needs the lab's cable")),
        }
    }

    fn prepare(&self, _worker: usize) -> Result<Box<dyn Bench + '_>> {
        if let Some(reason) = self.spoilt.get() {
            bail!("after an earlier case: {reason}");
        }
        self.ensure_unused()?;
        Ok(Box::new(bench::HostsBench::new(self)?))
    }
}
