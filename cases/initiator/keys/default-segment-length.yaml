title: A target that declares no MaxRecvDataSegmentLength gets at most 8192 bytes in a PDU
against: initiator
rules: [7143-13-c, 7143-13.12-a]
transports: [tcp]
needs: [writes]
steps:
  - target: {behave: {keys: {MaxRecvDataSegmentLength: 8192}}}
  - target: {always: {pdu: login-response, keys: {MaxRecvDataSegmentLength: null}}}
  - target: {until: {pdu: scsi-command, of: write, fields: {expected_length: 8193..0xffffffff}, or_skip: the initiator writes no more than 8192 bytes at once}}
