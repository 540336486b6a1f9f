title: A session logout closes both connections
rules: [7143-11.15-a, 7143-8.1.2-a]
each:
  on-first: {carrier: first}
  on-second: {carrier: second}
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - logout: {on: $carrier}
