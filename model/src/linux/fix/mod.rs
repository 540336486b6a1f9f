//! The fixes that can be tried on the teardown models.

mod rdma;
mod srp_target;
mod tcp;

use super::Fault;

/// A change of mechanism that is meant to cure one fault.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Fix {
    NeverSleepInPoller,
    SeparatePollers,
    WindowFollowsTag,
    FreeQueuedResponses,
    DropEarlyCommands,
    ForgetUnsolicited,
    RememberDisconnect,
    ReleaseHalfOpen,
    RemoveHalfOpen,
    LeaveLogoutToCloser,
    LoginRequestWithoutMutex,
    TimeNextRequest,
    CredReq,
    HoldResponse,
    CreditWithResponse,
    CredReqTargetOnly,
    DrainRetries,
    FreeOnPingAnswer,
    RejectSecondAbort,
    AwaitClosingWrites,
    PreemptTriesMutex,
    EndWritePending,
    PutAbortedFirst,
    CloseFailedSession,
    MarkBeforeLettingGo,
    LogOutAfterWrites,
    AwaitEndingSession,
    AwaitGroupSessions,
    CloseHalfOpenChannel,
    CloseAtLateRtu,
    AwaitOldChannel,
    CleanUpAtBind,
}

#[derive(Eq, PartialEq)]
enum Standing {
    /// The model shows that it does not work.
    Refuted,
    /// It works in the model, for a fault that the model has only on request.
    Verified,
    /// It works in the model and on a real kernel, for a fault that the model has without it.
    Proven,
}

struct Remedy {
    fix: Fix,
    name: &'static str,
    of: Fault,
    standing: Standing,
    summary: &'static str,
}

fn remedies() -> impl Iterator<Item = &'static Remedy> {
    [rdma::FIXES, tcp::FIXES, srp_target::FIXES].into_iter().flatten()
}

impl Fix {
    /// Every fix.
    pub fn all() -> impl Iterator<Item = Self> {
        remedies().map(|remedy| remedy.fix)
    }

    /// The fix of this name.
    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|fix| fix.name() == name)
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.remedy().name
    }

    /// What it changes, as a clause.
    pub fn summary(self) -> &'static str {
        self.remedy().summary
    }

    /// The fault that it is applied to.
    pub fn fault(self) -> Fault {
        self.remedy().of
    }

    /// Whether it is claimed to work, so that a full check verifies it.
    pub fn is_claimed(self) -> bool {
        self.remedy().standing != Standing::Refuted
    }

    /// Whether it has been shown to work on a real kernel. Plain `check` is of Linux with all such.
    pub fn is_proven(self) -> bool {
        self.remedy().standing == Standing::Proven
    }

    fn remedy(self) -> &'static Remedy {
        remedies().find(|remedy| remedy.fix == self).expect("every fix is in the table")
    }
}
