title: At level 2, a session outlives its only connection for Time2Retain
rules: [7143-7.5-a, 7143-6.3.4-b]
vary: [close]
keep_going: true
steps:
  - login: {as: old, insist: {ErrorRecoveryLevel: 2}, keys: {DefaultTime2Retain: 20}}
  - read: {}
  - close: {}
  - login: {as: new, replace: old}
  - expect: {success: true, or_skip: the target does not continue the session}
  - read: {on: new}
  - logout: {on: new}
