title: A disconnect right behind an abort leaves the target well
transports: [srp]
rules: [progress-close, progress-isolation]
steps:
  - login: {}
  - write: {as: doomed, blocks: 128, background: true}
  - tmf: {function: abort-task, task: doomed, background: true}
  - close: {}
