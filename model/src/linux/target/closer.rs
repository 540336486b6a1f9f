//! The receive and send threads, and `iscsit_close_connection`, run by whichever exits first.

use super::*;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Move {
    ReceiveThreadExits,
    SendThreadExits,
    DrainsSends,
    ResetsQp,
    DrainsReceives,
    DropsUnsolicited,
    SeesCommandsGone,
    Releases,
    EndsSession,
}

pub(super) fn offer(model: &Target, state: &State, session: &Session, actions: &mut Vec<Action>) {
    let mut offer = |step| actions.push(Action::Closer(step));
    match session.closer {
        Closer::Signalled => {
            offer(Move::ReceiveThreadExits);
            offer(Move::SendThreadExits);
        }
        Closer::Exiting if model.has(Fault::ResetQpSkipWaits) => offer(Move::ResetsQp),
        Closer::Exiting => offer(Move::DrainsSends),
        Closer::DrainsSends if !session.sends.contains(&Send::Marker) => {
            offer(Move::DrainsReceives);
        }
        Closer::DrainsReceives if !session.receives.contains(&Receive::Marker) => {
            offer(Move::DropsUnsolicited);
        }
        Closer::AwaitsCommands if session.commands.iter().all(|it| it.references == 0) => {
            offer(Move::SeesCommandsGone);
        }
        Closer::Releasing => offer(Move::Releases),
        // A login that has marked the session holds a usage count on it.
        Closer::Finishing if state.login_in(Login::StopsOldSession).is_some() => {}
        Closer::Finishing => offer(Move::EndsSession),
        _ => {}
    }
}

pub(super) fn apply(model: &Target, state: &mut State, step: Move) {
    let connection = state.session().connection;
    state.session().closer = match step {
        Move::ReceiveThreadExits | Move::SendThreadExits => Closer::Exiting,
        Move::DrainsSends => {
            state[connection].terminate();
            state.session().sends.push(Send::Marker);
            Closer::DrainsSends
        }
        Move::ResetsQp => {
            state[connection].terminate();
            let session = state.session();
            (session.sends, session.receives) = Default::default();
            Closer::Releasing
        }
        Move::DrainsReceives => {
            state.session().receives.push(Receive::Marker);
            Closer::DrainsReceives
        }
        Move::DropsUnsolicited => {
            if !model.has(Fault::UnsolicitedWriteKept) {
                let commands = state.session().commands.iter_mut();
                let waiting = commands.filter(|command| command.work == Work::AwaitsData);
                waiting.for_each(|command| *command = Command::default());
            }
            Closer::AwaitsCommands
        }
        Move::SeesCommandsGone => Closer::Releasing,
        Move::Releases => {
            state[connection].release_queued = true;
            for command in &mut state.session().commands {
                command.freed = command.references > 0;
            }
            match state.login_in(Login::AwaitsOldConnection) {
                Some(_) => Closer::AwaitsLogin,
                None => Closer::Finishing,
            }
        }
        Move::EndsSession => {
            state[connection].put();
            state.session = None;
            // This is `session_wait_comp`.
            if let Some(sleeper) = state.login_in(Login::AwaitsOldSession) {
                state[sleeper].login = Login::Negotiating;
            }
            return;
        }
    };
}
