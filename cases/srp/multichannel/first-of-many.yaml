title: A port's first login reports no earlier channel, even if it would have kept one
transports: [srp]
rules: [srp-multi-b]
needs: [other-initiators]
steps:
  - srp: {login: {set: {flags: 1}}}
  - expect: {success: true, or_skip: the target has no multichannel operation}
  - srp: {expect: {iu: login-rsp, fields: {"flags&0x03": 0}}}
