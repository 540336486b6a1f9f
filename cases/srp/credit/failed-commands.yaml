title: The credit of commands that fail comes back
transports: [srp]
rules: [srp-credit-d]
steps:
  - login: {}
  - repeat:
      times: 8
      steps:
        - command: {cdb: 28 00 ffffffff 00 0001 00, read: 512, background: true}
  - srp: {expect: {full_credit: true}}
