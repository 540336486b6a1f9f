title: A MaxRecvDataSegmentLength that is no multiple of four is kept to
against: initiator
rules: [7143-13.12-a, 7143-11.1-a]
transports: [tcp]
needs: [writes]
steps:
  - target: {behave: {keys: {MaxRecvDataSegmentLength: 4099}}}
  - target: {until: {pdu: scsi-command, of: write, fields: {expected_length: 4100..0xffffffff}, or_skip: the initiator writes no more than 4099 bytes at once}}
