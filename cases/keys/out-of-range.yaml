title: An offer outside a key's range never becomes the result
rules: [7143-6.2.2-a, 7143-6.2-f]
each:
  max-connections-0: {key: MaxConnections, value: 0}
  max-connections-over: {key: MaxConnections, value: 65536}
  max-burst-under: {key: MaxBurstLength, value: 511}
  max-burst-over: {key: MaxBurstLength, value: 16777216}
  first-burst-0: {key: FirstBurstLength, value: 0}
  time2wait-over: {key: DefaultTime2Wait, value: 3601}
  time2retain-over: {key: DefaultTime2Retain, value: 3601}
  outstanding-r2t-0: {key: MaxOutstandingR2T, value: 0}
  recovery-3: {key: ErrorRecoveryLevel, value: 3}
  not-a-number: {key: MaxBurstLength, value: plenty}
  not-a-boolean: {key: ImmediateData, value: Perhaps}
steps:
  - login: {keys: {$key: $value}}
  - expect: {}
