//! Faults of the link and of the hosts.

use super::PduKind;

options! {
    /// Cuts the link: at once, or at a trigger.
    Cut {
        before: Option<PduKind>,
        after: Option<PduKind>,
    }
}

options! {
    Restore {}
}

choices! {
    Fault {}
}
