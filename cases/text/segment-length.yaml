title: A smaller segment length that is declared in full feature phase holds from then on
rules: [7143-13.12-a, 7143-6.2-g, 7143-11.11.1-a]
transports: [tcp]
steps:
  - login: {}
  - text: {keys: {MaxRecvDataSegmentLength: 512}}
  - expect: {success: true, or_skip: the target does not negotiate in full feature phase}
  - read: {blocks: 16}
