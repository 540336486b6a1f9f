title: Small writes at the full window are all answered, and so are pings
transports: [iser]
rules: [progress-command]
steps:
  - login: {}
  - load: {blocks: 8, count: 256, background: true}
  - ping: {}
