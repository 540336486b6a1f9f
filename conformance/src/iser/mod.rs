//! iSER: iSCSI links over RDMA connections, for the scripted initiator and the scripted target.
//!
//! As in Linux, the RDMA connection comes first, and the login travels in Sends.

mod initiator;
mod lab;
mod messages;
mod target;
#[cfg(test)]
mod tests;

pub(crate) use initiator::{InitiatorLink, IserConnector, Notes};
pub(crate) use lab::{linux_target, tgt_target};
pub(crate) use target::{IserPortal, crosses_the_wire, lacking_as_target};
