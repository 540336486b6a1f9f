title: A connection or session that the target drops is treated as lost
against: initiator
rules: [7143-11.9.1-d, 7143-7.5-b, 7143-6.3.5-c]
each:
  connection: {event: 2}
  session: {event: 3}
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: async-message, set: {event: $event, parameter2: 1}}
  - close: {by: fin}
