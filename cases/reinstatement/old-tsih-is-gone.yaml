title: The replaced session cannot be joined
rules: [7143-6.3.1-c, 7143-8.3.2-a]
steps:
  - login: {as: old, keys: {MaxConnections: 2}}
  - login: {as: new, isid_of: old}
  - login: {join: old}
  - expect: {}
