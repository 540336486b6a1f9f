title: A connection that has replaced another can do I/O
rules:
- host-kernel-warning
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a, keys: {ImmediateData: No, MaxConnections: "4"}}
  - login: {as: b, replace: a}
  - read: {on: b}
