title: CHECK CONDITION with no sense data is a format error, which ends the session
against: initiator
rules: [7143-7.7-a]
steps:
  - target: {until: {pdu: scsi-response, of: read}}
  - target: {alter: {pdu: scsi-response, set: {status: 2}}}
