title: A SNACK for a status that was acknowledged, or never sent, is rejected
rules: [7143-11.16-b]
transports: [tcp]
keep_going: true
each:
  acknowledged: {number: usual}
  future: {number: usual+100}
steps:
  - login: {insist: {ErrorRecoveryLevel: 1}}
  - read: {as: task}
  - ping: {}
  - snack: {kind: status, task: task, set: {beg_run: $number}, background: true}
  - ping: {}
