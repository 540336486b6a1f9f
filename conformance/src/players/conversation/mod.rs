//! What the scripted initiators of all protocols share: how a case is played against a target, and how it ends.

mod control;
mod errand;
mod rebuff;
mod reservations;
mod tally;

use std::time::Duration;

use fabricheck_lab::Disk;
use fabricheck_model::Rule;

pub(crate) use errand::{Errand, Parting};
pub(crate) use rebuff::Rebuff;
pub(crate) use reservations::{Reservations, writes_preempted_by};
pub(crate) use tally::{RequestKind, Tally};

use crate::case::{Case, Closing, Step};
use crate::engine::record::Record;
use crate::engine::{
    Deadlines, Halt, Operating, Outcome, Played, Player, Stop, play_and_observe, play_steps,
    unless_left_open,
};
use crate::interrupt::interrupted;
use crate::report::{Finding, Verdict};

/// A target may now and then close without answering a logout, have no room for a login, or put off
/// a task that was to be held. A verdict must not depend on such luck, so a case is played up to this often.
const MOST_PLAYS: usize = 6;

/// A scripted initiator's conversation with a target.
pub(crate) trait Conversation: Player + Operating {
    fn record(&self) -> &Record;

    fn into_record(self) -> Record;

    fn reservations(&mut self) -> &mut Reservations;

    /// Waits until the target owes nothing.
    fn settle(&mut self) -> Played;

    fn close_all(&mut self, how: Closing);

    /// A fresh, unrelated login. `Refused` if it has not worked within `limit`.
    fn probe(&mut self, limit: Duration) -> Played;

    /// The cause, if the target turned the last login down within its rights. That is no hang.
    fn turned_away(&self) -> Option<String>;

    /// The cause, if the closing probe shows that our access was taken away. The findings that follow from that are dropped.
    fn excuse_lost_access(&mut self, probed: &Played) -> Option<String>;

    /// Blames a target that has failed the closing probe, and says how the case ends.
    fn weigh_probe(&mut self, probed: Played, halt: Option<Halt>) -> Option<Halt>;

    /// Whether nothing has come from the target, though we began with the login that it has served before.
    fn has_met_nobody(&self) -> bool;

    /// The `expect` that did not hold.
    fn miss(&self) -> Option<Miss>;

    /// Whether the target has closed a session in place of answering the last step's request.
    fn last_hang_up(&self) -> Option<HangUp>;

    /// What became of all requests so far.
    fn tally(&self) -> Tally;

    /// Whether the target cut the case short in a way that may not come again.
    fn was_cut_short(&self, _halt: Option<&Halt>) -> bool {
        false
    }

    /// How the case ends, given how its steps did and whether its situation came about.
    fn weigh_situation(&self, _: &Case, halt: Option<Halt>) -> Option<Halt> {
        halt
    }

    /// A legal request that the target did not serve.
    fn rebuff(&self) -> Option<Rebuff> {
        None
    }

    /// Waits, where that is cheap, until the target keeps nothing more of our connections.
    fn linger(&mut self) -> Played {
        Ok(())
    }

    /// What is left open just now, sorted and each once.
    fn hazards(&self) -> Vec<Hazard> {
        Vec::new()
    }

    /// Ends every connection in a way that the target sees, the silent ones included.
    fn reset_all(&mut self) {
        self.close_all(Closing::Rst);
    }

    /// Releases the disk, and waits for all that the target owes and for the administrator.
    fn let_go(&mut self) -> Played {
        self.stop_holding(Disk::release)?;
        unless_left_open(self.settle())?;
        unless_left_open(self.await_administrator())
    }

    /// Ends our connections, and undoes what the steps did to the target. After an error it needs to be restored.
    fn leave(&mut self) -> Played {
        self.reset_all();
        self.put_back()?;
        self.linger()?;
        let removal = self.reservations().removal();
        if !removal.is_empty() {
            // A preemption that is still under way would hold these up.
            self.come_to_rest()?;
        }
        for step in removal {
            match self.perform(&step) {
                Err(Halt::Refused(_)) if matches!(step, Step::Command(_)) => {}
                played => played?,
            }
        }
        Ok(())
    }

    fn into_outcome(self, halt: Option<Halt>, wedged: bool) -> Outcome {
        Outcome { wedged, ..self.into_record().into_outcome(halt.and_then(Halt::into_stop)) }
    }
}

/// An expectation that did not hold.
#[derive(Clone, Copy)]
pub(crate) struct Miss {
    pub rule: &'static Rule,
    pub frame: u64,
    /// The target did not grant the request that it is about.
    pub was_refused: bool,
}

/// Whether anything that we had done called for a target's close.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum HangUp {
    Provoked,
    Unprovoked,
}

/// Something left open, behind which a target may keep other requests waiting.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Hazard {
    BareConnection,
    UnfinishedLogin,
    SilentConnection,
    HeldTask,
    UnansweredTmf,
}

/// Plays a case to its verdict, in as many conversations from `begin` as that takes.
pub(crate) fn play_case<C: Conversation>(
    case: &Case,
    deadlines: &Deadlines,
    begin: impl Fn(&Case) -> Result<C, Stop>,
) -> Outcome {
    let mut plays = 1;
    loop {
        let mut player = match begin(case) {
            Ok(player) => player,
            Err(stop) => return stop.into(),
        };
        let (start, mut steps) = (player.now(), Vec::new());
        let played = play_and_observe(case, &mut player, |turn, _| steps.push(turn.step.clone()));
        let halt = played.and_then(|()| wind_down(&mut player, case)).err();
        let took = player.now() - start;
        let was_cut_short = player.was_cut_short(halt.as_ref());
        let (halt, miss) = (player.weigh_situation(case, halt), player.miss());
        let (was_hung_up_on, rebuff) = (player.last_hang_up().is_some(), player.rebuff());
        let mut outcome = finish(player, halt, plays == 1, deadlines);
        if outcome.wedged {
            return outcome;
        }

        // Bad luck can explain the miss of an `expect`, but no other failure.
        let failures = outcome.findings.iter().filter(|it| it.verdict == Verdict::Failed).count();
        // A close that took long came from a timer, and would only come again.
        let was_luck = was_cut_short && took < deadlines.longest() / 4;
        if !was_luck || plays == MOST_PLAYS || failures > usize::from(miss.is_some()) {
            let is_skipped_for_a_close = was_hung_up_on && outcome.verdict() == Verdict::Skipped;
            if (miss.is_some() || is_skipped_for_a_close)
                && let Some(control) =
                    control::control(case, &steps, miss.is_none_or(|it| it.was_refused))
                && let Ok(player) = begin(&control)
            {
                hold_to_control(&mut outcome, miss, &control, player);
            }
            let rebuff = rebuff.filter(|it| it.explains(&outcome.stop) && !interrupted());
            outcome.findings.extend(rebuff.and_then(|it| it.confirm(case, &begin)));
            return outcome;
        }
        plays += 1;
    }
}

/// Lets the target make the moves that it owes, and then follow our closes.
fn wind_down(player: &mut impl Conversation, case: &Case) -> Played {
    match player.let_go() {
        Err(Halt::Refused(_)) if case.keep_going => {}
        ended => ended?,
    }
    player.close_all(Closing::Fin);
    unless_left_open(player.settle())?;
    if player.operator().has_held_in_vain() && !case.keep_going {
        return Err(Halt::unsure("no request came to the disk while it was held"));
    }
    Ok(())
}

/// Ends a conversation: our connections close, and the target must still serve a fresh login.
/// If this is not the first play of the case, a target that is gone went after this very case.
fn finish(
    mut player: impl Conversation,
    halt: Option<Halt>,
    is_first_play: bool,
    deadlines: &Deadlines,
) -> Outcome {
    // A hang may end with our connections, so its stacks are taken first.
    let has_hung = player.record().findings.iter().any(Finding::is_missed_deadline);
    let stacks = has_hung.then(|| player.operator().stacks()).flatten();
    let mut outcome = leave_and_probe(player, halt, is_first_play, deadlines);
    let hang = outcome.findings.iter_mut().rfind(|it| it.is_missed_deadline());
    if let Some((hang, stacks)) = hang.zip(stacks) {
        hang.extra.entry("details".into()).or_insert(stacks.into());
    }
    outcome
}

fn leave_and_probe(
    mut player: impl Conversation,
    halt: Option<Halt>,
    is_first_play: bool,
    deadlines: &Deadlines,
) -> Outcome {
    if let Err(stuck) = player.leave() {
        let mut halt = match stuck {
            Halt::Refused(why) => {
                Some(Halt::unsure(format!("the target could not be put back as it was: {why}")))
            }
            stuck => halt.or(Some(stuck)),
        };
        // A target that lacks what we took away has cause to serve nobody.
        if !player.operator().has_administered() {
            let probed = player.probe(deadlines.longest());
            halt = player.weigh_probe(probed, halt);
        }
        return player.into_outcome(halt, true);
    }
    if interrupted() {
        return player.into_outcome(halt, false);
    }
    let met_nobody =
        is_first_play && player.has_met_nobody() && !player.operator().has_administered();
    let probed = player.probe(deadlines.longest());
    let wedged = matches!(probed, Err(Halt::Refused(_)));

    if let Some(cause) = player.excuse_lost_access(&probed) {
        return player.into_outcome(Some(Halt::unsure(cause)), wedged);
    }
    if let (true, Err(Halt::Refused(got))) = (met_nobody, &probed) {
        let stop =
            Stop::Inconclusive(format!("the target was gone when the next case began: {got}"));
        return Outcome { wedged, found_peer_gone: true, ..stop.into() };
    }
    let halt = player.weigh_probe(probed, halt);
    player.into_outcome(halt, wedged)
}

/// Takes back the blame for a miss, or the skip for a close, that also happens without the case's stimulus.
fn hold_to_control(
    outcome: &mut Outcome,
    miss: Option<Miss>,
    control: &Case,
    mut player: impl Conversation,
) {
    let played = play_steps(control, &mut player);
    outcome.wedged |= player.leave().is_err();
    let Err(halt) = played else { return };
    let why = match miss {
        Some(miss) => {
            outcome.findings.retain(|it| {
                it.frame != Some(miss.frame)
                    || (it.rule != miss.rule && it.verdict == Verdict::Failed)
            });
            let got = player.findings().last().and_then(|finding| finding.got.clone());
            halt.into_stop().map(|stop| stop.to_string()).or(got).unwrap_or_default()
        }
        None if player.last_hang_up() == Some(HangUp::Unprovoked) => {
            "a close with no answer".into()
        }
        None => return,
    };
    let reason = format!("the request fails in its usual form too: {why}");
    outcome.stop = Some(Stop::Inconclusive(reason));
}
