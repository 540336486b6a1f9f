title: A new login takes over while the target still holds the old session
rules: [progress-recovery, progress-login, data-integrity, host-leak]
against: pair
transports: [tcp, iser, srp]
needs: [cable]
steps:
  - login: {}
  - write: {blocks: 64}
  # The target never hears that the old connection has ended.
  - cut: {after: scsi-command, only: connection}
  - write: {blocks: 64}
  - read: {blocks: 64}
