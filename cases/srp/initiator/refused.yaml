title: A refused login is given up
against: initiator
transports: [srp]
rules: [srp-login-a]
steps:
  - srp: {behave: {refuse: 0x10006}}
  - expect: {success: false, rule: progress-login}
