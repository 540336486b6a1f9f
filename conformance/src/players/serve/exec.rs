//! The command that starts the initiator.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::job::{Directions, Job, Launcher, Work};
use crate::players::target::Setup;
use crate::report::without_urls;

const PLACEHOLDER: &str = "{url}";
const KEPT_OUTPUT: usize = 2048;

/// A command line, split into words once and never shown to a shell.
#[derive(Clone, Debug)]
pub(crate) struct Exec {
    written: String,
    words: Vec<String>,
}

impl FromStr for Exec {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let mut words = shlex::split(written).ok_or("a quote is not closed")?;
        if words.first().is_none_or(|program| program == PLACEHOLDER) {
            return Err("expected a program and its arguments".into());
        }
        if words.iter().any(|word| word.contains(PLACEHOLDER) && word != PLACEHOLDER) {
            return Err(
                "{url} must be an argument of its own; in a script, use \"$FABRICHECK_URL\"".into(),
            );
        }
        if !words.iter().any(|word| word == PLACEHOLDER) {
            words.push(PLACEHOLDER.into());
        }
        if !exists(&words[0]) {
            return Err(format!("there is no program {:?}", words[0]));
        }
        Ok(Self { written: written.into(), words })
    }
}

fn exists(program: &str) -> bool {
    let folders = if program.contains('/') { Some(".".into()) } else { std::env::var_os("PATH") };
    std::env::split_paths(&folders.unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

impl Exec {
    /// As it was written, less any URL, which may hold a secret.
    pub fn shown(&self) -> String {
        without_urls(self.written.clone())
    }
}

impl Launcher for Exec {
    fn about(&self) -> BTreeMap<String, String> {
        [("peer".to_owned(), self.shown())].into()
    }

    fn max_jobs(&self) -> usize {
        usize::MAX
    }

    fn start(&self, directions: &Directions, work: Work) -> Result<Box<dyn Job>> {
        let url = directions.argument();
        let mut command = Command::new(&self.words[0]);
        command
            .args(self.words[1..].iter().map(|word| if word == PLACEHOLDER { &url } else { word }));
        command.env("FABRICHECK_URL", directions.url());
        command.env("FABRICHECK_PORTAL", directions.portal().to_string());
        command.env("FABRICHECK_TARGET", &directions.setup.name);
        command.env("FABRICHECK_LUN", directions.setup.lun.to_string());
        command.env("FABRICHECK_WORK", format!("{work:?}").to_lowercase());
        let Setup { initiator_account, target_account, .. } = directions.setup;
        for (user, secret, account) in [
            ("FABRICHECK_CHAP_USER", "FABRICHECK_CHAP_SECRET", initiator_account),
            ("FABRICHECK_TARGET_CHAP_USER", "FABRICHECK_TARGET_CHAP_SECRET", target_account),
            ("LIBISCSI_CHAP_USERNAME", "LIBISCSI_CHAP_PASSWORD", initiator_account),
            ("LIBISCSI_CHAP_TARGET_USERNAME", "LIBISCSI_CHAP_TARGET_PASSWORD", target_account),
        ] {
            match account {
                Some(account) => command.env(user, &account.name).env(secret, &account.secret),
                None => command.env_remove(user).env_remove(secret),
            };
        }

        let (pipe, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        let child = command.spawn().with_context(|| format!("cannot start {}", self.words[0]))?;
        let secrets = directions.secrets();
        Ok(Box::new(Process { child, pipe: Some(pipe), output: VecDeque::new(), secrets }))
    }
}

/// A running command. Dropping it ends the command and all that it started.
struct Process {
    child: Child,
    /// `None` once it has been read to its end.
    pipe: Option<PipeReader>,
    output: VecDeque<u8>,
    secrets: Vec<String>,
}

impl Job for Process {
    fn succeeded(&mut self) -> Option<bool> {
        // It is not reaped yet, so that its process group cannot pass to a stranger.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok().flatten();
        self.read_output();
        Some(status?.exit_status() == Some(0))
    }

    fn waker(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    fn last_words(&self) -> String {
        let bytes: Vec<_> = self.output.iter().copied().collect();
        let text = without_urls(String::from_utf8_lossy(&bytes).into_owned());
        let text = self.secrets.iter().fold(text, |text, secret| text.replace(secret, "***"));
        // A line that was cut may start within a secret.
        let lines = text.lines().skip(usize::from(bytes.len() == KEPT_OUTPUT)).map(str::trim);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(2)..].join(" / ")
    }

    fn stop(&self) -> bool {
        self.signal(Signal::TERM);
        true
    }
}

impl Process {
    fn signal(&self, signal: Signal) {
        // It fails only if all of the group has ended.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }

    fn read_output(&mut self) {
        let mut buffer = [0; 64 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => self.pipe = None,
            Some(Ok(length)) => self.output.extend(&buffer[..length]),
            _ => {}
        }
        self.output.drain(..self.output.len().saturating_sub(KEPT_OUTPUT));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}
