title: A further connection is in iSER mode without asking
transports: [iser]
rules: [7145-5.1-c]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - write: {on: second, blocks: 64}
  - read: {on: second, blocks: 64}
