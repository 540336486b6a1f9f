title: A continuation that is given up can be tried again
rules: [7143-8.2.2-a]
keep_going: true
steps:
  - login: {as: old, insist: {ErrorRecoveryLevel: 2}, keys: {DefaultTime2Retain: 20}}
  - close: {by: rst}
  - login: {as: given-up, replace: old, stop_after: security}
  - close: {by: rst}
  - login: {as: new, replace: old}
  - expect: {success: true, or_skip: the target does not continue the session}
  - logout: {on: new}
