title: The credit of commands that a reset ends comes back
transports: [srp]
rules: [srp-credit-d]
steps:
  - login: {}
  - load: {blocks: 16, count: 24, background: true}
  - tmf: {function: lun-reset}
  - expect: {answered: true, rule: srp-tmf-a}
  - srp: {expect: {full_credit: true}}
