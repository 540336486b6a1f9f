title: A MaxRecvDataSegmentLength that is no multiple of four is kept to
against: initiator
rules: [7143-13.12-a, 7143-11.1-a]
transports: [tcp]
needs: [writes]
steps:
  - target: {behave: {keys: {MaxRecvDataSegmentLength: 4099}}}
