//! Runs a reproducer as a user would.

use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use fabricheck_lab::wait_for;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::doorway::Doorway;
use super::script::{Effort, Script};
use crate::interrupt::interrupted;
use crate::net::Connector;
use crate::stands::address::Endpoint;

const PYTHON: &str = "python3";
const SECRETS: [&str; 2] = ["FABRICHECK_CHAP_SECRET", "FABRICHECK_TARGET_CHAP_SECRET"];
/// A script may wait out its patience this often.
const LONG_WAITS: u32 = 12;

#[derive(Debug, Eq, PartialEq)]
pub(super) enum Told {
    Faulty,
    Mended,
    Nothing(String),
}

pub(super) struct Trial<'a> {
    /// Its accounts go with every run.
    origin: &'a Endpoint,
}

impl<'a> Trial<'a> {
    /// `None` if there is no Python.
    pub fn new(origin: &'a Endpoint) -> Option<Self> {
        static HAS_PYTHON: LazyLock<bool> = LazyLock::new(|| {
            Command::new(PYTHON).arg("-V").output().is_ok_and(|it| it.status.success())
        });
        HAS_PYTHON.then_some(Self { origin })
    }

    pub fn run(&self, script: &Script, effort: Effort, target: &Endpoint) -> Result<Told> {
        let mut doorway = target.lab.as_ref().map(Doorway::new);
        let mut reach = |connector: &Arc<dyn Connector>| match &mut doorway {
            Some(doorway) => Ok(doorway.forward(connector.portal().parse()?)?.to_string()),
            None => anyhow::Ok(connector.portal()),
        };
        let portal = reach(&target.connector)?;
        let second_portal = target.second_portal.as_ref().map(reach).transpose()?;
        let name = utf8_percent_encode(&target.target, NON_ALPHANUMERIC);

        let (mut source, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        source.write_all(script.text(effort).as_bytes())?;
        source.rewind()?;
        let mut command = Command::new(PYTHON);
        command.args(["-I", "-S", "-", &format!("iscsi://{portal}/{name}/{}", target.lun)]);
        // Only in the lab are the target's kernel, disk and administrator ours. The reference target has none.
        let idle = ["DMESG", "DISK_HOLD", "DISK_RELEASE", "ADMIN"]
            .map(|variable| (variable, "true".to_owned()));
        command.envs(doorway.as_mut().map_or(Ok(idle), Doorway::commands)?);
        command.env("SECOND_PORTAL", second_portal.unwrap_or_default());
        for (variable, account) in
            SECRETS.into_iter().zip([&self.origin.initiator_account, &self.origin.target_account])
        {
            command.envs(account.iter().map(|it| (variable, &it.secret)));
        }
        let mut child = command
            .stdin(source)
            .stdout(Stdio::null())
            .stderr(errors.try_clone()?)
            .spawn()
            .context("cannot start python3")?;

        let ended = wait_for(effort.patience * LONG_WAITS, || {
            child.try_wait().ok().flatten().map(Some).or(interrupted().then_some(None))
        });
        let Some(status) = ended.flatten() else {
            let _ = (child.kill(), child.wait());
            return Ok(Told::Nothing("it did not end".into()));
        };
        let mut text = String::new();
        errors.rewind()?;
        errors.take(1 << 16).read_to_string(&mut text)?;
        Ok(match status.code() {
            Some(0) => Told::Mended,
            // Python itself also ends with 1 if it cannot read a script.
            Some(1) if !text.contains("Error") => Told::Faulty,
            _ => Told::Nothing(
                text.lines().last().unwrap_or_default().trim_start_matches("Cannot tell: ").into(),
            ),
        })
    }
}
