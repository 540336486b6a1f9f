//! Exploration over TCP and iSER, through the scripted iSCSI initiator.

use super::subject::Subject;
use crate::engine::Deadlines;
use crate::players::initiator::{IscsiInitiator, Tester};

impl Subject for Tester {
    type Player<'a> = IscsiInitiator<'a>;

    fn converse(&self, deadlines: &Deadlines) -> IscsiInitiator<'_> {
        self.player(deadlines)
    }
}
