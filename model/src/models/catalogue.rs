//! The list of models.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::setup::{Runnable, Setup};
use super::{iscsi, iser, srp, tasks};
use crate::check::Place;
use crate::judge::{Duties, Party};
use crate::linux::waits::Area;
use crate::linux::{
    Fault, credits, initiator, iscsi_initiator, lio, removal, srp_initiator, srp_target, target,
};

/// A quantity that makes a model finite.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    /// Sessions at once.
    Sessions,
    /// One initiator's connections at once, dying ones included.
    Connections,
    /// Commands or work requests in flight.
    Commands,
    /// The size of the target's tag pool.
    Tags,
    /// The target's processors, each with one completion queue.
    Processors,
    /// SRP's request limit.
    Credits,
    /// Link failures and other mishaps in one run.
    Failures,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The values that a model takes for one bound.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub bound: Bound,
    pub min: u8,
    pub default: u8,
    pub max: u8,
}

const fn range(bound: Bound, min: u8, default: u8, max: u8) -> Range {
    Range { bound, min, default, max }
}

/// One model.
#[derive(Debug)]
pub struct Entry {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it covers.
    pub summary: &'static str,
    pub bounds: &'static [Range],
    /// The faults that it can be given.
    pub faults: &'static [Fault],
    /// The end whose workings it shows, if it is one end.
    pub subject: Option<Party>,
    /// Whether it runs the iSCSI lifecycle specification.
    pub uses_spec: bool,
    /// Where a stack can show its threads.
    pub(crate) places: &'static [&'static Place],
    /// A log with trouble in one of these is about another transport, though its threads are at those places.
    pub(crate) apart_from: &'static [Area],
    pub(super) build: fn(&Setup) -> Box<dyn Runnable>,
}

static ENTRIES: [Entry; 14] = [
    Entry {
        name: "iscsi-lifecycle",
        summary: "RFC 7143's login, reinstatement, logout and connection loss",
        bounds: &[
            range(Bound::Sessions, 1, 2, iscsi::MAX_CONNECTIONS),
            range(Bound::Connections, 1, 2, iscsi::MAX_CONNECTIONS),
            range(Bound::Failures, 0, 2, 9),
        ],
        faults: &[],
        subject: None,
        uses_spec: true,
        places: &[],
        apart_from: &[],
        build: |setup| {
            Box::new(iscsi::Lifecycle {
                spec: setup.spec().clone(),
                sessions: setup.bound(Bound::Sessions),
                connections: setup.bound(Bound::Connections),
                failures: setup.bound(Bound::Failures),
            })
        },
    },
    Entry {
        name: "iscsi-tasks",
        summary: "an iSCSI command, its abort or reassignment, and the loss of its connection",
        bounds: &[range(Bound::Failures, 0, 2, 9)],
        faults: &[],
        subject: None,
        uses_spec: true,
        places: &[],
        apart_from: &[],
        build: |setup| {
            let (spec, failures) = (setup.spec().clone(), setup.bound(Bound::Failures));
            Box::new(tasks::Tasks { spec, failures })
        },
    },
    Entry {
        name: "iser-lifecycle",
        summary: "an iSER connection's request, login, Hello, disconnect and loss",
        bounds: &[range(Bound::Failures, 0, 2, 9)],
        faults: &[],
        subject: None,
        uses_spec: false,
        places: &[],
        apart_from: &[],
        build: |setup| {
            let (duties, failures) = (Duties::default(), setup.bound(Bound::Failures));
            Box::new(iser::Lifecycle { duties, failures })
        },
    },
    Entry {
        name: "srp-lifecycle",
        summary: "an SRP channel's login, credits, logout and loss",
        bounds: &[range(Bound::Credits, 1, 3, srp::MAX_CREDITS)],
        faults: &[],
        subject: None,
        uses_spec: false,
        places: &[],
        apart_from: &[],
        build: |setup| {
            let (duties, credits) = (Duties::default(), setup.bound(Bound::Credits));
            Box::new(srp::Lifecycle { credits, duties })
        },
    },
    Entry {
        name: "device-removal",
        summary: "removal of a dead adapter with work requests outstanding",
        bounds: &[range(Bound::Commands, 1, 4, removal::MAX_REQUESTS)],
        faults: &[Fault::DeadAdapterNoFlush, Fault::CheckBeforePost],
        subject: None,
        uses_spec: false,
        places: &removal::PLACES,
        apart_from: &[],
        build: |setup| {
            Box::new(removal::Removal {
                requests: setup.bound(Bound::Commands),
                fault: setup.fault(),
            })
        },
    },
    Entry {
        name: "iser-target",
        summary: "Linux's iSER target: CM events, logins, commands, logout and the closer",
        bounds: &[
            range(Bound::Connections, 1, 2, target::MAX_CONNECTIONS),
            range(Bound::Commands, 1, 1, target::MAX_COMMANDS),
            range(Bound::Tags, 1, 2, target::MAX_TAGS),
            range(Bound::Processors, 1, 1, target::MAX_CONNECTIONS + 1),
            range(Bound::Failures, 0, 1, 9),
        ],
        faults: &[
            Fault::AbortLeaksReference,
            Fault::FailedPostIgnored,
            Fault::UnsolicitedWriteKept,
            Fault::FailedAcceptLeaksQp,
            Fault::PollerSleepsForTag,
            Fault::ResetQpSkipWaits,
            Fault::LoginHoldsPortal,
            Fault::ResponseLeftQueued,
            Fault::EarlyCommandKept,
            Fault::FetchedWriteDropped,
            Fault::DisconnectInLoginLost,
            Fault::HalfOpenKept,
            Fault::RemovalAwaitsHalfOpen,
            Fault::LogoutFreedTwice,
            Fault::PollerSleepsForMutex,
            Fault::DeadAdapterNoFlush,
        ],
        subject: Some(Party::Target),
        uses_spec: true,
        places: &target::PLACES,
        apart_from: &[],
        build: |setup| Box::new(setup.iser_target()),
    },
    Entry {
        name: "iser-initiator",
        summary: "the stop path of Linux's iSER initiator",
        bounds: &[range(Bound::Commands, 1, 4, initiator::MAX_COMMANDS)],
        faults: &[Fault::SendQueueOnlyDrain, Fault::DrainGivesUp],
        subject: Some(Party::Initiator),
        uses_spec: false,
        places: &initiator::PLACES,
        apart_from: &[],
        build: |setup| {
            Box::new(initiator::StopPath {
                commands: setup.bound(Bound::Commands),
                fault: setup.fault(),
                fix: setup.fix(),
            })
        },
    },
    Entry {
        name: "srp-credits",
        summary: "SRP's credits between Linux's initiator and a target",
        bounds: &[range(Bound::Credits, 2, 4, credits::MAX_CREDITS)],
        faults: &[Fault::CreditStarvation],
        subject: Some(Party::Target),
        uses_spec: false,
        places: &[],
        apart_from: &[],
        build: |setup| {
            Box::new(credits::Credits {
                limit: setup.bound(Bound::Credits),
                fault: setup.fault(),
                fix: setup.fix(),
                is_symmetric: false,
            })
        },
    },
    Entry {
        name: "srp-target",
        summary: "a channel of Linux's SRP target: CM events, drain, release, relogin and removal",
        bounds: &[
            range(Bound::Commands, 1, 1, srp_target::MAX_COMMANDS),
            range(Bound::Failures, 0, 2, 9),
        ],
        faults: &[
            Fault::SrpHalfOpenKept,
            Fault::SrpEarlyDisconnectLost,
            Fault::SrpReloginOvertakesWrite,
        ],
        subject: Some(Party::Target),
        uses_spec: false,
        places: &srp_target::PLACES,
        apart_from: &[],
        build: |setup| {
            Box::new(srp_target::SrpTarget {
                commands: setup.bound(Bound::Commands).into(),
                disturbances: Some(setup.bound(Bound::Failures)),
                lacks: srp_target::lacking_in(&setup.kernel()),
            })
        },
    },
    Entry {
        name: "lio-tasks",
        summary: "LIO's commands over TCP: aborts, resets, preempts, the Data-Out timer, a close and a LUN's removal",
        bounds: &[
            range(Bound::Commands, 1, 1, lio::tasks::MAX_COMMANDS),
            range(Bound::Failures, 0, 2, lio::tasks::MAX_MISHAPS),
        ],
        faults: &[
            Fault::AbortedWriteAwaitsData,
            Fault::ResetAwaitsUnstartedAbort,
            Fault::ResetsWaitForEachOther,
            Fault::AbortedStatusLeftUnsent,
            Fault::LastCommandKeepsLun,
            Fault::AcknowledgedStatusKept,
            Fault::SecondAbortMissesTask,
            Fault::ResetPassesClosingWrite,
            Fault::PreemptWaitsForReset,
            Fault::AbortedWriteCompletedTwice,
            Fault::CloserFreesInTurn,
        ],
        subject: Some(Party::Target),
        uses_spec: false,
        places: &lio::tasks::PLACES,
        apart_from: &[Area::IserTarget, Area::SrpTarget, Area::OtherFabric],
        build: |setup| {
            Box::new(lio::tasks::model(
                setup.bound(Bound::Commands),
                setup.bound(Bound::Failures),
                setup.kernel(),
            ))
        },
    },
    Entry {
        name: "lio-sessions",
        summary: "the end of a session of LIO over TCP: close, logout, reinstatement, and removal of its ACL or group",
        bounds: &[range(Bound::Failures, 0, 3, 9)],
        faults: &[
            Fault::SessionEndedTwice,
            Fault::FailedSessionKept,
            Fault::CloseOvertakesLogout,
            Fault::LogoutAnsweredEarly,
            Fault::LoginOvertakesClose,
            Fault::GroupFreedUnderSession,
        ],
        subject: Some(Party::Target),
        uses_spec: false,
        places: &lio::sessions::PLACES,
        apart_from: &[Area::SrpTarget, Area::OtherFabric],
        build: |setup| Box::new(lio::sessions::model(setup.bound(Bound::Failures), setup.kernel())),
    },
    Entry {
        name: "lio-portal",
        summary: "a portal of LIO over TCP: its login thread, timer and semaphores, and its disabling or removal",
        bounds: &[range(Bound::Failures, 0, 4, 9)],
        faults: &[Fault::LoginTimerCancelled],
        subject: Some(Party::Target),
        uses_spec: false,
        places: &lio::portal::PLACES,
        apart_from: &[Area::SrpTarget, Area::OtherFabric],
        build: |setup| Box::new(lio::portal::model(setup.bound(Bound::Failures), setup.kernel())),
    },
    Entry {
        name: "iscsi-initiator",
        summary: "Linux's iSCSI initiator with iscsid: error handling, recovery and logout",
        bounds: &[range(Bound::Failures, 0, 3, 9)],
        faults: &[Fault::RebindWithoutStop],
        subject: Some(Party::Initiator),
        uses_spec: false,
        places: &iscsi_initiator::PLACES,
        apart_from: &[],
        build: |setup| {
            Box::new(iscsi_initiator::model(setup.bound(Bound::Failures), setup.kernel()))
        },
    },
    Entry {
        name: "srp-initiator",
        summary: "a remote port of Linux's SRP initiator: reconnects, its timers, and the removal of its host",
        bounds: &[range(Bound::Failures, 0, 2, 9)],
        faults: &[Fault::BlockedDiskCancelled],
        subject: Some(Party::Initiator),
        uses_spec: false,
        places: &srp_initiator::PLACES,
        apart_from: &[],
        build: |setup| Box::new(srp_initiator::model(setup.bound(Bound::Failures), setup.kernel())),
    },
];

impl Entry {
    /// Every model. A fault belongs to the first that can be given it.
    pub fn all() -> &'static [Self] {
        &ENTRIES
    }

    /// The model of this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        ENTRIES.iter().find(|entry| entry.name == name)
    }

    /// Whether it is a model of Linux, and not of a specification.
    pub fn is_of_linux(&self) -> bool {
        self.subject.is_some() || !self.faults.is_empty()
    }

    /// The values that it takes for a bound, if it has that bound.
    pub fn range(&self, bound: Bound) -> Option<Range> {
        self.bounds.iter().copied().find(|range| range.bound == bound)
    }
}
