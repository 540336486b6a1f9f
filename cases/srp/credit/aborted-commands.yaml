title: The credit of aborted commands comes back
transports: [srp]
rules: [srp-credit-d]
steps:
  - login: {}
  - repeat:
      times: 12
      steps:
        - write: {as: doomed, blocks: 64, background: true}
        - tmf: {function: abort-task, task: doomed}
        - expect: {answered: true, rule: srp-tmf-a}
  - srp: {expect: {full_credit: true}}
