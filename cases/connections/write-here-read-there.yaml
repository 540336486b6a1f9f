title: What one connection writes, the other reads
rules: [data-integrity, 7143-4.2.5.1-a]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - write: {on: first, blocks: 300}
  - read: {on: second, blocks: 300}
