title: Any other PDU in place of a Login Response ends the connection
against: initiator
rules: [7143-4.2.4-d]
each:
  nop-in: {pdu: nop-in}
  text-response: {pdu: text-response}
  scsi-response: {pdu: scsi-response}
steps:
  - target: {until: {pdu: login-request}}
  - send: {pdu: $pdu}
  - target: done
