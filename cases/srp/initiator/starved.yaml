title: An initiator that is starved of credit waits, answers the request that brings more, and goes on
against: initiator
transports: [srp]
rules: [srp-credit-b, srp-credit-a, srp-credit-c]
each:
  cred-req: {event: false}
  aer-req: {event: true}
steps:
  - srp: {behave: {credits: 4, keep_credit: true}}
  - srp: {until: starved}
  - pause: {milliseconds: 500}
  - srp: {behave: {credits: 4}}
  - srp: {grant: {with_event: $event}}
  - expect: {success: true}
