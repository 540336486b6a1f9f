//! Why a case does not apply to this initiator. That shows only once it has come.

use fabricheck_codec::iscsi::Digests;
use fabricheck_model::ConnectionId;

use super::Script;
use crate::case::{Need, SessionKind};
use crate::engine::{Halt, Played, Stop};

impl Script<'_> {
    /// The reason to skip a case that asks for something that this initiator does not do.
    pub(super) fn unmet_need(&self) -> Option<Stop> {
        let (case, heard) = (self.case, &self.heard);
        let discovery = case.with.session.is_some_and(|session| session != SessionKind::Normal);
        let mutual = case.has_need(Need::MutualChap);
        let chap = mutual || case.has_need(Need::Chap);
        let lacks = [
            (chap && self.server.accepted > 0 && !heard.offered_chap, "did not offer CHAP"),
            (
                mutual && heard.answered_challenge && !heard.challenged,
                "did not ask for mutual CHAP",
            ),
            (discovery && heard.named_target && !heard.discovered, "made no discovery session"),
            (!discovery && heard.discovered && !heard.named_target, "made no normal session"),
            (case.has_need(Need::Writes) && self.worked() && !heard.wrote, "wrote no blocks"),
            (
                !self.always.is_empty() && self.worked() && !self.has_changed,
                "asked for no PDU of the kind that the case changes",
            ),
        ];
        let (_, lack) = lacks.into_iter().find(|(lacking, _)| *lacking)?;
        Some(Stop::Skipped(format!("the initiator {lack}")))
    }

    pub(super) fn worked(&self) -> bool {
        self.visitor.has_worked(self.server.admitted)
    }

    /// Skips a variation that the initiator did not agree to.
    pub(super) fn check_variation(&self, id: ConnectionId) -> Played {
        let Some(agreed) = self
            .server
            .target
            .agreed(id)
            .filter(|_| self.server.record.judging && self.heard.named_target)
        else {
            return Ok(());
        };
        let Digests { header, data } = agreed.digests;
        let digests =
            self.case.with.digests.iter().flat_map(|it| it.keys().into_iter().zip([header, data]));
        let modes = self.case.with.data.iter();
        let modes = modes
            .flat_map(|it| it.keys().into_iter().zip([agreed.initial_r2t, agreed.immediate_data]));
        match digests.chain(modes).find(|&((_, value), on)| on != matches!(value, "Yes" | "CRC32C"))
        {
            Some(((key, value), _)) => {
                Err(Halt::skip(format!("the initiator does not take {key}={value}")))
            }
            None => Ok(()),
        }
    }
}
