//! A machine that runs commands: a lab guest, or one of the user's own.

use std::time::Duration;

use crate::{Clock, Error, Result};

/// A Linux machine on which commands run as root.
pub trait Host: Send + Sync {
    /// How messages name the host, such as "target guest".
    fn name(&self) -> &str;

    /// The time that the host lives by. The timeouts of its commands are in real time.
    fn clock(&self) -> Clock {
        Clock::default()
    }

    /// Runs a program to its end, with `input` as its standard input. No word of `argv` is read as shell syntax.
    ///
    /// A status other than 0 is no error. Missing the timeout is [`Error::TimedOut`], and a dead host is
    /// [`Error::Down`].
    fn run(&self, argv: &[&str], input: &[u8], timeout: Duration) -> Result<Output>;

    /// What the kernel's threads are doing, if that can be learnt from a host that no longer runs commands.
    fn stacks_from_outside(&self) -> Option<String> {
        None
    }

    /// Runs a POSIX shell script under `set -e`, with `args` as `$1` onwards, and returns what it printed.
    ///
    /// `purpose` names the script in errors. A status other than 0 is [`Error::Failed`].
    fn script(
        &self,
        purpose: &str,
        script: &str,
        args: &[&str],
        timeout: Duration,
    ) -> Result<String> {
        let command = format!("{purpose} on the {}", self.name());
        let argv = [&["sh", "-ec", script, "sh"], args].concat();
        match self.run(&argv, b"", timeout) {
            Ok(output) => Ok(String::from_utf8_lossy(&output.checked(&command)?).into_owned()),
            Err(Error::TimedOut { after, .. }) => Err(Error::TimedOut { command, after }),
            Err(error) => Err(error),
        }
    }
}

/// What a finished command left behind.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Output {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// Whether the status is 0.
    pub fn success(&self) -> bool {
        self.status == Some(0)
    }

    /// The standard output, or an error that names `command` if it failed.
    pub fn checked(self, command: &str) -> Result<Vec<u8>> {
        if self.success() {
            return Ok(self.stdout);
        }
        let stderr = match (String::from_utf8_lossy(&self.stderr).trim(), self.status) {
            ("", Some(status)) => format!("exit status {status}"),
            ("", None) => "ended by a signal".to_owned(),
            (text, _) => text.to_owned(),
        };
        Err(Error::Failed { command: command.to_owned(), stderr })
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        Self { status: output.status.code(), stdout: output.stdout, stderr: output.stderr }
    }
}
