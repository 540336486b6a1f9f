title: No command is sent into a closed window, and a NOP-In opens it again
against: initiator
rules: [7143-4.2.2.1-g]
steps:
  - target: {behave: {window: 1}}
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {behave: {window: 0}}
  - target: {until: {pdu: scsi-response}}
  - target: {alter: {}}
  - pause: {milliseconds: 300}
  - target: {behave: {window: 1}}
