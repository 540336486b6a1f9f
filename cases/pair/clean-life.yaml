title: A session logs in, moves data and logs out
rules: [data-integrity, host-hung-task, host-kernel-warning, host-leak]
against: pair
transports: [tcp, iser, srp]
steps:
  - login: {}
  - write: {blocks: 256}
  - read: {blocks: 256}
  - logout: {}
