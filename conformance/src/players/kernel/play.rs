//! Plays a case's steps on a kernel initiator, and then checks that both hosts came through.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fabricheck_model::Party;

use super::disk::{Disk, Failure, extent};
use super::{Bench, plan};
use crate::case::fault::Message;
use crate::case::{Case, Step};
use crate::engine::Stop;
use crate::engine::health::{self, HealthWatch};
use crate::interrupt::interrupted;
use crate::stands::lab::{Destination, KernelSession};

const PARTIES: [Party; 2] = [Party::Initiator, Party::Target];

const LOGIN_ATTEMPTS: u32 = 4;
/// While an operation is slow, the hosts are looked at this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(8);

pub(crate) struct Play<'a> {
    pub bench: &'a dyn Bench,
    pub patience: Duration,
    pub watches: [HealthWatch; 2],
    disk: Disk,
    background: Vec<Job>,
    /// Keeps a load in the background going until the fault after it has struck.
    prolong: Arc<AtomicBool>,
    /// Whether the case expects the session to be up.
    logged_in: bool,
    /// Whether any login has worked.
    reached_disk: bool,
    /// A fault that was never armed, as the steps ended before it.
    pub unreached: Option<String>,
}

/// Why a case cannot go on.
pub(crate) enum Halt {
    /// A rule is broken, and the message says how.
    Broken(&'static str, String),
    /// Something never ended, which breaks this rule.
    Hang(&'static str, String),
    Stop(Stop),
}

/// An operation on a thread of its own.
struct Job {
    /// The rule that is broken if it never ends.
    rule: &'static str,
    what: String,
    /// `None` is a sign of progress.
    news: mpsc::Receiver<Option<Result<(), Failure>>>,
}

/// Whether an operation that ended did its work.
type Done = Result<(), fabricheck_lab::Error>;

impl<'a> Play<'a> {
    pub fn new(bench: &'a dyn Bench, destination: Destination, patience: Duration) -> Self {
        let session = KernelSession { host: bench.host(Party::Initiator), destination };
        let disk = Disk::new(session, 6 * patience + Duration::from_secs(60));
        let watches =
            PARTIES.map(|party| HealthWatch::new(party, bench.host(party), bench.baseline(party)));
        Self {
            bench,
            patience,
            watches,
            disk,
            background: Vec::new(),
            prolong: Arc::default(),
            logged_in: false,
            reached_disk: false,
            unreached: None,
        }
    }

    /// Plays the steps, and calls `played` with the number of each. After a fault, a step that fails ends them early.
    pub fn case(&mut self, case: &Case, mut played: impl FnMut(usize)) -> Result<(), Halt> {
        let steps = Step::unroll(&case.steps);
        for (index, &(number, step)) in steps.iter().enumerate() {
            let later = &steps[index + 1..];
            // A rig that cannot see the traffic cannot time a cut by it, and a fast link would be idle by then.
            let awaits_cut = matches!(step, Step::Load(load) if load.background)
                && matches!(later, [(_, Step::Cut(_)), ..])
                && self.bench.status().sent.is_none();
            self.prolong.fetch_or(awaits_cut, SeqCst);
            let done = self.step(case, step);
            self.prolong.store(awaits_cut, SeqCst);
            match done? {
                Ok(()) => played(number),
                Err(_) if self.bench.status().struck => {
                    let mut later = later.iter().map(|&(_, step)| step);
                    let fault = later.find(|step| matches!(step, Step::Cut(_) | Step::Fault(_)));
                    self.unreached = fault.map(ToString::to_string);
                    break;
                }
                Err(error) if !self.reached_disk => {
                    return Err(inconclusive(format!("step {number}: {error}")));
                }
                Err(error) => {
                    return Err(Halt::Broken(
                        "progress-command",
                        format!("step {number}: {error}"),
                    ));
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, case: &Case, step: &Step) -> Result<Done, Halt> {
        match step {
            Step::Login(login) => {
                let settings = plan::settings(case, login, self.disk.session.destination.transport);
                return self.patient_login(&settings.map_err(inconclusive)?);
            }
            Step::Logout(_) => return self.logout(),
            Step::Read(io) | Step::Write(io) => {
                let (blocks, reads) = (extent(io), matches!(step, Step::Read(_)));
                let work = move |disk: &Disk, _: &dyn Fn()| {
                    if reads { disk.read(blocks) } else { disk.write(blocks) }
                };
                return self.transfer(step, io.background, work);
            }
            Step::Load(load) => {
                let (shape, prolong) = (load.clone(), Arc::clone(&self.prolong));
                return self.transfer(step, load.background, move |disk, progress| {
                    disk.load(&shape, &prolong, progress)
                });
            }
            Step::Resume(_) => return self.join_background(),
            Step::Pause(pause) => {
                let length = Duration::from_millis(pause.milliseconds.into());
                self.idle_while(length, |_| true)?;
            }
            Step::Restore(_) => self.bench.restore(self.patience)?,
            _ => self.bench.disturb(step)?,
        }
        Ok(Ok(()))
    }

    /// What every case ends with: the session works again, the data is right, and a fresh login works.
    pub fn closing_checks(&mut self) -> Result<(), Halt> {
        self.bench.mend()?;
        self.await_calm()?;
        if let Err(error) = self.join_background()?
            && self.logged_in
            && !self.bench.status().struck
        {
            return Err(Halt::Broken("progress-command", error.to_string()));
        }
        if self.logged_in {
            // Linux takes a disk out of service when its timers run out. That is policy, and no fault.
            self.insist("reading through the old session", |play| {
                play.run("progress-recovery", "a read through the old session", |disk, _| {
                    if disk.session.has_disk(disk.timeout)? { disk.read_back() } else { Ok(()) }
                })
            })?;
        }
        self.insist("ending the old session", Self::logout)?;

        self.insist("a fresh login", |play| match play.login(Vec::new())? {
            Ok(()) => Ok(Ok(())),
            refused => play.logout().map(|_| refused),
        })?;
        self.insist("I/O through a fresh session", |play| {
            play.run("progress-recovery", "I/O through a fresh session", |disk, _| {
                disk.read_back()?;
                disk.write(0..8)?;
                disk.read(0..8)
            })
        })?;
        self.insist("the last logout", Self::logout)
    }

    /// Tries until it works, as a portal may turn a login away for a while.
    fn insist(
        &mut self,
        what: &str,
        attempt: impl Fn(&mut Self) -> Result<Done, Halt>,
    ) -> Result<(), Halt> {
        let start = Instant::now();
        while let Err(error) = attempt(self)? {
            self.look()?;
            let down = matches!(error, fabricheck_lab::Error::Down { .. });
            if down || start.elapsed() >= self.patience {
                let message =
                    format!("{what} still failed after {} s: {error}", start.elapsed().as_secs());
                return Err(Halt::Hang(
                    "progress-recovery",
                    if down { format!("{what} failed") } else { message },
                ));
            }
            self.idle_while(Duration::from_secs(2), |_| true)?;
        }
        Ok(())
    }

    /// On a busy machine the initiator's short timers can end a login that no fault has touched.
    fn patient_login(&mut self, settings: &[(String, String)]) -> Result<Done, Halt> {
        let mut done = self.login(settings.to_vec())?;
        for _ in 1..LOGIN_ATTEMPTS {
            if done.is_err() && !self.bench.status().struck && self.logout()?.is_ok() {
                done = self.login(settings.to_vec())?;
            }
        }
        Ok(done)
    }

    fn login(&mut self, settings: Vec<(String, String)>) -> Result<Done, Halt> {
        let done = self.run("progress-login", "a login", move |disk, _| {
            Ok(disk.session.login(&settings, disk.timeout)?)
        })?;
        self.logged_in = done.is_ok();
        self.reached_disk |= done.is_ok();
        Ok(done)
    }

    fn logout(&mut self) -> Result<Done, Halt> {
        self.logged_in = false;
        self.run("progress-logout", "a logout", |disk, _| Ok(disk.session.logout(disk.timeout)?))
    }

    fn transfer(&mut self, step: &Step, background: bool, work: impl Work) -> Result<Done, Halt> {
        let commands = |play: &Self| {
            play.bench.status().sent.map(|sent| sent.get(&Message::ScsiCommand).copied())
        };
        let before = commands(self);
        let job = self.start("progress-command", &format!("`{step}`"), work);
        if !background {
            return self.wait(job);
        }
        self.background.push(job);
        // The next step is meant to find the I/O under way.
        let limit = Duration::from_secs(if before.is_some() { 10 } else { 1 });
        self.idle_while(limit, |play| commands(play) == before).map(Ok)
    }

    /// I/O that a logout cut short may fail, but it must end.
    fn join_background(&mut self) -> Result<Done, Halt> {
        let mut done = Ok(());
        for job in std::mem::take(&mut self.background) {
            done = done.and(self.wait(job)?);
        }
        Ok(if self.logged_in { done } else { Ok(()) })
    }

    fn run(&mut self, rule: &'static str, what: &str, work: impl Work) -> Result<Done, Halt> {
        self.wait(self.start(rule, what, work))
    }

    fn start(&self, rule: &'static str, what: &str, work: impl Work) -> Job {
        let (disk, (tell, news)) = (self.disk.clone(), mpsc::channel());
        thread::spawn(move || {
            let result = work(&disk, &|| drop(tell.send(None)));
            drop(tell.send(Some(result)));
        });
        Job { rule, what: what.to_owned(), news }
    }

    /// Patience is counted from the job's last progress, or from when the ends could last reach each other again.
    fn wait(&mut self, job: Job) -> Result<Done, Halt> {
        let (mut progressed, mut calm, mut looked) =
            (Instant::now(), Instant::now(), Instant::now());
        loop {
            match job.news.recv_timeout(Duration::from_millis(100)) {
                Ok(Some(Ok(()))) => return Ok(Ok(())),
                Ok(Some(Err(Failure::Refused(error)))) => {
                    // A failure of the rig's making is nobody's fault.
                    let mishap = self.bench.status().mishap;
                    return mishap.map_or(Ok(Err(error)), |mishap| Err(inconclusive(mishap)));
                }
                Ok(Some(Err(Failure::WrongData(how)))) => {
                    return Err(Halt::Broken("data-integrity", how));
                }
                Ok(None) => {
                    (progressed, calm, looked) = (Instant::now(), Instant::now(), Instant::now())
                }
                Err(_) => {}
            }
            if self.is_apart(progressed)? {
                calm = Instant::now();
            }
            if looked.elapsed() >= LOOK_INTERVAL.min(self.patience / 4) {
                self.look()?;
                looked = Instant::now();
            }
            if calm.elapsed() >= self.patience {
                let (rule, link) = match self.bench.status().struck {
                    true => ("progress-recovery", " with the link in order"),
                    false => (job.rule, ""),
                };
                return Err(Halt::Hang(
                    rule,
                    format!("{} had not ended after {} s{link}", job.what, self.patience.as_secs()),
                ));
            }
        }
    }

    fn await_calm(&mut self) -> Result<(), Halt> {
        let start = Instant::now();
        while self.is_apart(start)? {
            self.idle_while(LOOK_INTERVAL, |play| play.bench.status().apart)?;
            if self.bench.status().removal.is_some() {
                self.look()?;
            }
        }
        Ok(())
    }

    /// Whether a fault keeps the ends apart. Halts if that has gone on for too long since `start`.
    fn is_apart(&self, start: Instant) -> Result<bool, Halt> {
        let status = self.bench.status();
        match (status.removal, status.mishap) {
            _ if interrupted() => Err(Halt::Stop(Stop::interrupted())),
            (_, Some(mishap)) => Err(inconclusive(mishap)),
            (Some((party, time)), _) if time >= self.longest_timer() => {
                let message = format!(
                    "removing the {party}'s RDMA device had not ended after {} s",
                    time.as_secs()
                );
                // The link stays cut during a removal, so that wait is of our making.
                Err(match party == Party::Initiator && status.is_connecting {
                    true => inconclusive(format!(
                        "{message}, but it was still trying to reconnect over the cut link"
                    )),
                    false => Halt::Hang("progress-recovery", message),
                })
            }
            (None, _) if status.apart && start.elapsed() >= 2 * self.longest_timer() => {
                Err(inconclusive(
                    "the case waits for I/O while the link is cut, and nothing restores it".into(),
                ))
            }
            _ => Ok(status.apart),
        }
    }

    /// Outlasts the RDMA CM, which resends a message for over a minute, when the patience is the usual one.
    pub fn longest_timer(&self) -> Duration {
        self.patience * 5 / 2
    }

    pub fn look(&mut self) -> Result<(), Halt> {
        health::look_at_all(&mut self.watches).map_err(|error| inconclusive(error.to_string()))
    }

    pub fn idle_while(&self, limit: Duration, busy: impl Fn(&Self) -> bool) -> Result<(), Halt> {
        let start = Instant::now();
        while start.elapsed() < limit && busy(self) {
            if interrupted() {
                return Err(Halt::Stop(Stop::interrupted()));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// An operation, which calls its second argument whenever it has made progress.
trait Work: FnOnce(&Disk, &dyn Fn()) -> Result<(), Failure> + Send + 'static {}

impl<F: FnOnce(&Disk, &dyn Fn()) -> Result<(), Failure> + Send + 'static> Work for F {}

fn inconclusive(reason: String) -> Halt {
    Halt::Stop(Stop::Inconclusive(reason))
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        inconclusive(format!("{error:#}"))
    }
}
