title: A PDU with a wrong header digest has no effect
against: initiator
rules: [7143-7.8-a]
transports: [tcp]
with: {digests: header}
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - send: {pdu: nop-in, set: {ttt: 9, lun: 0x0001000000000000}, damage: header-digest}
