title: A status that is asked for again is the same
rules: [7143-11.16-a, 7143-7.1.5-a]
transports: [tcp]
steps:
  - login: {insist: {ErrorRecoveryLevel: 1}}
  - read: {}
  - command: {as: task, stop_after: status}
  - snack: {kind: status, task: task}
  - expect: {pdu: scsi-response, or_skip: the target does not send a status again}
