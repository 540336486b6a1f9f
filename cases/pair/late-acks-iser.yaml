title: A full window of small writes survives late send completions
rules: [progress-recovery, host-hung-task]
against: pair
transports: [iser]
needs: [cable]
each:
  small-queue: {depth: 16}
  usual-queue: {depth: 64}
steps:
  - fault: {queue-depth: $depth}
  - login: {}
  - fault: {hold-acks: {of: initiator, milliseconds: 700}}
  - load: {count: 1024}
