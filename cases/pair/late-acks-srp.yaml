title: Credit comes back even when send completions are late
rules: [progress-credit, progress-recovery]
against: pair
transports: [srp]
needs: [cable]
steps:
  - login: {}
  - fault: {hold-acks: {of: initiator, milliseconds: 700}}
  - load: {count: 256}
  - restore: {}
  - write: {blocks: 8}
