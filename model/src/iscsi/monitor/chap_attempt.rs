//! A CHAP login in a rare form that fails to authenticate looks like one with a wrong secret,
//! unless the same account has just been let in.

use super::login::Login;
use super::scene::Scene;
use crate::judge::{Demand, Party};

/// All that a target may base its decision on, other than the secret.
#[derive(Debug, Eq, PartialEq)]
pub(super) struct ChapAttempt {
    portal: String,
    said: [Option<String>; 4],
    algorithm: Option<String>,
    is_mutual: bool,
}

impl Scene<'_> {
    pub fn note_authenticated(&mut self, login: &Login) {
        if let Some(attempt) = self.chap_attempt(login) {
            self.monitor.last_authenticated = Some(attempt);
        }
    }

    /// For status 0x0201 behind a sound response. Only a warning, as the secret may have been changed.
    pub fn failed_authentication(&mut self, login: &Login) {
        let is_base64 = |key| {
            let value = login.negotiation.said_by(Party::Initiator, key);
            value.is_some_and(|it| it.starts_with("0b") || it.starts_with("0B"))
        };
        let demand = if login.request.transit && !login.request_had_keys {
            Demand::of("7143-9.2.1-a", "a request to leave the stage behind CHAP to be served")
        } else if is_base64("CHAP_R") || is_base64("CHAP_C") {
            Demand::of("7143-12.1.3-f", "a CHAP value in base64 to be understood")
        } else {
            return;
        };
        let last = self.monitor.last_authenticated.as_ref();
        if last.is_some() && self.chap_attempt(login).as_ref() == last {
            let got = "status 0x0201 for an account that was let in before";
            self.doubt(demand.rule, demand.expected, got);
        }
    }

    fn chap_attempt(&self, login: &Login) -> Option<ChapAttempt> {
        let said_by = |party, key| login.negotiation.said_by(party, key).map(str::to_owned);
        login.negotiation.said_by(Party::Initiator, "CHAP_R")?;
        Some(ChapAttempt {
            portal: self.connection.portal.clone(),
            said: ["InitiatorName", "TargetName", "SessionType", "CHAP_N"]
                .map(|key| said_by(Party::Initiator, key)),
            algorithm: said_by(Party::Target, "CHAP_A"),
            is_mutual: login.negotiation.said_by(Party::Initiator, "CHAP_C").is_some(),
        })
    }
}
