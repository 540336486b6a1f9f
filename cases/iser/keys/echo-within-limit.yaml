title: A ping's echo stays within the initiator's limit
transports: [iser]
rules: [7145-6.2-a]
steps:
  - login: {keys: {InitiatorRecvDataSegmentLength: 512}}
  - ping: {bytes: 2048}
  - expect: {}
