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
mod initiator;
mod iser;
mod lab;
mod pair;
mod report;
mod srp;
mod suite;
mod target;
mod transport;
mod verbs;
mod wire;

pub use cli::main;
