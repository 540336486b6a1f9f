title: With every credit in use, each command is answered and all credit comes back
transports: [srp]
rules: [srp-credit-d, srp-cmd-a, progress-credit]
steps:
  - login: {}
  - load: {reads: true}
  - srp: {expect: {full_credit: true}}
