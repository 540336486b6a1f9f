title: Small writes at full window all end, and read back
rules: [data-integrity, 7143-4.2.2.1-d, progress-command]
vary: [data]
steps:
  - login: {}
  - load: {count: 200}
  - read: {blocks: 64}
