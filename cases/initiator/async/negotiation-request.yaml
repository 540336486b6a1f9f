title: A request to negotiate gets a Text Request or a logout in time
against: initiator
rules: [7143-11.9.1-e, 7143-6.2-g]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: async-message, set: {event: 4, parameter3: 3}}
  - pause: {milliseconds: 3200}
