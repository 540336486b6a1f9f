//! Removal of an RDMA device that has died with work requests outstanding.
//!
//! Left out: what the requests are for, the order of completions, user space holding an id open, and
//! the reset itself. The connection manager and the multicast code stand for all clients. The storage
//! drivers, which wait for their own requests while they are told of the removal, are not among them.
//!
//! A request pins its client until its completion is handled. Removal waits for each client in turn, the
//! last to register first. Without a fault, the driver refuses posts on a dead adapter; the test and the
//! post are one step, as under the queue's lock. It then makes one pass over its work queue, and makes up
//! a flush for each request there. It cannot tell which of them the adapter has completed, so it also
//! discards the adapter's own entries.

use stateright::{Model, Property};

use super::Fault;
use super::waits::rdma;
use crate::check;
use crate::check::{Invariant, Liveness, Outside, Place, Stay, Step, System, Wait};

pub(crate) const MAX_REQUESTS: u8 = 8;

pub(crate) struct Removal {
    /// Even ones belong to the connection manager, odd ones to the multicast code.
    pub requests: u8,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub(crate) struct State {
    requests: [Request; MAX_REQUESTS as usize],
    /// For each client, the references that its requests hold. A completion drops one, whatever it is for.
    references: [i8; 2],
    dead: bool,
    /// The driver has made its pass.
    flushed: bool,
    /// How many clients have been removed.
    removed: u8,
}

#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
struct Request {
    /// The driver saw a live adapter, and is about to post.
    checked: bool,
    /// It has a slot in the driver's work queue, until a completion for it is polled.
    queued: bool,
    /// The adapter has written its completion.
    written: bool,
    /// The driver has made one up.
    made_up: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Action {
    DriverChecksAdapter(u8),
    ClientPosts(u8),
    AdapterCompletes(u8),
    AdapterDies,
    DriverFlushes,
    PollerHandles(u8),
    RecoveryRemovesClient,
}

use Action::*;

impl Model for Removal {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State::default()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        for (n, request) in (0..self.requests).zip(state.requests) {
            if request == Request::default() && state.removed <= n % 2 {
                actions.extend(match self.fault {
                    Some(Fault::DeadAdapterNoFlush) => Some(ClientPosts(n)),
                    _ if state.dead => None,
                    Some(Fault::CheckBeforePost) => Some(DriverChecksAdapter(n)),
                    _ => Some(ClientPosts(n)),
                });
            }
            if request.checked {
                actions.push(ClientPosts(n));
            }
            if request.written || request.made_up {
                actions.push(PollerHandles(n));
            } else if request.queued && !state.dead {
                actions.push(AdapterCompletes(n));
            }
        }
        if state.dead && !state.flushed && self.fault.is_none() {
            actions.push(DriverFlushes);
        }
        if !state.dead {
            actions.push(AdapterDies);
        } else if state.references.get(usize::from(state.removed)) == Some(&0) {
            actions.push(RecoveryRemovesClient);
        }
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        let mut next = *state;
        let State { requests, references, .. } = &mut next;
        match action {
            DriverChecksAdapter(n) => {
                requests[usize::from(n)].checked = true;
                references[usize::from(n % 2)] += 1;
            }
            ClientPosts(n) => {
                let request = &mut requests[usize::from(n)];
                references[usize::from(n % 2)] += i8::from(!request.checked);
                *request = Request { queued: true, ..Request::default() };
            }
            AdapterCompletes(n) => requests[usize::from(n)].written = true,
            DriverFlushes => {
                requests.iter_mut().for_each(|it| (it.made_up, it.written) = (it.queued, false));
                next.flushed = true;
            }
            PollerHandles(n) => {
                let request = &mut requests[usize::from(n)];
                let entry =
                    if request.written { &mut request.written } else { &mut request.made_up };
                (*entry, request.queued) = (false, false);
                references[usize::from(n % 2)] -= 1;
            }
            AdapterDies => next.dead = true,
            RecoveryRemovesClient => next.removed += 1,
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        check::properties(self)
    }
}

const CLIENTS: [&str; 2] = ["rdma_cm", "multicast"];
const PINNED: [&str; 2] = ["a connection id", "a multicast group"];
const RECOVERY: &str = "recovery thread";

pub(crate) static PLACES: [&Place; 2] = [
    &rdma::CM_REMOVAL.place(&[], &["ib_unregister_device"], Stay::Blocked),
    &rdma::MULTICAST_REMOVAL.place(&[], &["ib_unregister_device"], Stay::Blocked),
];

impl System for Removal {
    fn invariants(&self) -> Vec<Invariant<Self>> {
        vec![Invariant {
            rule: "model-completes-once",
            claim: "no work request completes twice",
            // A second completion would drop a reference that its request does not hold.
            holds: |_, state| state.references.iter().all(|&count| count >= 0),
            twin: "the adapter dies with a completion still queued",
            at_risk: |_, state| state.dead && state.requests.iter().any(|it| it.written),
        }]
    }

    fn liveness(&self) -> Vec<Liveness<Self>> {
        vec![
            Liveness::<Self>::new("progress-removal", "device removal ends", 1, |_, state, _| {
                state.dead && usize::from(state.removed) < CLIENTS.len()
            }),
            Liveness::<Self>::new(
                "progress-work-request",
                "every accepted work request completes",
                self.requests.into(),
                |_, state, n| state.requests[n].queued,
            ),
        ]
    }

    fn owed_by(&self, action: &Action) -> Option<u8> {
        match *action {
            // A post is owed only once the check has been passed, and then nothing can disable it.
            ClientPosts(n) if self.fault == Some(Fault::CheckBeforePost) => Some(n),
            DriverChecksAdapter(_) | ClientPosts(_) | AdapterDies => None,
            AdapterCompletes(n) | PollerHandles(n) => Some(n),
            DriverFlushes => Some(MAX_REQUESTS + 1),
            RecoveryRemovesClient => Some(MAX_REQUESTS),
        }
    }

    fn describe(&self, state: &State, action: &Action) -> Step {
        let client = |n: u8| CLIENTS[usize::from(n % 2)];
        match *action {
            DriverChecksAdapter(n) => {
                Step::new(client(n), format!("finds the adapter alive, and prepares request {n}"))
                    .faulty()
            }
            ClientPosts(n) => {
                let pinned = PINNED[usize::from(n % 2)];
                let text = format!("posts request {n}, which pins {pinned}");
                let step = Step::new(client(n), text).at("ib_post_send").to("adapter");
                if state.dead { step.faulty() } else { step }
            }
            AdapterCompletes(n) => Step::new("adapter", format!("completes request {n}")),
            AdapterDies => {
                let outside = Outside::Accident("the adapter has to die");
                let step = Step::new("adapter", "dies of a PCI error, and device removal begins");
                let step = step.to(RECOVERY).outside(outside);
                if self.fault.is_some() { step.faulty() } else { step }
            }
            DriverFlushes => Step::new(
                "driver",
                "discards the adapter's entries, and makes up a flush for each queued request",
            ),
            PollerHandles(n) => {
                Step::new("CQ poller", format!("handles request {n} and drops its reference"))
            }
            RecoveryRemovesClient => {
                let place = PLACES[usize::from(state.removed)];
                Step::new(RECOVERY, format!("removes {}", client(state.removed)))
                    .at(place.functions[0])
            }
        }
    }

    fn waits(&self, state: &State) -> Vec<Wait> {
        let client = usize::from(state.removed);
        if !state.dead || state.references.get(client).is_none_or(|&count| count == 0) {
            return Vec::new();
        }
        let last_reference = format!("the reference of {}", PINNED[client]);
        vec![
            Wait::new(CLIENTS[client], "a completion that the dead adapter will never write"),
            Wait::new(RECOVERY, last_reference).at(PLACES[client]).held_by(CLIENTS[client]),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::changed::assert_each_property_can_fail;

    #[test]
    fn each_property_can_fail() {
        assert_each_property_can_fail(
            &Removal { requests: 2, fault: None },
            &[
                // The driver's pass leaves the adapter's own entries in the completion queue.
                ("no work request completes twice", |before, action, after| {
                    if *action == DriverFlushes {
                        let requests = after.requests.iter_mut().zip(before.requests);
                        requests.for_each(|(request, old)| request.written = old.written);
                    }
                    true
                }),
                // It flushes only the requests that it has no entry for, and still discards the entries.
                ("every accepted work request completes", |before, action, after| {
                    if *action == DriverFlushes {
                        let requests = after.requests.iter_mut().zip(before.requests);
                        requests.for_each(|(request, old)| request.made_up &= !old.written);
                    }
                    true
                }),
                // A client keeps the reference of a request that was flushed.
                ("device removal ends", |before, action, after| {
                    if matches!(*action, PollerHandles(n) if before.requests[usize::from(n)].made_up)
                    {
                        after.references = before.references;
                    }
                    true
                }),
            ],
        );
    }
}
