//! QEMU guests, ssh hosts, and a cable between them that can be watched and cut.
