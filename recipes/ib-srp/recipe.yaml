# Linux's SRP initiator, driven through sysfs.
modules:
  srp: [sd_mod, ib_srp]
scripts: [../session.sh, ib-srp.sh]
actions: [version, restarted, unused, login, logout, usable, read, write, shape]

initiator:
  transports: [srp]
