title: Irrelevant for a key that has no bearing is not a failure
against: initiator
rules: [7143-13.11-a, 7143-6.2-e]
needs: [writes]
with: {data: solicited}
steps:
  - target: {behave: {keys: {FirstBurstLength: Irrelevant}}}
  - target: {until: {pdu: login-response, keys: {FirstBurstLength: Irrelevant}, or_skip: the initiator does not offer FirstBurstLength}}
