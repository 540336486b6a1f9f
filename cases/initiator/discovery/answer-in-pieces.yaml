title: A long answer is fetched piece by piece, under the target's tag
against: initiator
rules: [7143-11.10-a, 7143-6.1-c, 7143-6.2-a]
with: {session: discovery}
steps:
  - target: {behave: {other_targets: 12}}
  - target: {until: {pdu: text-request}}
  - target: {behave: {other_targets: 12, text_piece: 301}}
  - target: {until: {pdu: text-response}}
  - pause: {milliseconds: 100}
  - expect: {success: true, rule: 7143-6.1-c}
