title: No command is started after a request to log out
against: initiator
rules: [7143-11.9.1-b, 7143-11.9.1-a]
steps:
  - target: {behave: {window: 1}}
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: async-message, set: {event: 1, parameter3: 30}}
