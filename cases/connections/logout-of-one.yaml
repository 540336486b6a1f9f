title: A connection logout closes the one that it names, and no other
rules: [7143-11.15-a, 7143-8.1.4-a]
each:
  by-itself: {carrier: leaving}
  by-the-other: {carrier: staying}
steps:
  - login: {as: staying, insist: {MaxConnections: 2}}
  - login: {as: leaving, join: staying}
  - logout: {on: $carrier, reason: connection, of: leaving}
  - expect: {}
  - ping: {on: staying}
  - expect: {}
