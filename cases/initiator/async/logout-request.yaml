title: A request to log out is obeyed in time
against: initiator
rules: [7143-11.9.1-a, 7143-11.9.1-b]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: async-message, set: {event: 1, parameter3: 3}}
  - pause: {milliseconds: 3200}
