//! Starts trials on the target, examines it after each, and brings it back when it is wedged.

use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fabricheck_lab::{Accident, Clock, Disk, Problem, Side, Thread, wait_while};
use fabricheck_model::{Party, Rule};
use regex_lite::Regex;

use super::subject::{Conversation, Subject};
use super::symptom::{Kind, Sighting};
use super::trial::Trial;
use crate::case::Step;
use crate::engine::health::{self, HealthWatch, stacks};
use crate::engine::{Deadlines, Halt, Operating, Outcome, Played, Stop, accidents};
use crate::interrupt::interrupted;
use crate::report::{Finding, nothing_within, without_numbers};
use crate::stands::lab::LinuxLab;

/// A walk suspects a hang after this long, and some times as long as a login takes.
const QUICK: Duration = Duration::from_millis(200);
const QUICK_LOGINS: u32 = 8;
/// The same for an action of the administrator's.
const QUICK_ACTION: Duration = Duration::from_secs(4);
/// The lines of an oops that only fill the screen.
const DUMPS: [&str; 13] = [
    "Code: ",
    "RSP: ",
    "RAX: ",
    "RDX: ",
    "RBP: ",
    "R10: ",
    "R13: ",
    "FS:  ",
    "CS:  ",
    "PKRU: ",
    "Modules linked",
    "Hardware name",
    " ? ",
];
const LONGEST_RESTORE: Duration = Duration::from_secs(300);

pub(super) struct Examiner<'a, S> {
    pub subject: &'a S,
    /// On the target as it is in a fresh lab. `None` for a target that is not in the lab.
    watch: Option<HealthWatch>,
    /// The time that the target lives by.
    pub clock: Clock,
    restore_command: Option<&'a str>,
    /// The user's deadlines, which decide what is a hang.
    pub deadlines: &'a Deadlines,
    /// How long a target must serve nobody to count as wedged.
    pub outlast: Duration,
    /// The deadline that only raises a suspicion.
    pub quick: Duration,
    /// The trial after which a target that we cannot restore served nobody.
    pub loss: Option<Observation>,
}

/// How closely the target is examined after a trial.
#[derive(Clone, Copy)]
pub(super) struct Scrutiny {
    /// How long it may take to serve a fresh login, and its threads to come free.
    pub grace: Duration,
    /// Look at the kernel even if logins work.
    pub kernel: bool,
    /// Keep the conversation, for a report.
    pub evidence: bool,
}

#[derive(Default)]
pub(super) struct Observation {
    pub steps: Vec<Step>,
    pub sightings: Vec<Sighting>,
    /// The exchanges and the recording, if they were asked for.
    pub evidence: Outcome,
    /// The longest that an unrelated login waited, the one after the trial included.
    pub bystander_wait: Duration,
    pub stalled_steps: Vec<usize>,
    /// Why the trial could not go on, if it could not.
    pub cut_short: Option<String>,
    pub unjudged: Option<Stop>,
}

impl<'a, S: Subject> Examiner<'a, S> {
    pub fn new(
        subject: &'a S,
        lab: Option<LinuxLab>,
        restore_command: Option<&'a str>,
        deadlines: &'a Deadlines,
        outlast: Duration,
    ) -> Result<Self> {
        lab.iter().for_each(|lab| lab.hasten(true));
        let mut login = Duration::MAX;
        for _ in 0..3 {
            let start = Instant::now();
            if let Err(Halt::Refused(got)) = subject.converse(deadlines).probe(deadlines.longest())
            {
                bail!(
                    "there is nothing to explore, as a plain login gets {got}; `run` can say more"
                );
            }
            login = login.min(start.elapsed());
        }
        let clock = lab.as_ref().map(|lab| lab.cable().clock().clone()).unwrap_or_default();
        // Where idle time is skipped, waiting is cheap, and it spares the inquiries into a target that is only slow.
        let quick = if clock.skips() {
            deadlines.timeout
        } else {
            (QUICK + QUICK_LOGINS * login).min(deadlines.timeout)
        };
        let watch = lab
            .as_ref()
            .map(|lab| HealthWatch::start(Party::Target, lab.guest(Side::Target).clone()));
        Ok(Self {
            subject,
            watch: watch.transpose()?,
            clock,
            restore_command,
            deadlines,
            outlast,
            quick,
            loss: None,
        })
    }

    /// A conversation that gives up on an owed move after `patience`.
    pub fn begin(&self, patience: Duration) -> Trial<S::Player<'a>> {
        let deadlines = Deadlines::new(patience.min(self.deadlines.timeout), patience);
        let mut player = self.subject.converse(&deadlines);
        player.operator().patience = patience.max(QUICK_ACTION).max(3 * self.quick);
        Trial::new(player, deadlines.timeout)
    }

    /// Resets our connections, and sees whether the target has come through. It is left fit for the
    /// next trial, or else `loss` is set.
    pub fn conclude(
        &mut self,
        mut trial: Trial<S::Player<'a>>,
        scrutiny: Scrutiny,
    ) -> Result<Observation> {
        let clock = self.clock.clone();
        let left = leave(&mut trial, scrutiny.grace);
        let start = clock.now();
        // A target that lacks what we took away has cause to serve nobody.
        let is_whole = left.is_ok() || !trial.player.operator().has_administered();
        let mut refusal = is_whole.then(|| refused(&mut trial, scrutiny.grace)).flatten();
        // Only in the lab is there no administrator who may have taken our access away.
        if refusal.is_some() && self.watch.is_none() && trial.player.turned_away().is_some() {
            refusal = refused(&mut trial, self.outlast);
            if let Some(cause) = trial.player.turned_away() {
                bail!("the target no longer lets us in: {cause}");
            }
        }
        let is_wedged = refusal.is_some();
        if is_wedged && !self.can_restore() && clock.since(start) < self.outlast {
            refusal = refused(&mut trial, self.outlast - clock.since(start));
        }
        let waited = clock.since(start);
        trial.collect();

        let after_steps = trial.steps.len();
        let mut aftermath = Vec::new();
        let is_administrator_stuck = left.is_err() && trial.player.operator().is_administering();
        if let Some(finding) = self.subject.ailment() {
            let mark = without_numbers(&finding.message);
            aftermath.push(Sighting::new(Kind::Unhealthy, [mark], finding, after_steps));
        } else if is_wedged {
            let got = refusal.as_deref().unwrap_or("no service");
            let expected =
                "a fresh, unrelated login to succeed once all our connections had closed";
            let got = format!("{got} for {:.0} s", waited.as_secs_f64());
            aftermath.push(self.outage("progress-isolation", expected, got, after_steps)?);
        } else if is_administrator_stuck {
            let expected = "the administrator's action to end once the disk was released";
            let got = nothing_within(trial.player.operator().patience);
            aftermath.push(self.outage("progress-administrator", expected, got, after_steps)?);
        } else if scrutiny.kernel {
            aftermath = self.kernel_problems(scrutiny.grace, after_steps)?;
        }
        let is_lost = refusal.is_some() && !self.can_restore();
        if (!aftermath.is_empty() || left.is_err()) && !interrupted() {
            let is_left_changed = left.is_err() && !is_lost && !self.can_restore();
            ensure!(!is_left_changed, "the target could not be put back as it was before a walk");
            self.restore()?;
        }

        let evidence = if scrutiny.evidence || is_lost {
            trial.player.record().evidence()
        } else {
            Outcome::default()
        };
        let unjudged = trial.player.record().unjudged();
        let Trial { steps, mut sightings, bystander_wait, stalled_steps, cut_short, .. } = trial;
        if is_wedged || left.is_err() {
            // Whatever went unanswered is likely a victim.
            sightings.retain(|sighting| sighting.symptom.kind != Kind::Silence);
        }
        sightings.extend(aftermath);
        let bystander_wait = bystander_wait.max(waited);
        let mut observation = Observation {
            steps,
            sightings,
            evidence,
            bystander_wait,
            stalled_steps,
            cut_short,
            unjudged,
        };
        if is_lost {
            let (steps, sightings) = (observation.steps.clone(), observation.sightings.clone());
            let evidence = std::mem::take(&mut observation.evidence);
            self.loss = Some(Observation { steps, sightings, evidence, ..Default::default() });
        }
        Ok(observation)
    }

    pub fn can_go_on(&self) -> bool {
        self.loss.is_none() && !interrupted()
    }

    /// How long a fresh login may take before the target is suspected of serving nobody.
    pub fn grace(&self) -> Duration {
        2 * self.quick
    }

    /// Gives a lab's target its first state again, so that nothing of earlier trials is left.
    pub fn refresh(&self) -> Result<()> {
        if self.watch.is_some() { self.restore() } else { Ok(()) }
    }

    fn can_restore(&self) -> bool {
        self.subject.can_restore() || self.restore_command.is_some()
    }

    fn restore(&self) -> Result<()> {
        let Some(command) = self.restore_command else { return self.subject.restore().map(drop) };
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::null());
        let mut child = shell.spawn().context("cannot start sh")?;
        wait_while(LONGEST_RESTORE, || matches!(child.try_wait(), Ok(None)));
        // This does nothing to a command that has ended.
        child.kill()?;
        let status = child.wait()?;
        ensure!(status.success(), "the --restore command failed ({status})");
        match refused(&mut self.begin(self.deadlines.longest()), self.deadlines.longest()) {
            Some(got) => bail!("after the --restore command, a plain login gets {got}"),
            None => Ok(()),
        }
    }

    /// Why the target serves nobody, or not its administrator: it hangs, or its kernel has crashed.
    fn outage(
        &self,
        rule: &'static str,
        expected: &str,
        got: String,
        after_steps: usize,
    ) -> Result<Sighting> {
        let (mut marks, mut details) = (Vec::new(), String::new());
        if let Some(mut watch) = self.watch.clone() {
            watch.look()?;
            if !watch.changes.is_down() {
                marks.extend(watch.changes.latest().blocked().filter_map(wait_point));
                details = stacks(watch.changes.latest().blocked());
            }
            for problem in watch.changes.problems(Duration::MAX) {
                match problem {
                    Problem::Warning(text) => {
                        let what = "a report, and no more logins";
                        return Ok(kernel_report(&text, what, after_steps));
                    }
                    Problem::Down(console) => {
                        return Ok(kernel_report(&console, "a crash", after_steps));
                    }
                    Problem::Accident(accident, console) => {
                        return Ok(by_accident(accident, &console, after_steps));
                    }
                    Problem::Unresponsive(error) => details = error,
                    Problem::Stuck { .. } | Problem::Leak { .. } | Problem::LostMemory(_) => {}
                }
            }
        }
        let finding = failure(rule, expected, got, &details);
        Ok(Sighting::new(Kind::Wedge, marks, finding, after_steps))
    }

    fn kernel_problems(&self, grace: Duration, after_steps: usize) -> Result<Vec<Sighting>> {
        let Some(mut watch) = self.watch.clone() else { return Ok(Vec::new()) };
        health::settle(std::slice::from_mut(&mut watch), grace, || false)?;
        // A thread is stuck only if it never woke during the second half of the grace.
        let problems = watch.changes.problems(grace / 2);
        let sighting = |problem| match problem {
            Problem::Stuck { threads, time } => {
                let got = format!("a thread that has been blocked for {} s", time.as_secs());
                let expected = "all kernel threads to come free once our connections had closed";
                let finding = failure("host-hung-task", expected, got, &stacks(&threads));
                let marks: Vec<_> = threads.iter().filter_map(wait_point).collect();
                (!marks.is_empty())
                    .then(|| Sighting::new(Kind::StuckThread, marks, finding, after_steps))
            }
            Problem::Warning(text) => Some(kernel_report(&text, "a report", after_steps)),
            Problem::Down(console) | Problem::Unresponsive(console) => {
                Some(kernel_report(&console, "a crash", after_steps))
            }
            Problem::Accident(accident, console) => {
                Some(by_accident(accident, &console, after_steps))
            }
            Problem::LostMemory(text) => {
                Some(kernel_report_under("host-leak", &text, "lost memory", after_steps))
            }
            Problem::Leak { .. } => None,
        };
        Ok(problems.into_iter().filter_map(sighting).collect())
    }
}

/// Releases the disk before our connections go, as `run` does, and leaves the target as the trial found it.
fn leave(trial: &mut Trial<impl Conversation>, grace: Duration) -> Played {
    let (has_stalled, player) = (trial.has_stalled(), &mut trial.player);
    if player.operator().held() > 0 {
        player.stop_holding(Disk::release)?;
        player.come_to_rest()?;
    }
    // An action that has stalled has had its time.
    let has_had_time = has_stalled && player.operator().is_administering();
    player.operator().patience = if has_had_time { grace } else { grace.max(QUICK_ACTION) };
    player.leave()
}

/// What a fresh login got, unless it succeeded within `limit`.
fn refused(trial: &mut Trial<impl Conversation>, limit: Duration) -> Option<String> {
    match trial.player.probe(limit) {
        Err(Halt::Refused(got)) => Some(got),
        _ => None,
    }
}

/// The function that a thread waits in, without a compiler's suffix such as `.cold`.
fn wait_point(thread: &Thread) -> Option<String> {
    thread.function()?.split('.').next().map(String::from)
}

fn by_accident(accident: Accident, console: &str, after_steps: usize) -> Sighting {
    let crash = kernel_report(console, "a crash", after_steps);
    Sighting { finding: accidents::excused(crash.finding, accident), ..crash }
}

fn kernel_report(text: &str, what: &str, after_steps: usize) -> Sighting {
    kernel_report_under("host-kernel-warning", text, what, after_steps)
}

/// A warning or an oops goes by its innermost function in a module, as many share their top frames.
fn kernel_report_under(rule: &'static str, text: &str, what: &str, after_steps: usize) -> Sighting {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[^?\n]*?(\w+)[\w.]*\+0x\w+/0x\w+ \[\w+\]").expect("the pattern is valid")
    });
    let place = FRAME.captures(text).map(|frame| frame[1].to_owned());
    let got = place.as_ref().map_or(what.into(), |place| format!("{what}, in {place}"));
    let mark = place.unwrap_or_else(|| without_numbers(text.lines().next().unwrap_or_default()));
    let is_dump = |line: &&str| DUMPS.iter().any(|start| line.contains(start));
    let lines: Vec<_> = text.lines().filter(|line| !is_dump(line)).collect();
    let finding = failure(rule, "a kernel that reports no fault", got, &lines.join("\n"));
    Sighting::new(Kind::KernelWarning, [mark], finding, after_steps)
}

pub(super) fn failure(rule: &'static str, expected: &str, got: String, details: &str) -> Finding {
    let mut finding = Finding::breach(Rule::named(rule), Party::Target, expected.into(), got);
    finding.extra.extend((!details.is_empty()).then(|| ("details".into(), details.into())));
    finding
}
