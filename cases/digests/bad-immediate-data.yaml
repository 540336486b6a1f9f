title: A command with a wrong data digest gets a Reject, and leaves its CmdSN free
rules: [7143-7.8-b, 7143-7.3-b]
transports: [tcp]
with: {digests: data, data: immediate}
keep_going: true
each:
  level-0: {level: 0}
  level-1: {level: 1}
steps:
  - login: {insist: {ErrorRecoveryLevel: $level}}
  - write: {damage: data-digest}
  - read: {}
