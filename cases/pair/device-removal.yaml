title: An RDMA device can be removed with writes in flight
rules: [progress-recovery, host-hung-task, host-kernel-warning]
against: pair
transports: [iser, srp]
needs: [cable]
each:
  initiator: {host: initiator}
  target: {host: target}
steps:
  - login: {}
  - fault: {remove-device: {on: $host, after: scsi-command, nth: 20}}
  - load: {count: 64, depth: 16}
