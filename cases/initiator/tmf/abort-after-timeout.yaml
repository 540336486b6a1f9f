title: A command that times out is aborted by its own tag and number
against: initiator
rules: [7143-11.5.5-a, 7143-11.5.1-e]
needs: [slow]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {behave: {stall: true}}
  - target: {until: {pdu: tmf-request, or_skip: the initiator does not abort a command that is not answered}}
  - target: {until: {pdu: tmf-response}}
  - target: {behave: {}}
