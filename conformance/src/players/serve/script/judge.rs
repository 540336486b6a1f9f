//! The checks that a case adds to the monitor's.

use fabricheck_codec::iscsi::Body;
use fabricheck_model::Rule;

use super::wait::Woken;
use super::{Ending, Script};
use crate::case::serving::{Claim, Serving};
use crate::case::{Damage, Expect, Step};
use crate::engine::Stop;
use crate::players::serve::Grounds;
use crate::players::serve::expectation::{Scene, describe};
use crate::report::Verdict;

impl Script<'_> {
    pub(super) fn expect(&mut self, expect: &Expect) -> Result<(), Ending> {
        let holds = |it: &Self, over| {
            let scene = Scene { connection: it.connection(), succeeded: it.succeeded, over };
            it.heard.meets(expect, scene)
        };
        let rule = expect.rule.or(self.case.rules.first().copied());
        if let (Some(rule), None) = (rule, &expect.or_skip) {
            self.demand(rule.0, expect.warn, describe(expect), holds)?;
            self.coped_under = (expect.success == Some(true)).then_some(rule.0);
            return Ok(());
        }
        let Some(woken) = self.miss(self.deadlines.longest(), holds)? else { return Ok(()) };
        let failure = expect.success.map(|_| format!(": {}", self.what_happened(woken)));
        let reason = expect.or_skip.iter().chain(&failure).map(String::as_str).collect();
        Err(Some(Stop::Skipped(reason)))
    }

    pub(super) fn verify(&mut self, claim: Claim) -> Result<(), Ending> {
        match claim {
            Claim::LossNoticed => {
                let expected =
                    "a SNACK, an abort, a new connection, the command again or a report of failure";
                self.demand(Rule::named("7143-7.8-d"), false, expected.into(), |it, _| {
                    let recovers = it.heard.pdus.iter().any(|pdu| match pdu.body() {
                        Body::Snack(_) | Body::TmfRequest(_) | Body::LoginRequest(_) => true,
                        Body::ScsiCommand(command) => Some(command.cdb) == it.doubted,
                        _ => false,
                    });
                    recovers || it.succeeded == Some(false)
                })
            }
        }
    }

    /// Warns of an initiator that reports success, but has dropped a session that gave it no cause.
    /// The control shows whether it always leaves like that.
    pub(super) fn judge_leaving(&mut self) {
        let gives_no_cause = |step: &Step| match step {
            Step::Target(Serving::Behave(behaviour)) => !behaviour.stall,
            Step::Target(Serving::Always(change)) => change.damage == Some(Damage::ReservedBits),
            _ => matches!(step, Step::Target(Serving::Until(_)) | Step::Expect(_)),
        };
        if let Some(rule) = self.coped_under
            && self.server.dropped
            && Step::walk(&self.case.steps).all(gives_no_cause)
        {
            let expected = "the logout that a plain target gets";
            let is_new = self.server.record.blame(rule, true, expected, "a close");
            self.grounds = is_new.then_some(Grounds::DroppedSession);
        }
    }

    /// Ends the case with a finding, unless `holds` comes true. Its flag says that nothing more will happen.
    fn demand(
        &mut self,
        rule: &'static Rule,
        lenient: bool,
        expected: String,
        holds: impl Fn(&Self, bool) -> bool,
    ) -> Result<(), Ending> {
        let Some(woken) = self.miss(self.deadlines.longest(), holds)? else { return Ok(()) };
        let got = self.what_happened(woken);
        if woken == Woken::Busy || self.server.accepted == 0 {
            return Err(Some(Stop::Inconclusive(format!("expected {expected}, got {got}"))));
        }
        // A breach that was seen is the likelier cause of a failure than the rule that the case is about.
        let has_failed = self.server.record.findings.iter().any(|it| it.verdict == Verdict::Failed);
        if self.succeeded == Some(false) && has_failed {
            return Err(None);
        }
        let is_new = self.server.record.blame(rule, lenient, expected, got);
        let by_exit_status = is_new && self.job.is_some() && self.succeeded != Some(true);
        self.grounds = by_exit_status.then_some(Grounds::FailedCommand);
        Err(None)
    }

    /// Serves until `holds`. If it never does, returns how the wait ended.
    fn miss(
        &mut self,
        limit: std::time::Duration,
        holds: impl Fn(&Self, bool) -> bool,
    ) -> Result<Option<Woken>, Ending> {
        let woken = self.serve(limit, |it| it.server.next_move().is_none() && holds(it, false))?;
        if woken == Woken::Met || holds(self, woken == Woken::Over) {
            return Ok(None);
        }
        self.unmet_need().map_or(Ok(Some(woken)), |stop| Err(Some(stop)))
    }
}
