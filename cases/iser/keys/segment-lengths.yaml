title: The two segment lengths come out no higher than offered, and pings of that size work
transports: [iser]
rules: [7145-6.2-a]
each:
  least: {length: 512}
  one-page: {length: 4096}
steps:
  - login: {keys: {TargetRecvDataSegmentLength: $length, InitiatorRecvDataSegmentLength: $length}}
  - ping: {bytes: $length}
