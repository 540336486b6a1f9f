title: The CID of a session logout is not looked at
rules: [7143-11.14.3-a]
steps:
  - login: {}
  - logout: {set: {cid: 999}}
  - expect: {}
