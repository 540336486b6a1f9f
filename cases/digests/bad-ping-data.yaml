title: A ping with a wrong data digest gets a Reject, and no echo
rules: [7143-7.8-b, 7143-11.17-a]
transports: [tcp]
with: {digests: both}
keep_going: true
each:
  level-0: {level: 0}
  level-1: {level: 1}
steps:
  - login: {insist: {ErrorRecoveryLevel: $level}}
  - ping: {bytes: 32, damage: data-digest, background: true}
  - ping: {}
