//! The lab as a rig: fresh guests for each case, and a cable that supplies the faults.

mod cable;
mod faults;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fabricheck_lab::{Error, Health, Host, Side};
use fabricheck_model::Party;

use self::cable::Wiretap;
use self::faults::Blow;
use crate::case::fault::Fault;
use crate::case::{Step, Transport};
use crate::engine::Controls;
use crate::interrupt::interrupted;
use crate::stands::lab::{Destination, Edited, LabPlan, LinuxLab, MAX_LABS, Portal, side};
use crate::stands::prober::Prober;
use crate::stands::rig::{Bench, Rig, Status};
use crate::wire::Traffic;

const POLL: Duration = Duration::from_millis(10);
/// The caller's patience decides when a removal hangs. This only bounds the thread that waits for it.
const BLOW_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct LabRig {
    plan: LabPlan,
    real_time: bool,
    /// Only to be asked what they can do.
    controls: Controls,
    /// The programs of the initiator guest.
    programs: String,
    usual_jobs: usize,
    /// One for each worker, started when it is first needed, and whether a case has used it.
    labs: [Mutex<Option<(LinuxLab, bool)>>; MAX_LABS],
    about: BTreeMap<String, String>,
    baselines: OnceLock<[Health; 2]>,
    slowest_restore: Mutex<Option<Duration>>,
    probers: Vec<Prober>,
}

struct LabBench<'a> {
    lab: LinuxLab,
    baselines: &'a [Health; 2],
    shared: Arc<Mutex<Shared>>,
    helpers: Vec<thread::JoinHandle<()>>,
}

struct Shared {
    tap: Wiretap,
    removal: Option<(Party, Instant)>,
    /// Why a blow could not be dealt or undone.
    mishap: Option<String>,
    never_struck: Vec<String>,
    over: bool,
}

impl LabRig {
    pub fn start(plan: LabPlan, real_time: bool) -> Result<Self> {
        let start = Instant::now();
        let lab = start_lab(&plan, real_time)?;
        let (mut about, labs) = (lab.about(), [const { Mutex::new(None) }; MAX_LABS]);
        about.insert("lab start".into(), seconds(start.elapsed()));
        let idle_time = if lab.cable().clock().skips() { "skipped" } else { "waited out" };
        about.insert("idle time".into(), idle_time.into());
        let usual_jobs = lab.labs_at_once;
        let controls = lab.controls();
        let programs =
            lab.guest(Side::Initiator).script("a look", "echo /usr/bin/*", &[], BLOW_TIMEOUT)?;
        *lock(&labs[0]) = Some((lab, false));
        Ok(Self {
            plan,
            real_time,
            controls,
            programs,
            usual_jobs,
            labs,
            about,
            baselines: OnceLock::new(),
            slowest_restore: Mutex::default(),
            probers: Vec::new(),
        })
    }

    /// Sets probes for each case, in each end that has a model.
    pub fn with_probes(self, edited: Option<&Edited>) -> Result<Self> {
        let (lab, _) = lock(&self.labs[0]).clone().expect("the first lab starts with the rig");
        let ends = [Party::Target, Party::Initiator].into_iter();
        let probers = ends.filter_map(|end| lab.prober(end, edited).transpose());
        Ok(Self { probers: probers.collect::<Result<_>>()?, ..self })
    }
}

impl Rig for LabRig {
    fn destination(&self) -> Destination {
        self.plan.target.destination()
    }

    fn destinations(&self) -> Vec<Destination> {
        let second = self.plan.target.second_portal();
        let second =
            second.map(|portal| Destination { portal: Portal::Ip(portal), ..self.destination() });
        [self.destination()].into_iter().chain(second).collect()
    }

    fn about(&self) -> BTreeMap<String, String> {
        let restore =
            lock(&self.slowest_restore).map(|time| ("slowest restore".into(), seconds(time)));
        self.about.clone().into_iter().chain(restore).collect()
    }

    fn usual_jobs(&self) -> usize {
        self.usual_jobs
    }

    fn max_jobs(&self) -> usize {
        MAX_LABS
    }

    fn is_disposable(&self) -> bool {
        true
    }

    fn cannot(&self, step: &Step) -> Option<String> {
        let transport = self.plan.target.url.transport;
        let lacks = |program| {
            let is_there = self.programs.split(['/', ' ', '\n']).any(|it| it == program);
            (!is_there).then(|| format!("needs the program {program}"))
        };
        let fits = match step {
            _ if step.portal() == Some(1) && self.plan.target.second_portal().is_none() => {
                return Some("the target has no second portal".into());
            }
            Step::Login(login)
                if login.portal == 1 && !self.plan.config.kernel.has("dm_round_robin") =>
            {
                return Some("needs a kernel with DM_MULTIPATH".into());
            }
            Step::Login(login) if login.portal == 1 => {
                return lacks("dmsetup")
                    .or(lacks("sg_raw").filter(|_| transport == Transport::Srp));
            }
            Step::Command(_) | Step::Reservation(_) => return lacks("sg_raw"),
            Step::Disk(_) | Step::Admin(_) => return self.controls.cannot_do(step),
            Step::Fault(Fault::HoldAcks(_) | Fault::RemoveDevice(_)) => transport != Transport::Tcp,
            Step::Fault(Fault::QueueDepth(_)) => transport != Transport::Srp,
            _ => true,
        };
        (!fits).then(|| format!("`{step}` means nothing over {transport}"))
    }

    fn probers(&self) -> &[Prober] {
        &self.probers
    }

    fn prepare(&self, worker: usize) -> Result<Box<dyn Bench + '_>> {
        let mut slot = lock(&self.labs[worker]);
        let (lab, used) = match &mut *slot {
            Some(started) => started,
            None => slot.insert((start_lab(&self.plan, self.real_time)?, false)),
        };
        if std::mem::replace(used, true) {
            let start = Instant::now();
            lab.restore()?;
            let mut slowest = lock(&self.slowest_restore);
            *slowest = slowest.max(Some(start.elapsed()));
        }
        // All guests start from one snapshot, so they share one baseline.
        if self.baselines.get().is_none() {
            let [initiator, target] = Side::BOTH.map(|side| Health::read(lab.guest(side)));
            let _ = self.baselines.set([initiator?, target?]);
        }
        self.probers.iter().try_for_each(|prober| prober.begin(lab.guest(side(prober.end()))))?;

        let clock = lab.cable().clock();
        let shared = Shared {
            tap: Wiretap::new(clock.clone(), self.destinations()),
            removal: None,
            mishap: None,
            never_struck: Vec::new(),
            over: false,
        };
        let shared = Arc::new(Mutex::new(shared));
        let tapped = Arc::clone(&shared);
        lab.cable().tap(move |side, frame: &[u8]| lock(&tapped).tap.carry(side, frame));
        let helpers = [deliver_late_frames, deal_blows].map(|work| {
            let (lab, shared) = (lab.clone(), Arc::clone(&shared));
            clock.spawn(move || work(&lab, &shared))
        });
        Ok(Box::new(LabBench {
            lab: lab.clone(),
            baselines: self.baselines.wait(),
            shared,
            helpers: helpers.into(),
        }))
    }
}

impl LabBench<'_> {
    fn wait_while(&self, limit: Duration, busy: impl Fn(&Shared) -> bool) {
        self.lab.cable().clock().wait_while(limit, || busy(&lock(&self.shared)) && !interrupted());
    }
}

impl Bench for LabBench<'_> {
    fn host(&self, party: Party) -> Arc<dyn Host> {
        Arc::new(self.lab.guest(side(party)).clone())
    }

    fn baseline(&self, party: Party) -> Health {
        self.baselines[side(party) as usize].clone()
    }

    fn controls(&self) -> Controls {
        self.lab.controls()
    }

    fn disturb(&self, step: &Step) -> Result<()> {
        if let Step::Fault(Fault::QueueDepth(depth)) = step {
            return self.lab.set_queue_depth(depth.get());
        }
        let tap = &mut lock(&self.shared).tap;
        let now = tap.now();
        tap.faults.add(step, now);
        Ok(())
    }

    fn restore(&self, limit: Duration) -> Result<()> {
        lock(&self.shared).tap.faults.begin_restoring();
        self.wait_while(limit, |shared| shared.tap.faults.is_restoring());
        self.mend()
    }

    fn mend(&self) -> Result<()> {
        // The last messages of a logout may still be on their way.
        self.wait_while(Duration::from_secs(3), |shared| shared.tap.faults.is_armed());
        let shared = &mut *lock(&self.shared);
        shared.never_struck.extend(shared.tap.faults.disarm());
        shared.tap.faults.mend();
        Ok(())
    }

    fn status(&self) -> Status {
        let shared = lock(&self.shared);
        let clock = self.lab.cable().clock();
        let removal = shared.removal.map(|(party, since)| (party, clock.since(since)));
        Status {
            never_struck: shared.never_struck.clone(),
            mishap: shared.mishap.clone(),
            removal,
            ..shared.tap.status()
        }
    }

    fn finish(&self) -> Traffic {
        lock(&self.shared).tap.finish()
    }
}

impl Drop for LabBench<'_> {
    /// A helper must not outlive its case, or it could switch off the next one's guest.
    fn drop(&mut self) {
        lock(&self.shared).over = true;
        Side::BOTH.into_iter().for_each(|side| self.lab.guest(side).power_off());
        self.helpers.drain(..).for_each(|helper| drop(helper.join()));
    }
}

fn start_lab(plan: &LabPlan, real_time: bool) -> Result<LinuxLab> {
    let lab = plan.start()?;
    if !real_time {
        lab.skip_idle_time();
    }
    Ok(lab)
}

fn deliver_late_frames(lab: &LinuxLab, shared: &Mutex<Shared>) {
    while !lock(shared).over {
        let due = lock(shared).tap.take_due();
        due.iter().for_each(|(from, frame)| lab.cable().send(*from, frame));
        thread::park_timeout(POLL);
    }
}

fn deal_blows(lab: &LinuxLab, shared: &Mutex<Shared>) {
    while !lock(shared).over {
        let blow = lock(shared).tap.faults.take_blow();
        let dealt = match blow {
            None => {
                thread::park_timeout(POLL);
                continue;
            }
            Some(Blow::PowerOff) => lab.restart_initiator(BLOW_TIMEOUT),
            Some(Blow::RemoveDevice(party)) => {
                lock(shared).removal = Some((party, lab.cable().clock().now()));
                lab.replace_device(side(party), BLOW_TIMEOUT)
            }
        };
        let shared = &mut *lock(shared);
        shared.removal = None;
        shared.tap.faults.host_is_back();
        // A guest that crashed shows in its health.
        shared.mishap = dealt
            .err()
            .filter(|error| !matches!(error, Error::Down { .. }))
            .map(|error| error.to_string());
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic on the cable ends the run")
}
