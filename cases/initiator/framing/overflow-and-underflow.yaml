title: A response with both overflow and underflow set ends the session
against: initiator
rules: [7143-7.7-a]
steps:
  - target: {until: {pdu: scsi-response, of: read}}
  - target: {alter: {pdu: scsi-response, set: {overflow: 1, underflow: 1, residual: 512}}}
