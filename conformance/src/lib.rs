//! A model-driven conformance tester for iSCSI, iSER and SRP.
//!
//! The interface of this crate is its command line and its JSON. To build on the parts, see
//! `fabricheck-codec`, `fabricheck-model` and `fabricheck-lab`.

mod audit;
mod capture;
mod case;
mod check;
mod cli;
mod doctor;
mod explain;
mod explore;
mod guard;
mod harm;
mod initiator;
mod input;
mod iser;
mod lab;
mod pair;
mod record;
mod report;
mod scsi;
mod serve;
mod srp;
mod suite;
mod target;
mod transport;
mod verbs;
mod wire;
mod writes;

pub use cli::main;

/// What `audit --decode` does with a file, for the fuzzer.
#[cfg(fuzzing)]
pub fn audit_bytes(capture: &[u8]) {
    let options = audit::Options { decode: true, patience: std::time::Duration::from_secs(1) };
    let _ = audit::audit("input", capture, &options, &report::Output { json: true, out: None });
}
