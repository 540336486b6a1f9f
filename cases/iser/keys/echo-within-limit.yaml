title: A ping as long as the initiator's limit comes back whole
transports: [iser]
rules: [7145-6.2-a]
steps:
  - login: {keys: {InitiatorRecvDataSegmentLength: 512}}
  - ping: {bytes: 512}
