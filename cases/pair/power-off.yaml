title: The target lets go of an initiator that lost power in mid-write
rules: [progress-recovery, host-hung-task, host-leak]
against: pair
transports: [tcp, iser, srp]
needs: [cable]
steps:
  - login: {}
  - write: {blocks: 64}
  - fault: {power-off: {after: scsi-command}}
  - write: {blocks: 256}
