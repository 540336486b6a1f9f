title: The accept carries the login's tag, some credit and the target's formats
transports: [srp]
rules: [srp-login-b]
steps:
  - srp: {login: {set: {tag: 0x0123456789abcdef}}}
  - srp: {expect: {iu: login-rsp, fields: {tag: 0x0123456789abcdef, delta: 1..0x7fffffff, "formats&0x02": 0x02}}}
  - ping: {}
