title: A negative delta lowers the limit
against: initiator
transports: [srp]
rules: [srp-credit-b, srp-credit-c]
steps:
  - srp: {behave: {credits: 8}}
  - srp: {until: {command: read}}
  - srp: {grant: {delta: -6}}
  - srp: {behave: {credits: 8, keep_credit: true}}
  - srp: {until: starved}
  - pause: {milliseconds: 300}
  - srp: {behave: {credits: 8}}
  - srp: {grant: {}}
  - expect: {success: true}
