title: A logout ends a session that is busy with writes
rules: [progress-logout, data-integrity, host-hung-task, host-leak]
against: pair
transports: [tcp, iser, srp]
steps:
  - login: {}
  - write: {blocks: 64}
  - load: {count: 65536, depth: 16, background: true}
  - logout: {}
