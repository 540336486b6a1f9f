title: A connection that is lost can be logged out over the other
rules: [7143-11.14-e, 7143-11.15.1-a]
vary: [close]
steps:
  - login: {as: staying, insist: {MaxConnections: 2}}
  - login: {as: lost, join: staying}
  - close: {on: lost}
  - logout: {on: staying, reason: connection, of: lost}
  - expect: {}
