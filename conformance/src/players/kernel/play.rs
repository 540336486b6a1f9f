//! Plays a case's steps on a kernel initiator, and then checks that both hosts came through.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fabricheck_model::{Party, Rule};

use super::disk::{Disk, Failure, extent};
use super::{Bench, plan};
use crate::case::fault::Message;
use crate::case::{Case, Expect, RuleId, Setting, Step, Transport};
use crate::engine::health::{self, HealthWatch};
use crate::engine::{
    Got, Halt, Played, Player, Stop, Turn, Unmet, View, Waiter, Witness, play_and_observe,
};
use crate::interrupt::interrupted;
use crate::report::Finding;
use crate::stands::lab::{Destination, KernelSession};

const PARTIES: [Party; 2] = [Party::Initiator, Party::Target];

const LOGIN_ATTEMPTS: u32 = 4;
/// While an operation is slow, the hosts are looked at this often.
const LOOK_INTERVAL: Duration = Duration::from_secs(8);

/// One case on one bench.
pub(crate) struct KernelPlayer<'a> {
    pub bench: &'a dyn Bench,
    pub patience: Duration,
    pub watches: [HealthWatch; 2],
    disk: Disk,
    background: Vec<Operation>,
    /// Keeps a load in the background going until the fault after it has struck.
    prolong: Arc<AtomicBool>,
    /// Whether the case expects the session to be up.
    logged_in: bool,
    /// Whether any login has worked.
    reached_disk: bool,
    /// A fault that was never armed, as the steps ended before it.
    pub unreached: Option<String>,
    /// What was found, if the case halted with `Broken` or `Hang`.
    pub failure: Option<Finding>,
    /// `None` if the last step asked nothing of the initiator.
    latest: Option<Latest>,
    setting: Setting,
    /// What a failed `expect` breaks, unless it says otherwise.
    rule: Option<RuleId>,
}

/// How the last step went, for an `expect` after it.
enum Latest {
    UnderWay,
    Worked,
    Failed(String),
}

/// An operation on a thread of its own.
struct Operation {
    /// The rule that is broken if it never ends.
    rule: &'static str,
    what: String,
    /// `None` is a sign of progress.
    news: mpsc::Receiver<Option<Result<(), Failure>>>,
}

/// Whether an operation that ended did its work.
type Done = Result<(), fabricheck_lab::Error>;

impl<'a> KernelPlayer<'a> {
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
            failure: None,
            latest: None,
            setting: Setting::default(),
            rule: None,
        }
    }

    /// Plays the steps, and tells `observe` how each went. After a fault, a step that fails ends them early.
    pub fn case(&mut self, case: &Case, observe: impl FnMut(&Turn, &Played)) -> Played {
        (self.setting, self.rule) = (case.with, case.rules.first().copied());
        match play_and_observe(case, self, observe) {
            Err(Halt::Enough) => Ok(()),
            played => played,
        }
    }

    fn step(&mut self, step: &Step) -> Played<Done> {
        match step {
            Step::Login(login) => {
                let settings =
                    plan::settings(self.setting, login, self.disk.session.destination.transport);
                return self.patient_login(&settings.map_err(Halt::unsure)?);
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
            Step::Pause(it) => self.pause(Duration::from_millis(it.milliseconds.into()))?,
            Step::Restore(_) => self.bench.restore(self.patience)?,
            _ => self.bench.disturb(step)?,
        }
        Ok(Ok(()))
    }

    /// What every case ends with: the session works again, the data is right, and a fresh login works.
    pub fn closing_checks(&mut self) -> Played {
        self.bench.mend()?;
        self.await_calm()?;
        if let Err(error) = self.join_background()?
            && self.logged_in
            && !self.bench.status().struck
        {
            return Err(self.broken("progress-command", error.to_string()));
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
    fn insist(&mut self, what: &str, attempt: impl Fn(&mut Self) -> Played<Done>) -> Played {
        let start = Instant::now();
        while let Err(error) = attempt(self)? {
            self.look()?;
            let down = matches!(error, fabricheck_lab::Error::Down { .. });
            if down || start.elapsed() >= self.patience {
                let message =
                    format!("{what} still failed after {} s: {error}", start.elapsed().as_secs());
                return Err(self.hang(
                    "progress-recovery",
                    if down { format!("{what} failed") } else { message },
                ));
            }
            self.pause(Duration::from_secs(2))?;
        }
        Ok(())
    }

    /// On a busy machine the initiator's short timers can end a login that no fault has touched.
    fn patient_login(&mut self, settings: &[(String, String)]) -> Played<Done> {
        let mut done = self.login(settings.to_vec())?;
        for _ in 1..LOGIN_ATTEMPTS {
            if done.is_err() && !self.bench.status().struck && self.logout()?.is_ok() {
                done = self.login(settings.to_vec())?;
            }
        }
        Ok(done)
    }

    fn login(&mut self, settings: Vec<(String, String)>) -> Played<Done> {
        let done = self.run("progress-login", "a login", move |disk, _| {
            Ok(disk.session.login(&settings, disk.timeout)?)
        })?;
        self.logged_in = done.is_ok();
        self.reached_disk |= done.is_ok();
        Ok(done)
    }

    fn logout(&mut self) -> Played<Done> {
        self.logged_in = false;
        self.run("progress-logout", "a logout", |disk, _| Ok(disk.session.logout(disk.timeout)?))
    }

    fn transfer(&mut self, step: &Step, background: bool, work: impl DiskWork) -> Played<Done> {
        let commands = |play: &Self| {
            play.bench.status().sent.map(|sent| sent.get(&Message::ScsiCommand).copied())
        };
        let before = commands(self);
        let operation = self.start("progress-command", &format!("`{step}`"), work);
        if !background {
            return self.wait(operation);
        }
        self.background.push(operation);
        // The next step is meant to find the I/O under way.
        let limit = Duration::from_secs(if before.is_some() { 10 } else { 1 });
        self.wait_until(limit, |play| commands(play) != before).map(|_| Ok(()))
    }

    /// I/O that a logout cut short may fail, but it must end.
    fn join_background(&mut self) -> Played<Done> {
        let done = self.await_background()?;
        Ok(if self.logged_in { done } else { Ok(()) })
    }

    fn await_background(&mut self) -> Played<Done> {
        let mut done = Ok(());
        for operation in std::mem::take(&mut self.background) {
            done = done.and(self.wait(operation)?);
        }
        Ok(done)
    }

    fn run(&mut self, rule: &'static str, what: &str, work: impl DiskWork) -> Played<Done> {
        self.wait(self.start(rule, what, work))
    }

    fn start(&self, rule: &'static str, what: &str, work: impl DiskWork) -> Operation {
        let (disk, (tell, news)) = (self.disk.clone(), mpsc::channel());
        thread::spawn(move || {
            let result = work(&disk, &|| drop(tell.send(None)));
            drop(tell.send(Some(result)));
        });
        Operation { rule, what: what.to_owned(), news }
    }

    /// Patience is counted from the operation's last progress, or from when the ends could last reach each other again.
    fn wait(&mut self, operation: Operation) -> Played<Done> {
        let (mut progressed, mut calm, mut looked) =
            (Instant::now(), Instant::now(), Instant::now());
        let done = self.wait_for(Duration::MAX, |play| {
            for news in operation.news.try_iter() {
                if let Some(result) = news {
                    return play.weigh(result).map(Some);
                }
                (progressed, calm, looked) = (Instant::now(), Instant::now(), Instant::now());
            }
            if play.is_apart(progressed)? {
                calm = Instant::now();
            }
            if calm.elapsed() >= play.patience {
                return Err(play.give_up_on(&operation));
            }
            if looked.elapsed() >= LOOK_INTERVAL.min(play.patience / 4) {
                play.look()?;
                looked = Instant::now();
            }
            Ok(None)
        })?;
        Ok(done.expect("the patience ends the wait before its limit does"))
    }

    fn weigh(&mut self, result: Result<(), Failure>) -> Played<Done> {
        match result {
            Ok(()) => Ok(Ok(())),
            Err(Failure::WrongData(how)) => Err(self.broken("data-integrity", how)),
            // A failure of the rig's making is nobody's fault.
            Err(Failure::Refused(error)) => match self.bench.status().mishap {
                Some(mishap) => Err(Halt::unsure(mishap)),
                None => Ok(Err(error)),
            },
        }
    }

    fn give_up_on(&mut self, operation: &Operation) -> Halt {
        let (rule, link) = match self.bench.status().struck {
            true => ("progress-recovery", " with the link in order"),
            false => (operation.rule, ""),
        };
        let (what, seconds) = (&operation.what, self.patience.as_secs());
        self.hang(rule, format!("{what} had not ended after {seconds} s{link}"))
    }

    fn await_calm(&mut self) -> Played {
        let start = Instant::now();
        while self.is_apart(start)? {
            self.wait_until(LOOK_INTERVAL, |play| !play.bench.status().apart)?;
            if self.bench.status().removal.is_some() {
                self.look()?;
            }
        }
        Ok(())
    }

    /// Whether a fault keeps the ends apart. Halts if that has gone on for too long since `start`.
    fn is_apart(&mut self, start: Instant) -> Played<bool> {
        let status = self.bench.status();
        match (status.removal, status.mishap) {
            _ if interrupted() => Err(Halt::Stop(Stop::interrupted())),
            (_, Some(mishap)) => Err(Halt::unsure(mishap)),
            (Some((party, time)), _) if time >= self.longest_timer() => {
                let message = format!(
                    "removing the {party}'s RDMA device had not ended after {} s",
                    time.as_secs()
                );
                // The link stays cut during a removal, so that wait is of our making.
                Err(match party == Party::Initiator && status.is_connecting {
                    true => Halt::unsure(format!(
                        "{message}, but it was still trying to reconnect over the cut link"
                    )),
                    false => self.hang("progress-recovery", message),
                })
            }
            (None, _) if status.apart && start.elapsed() >= 2 * self.longest_timer() => {
                Err(Halt::unsure(
                    "the case waits for I/O while the link is cut, and nothing restores it",
                ))
            }
            _ => Ok(status.apart),
        }
    }

    /// Outlasts the RDMA CM, which resends a message for over a minute, when the patience is the usual one.
    pub fn longest_timer(&self) -> Duration {
        self.patience * 5 / 2
    }

    pub fn look(&mut self) -> Played {
        health::look_at_all(&mut self.watches).map_err(Halt::unsure)
    }

    /// Which of the two ends is at fault is not known.
    fn broken(&mut self, rule: &'static str, message: String) -> Halt {
        self.failure = Some(Finding::failure(Rule::named(rule), None, message));
        Halt::Broken
    }

    fn hang(&mut self, rule: &'static str, message: String) -> Halt {
        self.broken(rule, message);
        Halt::Hang
    }
}

impl Player for KernelPlayer<'_> {
    fn cannot(step: &Step, _: Transport) -> Option<String> {
        (!plan::is_intent(step)).then(|| format!("a kernel initiator cannot do `{step}`"))
    }

    fn perform(&mut self, step: &Step) -> Played {
        if let Step::Expect(expect) = step {
            return self.judge((), expect);
        }
        let done = self.step(step)?;
        self.latest = match step {
            Step::Pause(_) | Step::Cut(_) | Step::Restore(_) | Step::Fault(_) => None,
            Step::Read(io) | Step::Write(io) if io.background => Some(Latest::UnderWay),
            Step::Load(load) if load.background => Some(Latest::UnderWay),
            _ => Some(Latest::of(&done)),
        };
        done.map_err(|error| Halt::Refused(error.to_string()))
    }

    fn findings(&self) -> &[Finding] {
        self.failure.as_slice()
    }

    fn take_turn(&mut self, turn: &Turn) -> Played {
        // A rig that cannot see the traffic cannot time a cut by it, and a fast link would be idle by then.
        let awaits_cut = matches!(turn.step, Step::Load(load) if load.background)
            && matches!(turn.later, [(_, Step::Cut(_)), ..])
            && self.bench.status().sent.is_none();
        self.prolong.fetch_or(awaits_cut, SeqCst);
        let played = self.perform(turn.step);
        self.prolong.store(awaits_cut, SeqCst);
        match played {
            // Until a login has worked, the likely cause is how the hosts are set up.
            Err(Halt::Refused(why)) if !self.reached_disk && !self.bench.status().struck => {
                Err(Halt::unsure(format!("step {}: {why}", turn.number)))
            }
            Err(Halt::Refused(_)) if turn.is_judged() => Ok(()),
            played => played,
        }
    }

    fn give_up(&mut self, turn: &Turn, why: String) -> Halt {
        if !self.bench.status().struck {
            return self.broken("progress-command", format!("step {}: {why}", turn.number));
        }
        let mut later = turn.later.iter().map(|&(_, step)| step);
        let fault = later.find(|step| matches!(step, Step::Cut(_) | Step::Fault(_)));
        self.unreached = fault.map(ToString::to_string);
        Halt::Enough
    }
}

/// Operations run on threads of their own, so a wait has only to look.
impl Waiter for KernelPlayer<'_> {}

impl Witness for KernelPlayer<'_> {
    type Subject = ();

    const PEER: Party = Party::Target;

    fn view(&self, (): ()) -> View {
        let success = match self.latest {
            Some(Latest::Worked) => Some(true),
            Some(Latest::Failed(_)) => Some(false),
            Some(Latest::UnderWay) | None => None,
        };
        View {
            success,
            is_pending: matches!(self.latest, Some(Latest::UnderWay)),
            ..View::default()
        }
    }

    fn give_time(&mut self, done: impl Fn(&Self) -> bool) -> Played<bool> {
        if !done(self) {
            self.latest = Some(Latest::of(&self.await_background()?));
        }
        Ok(true)
    }

    fn patience(&self) -> Duration {
        self.patience
    }

    fn got(&self, (): (), _: &Expect, _: Unmet) -> Got {
        match &self.latest {
            Some(Latest::Failed(error)) => format!("a failure: {error}").into(),
            _ => "success".into(),
        }
    }

    fn usual_rule(&self) -> Option<RuleId> {
        self.rule
    }

    fn excuse(&self, (): ()) -> Option<Stop> {
        let reason = "the step before `expect` asked nothing of the initiator";
        self.latest.is_none().then(|| Stop::Inconclusive(reason.into()))
    }

    fn blame(&mut self, (): (), finding: Finding) -> Halt {
        self.failure = Some(Finding { blame: None, ..finding });
        Halt::Broken
    }
}

impl Latest {
    fn of(done: &Done) -> Self {
        done.as_ref().map_or_else(|error| Self::Failed(error.to_string()), |()| Self::Worked)
    }
}

/// An operation, which calls its second argument whenever it has made progress.
trait DiskWork: FnOnce(&Disk, &dyn Fn()) -> Result<(), Failure> + Send + 'static {}

impl<F: FnOnce(&Disk, &dyn Fn()) -> Result<(), Failure> + Send + 'static> DiskWork for F {}
