title: A connection that does not open with a login is closed
rules: [7143-4.2.4-b]
each:
  nop: {pdu: nop-out}
  command: {pdu: scsi-command}
  text: {pdu: text-request}
  logout: {pdu: logout-request}
  data: {pdu: data-out}
steps:
  - connect: {}
  - send: {pdu: $pdu}
