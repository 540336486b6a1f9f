title: A window of one command is kept to
against: initiator
rules: [7143-4.2.2.1-g, 7143-4.2.2.1-a, 7143-11.2.1.8-a]
steps:
  - target: {behave: {window: 1}}
  - target: {until: {pdu: scsi-command, of: read}}
  - pause: {milliseconds: 200}
