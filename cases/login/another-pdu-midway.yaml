title: A PDU of another kind in the middle of a login is refused
rules: [7143-4.2.4-c]
each:
  nop: {pdu: nop-out, point: response}
  command: {pdu: scsi-command, point: security}
  text: {pdu: text-request, point: operational}
  logout: {pdu: logout-request, point: operational}
steps:
  - login: {stop_after: $point}
  - send: {pdu: $pdu}
