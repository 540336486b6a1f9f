//! iSER: iSCSI links over RDMA connections, for the scripted initiator and the scripted target.
//!
//! As in Linux, the RDMA connection comes first, and the login travels in Sends.

mod initiator;
mod messages;

pub(crate) use initiator::{InitiatorLink, IserConnector, Notes};
