title: An IU length that no target can grant is refused as too large
transports: [srp]
rules: [srp-login-c, srp-login-b]
steps:
  - srp: {login: {set: {tag: 0xfedcba9876543210, max_iu_length: 0xffffffff}}}
  - srp: {expect: {iu: login-rej, fields: {reason: 0x10002}}}
