title: A key of the leading login cannot be changed by a later one
rules: [7143-13-b]
keep_going: true
steps:
  - login: {as: first, insist: {MaxConnections: 2}, keys: {MaxBurstLength: 4096, FirstBurstLength: 4096}}
  - login: {as: second, join: first, keys: {MaxBurstLength: 65536}}
  - read: {on: first, blocks: 64}
