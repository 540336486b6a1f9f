title: Each task attribute is answered
transports: [srp]
rules: [srp-cmd-a]
needs: [disruptive]
each:
  head-of-queue: {attribute: 1}
  ordered: {attribute: 2}
steps:
  - login: {}
  - load: {reads: true, count: 4, background: true}
  - srp: {alter: {attribute: $attribute}}
  - read: {}
  - expect: {answered: true}
