//! The command that starts the initiator.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::target::{Account, Setup};
use crate::transport::Transport;

const PLACEHOLDER: &str = "{url}";
const KEPT_OUTPUT: usize = 2048;
const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A command line, split into words once and never shown to a shell.
#[derive(Clone, Debug)]
pub(crate) struct Exec {
    pub written: String,
    words: Vec<String>,
}

impl FromStr for Exec {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let mut words = shlex::split(written).ok_or("a quote is not closed")?;
        if words.first().is_none_or(|program| program == PLACEHOLDER) {
            return Err("expected a program and its arguments");
        }
        if words.iter().any(|word| word.contains(PLACEHOLDER) && word != PLACEHOLDER) {
            return Err(
                "{url} must be an argument of its own; in a script, use \"$FABRICHECK_URL\"",
            );
        }
        if !words.iter().any(|word| word == PLACEHOLDER) {
            words.push(PLACEHOLDER.into());
        }
        Ok(Self { written: written.into(), words })
    }
}

impl Exec {
    pub(super) fn missing_program(&self) -> Option<&str> {
        let program = &self.words[0];
        let folders = if program.contains('/') { ".".into() } else { std::env::var_os("PATH")? };
        let found = std::env::split_paths(&folders).any(|folder| folder.join(program).is_file());
        (!found).then_some(program)
    }
}

/// What a case would like the initiator to do. A command is free to ignore it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Work {
    Discover,
    Read,
    Write,
}

/// How to reach the target.
pub(super) struct Directions<'a> {
    pub transport: Transport,
    pub address: SocketAddr,
    pub setup: &'a Setup,
}

impl Directions<'_> {
    /// The URL with no credentials.
    pub fn public_url(&self) -> String {
        self.url_with("", "")
    }

    fn url(&self) -> String {
        let escape = |text| utf8_percent_encode(text, UNSAFE_IN_URL);
        let user = self
            .setup
            .initiator_account
            .as_ref()
            .map(|Account { name, secret }| format!("{}%{}@", escape(name), escape(secret)));
        let query = self.setup.target_account.as_ref().map(|Account { name, secret }| {
            format!("?target_user={}&target_password={}", escape(name), escape(secret))
        });
        self.url_with(&user.unwrap_or_default(), &query.unwrap_or_default())
    }

    fn url_with(&self, user: &str, query: &str) -> String {
        let scheme = if self.transport == Transport::Tcp {
            "iscsi".into()
        } else {
            self.transport.to_string()
        };
        format!("{scheme}://{user}{}/{}/{}{query}", self.portal(), self.setup.name, self.setup.lun)
    }

    fn portal(&self) -> SocketAddr {
        let port = self.address.port();
        match self.address {
            address if !address.ip().is_unspecified() => address,
            SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST, port).into(),
            SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST, port).into(),
        }
    }

    fn accounts(&self) -> impl Iterator<Item = (&'static str, &Account)> {
        let Setup { initiator_account, target_account, .. } = self.setup;
        let both =
            [("FABRICHECK_CHAP", initiator_account), ("FABRICHECK_TARGET_CHAP", target_account)];
        both.into_iter().filter_map(|(prefix, account)| Some((prefix, account.as_ref()?)))
    }
}

/// A running command. Dropping it ends the command and all that it started.
pub(super) struct Job {
    child: Child,
    /// `None` once it has been read to its end.
    pipe: Option<PipeReader>,
    output: VecDeque<u8>,
    secrets: Vec<String>,
}

impl Job {
    pub fn start(exec: &Exec, directions: &Directions, work: Work) -> io::Result<Self> {
        let url = directions.url();
        let mut command = Command::new(&exec.words[0]);
        command
            .args(exec.words[1..].iter().map(|word| if word == PLACEHOLDER { &url } else { word }));
        command.env("FABRICHECK_URL", &url);
        command.env("FABRICHECK_PORTAL", directions.portal().to_string());
        command.env("FABRICHECK_TARGET", &directions.setup.name);
        command.env("FABRICHECK_LUN", directions.setup.lun.to_string());
        command.env("FABRICHECK_WORK", format!("{work:?}").to_lowercase());
        for prefix in ["FABRICHECK_CHAP", "FABRICHECK_TARGET_CHAP"] {
            command.env_remove(format!("{prefix}_USER")).env_remove(format!("{prefix}_SECRET"));
        }
        let mut secrets = Vec::new();
        for (prefix, Account { name, secret }) in directions.accounts() {
            command.env(format!("{prefix}_USER"), name).env(format!("{prefix}_SECRET"), secret);
            secrets
                .extend([utf8_percent_encode(secret, UNSAFE_IN_URL).to_string(), secret.clone()]);
        }

        let (pipe, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        Ok(Self { child: command.spawn()?, pipe: Some(pipe), output: VecDeque::new(), secrets })
    }

    /// Whether the command succeeded, once it has ended.
    pub fn succeeded(&mut self) -> Option<bool> {
        // It is not reaped yet, so that its process group cannot pass to a stranger.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok().flatten();
        self.read_output();
        Some(status?.exit_status() == Some(0))
    }

    pub fn waker(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// The last lines that the command printed, on one line and with no secret.
    pub fn last_words(&self) -> String {
        let bytes: Vec<_> = self.output.iter().copied().collect();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let text = self.secrets.iter().fold(text, |text, secret| text.replace(secret, "***"));
        // A line that was cut may start within a secret.
        let lines = text.lines().skip(usize::from(bytes.len() == KEPT_OUTPUT)).map(str::trim);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(2)..].join(" / ")
    }

    pub fn signal(&self, signal: Signal) {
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

impl Drop for Job {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}
