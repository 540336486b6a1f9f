title: An unassigned function is answered, and not as done
transports: [srp]
rules: [srp-tmf-a]
steps:
  - login: {}
  - srp: {alter: {function: 0x33}}
  - tmf: {}
  - srp: {expect: {code: 1..255}}
