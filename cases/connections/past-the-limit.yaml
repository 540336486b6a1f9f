title: A connection past MaxConnections is refused
rules: [7143-6.3.1-d]
steps:
  - login: {as: only, insist: {MaxConnections: 1}}
  - login: {join: only}
  - expect: {}
  - ping: {on: only}
