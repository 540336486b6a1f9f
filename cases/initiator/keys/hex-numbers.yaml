title: Numbers in hex are understood
against: initiator
rules: [7143-6.1-c, 7143-13.12-a, 7143-13.11-a]
needs: [writes]
steps:
  - target: {behave: {keys: {MaxRecvDataSegmentLength: 0x1000, MaxBurstLength: 0x4000, FirstBurstLength: 0X2000}}}
  - target: {until: {pdu: login-response, keys: {MaxBurstLength: "*"}, or_skip: the initiator does not offer MaxBurstLength}}
  - expect: {success: true}
