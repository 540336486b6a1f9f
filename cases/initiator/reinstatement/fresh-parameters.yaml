title: Nothing that the lost session agreed carries over
against: initiator
rules: [7143-4.2.8-a, 7143-13-c]
transports: [tcp]
needs: [writes]
steps:
  - target: {behave: {keys: {HeaderDigest: CRC32C}}}
  - target: {until: {pdu: scsi-command, of: write}}
  - target: {behave: {keys: {HeaderDigest: None, MaxRecvDataSegmentLength: 4096, InitialR2T: Yes, ImmediateData: No}}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator does not log in again}}
  - target: {until: {pdu: scsi-command, of: write, or_skip: the initiator does not write again}}
