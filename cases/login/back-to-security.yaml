title: A login that has left the security stage cannot go back to it
rules: [7143-6.3-c]
steps:
  - login: {stop_after: security}
  - send: {pdu: login-request, set: {csg: 0, transit: 1, nsg: 1}}
