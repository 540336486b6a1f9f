title: A connection that has replaced another can log out while its session is reinstated
rules:
- host-kernel-warning
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a, keys: {InitialR2T: Yes, MaxConnections: "4"}}
  - login: {as: b, replace: a}
  - read: {on: a, stop_after: first-data}
  - login: {as: c, isid_of: a, route: continued, keys: {ImmediateData: No, InitialR2T: No, MaxConnections: "4"}}
  - logout: {on: b, reason: recovery, background: true}
  - pause: {milliseconds: 100}
