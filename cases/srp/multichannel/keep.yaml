title: A multichannel login keeps the earlier channel, and both reach the same disk
transports: [srp]
rules: [srp-multi-b, data-integrity]
steps:
  - login: {as: first}
  - login: {as: second, join: first}
  - expect: {success: true, or_skip: the target has no multichannel operation}
  - srp: {expect: {iu: login-rsp, fields: {"flags&0x03": 2}}}
  - expect: {on: first, closed: false}
  - write: {on: first, blocks: 4}
  - read: {on: second, blocks: 4}
