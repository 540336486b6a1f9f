title: A session that has logged out cannot be joined
rules: [7143-8.3.2-a, 7143-6.3.1-b]
each:
  session: {reason: session}
  last-connection: {reason: connection}
steps:
  - login: {as: old, keys: {MaxConnections: 2, DefaultTime2Retain: 20}}
  - logout: {reason: $reason}
  - login: {join: old}
  - expect: {}
