title: A request limit of two is kept to, and is enough
against: initiator
transports: [srp]
rules: [srp-credit-a]
steps:
  - srp: {behave: {credits: 2}}
  - expect: {success: true, rule: progress-command}
