//! The iSCSI, iSER and SRP specification, its monitor, and models of Linux's teardown paths.
