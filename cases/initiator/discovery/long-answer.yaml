title: An answer of nearly 8192 bytes is accepted
against: initiator
rules: [7143-6.1-b]
with: {session: discovery}
steps:
  - target: {behave: {other_targets: 80}}
  - target: {until: {pdu: text-response, or_skip: the initiator asks for no targets}}
  - expect: {success: true}
