title: A read whose data has a wrong digest does not pass as good
against: initiator
rules: [7143-7.8-d]
transports: [tcp]
with: {digests: data}
steps:
  - target: {until: {pdu: data-in, of: read}}
  - target: {alter: {damage: data-digest}}
  - target: {verify: loss-noticed}
