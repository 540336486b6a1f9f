//! A connection's life outside its session: the CM worker, the portal thread (`iscsi_np`), the login
//! worker and the release worker.

use super::*;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Move {
    CmAccepts,
    CmAcceptFails,
    CmSeesDisconnect,
    PortalTakes,
    PortalSleepsForSemaphore,
    PortalTakesSemaphore,
    /// By the portal thread or a login worker, as are the next three.
    Answers,
    FindsOldSession,
    StopsOldSession,
    AcknowledgesCloser,
    TimerFires,
    WorkerReleases,
}

impl Move {
    pub(super) fn is_owed(self) -> bool {
        self != Self::CmAcceptFails
    }
}

pub(super) fn offer(model: &Target, state: &State, actions: &mut Vec<Action>) {
    let closer = state.session.map(|session| session.closer);
    for (n, connection) in (0..=model.connections).zip(&state.connections) {
        let mut offer = |step| actions.push(Action::Login(n, step));
        match (connection.login, connection.request) {
            (Login::AwaitsRequest | Login::AwaitsSemaphore, Some(_))
                if state.semaphore.is_none() =>
            {
                offer(Move::PortalTakesSemaphore);
            }
            (Login::AwaitsRequest, Some(_)) => offer(Move::PortalSleepsForSemaphore),
            (Login::Negotiating, Some(Request::Final))
                if owner(n) == Peer::Main && closer.is_some() =>
            {
                offer(Move::FindsOldSession);
            }
            (Login::Negotiating, Some(_)) => offer(Move::Answers),
            (Login::StopsOldSession, _) => offer(Move::StopsOldSession),
            (Login::AwaitsOldConnection, _) if closer == Some(Closer::AwaitsLogin) => {
                offer(Move::AcknowledgesCloser);
            }
            _ => {}
        }

        // The event only signals a thread, so it counts where a signal would wake one.
        let disconnect_counts = match connection.stage {
            Stage::Up => true,
            Stage::Bound => connection.request.is_none(),
            Stage::FullFeature => closer == Some(Closer::Running),
            Stage::Free | Stage::Requested | Stage::Terminating => false,
        };
        if disconnect_counts && !connection.link_up {
            offer(Move::CmSeesDisconnect);
        }
        if connection.stage == Stage::Requested {
            offer(Move::CmAccepts);
            if owner(n) == Peer::Main && model.may_fail(state) {
                offer(Move::CmAcceptFails);
            }
        }
        if state.backlog.first() == Some(&n) && state.portal().is_none() {
            offer(Move::PortalTakes);
        }
        if connection.release_queued {
            offer(Move::WorkerReleases);
        }
    }
}

/// The login timer sends a signal, which ends no uninterruptible wait. The oldest login's fires first.
pub(super) fn timer(model: &Target, state: &State) -> Option<Action> {
    let between_requests =
        state.login_in(Login::Negotiating).filter(|_| !model.has(Fault::LoginHoldsPortal));
    between_requests
        .or(state.login_in(Login::AwaitsRequest))
        .or(state.login_in(Login::AwaitsSemaphore))
        .map(|connection| Action::Login(connection, Move::TimerFires))
}

pub(super) fn apply(model: &Target, state: &mut State, n: u8, step: Move) {
    match step {
        Move::CmAccepts => {
            state[n].stage = Stage::Up;
            state[n].references += 1;
            state.backlog.push(n);
        }
        Move::CmAcceptFails => {
            let has_qp = model.has(Fault::FailedAcceptLeaksQp);
            state[n] = Connection { has_qp, ..Connection::default() };
            state.failures += 1;
        }
        Move::CmSeesDisconnect if state[n].stage == Stage::FullFeature => {
            state.session().closer = Closer::Signalled;
        }
        Move::CmSeesDisconnect | Move::TimerFires => drop_connection(state, n),
        Move::PortalTakes => {
            state.backlog.pop();
            (state[n].stage, state[n].login) = (Stage::Bound, Login::AwaitsRequest);
        }
        Move::PortalSleepsForSemaphore => state[n].login = Login::AwaitsSemaphore,
        Move::PortalTakesSemaphore => {
            (state.semaphore, state[n].login) = (Some(n), Login::Negotiating);
        }
        Move::Answers => answer(model, state, n),
        Move::FindsOldSession | Move::StopsOldSession if state.session().closer.has_begun() => {
            state[n].login = Login::AwaitsOldSession;
        }
        Move::FindsOldSession => state[n].login = Login::StopsOldSession,
        Move::StopsOldSession => {
            state.session().closer = Closer::Signalled;
            state[n].login = Login::AwaitsOldConnection;
        }
        Move::AcknowledgesCloser => {
            state.session().closer = Closer::Finishing;
            state[n].login = Login::AwaitsOldSession;
        }
        Move::WorkerReleases => {
            state[n].release_queued = false;
            state[n].put();
        }
    }
}

fn answer(model: &Target, state: &mut State, n: u8) {
    if state[n].request.take() == Some(Request::MoreToCome) {
        state[n].in_worker = true;
        if let Some(initiator) = state.listener(n) {
            initiator.phase = Phase::MidLogin;
        }
        return;
    }
    state.semaphore = None;
    if owner(n) == Peer::Unrelated {
        if let Some(initiator) = state.listener(n) {
            *initiator = Initiator { phase: Phase::LoggedIn, ..Initiator::default() };
        }
        state[n] = Connection::default();
        return;
    }
    (state[n].stage, state[n].login, state[n].in_worker) = (Stage::FullFeature, Login::None, false);
    state.session = Some(Session { connection: n, ..Session::default() });
    if let Some(initiator) = state.listener(n) {
        (initiator.phase, initiator.window) = (Phase::LoggedIn, model.commands);
    }
}

/// Ends a connection that has no session.
fn drop_connection(state: &mut State, n: u8) {
    if let Some(place) = state.backlog.iter().position(|&it| it == n) {
        state.backlog.remove(place);
    }
    state.semaphore.take_if(|holder| *holder == n);
    state[n].terminate();
    state[n].release_queued = true;
    state[n].put();
}
