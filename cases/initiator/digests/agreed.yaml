title: Agreed digests are right on every PDU, padded or not
against: initiator
rules: [7143-13.1-a, 7143-11.2.3-a]
transports: [tcp]
needs: [writes]
vary: [digests]
steps:
  - target: {behave: {r2t_length: 5001}}
