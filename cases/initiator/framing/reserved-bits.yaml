title: Reserved bits that the target sets change nothing
against: initiator
rules: [7143-11-b]
each:
  login-response: {pdu: login-response}
  data-in: {pdu: data-in}
  scsi-response: {pdu: scsi-response}
steps:
  - target: {always: {pdu: $pdu, damage: reserved-bits}}
  - expect: {success: true}
