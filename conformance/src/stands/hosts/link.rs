//! A cut of the user's link. The host itself restores it, so that nothing here has to survive.

use std::io::{BufRead, BufReader};
use std::process::{ChildStdin, Output};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use fabricheck_lab::{Host, Ssh, wait_while};

use super::COMMAND_TIMEOUT;
use super::file::Link;

/// The longest that a link stays cut, whatever a case says.
pub(super) const LONGEST_CUT: Duration = Duration::from_secs(300);

pub(super) struct Cut {
    pub since: Instant,
    /// It ends by itself.
    pub is_timed: bool,
    /// Closing it restores the link.
    input: ChildStdin,
    watcher: thread::JoinHandle<std::io::Result<Output>>,
}

impl Cut {
    /// Returns once the link is cut.
    pub fn make(host: &Ssh, link: &Link, length: Option<Duration>) -> Result<Self> {
        let seconds =
            length.unwrap_or(LONGEST_CUT).min(LONGEST_CUT).as_millis().div_ceil(1000).max(1);
        let (seconds, count) = (seconds.to_string(), link.cut.0.len().to_string());
        let head = ["sh", "-c", include_str!("cut.sh"), "sh", &seconds, &count];
        let argv: Vec<_> =
            head.into_iter().chain(link.cut.iter()).chain(link.restore.iter()).collect();

        let mut child = host.spawn(&argv)?;
        let input = child.stdin.take().context("ssh has no input")?;
        let output = child.stdout.take().context("ssh has no output")?;
        let (tell, news) = mpsc::channel();
        let watcher = thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(Result::ok)
                .for_each(|line| drop(tell.send(line)));
            child.wait_with_output()
        });
        // A login script may print lines of its own first.
        let mut lines = std::iter::from_fn(|| news.recv_timeout(COMMAND_TIMEOUT).ok()).take(1000);
        let answer = lines.find(|line| line == "cut" || line.starts_with("failed: "));
        let cut = Self { since: Instant::now(), is_timed: length.is_some(), input, watcher };
        if answer.as_deref() == Some("cut") {
            return Ok(cut);
        }
        cut.restore(host, link)?;
        bail!("the command that cuts the link {}", answer.as_deref().unwrap_or("gave no answer"))
    }

    pub fn is_over(&self) -> bool {
        self.watcher.is_finished()
    }

    /// Returns once the link is whole.
    pub fn restore(self, host: &Ssh, link: &Link) -> Result<()> {
        drop(self.input);
        wait_while(COMMAND_TIMEOUT, || !self.watcher.is_finished());
        let ended = self.watcher.is_finished().then(|| self.watcher.join());
        if matches!(ended, Some(Ok(Ok(output))) if output.status.success()) {
            return Ok(());
        }
        let again = host.run(&link.restore.iter().collect::<Vec<_>>(), b"", COMMAND_TIMEOUT);
        let again = again.and_then(|output| output.checked("the command that restores it"));
        again
            .map(drop)
            .map_err(|error| anyhow!("THE LINK MAY STILL BE CUT on the {}: {error}", host.name()))
    }
}
