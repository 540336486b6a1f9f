title: At level 0, a SNACK is rejected or dropped
rules: [7143-7.1.5-a, 7143-11.17-a]
transports: [tcp]
keep_going: true
steps:
  - login: {}
  - read: {as: task, blocks: 4, stop_after: status}
  - snack: {kind: status, task: task, background: true}
  - ping: {}
