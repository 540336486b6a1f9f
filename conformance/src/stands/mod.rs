//! Where the peer lives: behind a URL, in the lab, or on the user's hosts.

pub(crate) mod address;
pub(crate) mod doctor;
pub(crate) mod hosts;
pub(crate) mod lab;
pub(crate) mod lab_rig;
pub(crate) mod recipe;
pub(crate) mod rig;
