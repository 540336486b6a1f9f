title: A logout of a CID that the session lacks says so
rules: [7143-11.15.1-a]
steps:
  - login: {cid: 7}
  - logout: {reason: connection, set: {cid: 999}}
  - expect: {}
