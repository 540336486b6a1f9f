//! Follows what is seen through the specification, whose decisions are not seen.

use std::collections::BTreeSet;

use super::{Cause, Limits, Move, Nexus, Reply, Seen, Spec, Taken};
use crate::judge::{ConnectionId, Demand};

/// The states that one nexus may be in. Equal histories give equal trackers.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Tracker {
    states: BTreeSet<Nexus>,
}

/// Why a [`Tracker`] did not take an event. It stays as it was.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    Violation(Demand),
    /// Too much is under way at once to follow, which says nothing against the target.
    Overflow,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { states: [Nexus::default()].into() }
    }
}

impl Tracker {
    pub const MAX_STATES: usize = 4096;

    pub fn states(&self) -> impl ExactSizeIterator<Item = &Nexus> {
        self.states.iter()
    }

    /// Moves on by one event, and gives the table rows of the plainest way to get there.
    pub fn observe(&mut self, spec: &Spec, seen: Seen) -> Result<Vec<Taken>, Refusal> {
        // A decision can wait for the first thing that depends on it. A request depends on none.
        let starts = match seen {
            Seen::Reply(..) | Seen::Closes(..) | Seen::Drops(_) | Seen::ResetsNexus(_) => {
                self.with_decisions(spec, seen)?
            }
            _ => self.states.iter().cloned().collect(),
        };

        let (mut states, mut rows, mut violation) = (BTreeSet::new(), None, None);
        for start in &starts {
            match advance(spec, start, seen) {
                Ok(ends) => ends.into_iter().for_each(|(end, taken)| {
                    states.insert(end);
                    rows.get_or_insert(taken);
                }),
                // The first start supposes the least, so its reason is the plainest.
                Err(reason) => violation = violation.or(Some(reason)),
            }
        }

        match violation {
            Some(violation) if states.is_empty() => Err(Refusal::Violation(violation)),
            _ => {
                self.states = states;
                Ok(rows.unwrap_or_default())
            }
        }
    }

    /// Why a connection may serve no more, if that is so in every possible state.
    pub fn ended(&self, id: ConnectionId) -> Option<Cause> {
        let causes: Option<Vec<Cause>> =
            self.states().map(|nexus| nexus.connection(id)?.ended).collect();
        causes?.into_iter().min_by_key(|cause| (cause.demands_close(), *cause))
    }

    /// Whether a connection is in full feature phase in every possible state.
    pub fn surely_serves(&self, id: ConnectionId) -> bool {
        self.states().all(|nexus| nexus.connection(id).is_some_and(|c| c.state.is_full_feature()))
    }

    /// The states, followed by those that decisions not yet seen can lead to, fewest decisions first.
    fn with_decisions(&self, spec: &Spec, seen: Seen) -> Result<Vec<Nexus>, Refusal> {
        let mut known = self.states.clone();
        let mut found: Vec<Nexus> = known.iter().cloned().collect();
        let mut next = 0;

        while let Some(nexus) = found.get(next).cloned() {
            next += 1;
            for connection in nexus.connections() {
                let Some(request) = connection.request else { continue };
                let replies = match seen {
                    Seen::Reply(id, reply) if id == connection.id => vec![reply],
                    _ => Reply::candidates(request, Limits::DEFAULT).to_vec(),
                };
                for reply in replies {
                    let ends =
                        spec.step(&nexus, Move::Decide(connection.id, reply)).unwrap_or_default();
                    found.extend(ends.into_iter().filter(|end| known.insert(end.clone())));
                }
            }
            if found.len() > Self::MAX_STATES {
                return Err(Refusal::Overflow);
            }
        }
        Ok(found)
    }
}

/// One seen event, with the decision behind it if that has not been taken yet.
fn advance(spec: &Spec, start: &Nexus, seen: Seen) -> Result<Vec<(Nexus, Vec<Taken>)>, Demand> {
    let Seen::Reply(id, reply) = seen else { return spec.traced_step(start, Move::Seen(seen)) };
    if start.connection(id).is_some_and(|connection| connection.reply.is_some()) {
        return spec.traced_step(start, Move::Seen(seen));
    }

    let mut ends = Vec::new();
    for (decided, rows) in spec.traced_step(start, Move::Decide(id, reply))? {
        ends.extend(
            spec.step(&decided, Move::Seen(seen))?.into_iter().map(|end| (end, rows.clone())),
        );
    }
    Ok(ends)
}
