//! What an SRP information unit can do.

use fabricheck_codec::srp::{Iu, TaskManagement};

use super::Effect;
use super::cdb::effect_of_cdb;

/// The effect of one Send.
pub(crate) fn effect_of_iu(message: &[u8]) -> Effect {
    match Iu::parse(message) {
        Ok(Iu::Command(command)) if command.extra_cdb_length == 0 => {
            let has_data_out = command.formats >> 4 != 0;
            effect_of_cdb(&command.cdb, command.lun, has_data_out.then_some(0))
                .with_attribute(command.attribute)
        }
        Ok(Iu::TaskManagement(request)) => match request.function {
            TaskManagement::ABORT_TASK
            | TaskManagement::ABORT_TASK_SET
            | TaskManagement::CLEAR_ACA => Effect::Harmless,
            _ => Effect::Disruption,
        },
        Ok(Iu::InitiatorLogout(_) | Iu::CreditResponse(_) | Iu::AsyncResponse(_)) => {
            Effect::Harmless
        }
        _ => Effect::Unknown,
    }
}
