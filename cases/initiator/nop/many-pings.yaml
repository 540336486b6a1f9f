title: Pings in quick succession are all answered
against: initiator
rules: [7143-11.18-a]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: nop-in, set: {ttt: 1, lun: 0x0001000000000000}}
  - send: {pdu: nop-in, set: {ttt: 2, lun: 0x0001000000000000}}
  - send: {pdu: nop-in, set: {ttt: 3, lun: 0x0001000000000000}}
