title: A connection that does not open with a login is closed
rules: [7143-4.2.4-b]
needs: $needs
each:
  nop: {pdu: nop-out, needs: []}
  command: {pdu: scsi-command, needs: []}
  text: {pdu: text-request, needs: []}
  data: {pdu: data-out, needs: []}
  # A logout with no session behind it is known to crash a target.
  logout: {pdu: logout-request, needs: [disruptive]}
steps:
  - connect: {}
  - send: {pdu: $pdu}
