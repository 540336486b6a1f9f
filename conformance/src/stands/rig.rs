//! What `pair` needs of two hosts, be they guests of the lab or the user's own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fabricheck_lab::{Health, Host};
use fabricheck_model::{Obligation, Party};

use crate::case::Step;
use crate::case::fault::Message;
use crate::engine::Controls;
use crate::stands::lab::Destination;
use crate::stands::prober::Prober;
use crate::wire::Traffic;

/// A pair of hosts, and the means to disturb them.
pub(crate) trait Rig: Send + Sync {
    fn destination(&self) -> Destination;

    /// The same disk through each of the target's portals.
    fn destinations(&self) -> Vec<Destination> {
        vec![self.destination()]
    }

    fn about(&self) -> BTreeMap<String, String>;

    /// Whether each case gets fresh hosts of our own. Then cases need no permission, and may run side by side.
    fn is_disposable(&self) -> bool;

    /// How many cases it carries at once if the user does not say.
    fn usual_jobs(&self) -> usize {
        1
    }

    /// How many cases it can carry at once.
    fn max_jobs(&self) -> usize {
        1
    }

    /// Why this step is beyond the rig: a `login`, a `command`, or one for the link, the disk or the administrator.
    fn cannot(&self, step: &Step) -> Option<String>;

    /// Who watches the kernels, if `prepare` sets probes in them.
    fn probers(&self) -> &[Prober] {
        &[]
    }

    /// Gets the hosts ready for one case.
    fn prepare(&self, worker: usize) -> Result<Box<dyn Bench + '_>>;
}

/// A rig for the length of one case. Dropping it leaves the link whole.
pub(crate) trait Bench {
    fn host(&self, party: Party) -> Arc<dyn Host>;

    /// The host as it was before the case.
    fn baseline(&self, party: Party) -> Health;

    fn controls(&self) -> Controls {
        Controls::default()
    }

    /// Carries out or arms a `cut` or `fault` step.
    fn disturb(&self, step: &Step) -> Result<()>;

    /// Carries out a `restore` step. It may first wait up to `limit` for the faults to take effect.
    fn restore(&self, limit: Duration) -> Result<()>;

    /// Ends all faults at the end of the steps. Those with a set length go on to run their course.
    fn mend(&self) -> Result<()>;

    fn status(&self) -> Status;

    /// What the monitors made of the traffic. Called once, last.
    fn finish(&self) -> Traffic;
}

/// Where the faults and the traffic stand.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// Some fault has struck, so an operation may fail.
    pub struck: bool,
    /// A fault keeps the ends apart just now, so no delay is their doing.
    pub apart: bool,
    /// The portals that a fault has cut off by themselves.
    pub cut_portals: Vec<u8>,
    /// How often the target has let a login replace its session, for as long as there was only one.
    pub reinstatements: usize,
    /// The steps of the faults that were still armed when the link was restored or mended.
    pub never_struck: Vec<String>,
    /// Why the rig could not deal a fault, or undo it.
    pub mishap: Option<String>,
    /// For how long a removal of this party's RDMA device has been under way.
    pub removal: Option<(Party, Duration)>,
    /// The initiator has lately asked for an RDMA connection.
    pub is_connecting: bool,
    /// How many messages of each kind were sent. `None` if the rig cannot see the traffic as it goes.
    pub sent: Option<BTreeMap<Message, u32>>,
    /// The moves that are owed, each with its age.
    pub owed: Vec<(Obligation, Duration)>,
}
