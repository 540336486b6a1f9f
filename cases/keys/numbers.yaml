title: Each numerical key is answered by its result function, across its range
rules: [7143-13-a, 7143-6.2.2-b, 7143-6.2-c]
each:
  max-connections-1: {keys: {MaxConnections: 1}}
  max-connections-top: {keys: {MaxConnections: 65535}}
  max-burst-512: {keys: {MaxBurstLength: 512, FirstBurstLength: 512}}
  max-burst-odd: {keys: {MaxBurstLength: 70001}}
  max-burst-top: {keys: {MaxBurstLength: 16777215}}
  first-burst-512: {keys: {FirstBurstLength: 512}}
  first-burst-top: {keys: {MaxBurstLength: 16777215, FirstBurstLength: 16777215}}
  time2wait-0: {keys: {DefaultTime2Wait: 0}}
  time2wait-7: {keys: {DefaultTime2Wait: 7}}
  time2wait-top: {keys: {DefaultTime2Wait: 3600}}
  time2retain-1: {keys: {DefaultTime2Retain: 1}}
  time2retain-top: {keys: {DefaultTime2Retain: 3600}}
  outstanding-r2t-4: {keys: {MaxOutstandingR2T: 4}}
  outstanding-r2t-top: {keys: {MaxOutstandingR2T: 65535}}
  recovery-1: {keys: {ErrorRecoveryLevel: 1}}
  recovery-2: {keys: {ErrorRecoveryLevel: 2}}
steps:
  - login: {keys: $keys}
  - logout: {}
