//! The user's capture command, whose output is judged as it comes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::process::Child;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use fabricheck_lab::{Host, Ssh, wait_while};

use super::COMMAND_TIMEOUT;
use super::file::Words;
use super::own::OwnConnections;
use crate::stands::lab::Destination;
use crate::wire::capture::{CaptureFile, Ending};
use crate::wire::{Blindness, Monitors, Observer, Recorder, Traffic};

/// How many of the latest messages are kept for a report.
const EXCHANGES: usize = 2000;

/// Dropping it ends the command.
pub(super) struct RunningCapture {
    child: Child,
    result: mpsc::Receiver<Result<(Traffic, OwnConnections)>>,
}

impl RunningCapture {
    /// Returns once the command has written the start of its file.
    pub fn start(host: &Ssh, command: &Words, destination: Destination) -> Result<Self> {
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
            let _ = finished.send(judge(output, destination.target));
        });
        let capture = Self { child, result };
        if start.recv_timeout(COMMAND_TIMEOUT) != Ok(true) {
            drop(capture);
            wait_while(Duration::from_secs(1), || !last_error.is_finished());
            let said = last_error.is_finished().then(|| last_error.join().ok().flatten()).flatten();
            bail!(
                "the capture command on the {} wrote nothing: {}",
                host.name(),
                said.unwrap_or_default()
            );
        }
        Ok(capture)
    }

    /// `was_cut` says whether the case cut the link, which loses the last packets of a connection.
    pub fn finish(mut self, was_cut: bool) -> Traffic {
        let early = self.result.try_recv().ok();
        let ended_early = early.is_some();
        drop(self.child.stdin.take());
        let result = early.or_else(|| self.result.recv_timeout(COMMAND_TIMEOUT).ok());
        let result = result.context("the capture command did not end").and_then(|judged| judged);
        let (mut traffic, own) = match result {
            Ok(judged) => judged,
            Err(error) => {
                return Traffic { unjudged: [format!("{error:#}")].into(), ..Traffic::default() };
            }
        };
        let flaws = [
            (ended_early, "the capture command ended before the case"),
            (!own.saw_any(), "the capture holds no login of ours"),
            (own.has_hole || (own.has_loose_end() && !was_cut), Blindness::Gap.reason()),
        ];
        traffic.unjudged.extend(flaws.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        traffic
    }
}

impl Drop for RunningCapture {
    fn drop(&mut self) {
        // With ssh gone, the script on the host sees its input end.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn judge(input: impl Read + Send, target: String) -> Result<(Traffic, OwnConnections)> {
    let file = CaptureFile::open(input).context("the capture cannot be read")?;
    let mut observer = Observer::for_capture();
    let mut recorder = Recorder::new(Monitors::partial_view(), EXCHANGES);
    let mut own = OwnConnections::new(target);
    // The opening of each connection, until its login says that it is ours.
    let mut openings = HashMap::new();
    let mut drain = |observer: &mut Observer| {
        while let Some(event) = observer.next_event() {
            let connection = event.connection();
            if !own.admit(&event) {
                openings.remove(&connection);
                continue;
            }
            recorder.judge(&event);
            if !own.has(connection) {
                openings.entry(connection).or_insert(event);
            } else if !event.is_delivery() {
                // Messages are kept and not frames, so that nothing of other sessions is saved.
                for event in openings.remove(&connection).into_iter().chain([event]) {
                    recorder.recording.event(event.clone());
                    recorder.remember(event, false);
                }
            }
        }
        recorder.collect();
    };
    let contents = file.read(|frame| {
        observer.see(frame);
        drain(&mut observer);
        ControlFlow::Continue(())
    });
    observer.finish();
    drain(&mut observer);

    if contents.ending == Ending::Damaged {
        recorder.cannot_judge(&format!("the capture is damaged after frame {}", contents.frames));
    }
    // Only the gaps in our own connections matter, and ours all begin within the capture.
    let mut blindness = observer.blindness().clone();
    blindness.remove(&Blindness::Gap);
    if own.unnamed > blindness.remove(&Blindness::MissedStart).unwrap_or(0) {
        own.has_hole = true;
    }
    blindness.keys().for_each(|why| recorder.cannot_judge(why.reason()));
    Ok((recorder.take_traffic(), own))
}
