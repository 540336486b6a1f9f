title: Small writes at full depth never run the credit dry
transports: [srp]
rules: [progress-credit, srp-credit-d]
steps:
  - login: {}
  - load: {count: 300}
  - srp: {expect: {full_credit: true, rule: srp-credit-d}}
  - read: {blocks: 64}
