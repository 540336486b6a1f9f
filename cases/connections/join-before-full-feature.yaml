title: Nothing joins a session whose leading login is unfinished
rules: [7143-6.3.3-b]
needs: [disruptive, slow]
steps:
  - login: {as: leading, keys: {MaxConnections: 2}, stop_after: operational}
  - login: {isid_of: leading, cid: 1, bare: true, set: {tsih: 1}}
  - expect: {}
