//! The fixes of the channels of Linux's SRP target.

use super::{Fix, Remedy, Standing};
use crate::linux::Fault;

pub(super) const FIXES: &[Remedy] = &[
    Remedy {
        fix: Fix::CloseHalfOpenChannel,
        name: "close-half-open-channel",
        of: Fault::SrpHalfOpenKept,
        standing: Standing::Proven,
        summary: "a REJ or a REP that times out closes the channel",
    },
    Remedy {
        fix: Fix::CloseAtLateRtu,
        name: "close-at-late-rtu",
        of: Fault::SrpEarlyDisconnectLost,
        standing: Standing::Proven,
        summary: "an RTU that finds the channel disconnected closes it",
    },
    Remedy {
        fix: Fix::AwaitOldChannel,
        name: "await-old-channel",
        of: Fault::SrpReloginOvertakesWrite,
        standing: Standing::Proven,
        summary: "a login closes the channel that it replaces, and waits for its release",
    },
];
