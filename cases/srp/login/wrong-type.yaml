title: Private data of another IU type gets an answer, and does no harm
transports: [srp]
rules: [progress-login, srp-login-a]
steps:
  - srp: {login: {set: {kind: 0x02}}}
  - expect: {}
