//! From the URL on the command line to a target that can be reached.

mod arguments;
mod endpoint;
pub(crate) mod srp_url;
pub(crate) mod url;

pub(crate) use arguments::TargetArgs;
pub(crate) use endpoint::Endpoint;
