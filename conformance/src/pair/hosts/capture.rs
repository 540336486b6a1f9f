//! The user's capture command, whose output is judged as it comes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::process::Child;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fabricheck_lab::{Host, Ssh};

use super::COMMAND_TIMEOUT;
use super::file::Words;
use crate::capture::Ending;
use crate::pair::Traffic;
use crate::report::complain;
use crate::wire::{Monitors, Observer};

/// How many of the latest messages are kept for a report.
const EXCHANGES: usize = 2000;

/// Dropping it ends the command.
pub(super) struct Capture {
    child: Child,
    result: mpsc::Receiver<Result<Traffic>>,
}

impl Capture {
    /// Returns once the command has written the start of its file.
    pub fn start(host: &Ssh, command: &Words) -> Result<Self> {
        let argv: Vec<_> = ["sh", "-c", include_str!("capture.sh"), "sh"]
            .into_iter()
            .chain(command.iter())
            .collect();
        let mut child = host.spawn(&argv)?;
        let mut output = BufReader::new(child.stdout.take().context("ssh has no output")?);
        let errors = BufReader::new(child.stderr.take().context("ssh has no output")?);
        let last_error =
            thread::spawn(move || errors.take(1 << 20).lines().map_while(Result::ok).last());

        let ((started, start), (finished, result)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            let _ = started.send(output.fill_buf().is_ok_and(|bytes| !bytes.is_empty()));
            let _ = finished.send(judge(output));
        });
        let capture = Self { child, result };
        if start.recv_timeout(COMMAND_TIMEOUT) != Ok(true) {
            drop(capture);
            super::bench::wait_while(Duration::from_secs(1), || !last_error.is_finished());
            let said = last_error.is_finished().then(|| last_error.join().ok().flatten()).flatten();
            bail!(
                "the capture command on the {} wrote nothing: {}",
                host.name(),
                said.unwrap_or_default()
            );
        }
        Ok(capture)
    }

    pub fn finish(mut self) -> Traffic {
        drop(self.child.stdin.take());
        let result = self.result.recv_timeout(COMMAND_TIMEOUT).context("the command did not end");
        result.and_then(|traffic| traffic).unwrap_or_else(|error| {
            complain(format_args!("the capture was not judged: {error:#}"));
            Traffic::default()
        })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // With ssh gone, the script on the host sees its input end.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn judge(input: impl Read + Send) -> Result<Traffic> {
    let (mut observer, mut monitors) = (Observer::for_capture(), Monitors::partial_view());
    let (mut traffic, mut exchanges) = (Traffic::default(), VecDeque::new());
    let mut drain = |observer: &mut Observer| {
        while let Some(event) = observer.next_event() {
            monitors.observe(&event);
            exchanges.extend(event.exchange());
            exchanges.drain(..exchanges.len().saturating_sub(EXCHANGES));
        }
        monitors.take_notes();
        monitors.take_unjudged();
        monitors.move_new_findings(&mut traffic.findings);
    };
    let contents = crate::capture::read(input, |frame| {
        observer.see(frame);
        drain(&mut observer);
        ControlFlow::Continue(())
    })?;
    observer.finish();
    drain(&mut observer);
    ensure!(!exchanges.is_empty(), "it holds no storage traffic");
    if contents.ending == Ending::Damaged {
        complain(format_args!("the capture is damaged after frame {}", contents.frames));
    }
    for (blindness, count) in observer.blindness() {
        complain(format_args!("cannot judge all of the capture: {} ({count})", blindness.reason()));
    }
    Ok(Traffic { exchanges: exchanges.into(), ..traffic })
}
