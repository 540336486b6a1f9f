title: The target's ping is answered with its tag and LUN
against: initiator
rules: [7143-11.18-a, 7143-11.18.1-a]
each:
  zero: {ttt: 0}
  large: {ttt: 0xfffffffe}
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: nop-in, set: {ttt: $ttt, lun: 0x0001000000000000}}
  - expect: {pdu: nop-out, fields: {ttt: $ttt}}
