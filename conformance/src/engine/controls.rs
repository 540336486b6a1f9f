//! What a stand offers beside its portals: the disk under the target, and its administrator.

use std::sync::Arc;
use std::time::Duration;

use fabricheck_lab::{Clock, Disk, Host};

use crate::case::{Admin, Step};
use crate::report::Finding;

/// A target behind a plain URL has none of them.
#[derive(Clone, Default)]
pub(crate) struct Controls {
    pub disk: Option<Disk>,
    pub administrator: Option<Arc<dyn Administrator>>,
    /// The target's host, where its kernel is ours to look at.
    pub host: Option<Arc<dyn Host>>,
    /// Whether the hosts have no work to do just now, where that can be seen.
    pub is_idle: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// The time that the target lives by.
    pub clock: Clock,
}

/// Changes a target's configuration while it serves. Several actions may be under way at once.
pub(crate) trait Administrator: Send + Sync {
    /// Why this target has no such action.
    fn cannot(&self, step: &Admin) -> Option<String>;

    /// Returns when the action has ended, however it went, or after `limit`.
    fn act(&self, step: &Admin, limit: Duration) -> anyhow::Result<Acted>;

    /// What is wrong with the target, as its own host sees it.
    fn ailment(&self) -> Option<Finding> {
        None
    }
}

pub(crate) enum Acted {
    Done,
    /// There was nothing to act on, as when the LUN is gone already. It says why.
    DoesNotApply(String),
}

impl Controls {
    pub fn ailment(&self) -> Option<Finding> {
        self.administrator.as_ref()?.ailment()
    }

    /// Why a step cannot be done with these controls.
    pub fn cannot_do(&self, step: &Step) -> Option<String> {
        match (step, &self.administrator) {
            (Step::Disk(_), _) if self.disk.is_none() => {
                Some("needs our disk under the target: the lab, or --recipe".into())
            }
            (Step::Admin(step), Some(administrator)) => administrator.cannot(step),
            (Step::Admin(_), None) => Some("needs an administrator: the lab, or --recipe".into()),
            _ => None,
        }
    }
}
