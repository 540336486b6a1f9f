title: Small writes at full window keep flowing
rules: [progress-command, progress-credit, data-integrity]
against: pair
transports: [tcp, iser, srp]
steps:
  - login: {}
  - load: {count: 4096}
  - logout: {}
