title: A login is accepted only if the target has each format that it requires
transports: [srp]
rules: [srp-login-e]
each:
  indirect: {formats: 0x06}
  unassigned: {formats: 0x8002}
steps:
  - srp: {login: {set: {formats: $formats}}}
  - expect: {}
