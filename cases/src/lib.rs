//! The conformance cases that ship with fabricheck.
