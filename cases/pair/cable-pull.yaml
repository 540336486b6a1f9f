title: The session recovers from a cable pulled with writes in flight
rules: [progress-recovery, data-integrity, host-hung-task, host-leak]
against: pair
transports: [tcp, iser, srp]
steps:
  - login: {}
  - load: {count: 1024, depth: 16, background: true}
  - cut: {}
  - restore: {}
  - resume: {}
