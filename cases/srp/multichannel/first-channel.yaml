title: A port's first login reports no earlier channel
transports: [srp]
rules: [srp-multi-a]
needs: [other-initiators]
steps:
  - login: {}
  - srp: {expect: {iu: login-rsp, fields: {"flags&0x03": 0}}}
