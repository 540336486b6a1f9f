title: A target offers immediate data only to an initiator that asks for it
transports: [srp]
rules: [srp-desc-c]
steps:
  - login: {}
  - srp: {expect: {iu: login-rsp, fields: {"flags&0x80": 0}}}
