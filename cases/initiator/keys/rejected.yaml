title: A rejected key keeps its default
against: initiator
rules: [7143-6.2-f, 7143-13-c]
needs: [writes]
each:
  first-burst: {keys: {FirstBurstLength: Reject}}
steps:
  - target: {behave: {keys: $keys}}
  - target: {until: {pdu: login-response, keys: $keys, or_skip: the initiator does not offer this key}}
  - target: {until: {pdu: scsi-command, of: write, or_skip: the initiator gives up when this key is rejected}}
