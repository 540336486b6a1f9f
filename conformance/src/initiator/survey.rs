//! One plain session before the cases, to learn what the target is and whether it lets us in.

use anyhow::{Result, bail};
use bytes::Bytes;

use super::Endpoint;
use super::player::{Manner, Played, Player};
use super::scsi::Transfer;
use super::state::Work;
use crate::case::Login;
use crate::scsi::{self, Area};
use crate::suite::{Deadlines, Halt, Outcome};

const NO_SUCH_LUN: u32 = 0x05_25_00;

#[derive(Default)]
pub(super) struct Survey {
    /// The vendor, product and revision that the LUN reports.
    pub identity: Option<String>,
    /// As much of the LUN as ten-byte commands reach.
    pub disk: Option<Area>,
    pub uses_chap: bool,
    /// The finding, if the target breaks a rule so that no login works.
    pub breakdown: Option<Outcome>,
}

impl Survey {
    /// An error if the target cannot be reached, or refuses us within its rights.
    pub fn take(endpoint: &Endpoint, deadlines: &Deadlines) -> Result<Self> {
        let mut player = Player::new(endpoint, deadlines, None);
        let mut survey = Self::default();
        if let Err(halt) = player.login(&Login::default()) {
            let moved = player
                .tasks
                .first()
                .and_then(|it| Some(it.keys().get("TargetAddress")?.into_owned()));
            let outcome = player.into_outcome(Some(halt), true);
            return match (outcome.verdict(), &outcome.stop) {
                (crate::report::Verdict::Failed, _) | (_, None) => {
                    Ok(Self { breakdown: Some(outcome), ..survey })
                }
                (_, Some(stop)) => bail!(
                    "cannot log in to {}: {stop}{}",
                    endpoint.target,
                    advice(&stop.to_string(), moved)
                ),
            };
        }
        survey.uses_chap = player.tasks[0].keys().get("AuthMethod").is_some_and(|it| it == "CHAP");
        // What goes wrong from here on is for the cases to find.
        player.deadlines = Deadlines::new(deadlines.longest(), deadlines.longest());
        let _ = survey.look_at_lun(&mut player);
        if player.tasks.iter().any(|task| task.sense() == Some(NO_SUCH_LUN)) {
            bail!("{} says that it has no LUN {}", endpoint.target, endpoint.lun);
        }
        Ok(survey)
    }

    fn look_at_lun(&mut self, player: &mut Player) -> Played {
        player.clear_attention(0)?;
        self.identity = scsi::identity(&player.query(&scsi::INQUIRY, 36)?);
        self.disk = Area::whole(&player.query(&scsi::READ_CAPACITY_10, 8)?);
        Ok(())
    }
}

fn advice(reason: &str, moved_to: Option<String>) -> String {
    match moved_to {
        Some(address) => format!("; it redirects to {address:?}, so name that portal in the URL"),
        None if reason.contains("status=0x0201") => {
            " (authentication failed: check the user and secret)".into()
        }
        None if reason.contains("status=0x0202") => " (access denied: try --initiator-name)".into(),
        None if reason.contains("status=0x0203") => {
            " (no such target, or none for this --initiator-name)".into()
        }
        None => String::new(),
    }
}

impl Player<'_> {
    fn query(&mut self, cdb: &[u8], length: usize) -> Played<Vec<u8>> {
        let transfer = Transfer::new(length, Bytes::new(), None);
        let task = self.start_command(0, cdb, transfer, &Manner::USUAL)?;
        self.await_task(task)?;
        match &mut self.tasks[task].work {
            Work::Scsi(transfer) => Ok(std::mem::take(&mut transfer.incoming)),
            _ => Err(Halt::Broken),
        }
    }
}
