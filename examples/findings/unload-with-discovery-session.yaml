title: The kernel logs no warning or oops, and does not crash
rules:
- host-kernel-warning
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a, session: discovery, keys: {HeaderDigest: "CRC32C,None"}}
  - login: {as: b, session: discovery, route: continued}
  - admin: {action: unload}
  - admin: {action: load}
  - admin: {action: add-portal-group}
