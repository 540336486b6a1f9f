title: A Login Request on a connection that is logged in is not granted
rules: [7143-4.2.4-a, 7145-7.3.9-a]
steps:
  - login: {}
  - send: {pdu: login-request, set: {csg: 1, transit: 1, nsg: 3}}
  - ping: {}
  - expect: {}
