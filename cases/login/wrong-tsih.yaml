title: A known ISID with another TSIH is refused, and the session lives on
rules: [7143-6.3.1-c]
steps:
  - login: {as: owner, keys: {MaxConnections: 2}}
  - login: {join: owner, set: {tsih: usual+0x4000}}
  - expect: {}
  - ping: {on: owner}
