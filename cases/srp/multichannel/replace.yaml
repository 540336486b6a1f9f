title: A single-channel login ends the earlier channel, and says so
transports: [srp]
rules: [srp-multi-a]
steps:
  - login: {as: old}
  - login: {as: new, isid_of: old}
  - srp: {expect: {iu: login-rsp, fields: {"flags&0x03": 1}}}
  - expect: {on: old, closed: true}
  - ping: {on: new}
