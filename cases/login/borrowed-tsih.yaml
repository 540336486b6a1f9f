title: Another session's TSIH does not let a fresh ISID in
rules: [7143-6.3.1-b]
steps:
  - login: {as: owner, keys: {MaxConnections: 2}}
  - login: {tsih_of: owner, cid: 1, bare: true}
  - expect: {}
  - ping: {on: owner}
