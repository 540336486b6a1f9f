//! How a logout may end, by its reason and CID (RFC 7143 §11.14, §11.15).

use super::step::Draft;
use super::{Cause, Connection, ConnectionEvent, ConnectionState, Reply, Request, SessionEvent};
use crate::judge::Demand;

const KNOWN_CID: Demand =
    Demand::of("7143-11.15.1-a", "no \"CID not found\" for a connection that is in service");

impl Draft<'_> {
    pub(super) fn decide_logout(
        &mut self,
        carrier: Connection,
        request: Request,
        reply: Reply,
    ) -> Result<(), Demand> {
        if let Some(cause) = carrier.ended {
            return Err(cause.demand());
        }
        let session = carrier.session.and_then(|id| self.nexus.session(id)).copied();
        let Some(session) = session.filter(|_| carrier.state.is_full_feature()) else {
            // After a failed logout the RFC leaves open what the connection still does.
            return Ok(());
        };
        let (subject, for_recovery) = match request {
            Request::CloseConnection { cid } => (self.nexus.holder_of(session.id, cid), false),
            Request::RecoverConnection { cid } => (self.nexus.holder_of(session.id, cid), true),
            _ => (Some(carrier), false),
        };
        let own = subject.is_some_and(|subject| subject.id == carrier.id);
        let cannot_recover = for_recovery && !session.limits.recovers_connections;

        if own {
            self.fire(carrier.id, ConnectionEvent::LogoutStarts)?;
        }
        match (reply, subject) {
            (Reply::LoggedOut, _) if cannot_recover => {
                Err(Demand::of("7143-11.15.1-b", "response 2, as ErrorRecoveryLevel is below 2"))
            }
            (Reply::LoggedOut, None) => {
                Err(Demand::of("7143-11.15.1-a", "response 1, as the CID is not in the session"))
            }
            (Reply::LoggedOut, Some(subject)) => {
                if own {
                    self.fire(carrier.id, ConnectionEvent::LogoutSucceeds)?;
                    self.blame_end_on(carrier.id, Cause::LoggedOut)?;
                } else {
                    self.end(subject, Cause::LoggedOut)?;
                }
                let was_last = self.nexus.members(session.id).is_empty() && !for_recovery;
                if request == Request::CloseSession || was_last {
                    self.end_session(session.id, SessionEvent::Closes, Cause::SessionLoggedOut)?;
                }
                Ok(())
            }
            (Reply::UnknownCid, _) if request == Request::CloseSession => {
                Err(Demand::of("7143-11.14.3-a", "a session logout to pay no heed to the CID"))
            }
            (Reply::UnknownCid, _) if own => Err(KNOWN_CID),
            (Reply::UnknownCid, Some(subject)) => {
                self.disown(subject, KNOWN_CID)?;
                self.fire(subject.id, ConnectionEvent::TimesOut)
            }
            (Reply::NoRecovery, _) if !cannot_recover => Err(Demand::of(
                "7143-11.15.1-b",
                "response 2 only to a recovery logout below ErrorRecoveryLevel 2",
            )),
            (Reply::UnknownCid | Reply::NoRecovery | Reply::CleanupFailed, _) => {
                let logging_out = self
                    .nexus
                    .connection(carrier.id)
                    .is_some_and(|c| c.state == ConnectionState::InLogout);
                if logging_out {
                    self.fire(carrier.id, ConnectionEvent::LogoutFails)
                } else {
                    Ok(())
                }
            }
            _ => Err(Demand::of("7143-8.1.4-a", "a Logout Response")),
        }
    }
}
