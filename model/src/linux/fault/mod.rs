//! The faults of the teardown models: those that Linux has, has had, or was offered.

mod initiators;
mod lio;
mod rdma;
mod srp_target;

pub(super) use self::lio::{ABORTED_WRITE_AWAITS_DATA, SESSION_ENDED_TWICE};
pub(super) use self::rdma::{ABORT_LEAKS_REFERENCE, LOGIN_HOLDS_PORTAL};
use super::About;

/// A named mechanism that goes wrong. One that Linux still has is in a model unless a fix is.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Fault {
    AbortLeaksReference,
    FailedPostIgnored,
    UnsolicitedWriteKept,
    FailedAcceptLeaksQp,
    PollerSleepsForTag,
    ResetQpSkipWaits,
    CreditStarvation,
    SendQueueOnlyDrain,
    DrainGivesUp,
    DeadAdapterNoFlush,
    CheckBeforePost,
    LoginHoldsPortal,
    ResponseLeftQueued,
    EarlyCommandKept,
    FetchedWriteDropped,
    DisconnectInLoginLost,
    HalfOpenKept,
    RemovalAwaitsHalfOpen,
    LogoutFreedTwice,
    PollerSleepsForMutex,
    AbortedWriteAwaitsData,
    ResetAwaitsUnstartedAbort,
    ResetsWaitForEachOther,
    AbortedStatusLeftUnsent,
    LastCommandKeepsLun,
    AcknowledgedStatusKept,
    SecondAbortMissesTask,
    ResetPassesClosingWrite,
    PreemptWaitsForReset,
    AbortedWriteCompletedTwice,
    CloserFreesInTurn,
    SessionEndedTwice,
    FailedSessionKept,
    CloseOvertakesLogout,
    LogoutAnsweredEarly,
    LoginOvertakesClose,
    GroupFreedUnderSession,
    LoginTimerCancelled,
    SrpHalfOpenKept,
    SrpEarlyDisconnectLost,
    SrpReloginOvertakesWrite,
    RebindWithoutStop,
    BlockedDiskCancelled,
}

fn rows() -> impl Iterator<Item = &'static (Fault, About)> {
    [rdma::FAULTS, lio::FAULTS, srp_target::FAULTS, initiators::FAULTS].into_iter().flatten()
}

impl Fault {
    /// Every fault.
    pub fn all() -> impl Iterator<Item = Self> {
        rows().map(|(fault, _)| *fault)
    }

    /// The fault of this name.
    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|fault| fault.name() == name)
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.about().name
    }

    /// What it changes, as a clause.
    pub fn summary(self) -> &'static str {
        self.about().summary
    }

    /// A fault of stock Linux that the kernels with this one had too, and without which it does no lasting harm.
    pub fn rests_on(self) -> Option<Self> {
        match self {
            Self::LastCommandKeepsLun | Self::ResetAwaitsUnstartedAbort => {
                Some(Self::AcknowledgedStatusKept)
            }
            Self::LoginTimerCancelled => Some(Self::LoginHoldsPortal),
            _ => None,
        }
    }

    /// All that is known of it beside its mechanism.
    pub fn about(self) -> &'static About {
        &rows().find(|(fault, _)| *fault == self).expect("every fault is in the table").1
    }
}
