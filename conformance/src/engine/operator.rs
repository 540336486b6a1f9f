//! The `disk` and `admin` steps, for any player, and what they mean for its waits.
//!
//! While the disk holds a request, anything may be waiting for it, and so nothing is late. A wait then lasts only until
//! the target has come to rest. The step stays open, and the case goes on, since only a later step can release the disk.

use std::collections::BTreeSet;
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fabricheck_lab::{Disk, Health, Hold, WriteEvent};
use fabricheck_model::{Party, Rule};

use super::health::stacks_in_drivers;
use super::writes::{Mismatch, Writes};
use super::{Acted, Controls, Deadlines, Halt, Played, Waiter};
use crate::case::{Admin, DiskStep, Held, Step, spelling};
use crate::report::{Finding, nothing_within};

/// Hosts that have been idle for this long are at rest. It outlasts a delayed TCP acknowledgement.
const IDLE_REST: Duration = Duration::from_millis(60);
/// Where we cannot see the hosts, a target that has sent nothing for this long is taken to be at rest.
const SILENT_REST: Duration = Duration::from_millis(300);
/// How often the hosts are looked at meanwhile. It is too short for their idle time to be skipped.
pub(super) const REST_LOOK: Duration = Duration::from_millis(4);
/// Only ends the thread of an action that was given up long before.
const LONGEST_ACTION: Duration = Duration::from_secs(3600);

/// Works a stand's controls for the length of one case. Dropping it releases the disk.
pub(crate) struct Operator {
    controls: Controls,
    deadlines: Deadlines,
    /// How long an action of the administrator's may take.
    pub patience: Duration,
    /// From the first hold on.
    write_events: Option<Receiver<WriteEvent>>,
    /// When the disk last stopped holding requests.
    freed: Option<Instant>,
    /// The administrator's actions that have not been seen to end.
    open: Vec<(Admin, JoinHandle<anyhow::Result<Acted>>)>,
    /// Those that were carried out since `inform` was last called.
    done: Vec<Admin>,
    /// What the actions so far may have taken away, as the steps that put it back.
    to_put_back: BTreeSet<Admin>,
    has_administered: bool,
    is_putting_back: bool,
    /// Why an action was not carried out.
    refusal: Option<String>,
}

/// Tells, in one wait, when the target has done all that it can for now.
pub(crate) struct Rest {
    start: Instant,
    last_sign_of_work: Instant,
}

/// A player that does `disk` and `admin` steps.
pub(crate) trait Operating: Waiter {
    fn operator(&mut self) -> &mut Operator;

    /// Records a finding against the target.
    fn accuse(&mut self, finding: Finding);

    fn disk(&mut self, step: DiskStep) -> Played {
        let disk = self.operator().disk(&Step::Disk(step))?;
        match step {
            DiskStep::Hold(held) => {
                self.operator().write_events.get_or_insert_with(|| disk.watch());
                disk.hold(Hold { reads: held != Held::Writes, writes: held != Held::Reads });
            }
            DiskStep::Arrived(count) => {
                let (count, limit) = (count.get().into(), self.operator().deadlines.longest());
                let look = |_: &mut Self| Ok((disk.held() >= count).then_some(()));
                if self.wait_regardless(limit, look)?.is_none() {
                    let why = format!("only {} requests have come to the disk", disk.held());
                    return Err(Halt::Refused(why));
                }
            }
            DiskStep::Release(_) => self.stop_holding(Disk::release)?,
            DiskStep::Fail(_) => self.stop_holding(Disk::fail)?,
        }
        Ok(())
    }

    /// First lets the target act on all that it has been sent, so that no case needs a pause for that.
    fn stop_holding(&mut self, how: fn(&Disk)) -> Played {
        let disk = self.operator().holding().cloned();
        let Some(disk) = disk.filter(|disk| disk.holds() != Hold::default()) else { return Ok(()) };
        let rested = self.come_to_rest();
        if disk.held() > 0 {
            self.operator().freed = Some(Instant::now());
        }
        how(&disk);
        rested.and(self.take_in().map(drop))
    }

    /// Waits until the target has done all that it can for now.
    fn come_to_rest(&mut self) -> Played {
        let mut rest = Rest::new();
        while !rest.is_reached(self.operator(), false) {
            self.pause(REST_LOOK)?;
        }
        Ok(())
    }

    fn administer(&mut self, step: &Admin) -> Played {
        self.operator().start(*step)?;
        if step.background { Ok(()) } else { self.await_administrator() }
    }

    /// Waits for the end of every action. `Refused` if one was not carried out.
    fn await_administrator(&mut self) -> Played {
        let patience = self.operator().patience;
        let ended = self.wait_for(patience, |it| Ok(it.operator().reap().then_some(())))?;
        if ended.is_some() {
            return self.operator().refusal.take().map_or(Ok(()), |why| Err(Halt::Refused(why)));
        }
        let expected = format!("the end of `{}`", spelling(&self.operator().open[0].0.action));
        let rule = Rule::named("progress-administrator");
        let finding = Finding::breach(rule, Party::Target, expected, nothing_within(patience));
        self.accuse(Finding { waited: Some(patience), ..finding });
        Err(Halt::Hang)
    }

    /// Leaves the target as the case found it, once our connections are gone. After an error, it is not.
    fn put_back(&mut self) -> Played {
        self.operator().is_putting_back = true;
        self.stop_holding(Disk::release)?;
        match self.await_administrator() {
            Ok(()) | Err(Halt::Refused(_)) => {}
            Err(halt) => return Err(halt),
        }
        for step in std::mem::take(&mut self.operator().to_put_back) {
            self.administer(&step)?;
        }
        Ok(())
    }
}

impl Operator {
    pub fn new(controls: &Controls, deadlines: &Deadlines) -> Self {
        Self {
            controls: controls.clone(),
            deadlines: deadlines.clone(),
            patience: deadlines.longest(),
            write_events: None,
            freed: None,
            open: Vec::new(),
            done: Vec::new(),
            to_put_back: BTreeSet::new(),
            has_administered: false,
            is_putting_back: false,
            refusal: None,
        }
    }

    /// The stacks of the target's threads that are in a driver, if its host is ours to look at.
    pub fn stacks(&self) -> Option<String> {
        let health = Health::read(&**self.controls.host.as_ref()?).ok()?;
        Some(stacks_in_drivers(&health)).filter(|stacks| !stacks.is_empty())
    }

    /// How many requests the disk holds.
    pub fn held(&self) -> usize {
        self.holding().map_or(0, Disk::held)
    }

    /// Whether the disk would hold a write, or else a read.
    pub fn would_hold(&self, is_write: bool) -> bool {
        let hold = self.holding().map(Disk::holds).unwrap_or_default();
        if is_write { hold.writes } else { hold.reads }
    }

    /// Whether the disk has kept the target waiting within the last `span`. Nothing is late then.
    pub fn has_held_within(&self, span: Duration) -> bool {
        self.held() > 0 || self.freed.is_some_and(|freed| freed.elapsed() <= span)
    }

    /// Whether an action of the administrator's is under way.
    pub fn is_administering(&self) -> bool {
        self.open.iter().any(|(_, action)| !action.is_finished())
    }

    /// From its first action on, the target has cause to close connections, refuse logins and lack a LUN.
    pub fn has_administered(&self) -> bool {
        self.has_administered
    }

    /// Whether the case has told the disk to hold requests, and none ever came.
    pub fn has_held_in_vain(&self) -> bool {
        self.holding().is_some() && self.held() == 0 && self.freed.is_none()
    }

    /// An interrupt must not cut that short.
    pub fn is_putting_back(&self) -> bool {
        self.is_putting_back
    }

    /// What has happened to writes at the disk since the last call.
    pub fn write_events(&self) -> impl Iterator<Item = WriteEvent> {
        self.write_events.iter().flat_map(Receiver::try_iter)
    }

    /// Tells `writes` what has happened at the disk since the last call. Returns the writes that landed too late.
    pub fn inform(&mut self, writes: &mut Writes) -> Vec<Mismatch> {
        let late = self.write_events().filter_map(|event| writes.see(&event)).collect();
        self.reap();
        for step in self.done.drain(..) {
            let held = writes.held(|_, lun| step.removes(lun));
            writes.declare_over(&held, "the end of the removal of its LUN");
        }
        late
    }

    /// The disk, if this case has held it. Another case's hold is none of ours.
    fn holding(&self) -> Option<&Disk> {
        self.controls.disk.as_ref().filter(|_| self.write_events.is_some())
    }

    fn disk(&self, step: &Step) -> Played<Disk> {
        self.controls.disk.clone().ok_or_else(|| self.lack(step))
    }

    fn lack(&self, step: &Step) -> Halt {
        Halt::skip(self.controls.cannot_do(step).unwrap_or_default())
    }

    fn start(&mut self, step: Admin) -> Played {
        let able = self.controls.administrator.clone().filter(|it| it.cannot(&step).is_none());
        let administrator = able.ok_or_else(|| self.lack(&Step::Admin(step)))?;
        self.has_administered = true;
        self.to_put_back.extend(step.opposite());
        self.open.push((step, thread::spawn(move || administrator.act(&step, LONGEST_ACTION))));
        Ok(())
    }

    /// Takes note of the actions that have ended. True if all have.
    fn reap(&mut self) -> bool {
        for (step, action) in self.open.extract_if(.., |(_, action)| action.is_finished()) {
            let why = match action.join().expect("an administrator does not panic") {
                Ok(Acted::Done) => {
                    self.done.push(step);
                    continue;
                }
                // The case may have put it back itself.
                Ok(Acted::DoesNotApply(_)) if self.is_putting_back => continue,
                Ok(Acted::DoesNotApply(why)) => format!("does not apply: {why}"),
                Err(error) => format!("failed: {error:#}"),
            };
            self.refusal.get_or_insert(format!("`{}` {why}", spelling(&step.action)));
        }
        self.open.is_empty()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.holding().into_iter().for_each(Disk::release);
    }
}

impl Rest {
    pub fn new() -> Self {
        Self { start: Instant::now(), last_sign_of_work: Instant::now() }
    }

    /// `has_sent` says whether anything has come from the target since the last call.
    pub fn is_reached(&mut self, operator: &Operator, has_sent: bool) -> bool {
        let is_idle = operator.controls.is_idle.as_ref();
        if has_sent || is_idle.is_some_and(|is_idle| !is_idle()) {
            self.last_sign_of_work = Instant::now();
        }
        let needed = if is_idle.is_some() { IDLE_REST } else { SILENT_REST };
        // A host that spins never rests.
        self.last_sign_of_work.elapsed() >= needed
            || self.start.elapsed() >= operator.deadlines.timeout
    }
}

/// What a wait found, or nothing if it was left open.
pub(crate) fn unless_left_open<T: Default>(waited: Played<T>) -> Played<T> {
    match waited {
        Err(Halt::LeftOpen) => Ok(T::default()),
        waited => waited,
    }
}
