//! What a walk needs to know of a conversation between two steps.

use std::time::Duration;

use fabricheck_model::{Monitor, Rule};

use super::player::IscsiInitiator;
use super::state::{Connection, Phase, Work};
use crate::engine::Halt;
use crate::players::conversation::Hazard;

/// How a connection stands, as far as we can tell.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Standing {
    /// No login has begun.
    Connected,
    LoggingIn,
    LoggedIn,
    /// Refused, logged out or half closed, and not yet closed by the target.
    Spent,
    Silent,
    Closed,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum TaskStanding {
    /// It waits for `resume`.
    Held,
    /// It waits for the target.
    Pending,
    Over,
}

impl IscsiInitiator<'_> {
    pub fn standing(&self, name: &str) -> Standing {
        self.connections.iter().rfind(|it| it.name == name).map_or(Standing::Closed, standing)
    }

    pub fn task_standing(&self, name: &str) -> TaskStanding {
        match self.task_names.get(name).map(|&task| &self.tasks[task]) {
            Some(task) if task.held => TaskStanding::Held,
            Some(task) if !task.is_over() => TaskStanding::Pending,
            _ => TaskStanding::Over,
        }
    }

    pub(super) fn open_hazards(&self) -> Vec<Hazard> {
        let of_connections = self.connections.iter().filter_map(|it| match standing(it) {
            Standing::Connected => Some(Hazard::BareConnection),
            Standing::LoggingIn => Some(Hazard::UnfinishedLogin),
            Standing::Silent if it.login.is_none() => Some(Hazard::BareConnection),
            Standing::Silent if it.login.is_some_and(|task| !self.tasks[task].is_over()) => {
                Some(Hazard::UnfinishedLogin)
            }
            Standing::Silent => Some(Hazard::SilentConnection),
            _ => None,
        });
        let open = self.tasks.iter().filter(|it| !it.is_over());
        let of_tasks =
            open.filter(|it| self.connections[it.connection].pipe.is_some()).filter_map(|it| {
                match it.work {
                    Work::Tmf { .. } => Some(Hazard::UnansweredTmf),
                    Work::Scsi(_) if it.held => Some(Hazard::HeldTask),
                    _ => None,
                }
            });
        let mut hazards: Vec<_> = of_connections.chain(of_tasks).collect();
        hazards.sort_unstable();
        hazards.dedup();
        hazards
    }

    /// Gives the task of the last step up to `limit` to end, and says whether it did.
    pub fn await_latest(&mut self, limit: Duration) -> Result<bool, Halt> {
        let Some((_, Some(task))) = self.latest else { return Ok(true) };
        self.listen(limit, |player| !player.is_pending(task))
    }

    /// The rule that asks for the oldest move that the target owes.
    pub fn oldest_debt(&self) -> Option<&'static Rule> {
        self.owed().first().map(|obligation| obligation.rule)
    }

    pub fn monitor(&mut self) -> &mut Monitor {
        &mut self.record.monitors.iscsi
    }
}

fn standing(connection: &Connection) -> Standing {
    match connection.phase {
        Phase::ClosedByTarget | Phase::ClosedByUs => Standing::Closed,
        Phase::Silent => Standing::Silent,
        _ if connection.half_closed => Standing::Spent,
        Phase::Spent | Phase::LoggedOut | Phase::Refused => Standing::Spent,
        Phase::Login if connection.login.is_none() => Standing::Connected,
        Phase::Login => Standing::LoggingIn,
        Phase::FullFeature => Standing::LoggedIn,
    }
}
