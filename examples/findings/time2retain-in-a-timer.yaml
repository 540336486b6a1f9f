title: The kernel logs no warning or oops, and does not crash
rules:
- host-kernel-warning
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a, keys: {DefaultTime2Retain: "20", ErrorRecoveryLevel: "1"}}
  - login: {as: b, isid_of: a, keys: {DefaultTime2Retain: "20", ErrorRecoveryLevel: "1"}}
  - logout: {on: b, reason: connection}
  - pause: {milliseconds: 25000}
