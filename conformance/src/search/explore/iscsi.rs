//! Exploration over TCP and iSER, through the scripted iSCSI initiator.

use std::time::Duration;

use super::subject::{Conversation, Subject};
use crate::case::Step;
use crate::engine::record::Record;
use crate::engine::{Deadlines, Halt};
use crate::players::initiator::{Hazard, Player, Tester};

impl Subject for Tester {
    type Player<'a> = Player<'a>;

    fn converse(&self, deadlines: &Deadlines) -> Player<'_> {
        self.player(deadlines)
    }
}

impl Conversation for Player<'_> {
    fn perform(&mut self, step: &Step) -> Result<(), Halt> {
        self.perform(step)
    }

    fn settle(&mut self) -> Result<(), Halt> {
        self.settle()
    }

    fn probe(&mut self, limit: Duration) -> Result<(), Halt> {
        self.probe(limit)
    }

    fn turned_away(&self) -> Option<String> {
        self.turned_away()
    }

    fn record(&self) -> &Record {
        &self.record
    }

    fn hazards(&self) -> Vec<Hazard> {
        self.hazards()
    }

    fn reset_all(&mut self) {
        self.reset_all()
    }
}
