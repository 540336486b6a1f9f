title: A second connection joins a session, and both carry commands
rules: [7143-6.3.1-d, 7143-4.2.5.1-a, 7143-11.4.9-a]
vary: [route]
steps:
  - login: {as: first, route: full, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - read: {on: first, blocks: 8}
  - read: {on: second, blocks: 8}
