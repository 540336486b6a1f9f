title: A NOP-In that wants no answer gets none
against: initiator
rules: [7143-11.19-b]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: nop-in}
  - send: {pdu: nop-in, set: {ttt: 7, lun: 0x0001000000000000}}
