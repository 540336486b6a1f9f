title: A login to another target port is refused as such
transports: [srp]
rules: [srp-login-d, srp-login-b]
steps:
  - srp: {login: {set: {target_port: usual+1048576}}}
  - srp: {expect: {iu: login-rej, fields: {reason: 0x10003}}}
