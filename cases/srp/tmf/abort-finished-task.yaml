title: Aborting a command that has ended is answered, and undoes nothing
transports: [srp]
rules: [srp-tmf-a, data-integrity]
steps:
  - login: {}
  - write: {as: done}
  - tmf: {function: abort-task, task: done}
  - expect: {answered: true}
  - read: {}
