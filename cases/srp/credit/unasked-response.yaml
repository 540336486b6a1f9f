title: SRP_CRED_RSP with no request behind it does the target no harm
transports: [srp]
rules: [progress-isolation, srp-credit-c]
steps:
  - login: {}
  - srp: {send: {bytes: 41 00000000000000 00000000000000ff}}
  - ping: {}
  - expect: {any_of: [{answered: true}, {closed: true}], rule: progress-command}
