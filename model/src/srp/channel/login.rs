//! A channel's login, and its answer.

use fabricheck_codec::srp::LoginRequest;

use super::{Effect, WatchedChannel};
use crate::judge::Party;
use crate::judge::verdicts::{Moment, Verdicts};
use crate::srp::spec::Phase;
use crate::srp::{Step, fields};

impl WatchedChannel {
    pub(super) fn connect(&mut self, now: Moment, out: &mut Verdicts) {
        self.step(now, Step::Login, out);
        let Some(request) = &self.request else { return };
        let [initiator, target] =
            [request.initiator_port, request.target_port].map(u128::from_be_bytes);
        self.session = format!("SRP {initiator:032x} to {target:032x}");
        let action = request.flags & LoginRequest::ACTION_MASK;
        out.note(
            now,
            &self.session,
            format!("login to {}, multichannel action {action}", self.portal),
        );
    }

    pub(super) fn accept(
        &mut self,
        now: Moment,
        data: &[u8],
        out: &mut Verdicts,
    ) -> Option<Effect> {
        let Some(response) = self.judge(now, Party::Target, fields::login_response(data), out)
        else {
            self.lose_track();
            return None;
        };
        self.step(now, Step::Accept { credits: response.delta }, out);
        let text = format!(
            "accepted: {} credits, IUs of up to {} bytes to the target and {} to the initiator",
            response.delta, response.max_iu_to_target, response.max_iu_to_initiator
        );
        out.note(now, &self.session, text);
        let response = self.response.insert(response);
        let request = self.request.as_ref()?;
        for outcome in [
            fields::login_answer(request, response.tag, response.formats),
            fields::granted_length(request, response),
            fields::granted_formats(request, response),
            fields::multichannel_result(request, response),
        ] {
            out.judge(now, Party::Target, outcome);
        }
        let action = request.flags & LoginRequest::ACTION_MASK;
        (action == LoginRequest::SINGLE_CHANNEL).then_some(Effect::ReplacesOthers)
    }

    pub(super) fn reject(&mut self, now: Moment, data: Option<&[u8]>, out: &mut Verdicts) {
        let mut text = "refused".to_owned();
        // A target also rejects when it gives up on an accept that was never confirmed.
        if let (Phase::LoggingIn, Some(data), Some(request)) =
            (self.state.phase, data, &self.request)
            && let Some(reject) = out.judge(now, Party::Target, fields::login_reject(data))
        {
            out.judge(
                now,
                Party::Target,
                fields::login_answer(request, reject.tag, reject.formats),
            );
            text = format!("refused with reason {:#010x}", reject.reason);
        }
        out.note(now, &self.session, text);
        self.advance(Step::Reject);
    }
}
