//! A model-driven conformance tester for iSCSI, iSER and SRP.
