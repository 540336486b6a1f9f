//! Bytes to values and back for iSCSI, iSER, SRP and RoCEv2, legal or not.
