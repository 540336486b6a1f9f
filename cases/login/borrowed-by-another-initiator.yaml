title: Another initiator cannot join a session by its ISID and TSIH
rules: [7143-6.3.1-b, 7143-4.4.3-a]
steps:
  - login: {as: owner, keys: {MaxConnections: 2}}
  - login: {initiator: 1, isid_of: owner, tsih_of: owner, cid: 1, bare: true}
  - expect: {}
  - ping: {on: owner}
