title: NotUnderstood for a key of the RFC is a protocol error
against: initiator
rules: [7143-6.2-c]
steps:
  - target: {until: {pdu: login-response, keys: {MaxBurstLength: "*"}, or_skip: the initiator does not offer MaxBurstLength}}
  - target: {alter: {keys: {MaxBurstLength: NotUnderstood}}}
  - target: done
